//! Memory that runs out at any allocation gives a memory error, and leaves a state that works.

use ciranda::{Cx, ErrorKind, Function, Jit, Libs, Lua, Result};
use ciranda_runtime::Runtime;
use ciranda_vm::{HasVm, Stress};

/// How many allocations in a row fail: one, one and its retry, a few more, and all the rest.
const REFUSALS: [usize; 4] = [1, 2, 5, usize::MAX];

fn sandbox() -> Lua {
    let mut lua =
        Lua::builder().libs(Libs::Safe | Libs::Debug | Libs::BinaryChunks).build().unwrap();
    lua.vm().set_stress(Stress::Off);
    lua.set_warning_handler(|_, _| {});
    Runtime::new()
        .sandboxed(true)
        .virtual_time(true)
        .on_lost_error(|_| {})
        .install(&mut lua)
        .unwrap();
    lua
}

fn run(cx: &mut Cx, source: &str) -> Result<String> {
    let main = cx.load("script", source)?;
    ciranda_runtime::call(cx, &main, ())
}

/// `source` returns a text, and passes on any memory error that it catches.
fn survives_each_refusal(source: &str) {
    let expected = run(&mut sandbox(), source).unwrap();
    for refused in REFUSALS {
        let mut errors = 0;
        for granted in 0.. {
            let context = format!("with {refused} refused after {granted}");
            let mut lua = sandbox();
            lua.vm().refuse_allocations(granted, refused);
            let outcome = run(&mut lua, source);
            if lua.vm().refuse_allocations(0, 0) == refused {
                break;
            }
            match outcome {
                // A retry has succeeded, or the VM has done without.
                Ok(text) => assert_eq!(text, expected, "{context}"),
                Err(error) => {
                    let is_memory = error.kind() == ErrorKind::Memory
                        || error.message().contains("not enough memory");
                    assert!(is_memory, "{context}: {error}");
                    errors += 1;
                }
            }
            lua.collect_garbage().unwrap();
            assert_eq!(run(&mut lua, source).expect(&context), expected, "{context}");
        }
        assert!(errors > 0 || refused == 1, "no refusal of {refused} was noticed");
    }
}

macro_rules! scripts {
    ($($name:ident)*) => {$(
        #[test]
        fn $name() {
            survives_each_refusal(include_str!(concat!("refusals/", stringify!($name), ".lua")));
        }
    )*};
}

scripts!(tables strings calls coroutines errors loading tasks);

#[test]
fn an_inlined_pcall_catches_a_refusal_of_an_object_that_was_put_off() {
    let source = "local list = { count = 0, head = false }
        local function add()
          local node = { list.head }
          list.count = list.count + 1
          list.head = node
        end
        return function(most)
          for _ = 1, most do if not pcall(add) then return 'caught' end end
          return 'filled'
        end";
    let mut lua = Lua::builder().jit(Jit::On).build().unwrap();
    lua.vm().set_stress(Stress::Off);
    let fill: Function = lua.eval(source).unwrap();
    assert_eq!(fill.call::<String>(&mut lua, 30_000).unwrap(), "filled");
    lua.vm().refuse_allocations(3, 10);
    assert_eq!(fill.call::<String>(&mut lua, 30_000).unwrap(), "caught");
}
