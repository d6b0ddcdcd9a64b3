//! Conversions through serde.

use std::collections::BTreeMap;

use ciranda::{Cx, ErrorKind, Function, Lua, Result, Serde, SerdeOptions, Table, Value};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::support::{failure, lua, run};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Shape {
    Empty,
    Circle(f32),
    Maybe(Option<u8>),
    Line(i8, Option<i8>),
    Box { corner: (u8, char), label: Option<String> },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum Tree {
    Leaf(String),
    List(Vec<Tree>),
    Map(BTreeMap<String, Tree>),
}

#[test]
fn values_go_there_and_back() {
    let mut lua = lua();
    let shapes = vec![
        Shape::Empty,
        Shape::Circle(0.1),
        Shape::Maybe(None),
        Shape::Line(1, None),
        Shape::Box { corner: (1, 'é'), label: None },
    ];
    let value =
        (shapes, BTreeMap::from([(1_u64, true), (5, false)]), vec![None, Some(2), None, Some(4)]);
    lua.set("value", Serde(&value)).unwrap();
    run(
        &mut lua,
        "local s = value[1]; assert(s[1] == 'Empty' and s[4].Line[1] == 1 and s[5].Box.corner[2] == 'é')",
    );
    assert_eq!(
        lua.get::<Serde<(Vec<Shape>, BTreeMap<u64, bool>, Vec<Option<u8>>)>>("value").unwrap().0,
        value
    );
    assert_eq!(lua.eval::<Serde<(u8, f64)>>("{ 2.0, 3 }").unwrap().0, (2, 3.0));
}

#[test]
fn an_error_has_the_path_of_the_bad_field() {
    let mut lua = lua();
    lua.define("draw", |_: &mut Cx, _: Serde<BTreeMap<String, Vec<Shape>>>| Ok(())).unwrap();
    for (shapes, message) in [
        (
            "{ 'Empty', { Box = { corner = { 300, 'x' } } } }",
            "a[2].Box.corner[1]: invalid value: integer `300`, expected u8",
        ),
        ("{ { Box = {} } }", "a[1].Box: missing field `corner`"),
        ("{ { Line = { 1, 2, 3 } } }", "a[1].Line: list of 2 expected, got 3"),
        ("{ { Circle = print } }", "a[1].Circle: invalid type: function, expected f32"),
        (
            "{ { Circle = 1, Empty = 1 } }",
            "a[1]: a table with one key, the name of a variant, expected",
        ),
        ("{ 'Empty', extra = 1 }", "a: list expected, got a table with the key extra"),
    ] {
        let error = failure::<()>(&mut lua, &format!("draw {{ a = {shapes} }}"));
        assert_eq!(error.message(), format!("eval:1: bad argument #1 to 'draw' ({message})"));
    }
    let error = lua.set("x", Serde(BTreeMap::from([("two words", [1, u64::MAX])]))).unwrap_err();
    assert_eq!(
        error.message(),
        "[\"two words\"][2]: 18446744073709551615 is out of range for a Lua integer"
    );
}

#[test]
fn a_cycle_is_an_error_but_sharing_is_not() {
    let mut lua = lua();
    assert!(lua.eval::<Serde<Tree>>("local t = { 'x' } return { t, { a = t } }").is_ok());
    let error = failure::<Serde<Tree>>(&mut lua, "local t = { a = {} } t.a[1] = t return t");
    assert_eq!(error.message(), "bad result #1 (a[1]: table contains itself)");
}

#[test]
fn depth_and_size_are_bounded_on_a_small_stack() {
    let convert = || {
        let mut lua = Lua::builder().memory_limit(1 << 20).build().unwrap();
        run(
            &mut lua,
            "function nest(n, width) local t = 'x' for i = 1, n do t = { t, width and t } end return t end",
        );
        let Serde(tree) = lua.eval::<Serde<Tree>>("nest(20)").unwrap();
        assert!(
            failure::<Serde<Tree>>(&mut lua, "nest(1000)").message().contains("nested more than")
        );
        assert_eq!(failure::<Serde<Tree>>(&mut lua, "nest(25, true)").kind(), ErrorKind::Memory);
        assert!(lua.eval::<Serde<Vec<Option<u8>>>>("{ [1 << 60] = 1 }").is_err());
        let deep = (0..100).fold(tree, |tree, _| Tree::List(vec![tree]));
        assert!(lua.set("x", Serde(deep)).unwrap_err().message().contains("nested more than"));
    };
    std::thread::Builder::new().stack_size(256 << 10).spawn(convert).unwrap().join().unwrap();
}

#[test]
fn options_and_markers_choose_how_json_looks() -> Result<()> {
    let read = |cx: &mut Cx, source| cx.eval::<Serde<serde_json::Value>>(source).map(|json| json.0);
    let mut lua = lua();
    lua.set("null", Value::NULL)?;
    lua.define("list", |cx: &mut Cx, table: Table| table.mark_as_list(cx).map(|()| table))?;
    assert_eq!(
        read(&mut lua, "{ a = null, b = {}, c = list {} }")?,
        json!({ "a": null, "b": {}, "c": [] })
    );
    assert_eq!(
        read(&mut lua, "{ f = print }").unwrap_err().message(),
        "bad result #1 (f: invalid type: function, expected any valid JSON value)"
    );

    let options = SerdeOptions::default();
    lua.set_serde_options(
        options.write_null(true).empty_tables_are_lists(true).skip_unsupported(true),
    );
    lua.set("v", Serde(json!([null, {}, null])))?;
    run(&mut lua, "assert(#v == 3 and v[3] == null)");
    assert_eq!(read(&mut lua, "{ v, {}, print }")?, json!([[null, {}, null], [], null]));
    Ok(())
}

#[test]
fn a_field_can_be_a_handle() -> Result<()> {
    #[derive(Debug, Serialize, Deserialize)]
    struct Window {
        state: Table,
        tag: Value,
        children: Vec<Widget>,
    }
    #[derive(Debug, Serialize, Deserialize)]
    #[serde(tag = "type")]
    enum Widget {
        Button { on_click: Function, tag: Value },
    }
    let mut lua = lua();
    run(
        &mut lua,
        "old = { state = {}, tag = io.stdout, children = { { type = 'Button', on_click = print, tag = 5 } } }",
    );
    let Serde(window) = lua.get::<Serde<Window>>("old")?;
    lua.set("new", Serde(&window))?;
    run(
        &mut lua,
        "local button = new.children[1]
        assert(new.state == old.state and new.tag == io.stdout and button.on_click == print and button.tag == 5)",
    );
    assert_eq!(
        failure::<Serde<Window>>(&mut lua, "{ state = 1 }").message(),
        "bad result #1 (state: invalid type: number, expected a table)"
    );
    assert_eq!(
        serde_json::to_string(&window).unwrap_err().to_string(),
        "a handle to a Lua table can be converted only by `ciranda::Serde`"
    );
    Ok(())
}
