//! A collection that goes into Lua comes back equal, or is refused.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::marker::PhantomData;

use ciranda::{ErrorKind, Lua, Result, Serde};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

#[track_caller]
fn assert_round_trip<T: Serialize + DeserializeOwned + PartialEq + Debug>(value: T) {
    let mut lua = Lua::new().unwrap();
    lua.set("value", Serde(&value)).unwrap();
    lua.collect_garbage().unwrap();
    assert_eq!(lua.get::<Serde<T>>("value").unwrap().0, value);
}

#[test]
fn serde_reads_back_an_empty_vec_in_an_internally_tagged_enum() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(tag = "type")]
    enum Message {
        Batch { items: Vec<i32> },
    }
    assert_round_trip(Message::Batch { items: Vec::new() });
}

#[test]
fn serde_reads_back_an_empty_vec_in_an_untagged_enum() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(untagged)]
    enum OneOrMany {
        One(i32),
        Many(Vec<i32>),
    }
    assert_round_trip(OneOrMany::Many(Vec::new()));
}

#[test]
fn serde_reads_back_an_empty_vec_in_a_flattened_struct() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Inner {
        items: Vec<i32>,
    }
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Outer {
        #[serde(flatten)]
        inner: Inner,
    }
    assert_round_trip(Outer { inner: Inner { items: Vec::new() } });
}

#[test]
fn serde_reads_back_a_unit_field() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Reply {
        body: (),
    }
    assert_round_trip(Reply { body: () });
}

#[test]
fn serde_reads_back_a_phantom_data_field() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Id {
        number: u32,
        of: PhantomData<String>,
    }
    assert_round_trip(Id { number: 1, of: PhantomData });
}

#[test]
fn serde_keeps_a_trailing_none() {
    assert_round_trip(vec![Some(1), None]);
}

#[test]
fn serde_keeps_a_json_null() {
    assert_round_trip(json!({ "id": 1, "parent": null }));
}

#[test]
fn serde_keeps_an_empty_json_array() {
    assert_round_trip(json!({ "list": [], "map": {} }));
}

#[test]
fn a_table_with_named_fields_does_not_convert_to_a_vec() -> Result<()> {
    let result = Lua::new()?.eval::<Vec<i32>>("{ x = 3 }");
    assert_eq!(result.map_err(|error| error.kind()), Err(ErrorKind::Conversion));
    Ok(())
}

#[test]
fn serde_keeps_a_none_whose_default_is_something_else() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(default)]
    struct Settings {
        timeout: Option<u32>,
        retries: Option<u32>,
    }
    impl Default for Settings {
        fn default() -> Self {
            Self { timeout: Some(30), retries: Some(3) }
        }
    }
    assert_round_trip(Settings { timeout: None, retries: None });
}

#[test]
fn serde_keeps_a_map_that_looks_like_a_list() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(tag = "type")]
    enum Message {
        Ranks { by_place: BTreeMap<u8, String>, pair: ((), Option<u8>) },
    }
    assert_round_trip(Message::Ranks { by_place: [(1, "first".into())].into(), pair: ((), None) });
}

#[test]
fn serde_keeps_every_small_json_value() {
    let mut values = vec![json!(null), json!(1), json!([]), json!({})];
    for _ in 0..2 {
        let pairs = values.iter().flat_map(|a| values.iter().map(move |b| (a, b)));
        let larger = pairs.flat_map(|(a, b)| [json!([a, b]), json!({ "a": a, "n": b })]);
        values = values.iter().cloned().chain(larger).collect();
    }
    assert_round_trip(values);
}

#[test]
fn scripts_see_nil_and_their_changes_count() -> Result<()> {
    let mut lua = Lua::new()?;
    lua.set("v", Serde(json!({ "kept": null, "set": null, "list": [1], "holes": [null, 2] })))?;
    lua.eval::<()>(
        "assert(v.kept == nil and v.holes[1] == nil and getmetatable(v.list) == nil)
        v.set = 5; table.remove(v.list)",
    )?;
    let expected = json!({ "kept": null, "set": 5, "list": [], "holes": [null, 2] });
    assert_eq!(lua.get::<Serde<serde_json::Value>>("v")?.0, expected);
    Ok(())
}

#[test]
fn serde_refuses_what_would_come_back_changed() -> Result<()> {
    #[derive(Serialize)]
    struct Twice {
        id: u8,
        #[serde(flatten)]
        rest: BTreeMap<&'static str, u8>,
    }
    let mut lua = Lua::new()?;
    let error = lua.set("x", Serde(BTreeMap::from([("patch", [Some(None::<u8>)])]))).unwrap_err();
    assert_eq!(error.message(), "patch[1]: Some of nil would come back as None");
    let error = lua.set("x", Serde([Twice { id: 1, rest: [("id", 2)].into() }])).unwrap_err();
    assert_eq!(error.message(), "[1]: key .id: converts to the same as another key");
    Ok(())
}

#[test]
fn plain_lists_and_maps_keep_their_nones() -> Result<()> {
    let mut lua = Lua::new()?;
    let value = BTreeMap::from([(1, None), (2, Some(vec![None, Some(1), None, None]))]);
    lua.set("value", value.clone())?;
    assert_eq!(lua.get::<BTreeMap<u8, Option<Vec<Option<u8>>>>>("value")?, value);
    Ok(())
}

#[test]
fn a_list_is_read_whole_or_refused() -> Result<()> {
    let mut lua = Lua::new()?;
    assert_eq!(lua.eval::<Vec<Option<u8>>>("{ 1, [3] = 3 }")?, [Some(1), None, Some(3)]);
    assert_eq!(lua.eval::<Vec<Option<u8>>>("table.pack(1, nil)")?, [Some(1), None]);
    for list in ["{ 1, [3] = 3 }", "{ [0] = 0, 1 }", "{ 1, 2, n = 1 }", "{ n = 2 }", "{ 1, x = 2 }"]
    {
        assert_eq!(lua.eval::<Vec<u8>>(list).map_err(|e| e.kind()), Err(ErrorKind::Conversion));
    }
    Ok(())
}

#[test]
fn a_proxy_is_refused_rather_than_read_as_empty() -> Result<()> {
    let mut lua = Lua::new()?;
    lua.eval::<()>(
        "function list(t) return setmetatable({}, { __index = t, __len = function() return #t end }) end
        function map(t) return setmetatable({}, { __pairs = function() return pairs(t) end }) end",
    )?;
    let errors = [
        lua.eval::<Vec<u8>>("list { 1 }").unwrap_err(),
        lua.eval::<BTreeMap<String, u8>>("map { x = 1 }").unwrap_err(),
        lua.eval::<Serde<serde_json::Value>>("map { x = 1 }").unwrap_err(),
    ];
    for error in errors {
        assert_eq!(error.message(), "bad result #1 (table keeps its contents behind metamethods)");
    }
    assert_eq!(lua.eval::<(Vec<u8>, BTreeMap<u8, u8>)>("list {}, map {}")?, (vec![], [].into()));
    Ok(())
}
