//! Long operations cost fuel in proportion, so a loop of them is stopped as soon as any other.

use ciranda::{Budget, Cx, Libs, Lua, Step};

use crate::support::{chunk, run, task};

const BYTES: u64 = 1 << 20;
/// A unit of fuel pays for about 64 bytes. Some passes are much quicker than a copy.
const MOST_BYTES_PER_FUEL: u64 = 1024;

/// Each of these values takes about [`BYTES`].
const OPERANDS: &str = "
    local bytes = ...
    local slots = bytes // 16
    text, twin, spaces = ('a'):rep(bytes), ('a'):rep(bytes), (' '):rep(bytes)
    padded, continued = spaces .. '1', 'a' .. ('\\x80'):rep(bytes)
    keyed, named = { [text] = true }, setmetatable({}, { __name = text })
    list, holes, deleted = {}, {}, {}
    for i = 1, slots do list[i], holes[i], deleted[-i] = '', true, true end
    for i = 2, slots - 1 do holes[i], deleted[-i] = nil end
";

/// Each passes over the whole of an operand, and most make nothing whose size would be charged.
const OPERATIONS: &[&str] = &[
    "return text == twin",
    "return text < twin",
    "return text <= twin",
    "if text == twin then end",
    "if text < twin then end",
    "return keyed[twin]",
    "keyed[twin] = true",
    "return text .. 'b'",
    "return padded + 1",
    "for _ = 1, padded do end",
    "return rawequal(text, twin)",
    "return rawget(keyed, twin)",
    "return rawset(keyed, twin, true)",
    "return next(keyed, twin)",
    "return next(holes, 1)",
    "return next(deleted, -1)",
    "holes[1] = nil; next(holes); holes[1] = true",
    "for _ in pairs(holes) do end",
    "for _ in pairs(deleted) do end",
    "for _ in next, holes do end",
    "return tonumber(padded)",
    "return tonumber(padded, 10)",
    "return tostring(named)",
    "return pcall(string.rep, named)",
    "return pcall(function() return named + 1 end)",
    "return pcall(function() error(text) end)",
    "return pcall(collectgarbage, text)",
    "return pcall(require, text)",
    "return select(padded, 1)",
    "return load(spaces)",
    "return load('', '', text .. 't')",
    "return math.floor(padded)",
    "return math.sin(padded)",
    "return math.tointeger(padded)",
    "return pcall(math.max, text, twin)",
    "return ('x'):rep(padded)",
    "return ('x'):sub(padded)",
    "return text:upper()",
    "return text:reverse()",
    "return text:find('b', 1, true)",
    "return text:find('[bc]')",
    "return text:find(twin)",
    "return text:match('^a*$')",
    "return text:gsub('b', '')",
    "return text:gmatch('b')()",
    "return ('%.1s'):format(text)",
    "return ('%d'):format(padded)",
    "return string.pack(spaces)",
    "return string.packsize(spaces)",
    "return pcall(string.unpack, 'z', text)",
    "return utf8.len(text)",
    "return utf8.offset(text, #text)",
    "return utf8.offset(continued, 2)",
    "return utf8.offset(continued, 0, #continued)",
    "return pcall(utf8.codes('a'), continued, 1)",
    "return utf8.codes('a')('a', padded)",
    "return table.unpack(setmetatable({}, { __len = function() return padded end }))",
    "return table.concat(list)",
    "return table.unpack(list)",
    "table.insert(list, 1, '') table.remove(list)",
    "table.remove(list, 1) table.insert(list, '')",
    "return table.move(list, 2, #list, 1)",
    "table.sort { text, twin }",
    "return os.date(spaces)",
    "return os.time { year = 2000, month = 1, day = padded }",
    "return collectgarbage()",
];

#[test]
fn an_operation_on_a_large_value_costs_fuel_in_proportion() {
    let mut lua = Lua::builder().libs(Libs::Safe).build().unwrap();
    chunk(&mut lua, OPERANDS).call::<()>(&mut lua, BYTES).unwrap();
    let mut is_too_cheap = |operation: &&&str| {
        let operation = chunk(&mut lua, operation);
        // The second run is the one that a loop would repeat.
        let [_, fuel] = [(); 2].map(|()| {
            let before = lua.fuel_used();
            operation.call::<()>(&mut lua, ()).unwrap();
            lua.fuel_used() - before
        });
        fuel < BYTES / MOST_BYTES_PER_FUEL
    };
    let too_cheap: Vec<_> = OPERATIONS.iter().filter(&mut is_too_cheap).collect();
    assert!(too_cheap.is_empty(), "{too_cheap:#?}");
}

