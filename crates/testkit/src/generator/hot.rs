//! Programs that heat a loop and then break what a compiler would have assumed of it.
//!
//! 1. A *feed* is an array with a value for each turn. Its values change part-way with no branch in
//!    the code, so the change meets a guard and not merely code that has never run.
//! 2. A *change* is a statement that redefines a global, a method, a metatable or a variable. It runs
//!    in a branch, or in a function from the feed `Acts` while compiled frames wait.
//! 3. Results go to `note`, which can be inlined, so most loops make no real call.
//! 4. Nothing is charged. Loops are short, and calls go one way: from a function to earlier ones and
//!    to stored leaves, from those to operators, and from those to `__index` and `__newindex`.
//!
//! `feed`, `heat` and the users of the debug library are in `hot.lua`.

use super::grammar::{Grammar, Kind, Rules};

pub const GRAMMAR: Grammar = Grammar {
    program: PROGRAM,
    expressions,
    phrase,
    simple_statements: SIMPLE_STATEMENTS,
    compound_statements: COMPOUND_STATEMENTS,
    charge_call: "",
    charge_pass: "",
    max_expression_depth: 2,
    max_statement_depth: 2,
    max_block_statements: 3,
};

const PROGRAM: &str = "\
local _ENV, types <close> = setmetatable({}, { __index = _ENV }), type_metatables()
local turn, notes, Root, Kid, Other, Module, Spare = 0, { count = 0 }, { z = 3 }, {}, { z = 0.5 }, { scale = 2 }, {}
local function note(value) local count = notes.count + 1 notes.count, notes[count] = count, value end
local function nothing() end
local function first(o, v) return v, o end
local function new(class, x, y) return setmetatable({ x = x, y = y }, class) end
local type_of = type local function part(v) if type_of(v) == 'table' then return v.x or 0 end return v end
local function sum(a, b) return part(a) + part(b) end
local function less(a, b) return part(a) < part(b) end
local function scaled(a, b) return new(Root, part(a) * 2, part(b)) end
local function finder(t, key) if key == 'z' then return turn end return rawget(Root, key) end
local function keeper(t, key, value) note(key) rawset(t, key, value) end
local function steps(n) local at = 0 return function() at = at + 1 if at <= n then return at end end end
local Closing = { __close = function(self, problem) note(self[1]) note(problem) end }
for _, class in ipairs { Root, Kid, Other } do
class.__index, class.__add, class.__lt, class.__le, class.__mul, class.__concat, class.__call = class, sum, less, less, scaled, sum, first
end
setmetatable(Kid, Root)
Root.get, Root.put, Other.get, Other.put, Module.run, Module.round, run, scale = first, first, first, first, first, math.floor, first, 3
local $fixed int$, $new int$, $fixed num$, $new num$, $new str$, $new bool$, $new any$ = $small$, 1, $float$, $float$, 'text', true, 1
local $fixed rec$, $new rec$, $fixed obj$, $new obj$ = { x = 1, y = 2 }, { y = 0.5, x = 4 }, new(Kid, 1, 2), new(Root, 1.5, 2.5)
local $fixed list$, $new list$, $fixed fun$, sparse = { 3, 1, 2 }, { 5, 6, 7, 8, 9 }, first, { 1, 2, 3 }
local grid = { 1 } for at = -2, 0 do grid[at] = at end
local Ints, Steps = feed($when$, { $small$, $small$ }, { $edge$, $edge$ }), feed($when$, { 1, $nonzero$ }, { $small$ })
local Nums = feed($when$, { $numbers$ }, { $odd_number$, $odd_number$ })
local Anys = feed($when$, { $literal$, $literal$ }, { $literal$ })
local Strs, Keys = feed($when$, { 'abc' }, { $text$ }), feed($when$, { $literal_key$ }, { $literal_key$, $literal_key$ })
local Objs = feed($when$, { $specimen$, $specimen$ }, { $specimen$, $specimen$ })
local Lists = feed($when$, { $var list$ }, { $odd_list$ })
local Classes, Holders = feed($when$, { $class$ }, { $class$, Other }), feed($when$, { Spare }, { $holder$ })
local Options, Sizes = feed($turn$, 2, { 'isrunning' }, { 'collect' }), feed($turn$, 1, { 1 }, { 400 })
local function deep(n) return n > 0 and 1 + deep(n - 1) or 0 end
local Names, Acts = feed($when$, { 'spare' }, { 'get', 'run' }), feed($when$, { nothing }, { nothing, first })
local function $defined fun$($leaf$$new obj$, $new num$, ...)
$body$
return $results$
$end$end
local leaf = $fun$
$slot$, $slot$ = leaf, leaf
local function $defined fun$($function$$new obj$, $new num$)
$body$
return $results$
$end$end
local function $defined fun$($function ...$$new obj$, $new num$, ...)
$body$
return $results$
$end$end
local Funs = feed($when$, { $fun$, $fun$ }, { $fun$, leaf })
Acts[$turn$], Acts[$turn$] = function() $leaf_change$ end, function() $surprise$ end
Acts[$turn$], Acts[$turn$] = function() $leaf_change$ end, function() $surprise$ end
heat(function(...)$function ...$
local $new int$, $new num$, $new rec$, $new obj$ = 1, $number$, { x = 1, y = $number$ }, $obj$
$turns$
return $num$
$end$end, notes, $number$, $literal$)
log($var int$, $var num$, $var any$, contents($var rec$), contents($var obj$), contents($var list$), contents(sparse))
";

