//! Programs that use the whole language. Every loop pass and call spends from one budget, and nothing can call itself unchecked.
//!
//! `log`, `show`, `pause`, `class` and the rest are in `driver.lua`.

use super::grammar::{Grammar, Kind, Rules};

pub const GRAMMAR: Grammar = Grammar {
    program: PROGRAM,
    expressions,
    phrase,
    simple_statements: SIMPLE_STATEMENTS,
    compound_statements: COMPOUND_STATEMENTS,
    charge_call: "budget = budget - 1 if budget < 0 then error('spent', 0) end\n",
    charge_pass: "budget = budget - 1 if budget < 0 then break end ",
    max_expression_depth: 3,
    max_statement_depth: 4,
    max_block_statements: 4,
};

fn expressions(kind: Kind) -> (Rules, Rules) {
    match kind {
        Kind::Integer => (&[(5, "$var int$"), (3, "$small$"), (1, "$edge$")], INTEGERS),
        Kind::Number => {
            (&[(5, "$var num$"), (2, "$var int$"), (2, "$float$"), (1, "$small$")], NUMBERS)
        }
        Kind::String => (&[(2, "$var str$"), (1, "$text$")], STRINGS),
        Kind::Boolean => {
            (&[(4, "$var bool$"), (3, "($var int$ % 3 == 0)"), (1, "true"), (1, "false")], BOOLEANS)
        }
        Kind::Any => (
            &[(4, "$var any$"), (1, "nil"), (2, "$var num$"), (1, "$var str$"), (1, "$var bool$")],
            ANYTHING,
        ),
        Kind::Record => (&[(2, "$var rec$"), (1, "$var obj$")], RECORDS),
        Kind::Object => (&[(1, "$var obj$")], OBJECTS),
        Kind::Class => (&[(1, "$var class$")], &[]),
        Kind::List => (&[(1, "$var list$")], LISTS),
        Kind::Function => (&[(1, "$var fun$")], &[]),
        Kind::Thread => (&[(1, "$var co$")], &[]),
    }
}

