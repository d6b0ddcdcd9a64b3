//! Holds the LuaLS definitions to the modules.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use ciranda::Lua;
use ciranda_runtime::Runtime;

use crate::{call, vm};

fn read(path: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

#[test]
fn definitions_list_each_function_of_each_module() {
    let (mut lua, _) = vm(Lua::builder(), Runtime::new());
    for module in ["coro", "task", "persist", "net", "fs", "process", "worker"] {
        let text = read(&format!("definitions/ciranda/{module}.lua"));
        lua.load(module, &text).unwrap();
        let prefix = format!("function {module}.");
        let defined = text.lines().filter_map(|line| line.strip_prefix(&prefix)?.split('(').next());
        let source = format!(
            "local names = {{}}
             for name, value in pairs(require 'ciranda.{module}') do
               if type(value) == 'function' and name ~= 'main' then names[#names + 1] = name end
             end
             return names"
        );
        let actual: Vec<String> = call(&mut lua, &source).unwrap();
        assert_eq!(defined.collect::<BTreeSet<_>>(), actual.iter().map(String::as_str).collect());
    }
}
