//! A game's main loop: 100,000 entities, each a coroutine, within a time budget per frame.

use std::time::{Duration, Instant};

use ciranda::{Budget, Cx, Function, Lua, Result, Step, Task, UserData, methods};

const ENTITIES: usize = 100_000;
const FRAME_BUDGET: Duration = Duration::from_millis(4);
/// No entity can hold up a frame: after this much it is paused until its next turn.
const TURN_BUDGET: Budget = Budget::fuel(1_000);
const ROUNDS: usize = 3;

const BEHAVIOUR: &str = r#"
    local id = ...
    while id == 0 do end -- a bug, which must not freeze the game
    local position, velocity = Vec3.new(0, id % 100, 0), Vec3.new(1, 0, 0)
    while true do
        local gravity = Vec3.new(0, position.y > 0 and -1 or 1, 0)
        velocity = velocity + gravity * 0.5
        position = position + velocity * 2
        place(id, position)
        coroutine.yield()
    end
"#;

#[derive(Clone, Copy, Debug, Default, UserData)]
struct Vec3 {
    #[lua(get)]
    x: f64,
    #[lua(get)]
    y: f64,
    #[lua(get)]
    z: f64,
}

#[methods]
impl Vec3 {
    fn new(x: f64, y: f64, z: f64) -> Self {
        Self { x, y, z }
    }

    fn __add(&self, other: &Self) -> Self {
        Self::new(self.x + other.x, self.y + other.y, self.z + other.z)
    }

    fn __mul(&self, factor: f64) -> Self {
        Self::new(self.x * factor, self.y * factor, self.z * factor)
    }
}

/// The game owns this, and lends it to the scripts for each frame.
struct World {
    positions: Vec<Vec3>,
    moves: usize,
}

fn define_api(cx: &mut Cx) -> Result<()> {
    cx.register::<Vec3>()?;
    cx.define("place", |cx: &mut Cx, id: usize, position: &Vec3| {
        let world = cx.lent::<World>()?;
        let no_such_entity = || ciranda::Error::bad_argument(1, "no such entity");
        *world.positions.get_mut(id).ok_or_else(no_such_entity)? = *position;
        world.moves += 1;
        Ok(())
    })
}

fn spawn(cx: &mut Cx, behaviour: &Function, id: usize) -> Result<Task> {
    cx.coroutine(behaviour)?.task(cx, id)
}

pub(crate) fn main() -> Result<()> {
    let mut lua = Lua::new()?;
    define_api(&mut lua)?;
    let behaviour = lua.load("entity.lua", BEHAVIOUR)?;
    let mut entities: Vec<Task> =
        (0..ENTITIES).map(|id| spawn(&mut lua, &behaviour, id)).collect::<Result<_>>()?;
    let mut world = World { positions: vec![Vec3::default(); ENTITIES], moves: 0 };

    // Each frame goes on round the entities from where the last one stopped.
    let mut turns = (0..ROUNDS * ENTITIES).map(|turn| turn % ENTITIES).peekable();
    let (mut frames, mut overruns, mut peak) = (0, 0, 0);
    while turns.peek().is_some() {
        let frame_end = Instant::now() + FRAME_BUDGET;
        let mut cx = lua.lend(&mut world);
        while let Some(id) = turns.next_if(|_| Instant::now() < frame_end) {
            if entities[id].step::<()>(&mut cx, TURN_BUDGET)? == Step::OutOfFuel {
                overruns += 1;
            }
            peak = peak.max(cx.memory_used());
        }
        frames += 1;
    }

    lua.collect_garbage()?;
    let ratio = peak as f64 / lua.memory_used() as f64;
    println!("{ENTITIES} entities made {} moves; {overruns} turns were cut short", world.moves);
    println!("entity 42 is at {:?}", world.positions[42]);
    println!("the heap stayed within 2.5 times what is live: {}", ratio <= 2.5);
    eprintln!(
        "({frames} frames; the heap's peak was {} MB, {ratio:.2} times what is live)",
        peak >> 20
    );
    Ok(())
}