#[rustfmt::skip]
fn phrase(name: &str) -> Option<Rules> {
    Some(match name {
        "small" => &[(2, "0"), (8, "$nonzero$")],
        "nonzero" => &[(4, "1"), (3, "2"), (2, "3"), (1, "5"), (1, "7"), (1, "64"), (1, "(-1)"), (1, "(-4)"), (1, "128"), (1, "1000")],
        "edge" => &[(1, "0x7fffffffffffffff"), (1, "math.mininteger"), (1, "9007199254740993"), (1, "2147483648"), (1, "(-32769)")],
        "float" => &[(3, "0.5"), (2, "2.0"), (2, "(-1.25)"), (2, "0.1"), (1, "0.0"), (1, "(-0.0)"), (1, "1e15"), (1, "0x1p63"), (1, "1e308")],
        "text" => &[(1, "''"), (2, "'a'"), (1, "'b'"), (1, "'12'"), (1, "'0x10'"), (2, "'key=value'"), (1, "'a string of more than forty bytes, which is not interned'")],
        // Some loops run long enough to fill the inline caches.
        "count" => &[(1, "0"), (2, "2"), (3, "3"), (2, "5"), (2, "12"), (1, "40")],
        "field" => &[(4, "a"), (3, "b"), (2, "c"), (1, "d"), (1, "e"), (1, "f")],
        "key" => &[(3, "'$field$'"), (2, "$int$ % 8"), (1, "'k' .. $int$ % 50"), (1, "$int$ % 4 + 0.0"), (1, "$float$"), (1, "$bool$")],
        "fields" => &[
            (1, "{}"), (2, "{ a = $num$ }"), (2, "{ a = $num$, b = $num$ }"), (1, "{ b = $num$, a = $num$ }"),
            (1, "{ c = $num$, b = nil, a = $num$, f = $num$ }"), (1, "{ $num$, $num$, d = $num$ }"), (1, "{ [$key$] = $num$, e = $num$ }"),
        ],
        "method" => &[(2, "m"), (1, "n")],
        "global" => &[(1, "G1"), (1, "G2"), (1, "G3")],
        "order" => &[(1, "<"), (1, "<="), (1, ">"), (1, ">=")],
        "equality" => &[(1, "=="), (1, "~=")],
        "arithmetic" => &[(2, "+"), (1, "-"), (2, "*"), (1, "/"), (1, "%"), (1, "//")],
        "bitwise" => &[(1, "&"), (1, "|"), (1, "~"), (1, "<<"), (1, ">>")],
        "event" => &[(3, "__add"), (1, "__mul"), (1, "__unm"), (1, "__len"), (1, "__lt"), (1, "__le"), (1, "__eq"), (1, "__call"), (1, "__concat")],
        "call" => &[(4, "$fun$($int$, $num$)"), (2, "$fun$($int$, $num$, $values$)"), (3, "$var obj$:$method$($num$)"), (1, "$var obj$($values$)")],
        "values" => &[
            (4, "$any$"), (3, "$any$, $any$"), (2, "$...$"), (1, "$any$, $...$"), (2, "$call$"), (1, "nil, $call$"),
            (1, "table.unpack($list$, 1, $int$ % 4)"), (1, "select($int$ % 3 + 1, $any$, $...$)"), (1, "pause($any$, $any$)"),
        ],
        "fault" => &[
            (3, "error($str$)"), (1, "error($str$, 2)"), (1, "error($any$, 0)"), (1, "error($rec$)"), (1, "assert($bool$, $any$)"),
            (2, "log($var any$ $arithmetic$ $num$)"), (1, "log($num$ $bitwise$ $num$)"), (1, "log($any$ $order$ $any$)"), (1, "log($var any$.x.y)"),
            (1, "log($var rec$.$field$ + 1)"), (1, "log($var rec$.$field$ .. $var rec$)"), (1, "log($int$ // ($int$ % 2), $int$ % ($int$ % 2))"),
            (1, "$var rec$:absent()"), (1, "$global$()"), (1, "log(math.floor($any$))"), (1, "$var rec$[$var rec$.$field$] = 1"),
            (1, "local _ <close> = $var num$"), (1, "coroutine.yield($values$)"), (1, "log($str$ + $num$)"),
        ],
        "scene" => &[
            (3, "log(pcall(function(...)$function ...$\n$locals$\n$block$\n$block$\n$end$end, $values$))"),
            (2, "drive(function(...)$function ...$\n$locals$\n$block$\n$block$\n$end$end, $values$)"),
            (1, "for _ = 1, 12 do drive(function()$function$\n$body$\n$end$end) end"),
        ],
        "locals" => &[(1, "local $new int$, $new num$, $new rec$, $new obj$ = $int$, $num$, $rec$, $obj$")],
        _ => return None,
    })
}

const PROGRAM: &str = "\
local budget, busy = 600, {}
local $new int$, $new num$, $new str$, $new bool$, $new any$ = $small$, $float$, $text$, true
local $fixed class$ = class(Base)
local $fixed class$ = class($class$)
local $new rec$, $new obj$, $new list$ = { a = 1 }, setmetatable({ b = 2 }, $class$), { 3, 1, 2 }
local $fixed fun$ = function(a, b, ...) return a + b, ... end
local $new co$ = coroutine.create(function(...) while true do log(coroutine.yield(...)) end end)
$locals$
local function $defined fun$($function ...$$new int$, $new num$, ...)
$body$
return $num$, $values$
$end$end
$scene$
$scene$
$scene$
$block$
log($var int$, $var num$, $var str$, contents($var rec$), contents($var obj$), contents($var list$))
";

const INTEGERS: Rules = &[
    (4, "($int$ + $int$)"),
    (3, "($int$ - $int$)"),
    (3, "($int$ * $int$)"),
    (2, "($int$ % $nonzero$)"),
    (1, "($int$ // $nonzero$)"),
    (1, "($int$ % ($int$ | 1))"),
    (1, "($int$ // ($int$ | 1))"),
    (3, "($int$ $bitwise$ $int$)"),
    (1, "(- $int$)"),
    (1, "(~ $int$)"),
    (1, "#$str$"),
    (1, "#$list$"),
    (2, "($var list$[$int$ % 6] or $int$)"),
    (2, "($bool$ and $int$ or $int$)"),
    (1, "select('#', $values$)"),
    (1, "(math.tointeger($num$ // 1.0) or $int$)"),
    (1, "(($str$):byte($int$ % 4) or 0)"),
    (1, "math.abs($int$)"),
];

