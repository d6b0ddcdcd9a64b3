//! Scripts that would run for a very long time. The tests and a benchmark share them.

pub struct Runaway {
    pub name: &'static str,
    /// Runs first, with a limit on memory only. Its argument scales the data: 1 is about 2 MB.
    /// A cap keeps data that is copied or compiled within the benchmark's limit.
    pub setup: &'static str,
    pub script: &'static str,
}

const fn runaway(name: &'static str, setup: &'static str, script: &'static str) -> Runaway {
    Runaway { name, setup, script }
}

/// Every setup can use these.
pub const PRELUDE: &str = r#"
    function spin() while true do end end
    function shuffled(count, make)
        local list = {}
        for i = 1, count do
            local j = math.random(i)
            list[i] = list[j]
            list[j] = make(i)
        end
        return list
    end
"#;

pub const RUNAWAYS: &[Runaway] = &[
    runaway("a plain loop", "", "spin()"),
    runaway("a loop in pcall", "", "while true do pcall(spin) end"),
    runaway("a loop in a coroutine", "", "while true do coroutine.resume(coroutine.create(spin)) end"),
    runaway("a loop in __gc", "", "while true do setmetatable({}, { __gc = spin }) collectgarbage() end"),
    runaway(
        "a loop in __close",
        "",
        "local function f(n) local _ <close> = setmetatable({}, { __close = spin }); pcall(n > 0 and f or spin, n - 1) end f(50)",
    ),
    runaway("a loop in an xpcall handler", "", "while true do xpcall(error, spin) end"),
    runaway("a pathological pattern", "", "(('a'):rep(60)):find(('a*'):rep(60) .. 'b')"),
    runaway("a huge rep of nothing", "", "while true do pcall(string.rep, '', 1 << 62) end"),
    runaway("a huge table.move", "", "table.move({}, 1, 1 << 62, 2)"),
    runaway(
        "a long sort",
        "list = shuffled(... * 40000, function(i) return i end)",
        "while true do table.sort(list) end",
    ),
    runaway("passes over a huge string", "text = ('x'):rep(... * 1e6)", "while true do text:upper() end"),
    runaway("a huge numeral", "text = (' '):rep(math.min(... * 2e6, 25e6)) .. 1", "while true do math.floor(text) end"),
    runaway(
        "next over deleted entries",
        "list = {} for i = 1, ... * 4e4 do list[i] = true end for i = 2, #list - 1 do list[i] = nil end",
        "while true do for _ in pairs(list) do end next(list, 1) end",
    ),
    runaway(
        "load of a huge source",
        "source = ('x = x + 1 '):rep(math.min(... * 15000, 1e5))",
        "while true do load(source) end",
    ),
    runaway(
        "collecting a shuffled chain of ephemerons",
        "local keys = shuffled(... * 5000, function() return {} end)
        chain, first = setmetatable({}, { __mode = 'k' }), keys[1]
        for _, i in ipairs(shuffled(#keys, function(i) return i end)) do chain[keys[i]] = keys[i + 1] end",
        "while true do collectgarbage() end",
    ),
];