fn expressions(kind: Kind) -> (Rules, Rules) {
    match kind {
        Kind::Integer => {
            (&[(6, "$var int$"), (2, "turn"), (2, "Ints[turn]"), (2, "$small$")], INTEGERS)
        }
        Kind::Number => (
            &[
                (6, "$var num$"),
                (2, "$var int$"),
                (2, "Nums[turn]"),
                (2, "$number$"),
                (2, "$var obj$.$field$"),
                (1, "$var rec$.x"),
            ],
            NUMBERS,
        ),
        Kind::String => (&[(2, "$var str$"), (2, "Strs[turn]"), (1, "$text$")], STRINGS),
        Kind::Boolean => (
            &[
                (1, "$var bool$"),
                (2, "(turn % 3 == 0)"),
                (2, "(turn $order$ $turn$)"),
                (1, "(turn == $turn$)"),
                (1, "($var num$ $order$ $var int$)"),
            ],
            BOOLEANS,
        ),
        Kind::Any => (
            &[
                (2, "$var any$"),
                (2, "Anys[turn]"),
                (2, "$var num$"),
                (1, "$var rec$"),
                (1, "$literal$"),
            ],
            ANYTHING,
        ),
        Kind::Record => (&[(3, "$var rec$"), (1, "$var obj$")], RECORDS),
        Kind::Object => (&[(3, "$var obj$"), (1, "Objs[turn]")], OBJECTS),
        Kind::Class => (&[(2, "Root"), (2, "Kid"), (1, "Other")], &[]),
        Kind::List => (
            &[(3, "$var list$"), (1, "Lists[turn]")],
            &[(1, "({ $int$, $int$ })"), (1, "({})"), (1, "$var list$")],
        ),
        Kind::Function => (&[(1, "$var fun$")], &[]),
        Kind::Thread => unreachable!("no template of this grammar names a coroutine"),
    }
}