// The reference compiles `x - 0` as `x + 0`, which loses the sign of a zero, so no constant zero is subtracted.
const NUMBERS: Rules = &[
    (4, "$int$"),
    (4, "($num$ + $num$)"),
    (2, "($num$ - $var num$)"),
    (1, "($num$ - $nonzero$)"),
    (3, "($num$ * $num$)"),
    (2, "($num$ / $num$)"),
    (1, "($num$ % $float$)"),
    (1, "($num$ // $float$)"),
    (1, "($num$ % $nonzero$)"),
    (1, "($num$ // $nonzero$)"),
    (1, "($num$ ^ 2)"),
    (1, "(- $num$)"),
    (8, "($rec$.$field$ or $num$)"),
    (2, "($var rec$[$key$] or $num$)"),
    (1, "($global$ or $num$)"),
    (5, "($call$)"),
    (2, "($obj$ $arithmetic$ $num$)"),
    (1, "($num$ $arithmetic$ $obj$)"),
    (1, "($obj$ $bitwise$ $int$)"),
    (1, "(- $obj$)"),
    (1, "#$obj$"),
    (1, "(tonumber($any$) or $num$)"),
    (1, "math.max($num$, $num$)"),
    (1, "math.min($num$, $num$)"),
    (1, "math.floor($num$)"),
    (1, "math.sqrt($num$)"),
];

const STRINGS: Rules = &[
    (3, "($str$ .. $str$)"),
    (2, "($str$ .. $int$ .. $str$)"),
    (2, "($str$):sub($int$ % 9 - 4, $int$ % 9 - 4)"),
    (2, "show($any$)"),
    (1, "type($any$)"),
    (1, "($str$):upper()"),
    (1, "($str$):rep($int$ % 3)"),
    (1, "('%d:%5s'):format($int$, $str$)"),
    (1, "(($str$):match('%a+') or $str$)"),
    (1, "table.concat($list$, ',')"),
];

const BOOLEANS: Rules = &[
    (4, "($num$ $order$ $num$)"),
    (3, "($int$ $order$ $small$)"),
    (2, "($num$ $equality$ $num$)"),
    (2, "($any$ $equality$ $any$)"),
    (1, "($str$ $order$ $str$)"),
    (2, "($rec$.$field$ $equality$ nil)"),
    (1, "($obj$ $order$ $obj$)"),
    (1, "($num$ $order$ $obj$)"),
    (1, "($obj$ $equality$ $rec$)"),
    (2, "($bool$ and $bool$)"),
    (2, "($bool$ or $bool$)"),
    (2, "(not $any$)"),
    (1, "coroutine.isyieldable()"),
];

const ANYTHING: Rules = &[
    (6, "$num$"),
    (2, "$str$"),
    (2, "$bool$"),
    (1, "$rec$"),
    (3, "$rec$.$field$"),
    (2, "($any$ and $any$)"),
    (2, "($any$ or $any$)"),
    (1, "($bool$ and $any$ or $any$)"),
    (1, "($...$)"),
    (1, "(pause($any$))"),
    (1, "($str$ .. $obj$ .. $int$)"),
    (1, "rawget($rec$, '$field$')"),
    (1, "coroutine.status($co$)"),
    (1, "math.type($num$)"),
];

const RECORDS: Rules = &[
    (3, "$var rec$"),
    (3, "($fields$)"),
    (2, "$obj$"),
    (1, "setmetatable($fields$, { __index = $var rec$ })"),
    (1, "($bool$ and $rec$ or $rec$)"),
];

const OBJECTS: Rules =
    &[(3, "$var obj$"), (3, "setmetatable($fields$, $class$)"), (1, "($bool$ and $obj$ or $obj$)")];

const LISTS: Rules = &[
    (4, "$var list$"),
    (1, "({})"),
    (2, "({ $int$, $int$, $int$ })"),
    (1, "({ $int$, ($str$):byte(1, 5) })"),
];

