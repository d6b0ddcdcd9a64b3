//! Tables as lists, read-only views and the registry.

use std::collections::BTreeMap;

use ciranda::{ErrorKind, Result, Serde, Table, Value};
use serde_json::json;

use crate::support::{failure, lua, run};

#[test]
fn a_list_grows_and_shrinks_through_metamethods_too() -> Result<()> {
    let mut lua = lua();
    let proxy = "local t = {} return setmetatable({}, { __index = t, __newindex = t, __len = function() return #t end })";
    for source in ["{}", proxy] {
        let list: Table = lua.eval(source)?;
        assert_eq!(list.pop::<i64>(&mut lua)?, None);
        list.push(&mut lua, 2)?;
        list.insert(&mut lua, 1, 1)?;
        list.insert(&mut lua, 3, 4)?;
        list.insert(&mut lua, 3, 3)?;
        assert_eq!(list.items(&mut lua).collect::<Result<Vec<i64>>>()?, [1, 2, 3, 4]);
        assert!(list.remove::<Table>(&mut lua, 2).is_err());
        assert_eq!((list.remove::<i64>(&mut lua, 2)?, list.pop(&mut lua)?), (2, Some(4)));
        assert_eq!(list.items(&mut lua).collect::<Result<Vec<i64>>>()?, [1, 3]);
        for position in [0, 4] {
            let message = format!("position {position} is out of bounds");
            assert_eq!(list.insert(&mut lua, position, 0).unwrap_err().message(), message);
            assert_eq!(list.remove::<Value>(&mut lua, position).unwrap_err().message(), message);
        }
    }
    Ok(())
}

#[test]
fn a_limit_stops_an_insert_into_a_list_that_claims_to_be_vast() -> Result<()> {
    let mut lua = lua();
    let list: Table = lua.eval("setmetatable({}, { __len = function() return 1 << 31 end })")?;
    lua.set_fuel_limit(Some(1000));
    assert_eq!(list.insert(&mut lua, 1, 0).unwrap_err().kind(), ErrorKind::Fuel);
    Ok(())
}

#[test]
fn clearing_removes_every_pair_and_keeps_the_metatable() -> Result<()> {
    let mut lua = lua();
    let table: Table =
        lua.eval("setmetatable({ 1, 2, x = 3, [true] = 4 }, { __index = { x = 5 } })")?;
    assert!(!table.is_empty(&lua)?);
    table.clear(&mut lua)?;
    assert!(table.is_empty(&lua)?);
    assert_eq!((table.len(&mut lua)?, table.get(&mut lua, "x")?), (0, 5));
    Ok(())
}

#[test]
fn no_script_can_change_a_read_only_view() -> Result<()> {
    let mut lua = lua();
    let table: Table = lua.eval("{ 'b', 'a', size = 2 }")?;
    let view = table.read_only_view(&mut lua)?;
    lua.set("view", view)?;
    for change in [
        "view.size = 1",
        "view.new = 1",
        "rawset(view, 1, 'x')",
        "table.insert(view, 'x')",
        "table.remove(view)",
        "table.sort(view)",
        "table.move({ 1 }, 1, 1, 1, view)",
        "select(2, pairs(view)).size = 1",
    ] {
        let error = failure::<()>(&mut lua, change);
        assert!(error.message().ends_with("attempt to modify a read-only table"), "{change}");
    }
    run(&mut lua, "assert(not pcall(setmetatable, view, nil) and not getmetatable(view))");
    table.set(&mut lua, "size", 3)?;
    let script = "local n = 0 for _ in pairs(view) do n = n + 1 end return n, #view, view.size, table.concat(view)";
    assert_eq!(lua.eval::<(u8, u8, u8, String)>(script)?, (3, 2, 3, "ba".into()));

    table.set(&mut lua, "size", Value::Nil)?;
    assert_eq!(lua.get::<Vec<char>>("view")?, ['b', 'a']);
    assert_eq!(lua.get::<BTreeMap<u8, char>>("view")?.len(), 2);
    assert_eq!(lua.get::<Serde<serde_json::Value>>("view")?.0, json!(["b", "a"]));
    Ok(())
}

#[test]
fn the_registry_keeps_values_out_of_reach_of_scripts() -> Result<()> {
    let mut lua = lua();
    lua.registry()?.set(&mut lua, "secret", [42])?;
    lua.collect_garbage()?;
    assert_eq!(lua.registry()?.get::<[u8; 1]>(&mut lua, "secret")?, [42]);
    run(
        &mut lua,
        "for _, v in pairs(debug.getregistry()) do assert(type(v) ~= 'table' or not v.secret) end",
    );
    Ok(())
}