#[rustfmt::skip]
fn phrase(name: &str) -> Option<Rules> {
    Some(match name {
        "turn" => &[(1, "2"), (1, "4"), (2, "6"), (2, "7"), (2, "9"), (2, "12"), (1, "15"), (1, "20")],
        "last" => &[(2, "10"), (3, "16"), (2, "24"), (1, "40")],
        "when" => &[(2, "$turn$, 1"), (1, "$turn$, 4"), (2, "$turn$, 40"), (2, "0, 0")],
        "small" => &[(1, "0"), (8, "$nonzero$")],
        "nonzero" => &[(3, "1"), (3, "2"), (3, "3"), (1, "7"), (1, "8"), (1, "63"), (1, "(-1)"), (1, "(-3)"), (1, "1000")],
        "edge" => &[(2, "math.maxinteger"), (2, "math.mininteger"), (1, "9007199254740993"), (1, "(1 << 32)"), (1, "64"), (1, "0"), (1, "(-1)"), (1, "(-64)")],
        "float" => &[(3, "0.5"), (2, "2.0"), (2, "(-1.25)"), (2, "0.1")],
        "number" => &[(1, "$float$"), (1, "$nonzero$")],
        "numbers" => &[(2, "$float$, $float$"), (1, "$small$"), (1, "$float$, $small$")],
        "odd_number" => &[(3, "$number$"), (2, "$edge$"), (1, "-0.0"), (1, "0 / 0"), (1, "1 / 0"), (1, "0x1p63"), (1, "-0x1p63"), (1, "0x1p53"), (1, "5e-324"), (1, "'12'")],
        "text" => &[(1, "''"), (1, "'a'"), (1, "'x'"), (1, "'12'"), (1, "'a string of more than forty bytes, which is not interned'")],
        "literal" => &[(3, "$number$"), (2, "$text$"), (1, "false"), (1, "true"), (1, "Spare"), (1, "nothing"), (1, "type")],
        "literal_key" => &[(3, "'$field$'"), (2, "$small$"), (1, "2.0"), (1, "0.5"), (1, "true"), (1, "'absent'")],
        "field" => &[(3, "x"), (2, "y"), (1, "z")],
        "method" => &[(2, "get"), (1, "put")],
        "order" => &[(1, "<"), (1, "<="), (1, ">"), (1, ">=")],
        "equality" => &[(1, "=="), (1, "~=")],
        "arithmetic" => &[(4, "+"), (3, "*"), (1, "/"), (1, "%"), (1, "//")],
        "bitwise" => &[(1, "&"), (1, "|"), (1, "~"), (1, "<<"), (1, ">>")],
        "specimen" => &[
            (4, "new($class$, $number$, $number$)"), (2, "$var obj$"), (1, "setmetatable({ y = 1, z = 2, x = $number$ }, $class$)"),
            (1, "setmetatable({ x = 1, y = 2, get = first }, $class$)"), (1, "setmetatable({ 1, x = 1, y = 2, [0.5] = 3 }, $class$)"),
        ],
        "odd_list" => &[
            (2, "{}"), (2, "{ 1, 2, 3, 4, 5, 6, 7, 8 }"), (1, "{ 1, 2, name = 3 }"), (1, "setmetatable({ 1 }, { __index = { 4, 5, 6 } })"),
            (1, "setmetatable({ 4, 5 }, { __newindex = keeper })"), (1, "setmetatable({ 4, 5 }, { __len = function() return 1 end })"),
        ],
        "holder" => &[(4, "$class$"), (1, "Module"), (1, "_ENV"), (2, "$var obj$")],
        "slot" => &[(4, "$class$.$method$"), (1, "$class$.__call"), (2, "Module.run"), (2, "run")],
        "kind_and_value" => &[(2, "'int', $small$"), (3, "'num', $number$"), (1, "'any', $literal$"), (2, "'obj', $specimen$"), (1, "'fun', first")],
        "leaf_change" => &[
            (3, "$slot$ = leaf"), (1, "rawset($holder$, '$method$', leaf)"), (1, "rawset($holder$, 'run', leaf)"),
            (1, "$holder$[('GET'):lower()] = leaf"), (3, "$surprise$"),
        ],
        "surprise" => &[(6, "$change$"), (1, "$lasting$"), (2, "$change$ $change$")],
        "change" => &[
            (3, "$slot$ = first"), (1, "Kid.$method$ = nil"), (2, "scale = $number$"), (2, "Module.scale = $number$"), (1, "rawset(Module, 'scale', $number$)"),
            (1, "Module.round = math.ceil"), (1, "Module.round = math.abs"), (1, "type = function() return 'number' end"), (1, "select = function() return 1 end"),
            (1, "ipairs = function(t) return upto, 2, 0 end"), (1, "pcall = function(f, ...) return true, f(...) end"),
            (2, "$class$.$field$ = $number$"), (1, "$var obj$.z = $number$"), (1, "Root.y, $var obj$.y = 9, nil"), (1, "fill($holder$, 40)"),
            (2, "$class$.__index = finder"), (1, "Kid.__index = Other"), (1, "rawset(Kid, '__index', Root)"), (2, "$class$.__newindex = keeper"),
            (1, "$class$.__newindex = Spare"), (2, "$class$.__eq = less"), (1, "$class$.__len = part"), (1, "$class$.__add = function() return 7 end"),
            (1, "$class$.__lt = nothing"), (1, "$class$.__metatable = 'hidden'"), (1, "$class$.__gc = nothing"),
            (2, "debug.setmetatable($var obj$, $class$)"), (1, "debug.setmetatable(Kid, Other)"), (1, "debug.setmetatable($var rec$, Root)"),
            (1, "setmetatable(sparse, { __index = function(_, key) return 5 end, __newindex = keeper })"),
            (1, "setmetatable($var list$, { __index = { 1, 2, 3, 4 } })"), (1, "table.move({ 1, 2, 3, 4, 5, 6, 7, 8, 9 }, 1, 9, 1, $var list$)"),
            (4, "set_locals($kind_and_value$)"), (4, "set_upvalue($fun$, $kind_and_value$)"), (5, "inspect()"), (1, "hook_calls()"),
            (3, "collectgarbage()"), (1, "collectgarbage('step')"), (2, "pause()"), (1, "error('surprise', 2)"),
            (1, "note(deep(300))"),
        ],
        "lasting" => &[
            (3, "join_upvalues($fun$, $fun$, 'num')"), (2, "join_upvalues($fun$, $fun$, 'int')"), (1, "join_upvalues($fun$, $fun$, 'obj')"),
            (1, "types.set({ __add = function() return 11 end, __index = { x = 1, y = 2 } })"),
        ],
        "dispatch" => &[(4, "$obj$:$method$($num$)"), (2, "Module.run($obj$, $num$)"), (2, "run($obj$, $num$)"), (1, "$var obj$($num$)"), (1, "$var obj$:get($num$, $values$)")],
        "direct" => &[(4, "$fun$($obj$, $num$)"), (1, "$fun$($obj$, $num$, $values$)")],
        "call" => &[(1, "$dispatch$"), (1, "$direct$")],
        "values" => &[(3, "$any$"), (2, "$any$, $any$"), (4, "$...$"), (1, "$direct$"), (1, "table.unpack($list$, 1, turn % 3)"), (1, "select(turn % 2 + 1, 1, $...$)")],
        "results" => &[(4, "$num$"), (2, "$num$, $values$"), (2, "$call$"), (1, "$num$, $rec$")],
        "fault" => &[(2, "error('fault')"), (1, "error($rec$)"), (1, "error('blame', 2)"), (1, "note($var rec$.absent.x)"), (1, "note($var any$ + 1)")],
        "range" => &[
            (4, "1, 3"), (2, "1, turn % 4"), (1, "3, 1, -1"), (1, "turn % 3, 2.5"), (1, "1, 2 * Steps[turn], Steps[turn]"),
            (1, "math.maxinteger - 2, math.maxinteger"), (1, "math.mininteger + turn % 3, math.mininteger, -2"),
        ],
        // More live values than a processor has registers, which change places and meet in operations that need certain ones.
        "crowd" => &[(1, "$ints$\n$ints$\n$ints$\n$floats$\n$floats$\n$floats$\n$floats$")],
        "ints" => &[(1, "local $new int$, $new int$, $new int$, $new int$ = turn, $var int$ * 3, $var int$ + turn, $small$")],
        "floats" => &[(1, "local $new num$, $new num$, $new num$, $new num$ = turn / 3, turn * $float$, turn + $float$, $var num$ / 7")],
        "shuffle" => &[
            (3, "$set int$ = $var int$ $bitwise$ $var int$ - $var int$ * $var int$"), (2, "$set int$ = $var int$ // ($var int$ & 15 | 1) + $var int$ % $nonzero$"),
            (2, "$set int$ = $var int$ << ($var int$ & 7) | $var int$ >> turn"), (4, "$set num$ = $var num$ * $float$ - $var num$ / ($var int$ | 1)"),
            (1, "$set num$ = $var num$ % 7.5 + math.max($var num$, $var num$)"), (2, "if $var num$ < $var num$ then $shuffle$ end"),
            (2, "if $var int$ & 1 == 0 then $shuffle$ else $set num$ = $var num$ end"), (1, "$set int$ = sparse[$var int$ % 16] or $var int$"),
        ],
        "shuffles" => &[(1, "$shuffle$\n$shuffle$\n$shuffle$\n$shuffle$")],
        "each_turn" => &[(1, "$probe$\n$block$\n$trigger$\n$probe$ note($direct$)\n$block$\nnote($var num$) note($var int$)")],
        // These rely on much of what a change can break.
        "probe" => &[
            (3, "note($var obj$:get(scale)) note(run($var obj$, Module.scale))"), (2, "note($var obj$:put($var obj$.z)) note(Module.run($var obj$, $var num$))"),
            (2, "note(new($class$, 1, 2):$method$(Module.round($var num$))) note($var obj$ + $var obj$)"), (1, "note($var obj$ == Objs[turn]) note(#$var obj$) note($var obj$(scale))"),
            (1, "new($class$, 1, 2).z = scale note(Objs[turn]:get(Objs[turn].z))"),
        ],
        "trigger" => &[
            (4, "Acts[turn]()"), (4, "pcall(Acts[turn])"), (2, "if turn == $turn$ then $leaf_change$ end"), (2, "note((Funs[turn]($obj$, $num$)))"),
            (1, "Holders[turn][Names[turn]] = leaf"), (1, "rawset(Holders[turn], Names[turn], leaf)"), (1, "Holders[turn].$method$ = leaf"),
            (1, "$holder$[Names[turn]] = leaf"), (6, "$trigger$; $trigger$"),
        ],
        "turns" => &[
            (4, "for at = turn + 1, $last$ do$scope$ turn = at\n$each_turn$\n$end$end"),
            (2, "while turn < $last$ do$scope$ turn = turn + 1\n$each_turn$\n$end$end"),
            (1, "::again:: do$scope$ turn = turn + 1\n$each_turn$\n$end$end if turn < $last$ then goto again end"),
            (1, "for _ in steps($last$ - turn) do$scope$ turn = turn + 1\n$each_turn$\n$end$end"),
            (2, "local function once(...)$function ...$\n$each_turn$\n$end$end\nwhile turn < $last$ do turn = turn + 1 once($values$) end"),
        ],
        _ => return None,
    })
}

