//! Handles inside objects, and the host's control of the collector.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use ciranda::{
    CollectorMode, Cx, ErrorKind, Function, Lua, Result, Table, Trace, Tracer, UserData, Value,
    methods,
};

use crate::support::{lua, run};

#[derive(Trace)]
enum Tree {
    Leaf(Value),
    Branch { children: Vec<(String, Tree)> },
}

#[derive(Default, UserData)]
struct Holder {
    kept: Vec<Table>,
    tree: Option<Box<Tree>>,
    _not_traceable: Arc<()>,
}

#[methods]
impl Holder {
    fn new() -> Self {
        Self::default()
    }

    /// Keeps two clones of one handle.
    fn keep(&mut self, table: Table) {
        self.kept.extend([table.clone(), table]);
    }

    fn plant(&mut self, value: Value) {
        self.tree =
            Some(Box::new(Tree::Branch { children: vec![("x".into(), Tree::Leaf(value))] }));
    }

    fn first(&self) -> Option<Table> {
        self.kept.first().cloned()
    }

    fn give(&mut self, other: &mut Self) {
        other.kept = std::mem::take(&mut self.kept);
    }

    fn during(&self, cx: &mut Cx, f: Function) -> Result<i64> {
        f.call::<()>(cx, ())?;
        self.kept[0].get(cx, "n")
    }
}

/// `cycle(n)` makes a holder and a table that hold each other, and `alive()` counts such tables.
fn with_holders() -> Result<Lua> {
    let mut lua = lua();
    lua.register::<Holder>()?;
    run(
        &mut lua,
        "local weak = setmetatable({}, { __mode = 'k' })
        function cycle(n)
            local t = { n = n, holder = Holder.new() }
            t.holder:keep(t)
            weak[t] = true
            return t.holder
        end
        function alive()
            collectgarbage()
            local count = 0
            for _ in pairs(weak) do count = count + 1 end
            return count
        end",
    );
    Ok(lua)
}

#[test]
fn a_cycle_through_handles_lives_while_it_is_reached_and_no_longer() -> Result<()> {
    let mut lua = with_holders()?;
    run(&mut lua, "outer = cycle(1); outer:plant(cycle(2)); cycle(3):plant(cycle(4))");
    assert_eq!(lua.eval::<(u8, u8)>("alive(), outer:first().n")?, (2, 1));
    let outer: UserData = lua.get("outer")?;
    assert_eq!(lua.eval::<u8>("outer = nil; return alive()")?, 2);
    let escaped = outer.borrow::<Holder>(&lua)?.kept[0].clone();
    drop(outer);
    assert_eq!((lua.eval::<u8>("alive()")?, escaped.get(&mut lua, "n")?), (2, 1));
    drop(escaped);
    assert_eq!(lua.eval::<u8>("alive()")?, 0);
    assert_eq!(lua.eval::<i64>("cycle(5):during(alive)")?, 5);
    Ok(())
}

#[test]
fn a_finaliser_in_the_cycle_finds_the_handles_whole() -> Result<()> {
    let script = "setmetatable(cycle(7):first(), { __gc = function(t) saved = t.holder end })
        collectgarbage(); collectgarbage()
        return saved:first().n";
    assert_eq!(with_holders()?.eval::<u8>(script)?, 7);
    Ok(())
}

#[test]
fn a_handle_that_moves_in_the_middle_of_a_cycle_is_not_lost() -> Result<()> {
    let mut lua = with_holders()?;
    lua.set_collector_mode(CollectorMode::Incremental);
    run(&mut lua, "ballast = {} for i = 1, 5000 do ballast[i] = {} end");
    // Only handles lead to these, so each cycle asks their holders before it reaches them.
    let ballast: Table = lua.eval("local b = ballast; ballast = nil; return b")?;
    let weak: Table = lua.eval("setmetatable({}, { __mode = 'v' })")?;
    lua.set_collector_running(false);
    for steps in 0..12 {
        lua.collect_garbage()?;
        let holder: UserData = lua.eval("local h = Holder.new(); h:keep { n = 42 }; return h")?;
        weak.set(&mut lua, 1, holder)?;
        for _ in 0..steps {
            lua.collect_for(Duration::ZERO)?;
        }
        let Some(holder) = weak.get::<Option<UserData>>(&mut lua, 1)? else { continue };
        let moved = std::mem::take(&mut holder.borrow_mut::<Holder>(&mut lua)?.kept);
        drop(holder);
        while !lua.collect_for(Duration::MAX)? {}
        assert_eq!(moved[1].get::<u8>(&mut lua, "n")?, 42, "after {steps} steps");
    }
    drop(ballast);
    Ok(())
}

#[test]
fn a_trace_that_claims_too_much_causes_only_errors() -> Result<()> {
    struct Greedy(Arc<Mutex<Table>>);
    impl Trace for Greedy {
        fn trace(&mut self, tracer: &mut Tracer) {
            self.0.lock().unwrap().trace(tracer);
        }
    }
    let mut lua = lua();
    lua.class::<Greedy>("Greedy").traced().finish()?;
    let shared = Arc::new(Mutex::new(lua.table()?));
    let greedy = lua.userdata(Greedy(shared.clone()))?;
    let table = shared.lock().unwrap().clone();
    table.set(&mut lua, 1, greedy)?;
    drop(table);
    lua.collect_garbage()?;
    assert_eq!(shared.lock().unwrap().len(&mut lua).unwrap_err().kind(), ErrorKind::Misuse);
    Ok(())
}

#[test]
fn cycles_never_fill_a_memory_limit() -> Result<()> {
    for mode in [CollectorMode::Generational, CollectorMode::Incremental] {
        let mut lua = with_holders()?;
        lua.set_collector_mode(mode);
        lua.set_memory_limit(Some(1 << 20));
        let script = "local a, b = cycle(0), Holder.new()
            for i = 1, 2000 do
                cycle(('x'):rep(2000))
                a:give(b)
                a, b = b, a
                assert(a:first().n == 0)
            end";
        run(&mut lua, script);
    }
    Ok(())
}

#[test]
fn a_stopped_collector_works_only_when_it_is_given_time() -> Result<()> {
    let mut lua = lua();
    assert_eq!(lua.set_collector_mode(CollectorMode::Incremental), CollectorMode::Generational);
    lua.collect_garbage()?;
    lua.set_collector_running(false);
    assert!(!lua.is_collector_running() && !lua.eval::<bool>("collectgarbage 'isrunning'")?);
    let before = lua.memory_used();
    run(&mut lua, "for i = 1, 50000 do last = { i } end");
    assert!(lua.memory_used() > before + 2_000_000);
    assert!(!lua.collect_for(Duration::ZERO)?);
    assert!(lua.collect_for(Duration::MAX)?);
    assert!(lua.memory_used() < before + 200_000);
    Ok(())
}