const SIMPLE_STATEMENTS: Rules = &[
    (8, "log($values$)"),
    (3, "log($num$, $int$)"),
    (2, "log(contents($rec$))"),
    (3, "local $new int$ = $int$"),
    (3, "local $new num$, $new any$, $new any$ = $num$, $values$"),
    (1, "local $new bool$, $new str$ = $bool$, ($str$):sub(1, 60)"),
    (1, "local $fixed int$ <const> = $int$"),
    (2, "local $new rec$ = $rec$"),
    (2, "local $new obj$ = $obj$"),
    (1, "local $new list$ = $list$"),
    (1, "local $fixed class$ = class($class$)"),
    (4, "$set int$ = $int$"),
    (4, "$set num$ = $num$"),
    (1, "$set str$ = ($str$):sub(-60)"),
    (1, "$set bool$ = $bool$"),
    (2, "$set any$ = $any$"),
    (2, "$set rec$, $set obj$ = $rec$, $obj$"),
    (1, "$set int$, $set num$, $set any$ = $int$, $call$"),
    (1, "$var rec$.$field$, $set rec$, $var obj$[$key$] = $num$, $rec$, $num$"),
    (4, "$var rec$.$field$ = $num$"),
    (4, "$var obj$.$field$ = $num$"),
    (2, "$var rec$.$field$ = nil"),
    (2, "$var obj$.$field$ = $bool$ and $num$ or nil"),
    (2, "$var rec$[$key$] = $bool$ and $num$ or nil"),
    (1, "rawset($rec$, $key$, $rec$.$field$)"),
    (1, "fill($rec$, $count$)"),
    (1, "$global$ = $bool$ and $num$ or nil"),
    (2, "$class$.$field$ = $bool$ and $num$ or nil"),
    (1, "$class$.$method$ = nil"),
    (1, "$class$.__newindex = $bool$ and store or nil"),
    (1, "$class$.__index = $bool$ and Base or lookup"),
    (1, "setmetatable($obj$, $class$)"),
    (1, "setmetatable($class$, Base)"),
    (1, "do local list = $list$ list[#list + 1] = $var int$ end"),
    (1, "table.insert($list$, 1, $int$)"),
    (1, "log(table.remove($list$))"),
    (1, "table.sort($list$)"),
    (3, "$call$"),
    (3, "log(pause($values$))"),
    (3, "log(coroutine.resume($co$, $values$))"),
    (1, "log(pcall(coroutine.close, $co$))"),
    (2, "local _ <close> = closer($any$)"),
    (2, "if $bool$ then $break$ end"),
    (2, "if $bool$ then $continue$ end"),
    (1, "if $var int$ % 4 == 1 then return $num$, $values$ end"),
    (1, "if $var int$ % 4 == 1 then return $call$ end"),
    (1, "if $var int$ % 4 == 1 then $fault$ end"),
    (2, "log(pcall(function()$function$ $fault$ $end$end))"),
    (1, "if budget % 16 == 0 then collectgarbage('step') end"),
];