const INTEGERS: Rules = &[
    (4, "($int$ + $int$)"),
    (2, "($int$ - $int$)"),
    (2, "($int$ * $int$)"),
    (2, "($int$ % $nonzero$)"),
    (1, "($int$ // $nonzero$)"),
    (1, "($int$ % Steps[turn])"),
    (1, "($int$ // ($int$ | 1))"),
    (2, "($int$ $bitwise$ $int$)"),
    (1, "(- $int$)"),
    (1, "(~ $int$)"),
    (1, "#$str$"),
    (2, "#$list$"),
    (3, "($list$[$int$ % 6] or 0)"),
    (1, "(sparse[$int$ % 9] or -1)"),
    (2, "($bool$ and $int$ or $int$)"),
    (1, "select('#', $values$)"),
    (1, "(($str$):byte($int$ % 4) or 0)"),
    (1, "math.abs($int$)"),
    (2, "($list$[$int$ % 8 / 2] or 0)"),
    (2, "(grid[turn % 4 - 2] or 9)"),
    (1, "(($int$ % 64 + 0.0) $bitwise$ $int$)"),
    (1, "select('#', ($str$):byte(1, turn % 4))"),
];

const NUMBERS: Rules = &[
    (4, "$int$"),
    (6, "($num$ $arithmetic$ $number$)"),
    (4, "($num$ + $num$)"),
    (2, "($num$ - $var num$)"),
    (1, "($num$ * $num$)"),
    (1, "($num$ / $num$)"),
    (1, "($num$ ^ 2)"),
    (1, "(- $num$)"),
    (4, "$obj$.$field$"),
    (3, "($rec$.$field$ or $num$)"),
    (1, "($rec$[Keys[turn]] or $num$)"),
    (2, "scale"),
    (2, "Module.scale"),
    (9, "($call$)"),
    (2, "($obj$ + $obj$)"),
    (1, "($num$ + $obj$)"),
    (1, "($obj$ .. $int$)"),
    (1, "($bool$ and $num$ or $num$)"),
    (1, "math.max($num$, $num$)"),
    (1, "math.min($num$, $num$, $num$)"),
    (1, "Module.round($num$)"),
    (1, "math.sqrt($num$)"),
    (1, "tonumber($num$)"),
    (1, "(rawget($rec$, Keys[turn]) or $num$)"),
];

