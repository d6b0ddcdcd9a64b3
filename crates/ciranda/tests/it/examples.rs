//! Runs each example, and compares what it prints with a snapshot.

use std::sync::Mutex;

/// Examples print from several threads, so they take turns with one buffer.
static TURN: Mutex<()> = Mutex::new(());
static OUTPUT: Mutex<String> = Mutex::new(String::new());

fn write(text: String) {
    OUTPUT.lock().unwrap().push_str(&text);
}

macro_rules! print {
    ($($arguments:tt)*) => {
        crate::examples::write(format!($($arguments)*))
    };
}

macro_rules! println {
    ($($arguments:tt)*) => { print!("{}\n", format_args!($($arguments)*)) };
}

macro_rules! examples {
    ($($name:ident: $path:literal,)*) => {$(
        #[path = $path]
        mod $name;

        #[test]
        fn $name() {
            let turn = TURN.lock();
            let result = $name::main();
            let output = std::mem::take(&mut *OUTPUT.lock().unwrap());
            drop(turn);
            result.unwrap();
            insta::assert_snapshot!(stringify!($name), output);
        }
    )*};
}

examples! {
    async_host: "../../examples/async_host.rs",
    config: "../../examples/config.rs",
    custom_lock: "../../examples/custom_lock.rs",
    game_loop: "../../examples/game_loop.rs",
    hello: "../../examples/hello.rs",
    hot_reload: "../../examples/hot_reload.rs",
    independent_states: "../../examples/independent_states.rs",
    sandbox: "../../examples/sandbox.rs",
    shared_universe: "../../examples/shared_universe.rs",
}