// A method or metamethod can reach itself through any object, so each checks `busy` first,
// and stays busy until its variables are closed.
const COMPOUND_STATEMENTS: Rules = &[
    (3, "if $bool$ then$scope$\n$block$\n$end$end"),
    (
        3,
        "if $bool$ then$scope$\n$block$\n$end$elseif $any$ then$scope$\n$block$\n$end$else$scope$\n$block$\n$end$end",
    ),
    (1, "do$scope$\n$block$\n$end$end"),
    (6, "for $scope$$fixed int$ = 1, $count$ do\n$loop$\n$end$end"),
    (1, "for $scope$$new int$ = $count$, $int$ % 3, -2 do\n$loop$\n$end$end"),
    (1, "for $scope$$new num$ = 0.5, $count$, 1.5 do\n$loop$\n$end$end"),
    (1, "for $scope$$new int$ = 0x7ffffffffffffffd, math.huge do\n$loop$\n$end$end"),
    (2, "for $scope$$new int$, $new int$ in ipairs($list$) do\n$loop$\n$end$end"),
    (3, "for $scope$_, $new rec$ in cycle($count$, $rec$, $rec$, $rec$) do\n$loop$\n$end$end"),
    (
        3,
        "for $scope$_, $new obj$ in cycle($count$, $obj$, $obj$, $obj$, $obj$, $obj$) do\n$loop$\n$end$end",
    ),
    (1, "for $scope$$new int$ in upto, $count$, 0, closer($any$) do\n$loop$\n$end$end"),
    (1, "local n$#$ = 0\nwhile n$#$ < $count$ and $bool$ do n$#$ = n$#$ + 1\n$loop$\nend"),
    (
        1,
        "local n$#$ = 0\nrepeat$scope$ local $new int$ = n$#$ n$#$ = n$#$ + 1\n$loop$\nuntil n$#$ > $count$ or $bool$$end$",
    ),
    (
        1,
        "do local n$#$ = 0\n::again$#$:: do$scope$\n$block$\n$end$end\nn$#$ = n$#$ + 1 if n$#$ < 3 and $bool$ then goto again$#$ end end",
    ),
    (
        1,
        "do do$scope$\n$block$\nfor _ = 1, 2 do local _ <close> = closer($any$) if $bool$ then goto out$#$ end end\n$block$\n$end$end ::out$#$:: end",
    ),
    (
        3,
        "local function $defined fun$($function$$new int$, $new num$, $new any$)\n$body$\nreturn $num$\n$end$end",
    ),
    (
        2,
        "local $defined fun$ = function($function ...$$new int$, $new num$, ...)\n$body$\nreturn $num$, $values$\n$end$end",
    ),
    (
        1,
        "local function $defined fun$($function ...$$new int$, $new num$, ...)\n$body$\nreturn $call$\n$end$end",
    ),
    (
        2,
        "local made$#$ = {}\nfor $scope$$new int$ = 1, 3 do local $new num$ = $num$\n\
         made$#$[#made$#$ + 1] = function()$function$\n$body$\nreturn $num$\n$end$end\n$end$end\n\
         local $defined fun$ = function(i) return made$#$[i % 3 + 1]() end",
    ),
    (
        1,
        "local function down$#$($function$n, $new num$)\n$body$\n\
         if n > 0 then return $num$ + down$#$(n - 1, $num$) end\nreturn $num$\n$end$end\nlog(down$#$(4, $num$))",
    ),
    (
        3,
        "$class$.$method$ = function($function$$new obj$, $new num$)\n\
         if busy[$#$] then return 0 end busy[$#$] = true\n\
         local result do\n$body$\nresult = $num$ end busy[$#$] = nil return result\n$end$end",
    ),
    (
        2,
        "$class$.$event$ = function($function$$new any$, $new any$)\n\
         if busy[$#$] then return 0 end busy[$#$] = true\n\
         local result do\n$body$\nresult = $num$ end busy[$#$] = nil return result\n$end$end",
    ),
    (
        1,
        "$set rec$ = setmetatable($fields$, { __index = function($function$_, $new any$)\n\
         if busy[$#$] then return 0 end busy[$#$] = true\n\
         local result do\n$body$\nresult = $num$ end busy[$#$] = nil return result\n$end$end })",
    ),
    (
        2,
        "local _ <close> = setmetatable({}, { __close = function($function$_, $new any$)\n$body$\n$end$end })",
    ),
    (3, "log(pcall(function(...)$function ...$\n$body$\n$fault$\n$end$end, $values$))"),
    (
        1,
        "log(xpcall(function()$function$\n$body$\n$fault$\n$end$end, function($function$$new any$)\nreturn show($var any$)\n$end$end))",
    ),
    (
        3,
        "$set co$ = coroutine.create(function(...)$function ...$\n$body$\n\
         local $new any$, $new any$ = coroutine.yield($values$)\n$block$\nreturn $num$, $values$\n$end$end)\n\
         log(coroutine.resume($co$, $values$))",
    ),
    (2, "drive(function(...)$function ...$\n$body$\nreturn $num$, $values$\n$end$end, $values$)"),
    (
        2,
        "local each$#$ = coroutine.wrap(function()$function$ for $scope$$fixed int$ = 1, $count$ do\n\
         coroutine.yield($num$)\n$loop$\n$end$end $end$end)\nfor $scope$$new any$ in each$#$ do\n$loop$\n$end$end",
    ),
    (
        1,
        "log(pcall(string.gsub, 'ab', '.', function($function$$new str$)\n$body$\nreturn $int$\n$end$end))",
    ),
];