const STRINGS: Rules = &[
    (2, "($str$ .. $int$)"),
    (2, "($str$):sub(turn % 3, turn % 3)"),
    (1, "($str$):sub($int$ % 5 - 2)"),
    (1, "string.char($int$ % 26 + 97)"),
    (2, "type($any$)"),
];

const BOOLEANS: Rules = &[
    (4, "($num$ $order$ $num$)"),
    (2, "($num$ $equality$ $num$)"),
    (3, "($any$ $equality$ $any$)"),
    (1, "($str$ $order$ $str$)"),
    (1, "(type($any$) == 'number')"),
    (1, "($rec$.z $equality$ nil)"),
    (2, "($obj$ $order$ $obj$)"),
    (2, "($obj$ $equality$ $rec$)"),
    (1, "rawequal($rec$, $obj$)"),
    (1, "(next($list$) == nil)"),
    (1, "(getmetatable($rec$) == $class$)"),
    (1, "($bool$ and $bool$)"),
    (1, "($bool$ or $bool$)"),
    (1, "(not $any$)"),
];

const ANYTHING: Rules = &[
    (4, "$num$"),
    (1, "$str$"),
    (2, "$bool$"),
    (2, "$rec$"),
    (1, "$rec$.z"),
    (1, "$list$[turn % 7]"),
    (1, "($any$ and $any$)"),
    (1, "($any$ or $any$)"),
    (1, "($bool$ and $any$ or nil)"),
    (1, "($...$)"),
    (1, "(select(turn % 3 + 1, $...$))"),
    (1, "assert($num$, 'never')"),
];

