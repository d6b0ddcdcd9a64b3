//! Long library calls give way, can be killed, and stay within the memory limit.

use ciranda_vm::{ErrorKind, Kill};

use crate::testing::{new_vm, run, text_of};

/// Defines `proxy(t)`, which stands for `t` through metamethods.
const PRELUDE: &str = "
    local function proxy(t)
      return setmetatable({}, {
        __index = function(_, k) return t[k] end,
        __newindex = function(_, k, v) t[k] = v end,
        __len = function() return #t end,
      })
    end ";

#[test]
fn preemption_after_every_unit_changes_nothing() {
    let cases = [
        ("return (('a'):rep(60) .. 'cb'):match '(a*)(a*)(a-)b' and 'b'", "b"),
        ("return table.concat({(('a'):rep(60) .. 'xaab'):find '(a*)a*a-()b'}, ',')", "62,64,aa,64"),
        ("return (('ab cd'):gsub('%w', '<%0>'))", "<a><b> <c><d>"),
        ("return (('ab cd'):gsub('%w', proxy { a = 1, d = 'D' }))", "1b cD"),
        (
            "return (('ab cd'):gsub('%w+', function(w) return (w:gsub('%w+', '%0!')) end))",
            "ab! cd!",
        ),
        (
            "local o = setmetatable({}, { __tostring = function() return 'o' end })
             return ('%d %s %3s %%'):format(1, o, o)",
            "1 o   o %",
        ),
        ("return table.concat(proxy { 1, 'b', 2.5 })", "1b2.5"),
        ("return table.concat({ table.unpack(proxy { 1, 2, 3 }) }, '-')", "1-2-3"),
        ("local t = proxy { 1, 2, 3 } table.insert(t, 2, 9) return table.concat(t)", "1923"),
        ("local t = proxy { 1, 2, 3 } return table.remove(t, 1) .. table.concat(t)", "123"),
        ("return table.concat(table.move(proxy { 1, 2, 3 }, 1, 3, 2))", "1123"),
        ("local t = proxy { 5, 2, 7, 1, 9, 3 } table.sort(t) return table.concat(t)", "123579"),
        (
            "local t = { 5, 2, 7, 1, 9, 3 }
             table.sort(t, function(a, b) return a > b end)
             return table.concat(t)",
            "975321",
        ),
    ];
    let mut vm = new_vm();
    for (source, expected) in cases {
        for fuel in [None, Some(1)] {
            assert_eq!(text_of(&mut vm, &[PRELUDE, source].concat(), fuel), expected, "{source}");
        }
    }
}

#[test]
fn a_long_call_takes_many_turns() {
    let mut vm = new_vm();
    let setup = "list = {} for i = 1, 40000 do list[i] = i * 7919 % 40009 end return true";
    run(&mut vm, setup, None).unwrap();
    for call in [
        "('a'):rep(60):find 'a*a*a*a*b'",
        "('a'):rep(20000):gsub('a', 'b')",
        "(function() for _ = 1, 10 do (' '):rep(50000):packsize() end end)()",
        "table.sort(list)",
        "table.concat(list)",
        "table.move(list, 1, #list, 1, {})",
    ] {
        let (_, turns) = run(&mut vm, &format!("return ({call})"), Some(1000)).unwrap();
        assert!(turns >= 5, "{call} took {turns}");
    }
}

#[test]
fn a_fuel_limit_stops_calls_that_would_not_end() {
    for call in [
        "string.find, ('a'):rep(100), ('a*'):rep(30) .. 'b'",
        "string.gsub, ('('):rep(1e6), '%b()', ''",
        "('a'):rep(100):gmatch(('a-'):rep(30) .. 'b')",
        "string.packsize, (' '):rep(1e6)",
        "table.move, {}, 1, 1 << 60, 2",
        "table.insert, setmetatable({}, { __len = function() return 1 << 60 end }), 1, 0",
        "table.concat, setmetatable({}, { __index = type }), '', 1, 1 << 60",
        "table.sort, setmetatable({}, { __len = function() return 1 << 30 end }), function() end",
    ] {
        let mut vm = new_vm();
        vm.set_fuel_limit(Some(100_000));
        let error = run(&mut vm, &format!("return (pcall({call}))"), None).expect_err(call);
        assert!(matches!(error.kind(), ErrorKind::Killed(Kill::Fuel)), "{call}");
    }
}

#[test]
fn only_plain_text_may_make_a_pattern_huge() {
    let mut vm = new_vm();
    for (pattern, expected) in [
        ("'^' .. text", "1"),
        ("('.'):rep(#text)", "pattern too complex"),
        ("'[' .. text .. ']'", "pattern too complex"),
    ] {
        let source = format!(
            "local text = ('a'):rep(300000)
             return tostring((select(2, pcall(string.find, text, {pattern}))))"
        );
        assert_eq!(text_of(&mut vm, &source, None), expected);
    }
}

#[test]
fn results_under_construction_count_as_memory() {
    let mut vm = new_vm();
    vm.set_memory_limit(Some(2 << 20));
    for call in [
        "string.rep, 'x', 1 << 30",
        "string.gsub, big, '.', big",
        "string.pack, 'c1000000000', ''",
        "string.format, ('%s'):rep(30), table.unpack(setmetatable({}, meta), 1, 30)",
        "table.concat, setmetatable({}, meta), '', 1, 1000",
        "function() local function f(c) return c == 'a' and big or ('ab'):gsub('.', f) end f() end",
    ] {
        let source = format!(
            "local big = ('x'):rep(100000)
             local meta = {{ __index = function() return big end }}
             return select(2, pcall({call}))"
        );
        assert_eq!(text_of(&mut vm, &source, None), "not enough memory", "{call}");
    }
}

#[test]
fn garbage_does_not_stop_a_result_that_fits() {
    let mut vm = new_vm();
    vm.set_memory_limit(Some(1 << 20));
    let source = "
        collectgarbage 'stop'
        local text = ('x'):rep(100000)
        for _ = 1, 20 do
          text = text:gsub('.+', string.upper):match '(.*)'
          text = table.concat { ('%s'):format(text) }
          table.move(setmetatable({}, { __index = rawlen }), 1, 2000, 1, {})
        end
        return #text .. ''";
    assert_eq!(text_of(&mut vm, source, None), "100000");
}