fn fuel_of(cx: &mut Cx, source: &str) -> u64 {
    let (function, before) = (chunk(cx, source), cx.fuel_used());
    function.call::<()>(cx, ()).unwrap();
    cx.fuel_used() - before
}

#[test]
fn long_code_costs_fuel_in_proportion() {
    const STATEMENTS: usize = 5_000;
    const TURNS: usize = 50;
    let body = "n = n + 1 ".repeat(STATEMENTS);
    for code in [
        format!("local function f() {body} end for _ = 1, {TURNS} do f() end"),
        format!("local function f() {body} error() end for _ = 1, {TURNS} do pcall(f) end"),
        format!("for _ = 1, {TURNS} do {body} end"),
        format!("for _ = 1.0, {TURNS} do {body} end"),
        format!("for _ in ipairs {{ ('x'):rep({TURNS}):byte(1, -1) }} do {body} end"),
        format!("for _ in pairs {{ ('x'):rep({TURNS}):byte(1, -1) }} do {body} end"),
        format!("while n < {TURNS} * {STATEMENTS} do {body} end"),
        format!("repeat {body} until n == {TURNS} * {STATEMENTS}"),
    ] {
        let source = format!("local n = 0 {code} assert(n == {TURNS} * {STATEMENTS})");
        let fuel = fuel_of(&mut Lua::new().unwrap(), &source);
        assert!(
            fuel as usize > TURNS * STATEMENTS / 64,
            "{fuel} for {}",
            code.replace(&body, "..")
        );
    }
}

#[test]
fn a_long_function_is_preempted_while_its_calls_unwind() {
    let mut lua = Lua::new().unwrap();
    let body = "n = n + 1 ".repeat(5_000);
    let source = format!(
        "local n = 0
        local function deep(depth) if depth > 0 then deep(depth - 1) end {body} returns = depth end
        deep(100)"
    );
    let mut task = task(&mut lua, &source);
    while lua.get::<Option<u32>>("returns").unwrap().is_none() {
        assert_eq!(task.step::<()>(&mut lua, Budget::fuel(100)).unwrap(), Step::OutOfFuel);
    }
    assert!(lua.get::<u32>("returns").unwrap() <= 1);
}

#[test]
fn an_error_pays_for_the_stack_that_it_looks_through() {
    const DEPTH: u64 = 20_000;
    let mut lua = Lua::new().unwrap();
    let mut at_depth = |statement| {
        let source = format!(
            "local function deep(n) if n > 0 then deep(n - 1) else for _ = 1, 20 do {statement} end end end deep({DEPTH})"
        );
        fuel_of(&mut lua, &source)
    };
    let (plain, by_level) = (at_depth("pcall(error, 'x')"), at_depth("pcall(error, 'x', 1e6)"));
    assert!(by_level - plain > DEPTH);
}

#[test]
fn a_huge_module_is_not_searched_for_the_name_of_a_function() {
    let mut lua = Lua::new().unwrap();
    let complaint = "select(2, pcall(rep))";
    run(&mut lua, "rep, string.rep = string.rep");
    assert!(lua.eval::<String>(complaint).unwrap().contains("to 'rep'"));
    run(&mut lua, "for i = 1, 5000 do _G[-i] = true end");
    assert!(lua.eval::<String>(complaint).unwrap().contains("to '?'"));
    assert!(lua.eval::<String>("select(2, pcall(string.sub))").unwrap().contains("'string.sub'"));
}

#[test]
fn a_loop_of_work_that_cannot_pause_is_still_preempted() {
    let mut lua = Lua::new().unwrap();
    lua.define("work", |cx: &mut Cx| cx.use_fuel(1_000_000)).unwrap();
    run(&mut lua, "source = ('x = 1 '):rep(5000)");
    for work in ["work()", "load(source)"] {
        let mut task = task(&mut lua, &format!("for i = 1, 100 do turns = i; {work} end"));
        assert_eq!(task.step::<()>(&mut lua, Budget::fuel(100)).unwrap(), Step::OutOfFuel);
        assert!(lua.get::<u32>("turns").unwrap() <= 2, "{work}");
    }
}