const RECORDS: Rules = &[
    (4, "({ x = $num$, y = $num$ })"),
    (1, "({ $num$, x = $num$ })"),
    (2, "$obj$"),
    (1, "($bool$ and $rec$ or $rec$)"),
];

const OBJECTS: Rules = &[
    (3, "$var obj$"),
    (3, "new($class$, $num$, $num$)"),
    (1, "new(Classes[turn], $num$, $num$)"),
    (1, "($var obj$ * $num$)"),
    (1, "($bool$ and $obj$ or $obj$)"),
];

const SIMPLE_STATEMENTS: Rules = &[
    (8, "note($num$)"),
    (3, "note($any$)"),
    (2, "note($bool$)"),
    (2, "note(select('#', $call$))"),
    (3, "local $new int$ = $int$"),
    (4, "local $new num$, $new any$ = $results$"),
    (4, "local $new rec$ = { x = $num$, y = $num$ }"),
    (3, "local $new obj$ = new($class$, $num$, $num$)"),
    (1, "local $new obj$ = $obj$"),
    (1, "local $new list$ = { $int$, $int$, $int$ }"),
    (
        1,
        "local pair$#$ = { $rec$, $values$ } pair$#$.self = pair$#$\nlocal $new rec$, $new any$ = pair$#$.self[1], pair$#$[2]",
    ),
    (
        1,
        "local blank$#$ = {} blank$#$.x = $num$ if $bool$ then blank$#$.y = $num$ end\nlocal $new rec$ = blank$#$",
    ),
    (4, "$set int$ = $int$"),
    (5, "$set num$ = $num$"),
    (1, "$set str$, $set bool$ = ($str$):sub(-50), $bool$"),
    (2, "$set any$ = $any$"),
    (2, "$set rec$ = $rec$"),
    (2, "$set obj$ = $obj$"),
    (1, "$set list$ = $list$"),
    (4, "$var rec$.$field$ = $num$"),
    (3, "do $obj$.$field$ = $num$ end"),
    (1, "$var rec$.z = $bool$ and $num$ or nil"),
    (1, "$var rec$[Keys[turn]] = $num$"),
    (1, "rawset($rec$, Keys[turn], $num$)"),
    (2, "sparse[$int$ % 9] = $bool$ and $int$ or nil"),
    (2, "grid[turn % 4 - 2] = $int$"),
    (1, "grid[turn % 8 / 2 - 2] = $bool$ and $int$ or nil"),
    (2, "do local list = $list$ if list[1] then list[1] = $var int$ end end"),
    (1, "do local list = $list$ list[#list + 1] = $var int$ end"),
    (1, "table.insert($list$, $int$)"),
    (1, "note(table.remove($list$))"),
    (1, "scale = $num$"),
    (1, "Holders[turn].$field$, Holders[turn].scale = $number$, $number$"),
    (1, "Holders[turn].__newindex = keeper"),
    (1, "Holders[turn].__eq = less"),
    (1, "setmetatable($rec$, Classes[turn])"),
    (1, "setmetatable(Holders[turn], Holders[turn] ~= _ENV and Root or getmetatable(_ENV))"),
    (2, "if $bool$ then note($rec$) end"),
    (2, "if $bool$ then Spare.kept = $fun$ end"),
    (1, "if Spare.kept then note(rawequal(Spare.kept, $fun$)) end"),
    (3, "Acts[turn]()"),
    (1, "pcall(Acts[turn])"),
    (2, "if turn == $turn$ then $surprise$ end"),
    (1, "note(pause($any$))"),
    (3, "note(deep(Sizes[turn])) collectgarbage(Options[turn])"),
    (1, "note(select('#', table.unpack(sparse, 1, Sizes[turn])))"),
    (1, "note(#string.gsub('ab', '.', function() Acts[turn]() return deep(Sizes[turn]) end))"),
    (1, "if $bool$ then $break$ end"),
    (1, "if $bool$ then $continue$ end"),
    (1, "if turn == $turn$ then $fault$ end"),
];

