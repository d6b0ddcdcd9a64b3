//! Paths, sets, alternatives, string handles, and handles as keys.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use ciranda::{Cx, Either, ErrorKind, Function, LuaString, Result, Table, Value};

use crate::support::{failure, lua, run};

#[test]
fn a_path_keeps_its_bytes() -> Result<()> {
    let mut lua = lua();
    lua.set("path", Path::new("maps/olé.lua"))?;
    assert_eq!(lua.get::<PathBuf>("path")?, Path::new("maps/olé.lua"));
    if cfg!(unix) {
        lua.define("parent", |_: &mut Cx, path: PathBuf| Ok(path.parent().map(Path::to_owned)))?;
        run(&mut lua, r"assert(parent('caf\xE9/menu') == 'caf\xE9')");
    }
    Ok(())
}

#[test]
fn a_set_is_a_table_of_trues_or_a_list() -> Result<()> {
    let mut lua = lua();
    let set = BTreeSet::from([1, 2, 7]);
    lua.set("set", set.clone())?;
    run(&mut lua, "assert(set[7] == true and set[3] == nil)");
    for source in ["set", "{ 7, 2, 1, 7 }", "{ true, true, false, [7] = true }"] {
        assert_eq!(lua.eval::<BTreeSet<i64>>(source)?, set);
    }
    assert_eq!(lua.eval::<HashSet<String>>("{ a = true }")?, ["a".to_owned()].into());
    assert_eq!(failure::<HashSet<String>>(&mut lua, "{ a = 1 }").kind(), ErrorKind::Conversion);
    Ok(())
}

#[test]
fn either_takes_the_first_type_that_fits() -> Result<()> {
    let mut lua = lua();
    lua.define("flip", |_: &mut Cx, value: Either<u8, Vec<u8>>| Ok(value.flip()))?;
    run(&mut lua, "assert(flip(1) == 1 and flip({ 2 })[1] == 2)");
    assert_eq!(
        failure::<()>(&mut lua, "flip(true)").message(),
        "eval:1: bad argument #1 to 'flip' (number expected, got boolean; or table expected, got boolean)"
    );
    assert!(lua.definitions().contains("---@param arg1 integer|integer[]"));
    Ok(())
}

#[test]
fn an_inner_result_is_nil_and_a_reason() -> Result<()> {
    let mut lua = lua();
    lua.define("parse", |_: &mut Cx, text: &str| Ok(text.parse::<u8>().map_err(|_| "no")))?;
    lua.define("check", |_: &mut Cx| Ok(Ok::<(), &str>(())))?;
    run(
        &mut lua,
        "local n, why = parse 'x'; assert(parse '1' == 1 and n == nil and why == 'no' and check())",
    );
    Ok(())
}

#[test]
fn a_string_handle_is_not_a_copy() -> Result<()> {
    let mut lua = lua();
    let text: LuaString = lua.eval("('x'):rep(100000)")?;
    lua.collect_garbage()?;
    let before = lua.memory_used();
    lua.set("text", &text)?;
    assert!(lua.memory_used() < before + 10_000);
    let again: LuaString = lua.get("text")?;
    assert!(std::ptr::eq(text.as_bytes(&lua)?, again.as_bytes(&lua)?));
    assert!(lua.new_string(b"\xFF")?.to_str(&lua).is_err());
    assert_eq!(text.as_bytes(&crate::support::lua()).unwrap_err().kind(), ErrorKind::Misuse);
    Ok(())
}

#[test]
#[expect(clippy::mutable_key_type, reason = "a handle's hash never changes")]
fn handles_are_equal_if_they_refer_to_one_thing() -> Result<()> {
    let mut lua = lua();
    let tables: HashSet<Table> = lua.eval("{ _G, string, _G }")?;
    assert_eq!(tables.len(), 2);
    assert!(tables.contains(&lua.globals()));
    let print: Function = lua.get("print")?;
    assert_eq!(lua.get::<Value>("print")?, print.clone().into());
    assert_ne!(print, lua.get("type")?);
    assert_ne!(print, crate::support::lua().get("print")?);
    Ok(())
}