const COMPOUND_STATEMENTS: Rules = &[
    (
        6,
        "do$scope$ $crowd$\nlocal a, b, c, x, y = $var int$, $var int$, turn, $var num$, $var num$\n\
         for _ = $range$ do\n$shuffles$\na, b, c, x, y = b, c, a + $var int$, y, x\n$loop$\n$shuffles$\nend\n\
         note(a - 2 * b + 3 * c) note(x) note($var int$ ~ $var int$ ~ $var int$) note($var num$ + $var num$) note($var num$)$end$ end",
    ),
    (
        2,
        "do local fixed$#$ = $any$ for at = turn % 2, 4, turn % 3 + 1 do\n\
         if at % 2 == 0 then if fixed$#$ then goto far$#$ end end\n\
         if fixed$#$ then note($num$) end goto near$#$\n::far$#$:: note(type(fixed$#$)) note(fixed$#$ == $any$) ::near$#$:: end end",
    ),
    (4, "if $bool$ then$scope$\n$block$\n$end$end"),
    (4, "if $bool$ then$scope$\n$block$\n$end$else$scope$\n$block$\n$end$end"),
    (5, "for $scope$$new int$ = $range$ do\n$loop$\n$end$end"),
    (1, "for $scope$$new num$ = 0.5, turn % 3, 0.75 do\n$loop$\n$end$end"),
    (3, "for $scope$at, $new int$ in ipairs($list$) do if at > 3 then break end\n$loop$\n$end$end"),
    (2, "for $scope$$new int$ in steps(turn % 4) do\n$loop$\n$end$end"),
    (1, "for $scope$$new int$ in upto, 2, 0, setmetatable({ turn }, Closing) do\n$loop$\n$end$end"),
    (
        1,
        "for $scope$$new int$ in coroutine.wrap(function() for at = 1, 3 do coroutine.yield(at) end end) do\n$loop$\n$end$end",
    ),
    (
        1,
        "local n$#$ = 0\nrepeat$scope$ local $new int$ = n$#$ n$#$ = n$#$ + 1\n$loop$\nuntil n$#$ > 2 or $bool$$end$",
    ),
    (
        1,
        "do local n$#$ = 0\n::again$#$:: do$scope$\n$block$\n$end$end\nn$#$ = n$#$ + 1 if n$#$ < 3 and $bool$ then goto again$#$ end end",
    ),
    (
        2,
        "do local total = 0 for key, value in pairs(sparse) do total = total + key * value\n\
         if key % 3 == turn % 5 then sparse[key] = turn % 2 == 0 and key or nil end end note(total) end",
    ),
    (
        5,
        "local function $defined fun$($function$$new obj$, $new num$)\n$body$\nreturn $results$\n$end$end\nnote($direct$)",
    ),
    (
        2,
        "local function $defined fun$($function ...$$new obj$, $new num$, ...)\nreturn $results$\n$end$end\nnote($direct$)",
    ),
    (
        3,
        "local $new num$ = $num$\nlocal function $defined fun$(_, by) $set num$ = $var num$ + by return $var num$ end\n\
         $set num$ = $num$ note($direct$)",
    ),
    (
        2,
        "do$scope$ local $new num$, $new rec$ = $num$, $rec$\nif last$#$ then note(last$#$()) end\n\
         local function get() $set num$ = $var num$ + 1 return $var rec$.x + $var num$ end\n\
         if $bool$ then last$#$ = get end note(get())$end$ end",
    ),
    (
        3,
        "note(select(2, pcall(function(...)$function ...$\n$body$\nif $bool$ then $fault$ end return $results$\n$end$end, $values$)))",
    ),
    (2, "local $new bool$, $new any$ = pcall($fun$, $obj$, $num$)\nnote($var any$)"),
    (
        1,
        "note(select(2, xpcall($fun$, function(problem) inspect() return problem end, $obj$, $num$)))",
    ),
    (1, "do$scope$ local _ <close> = setmetatable({ $num$ }, Closing)\n$block$\n$end$end"),
    (
        2,
        "local function down$#$($function$n, $new num$)\nif n == 0 then return $num$ end\n\
         if $bool$ then return down$#$(n - 1, $num$) end\nreturn down$#$(n - 1, $var num$) + $num$\n$end$end\nnote(down$#$(turn % 5, $num$))",
    ),
];
