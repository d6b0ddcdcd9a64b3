-- A reader and a tree-walking evaluator for a small Lisp, running list and number programs.

local PROGRAM = [[
(define fib (lambda (n) (if (< n 2) n (+ (fib (- n 1)) (fib (- n 2))))))
(define range (lambda (a b) (if (< a b) (cons a (range (+ a 1) b)) empty)))
(define fold (lambda (f sum list) (if (empty? list) sum (fold f (f sum (head list)) (tail list)))))
(define keep (lambda (test list)
  (if (empty? list) empty
    (let rest (keep test (tail list))
      (if (test (head list)) (cons (head list) rest) rest)))))
(define sieve (lambda (list)
  (if (empty? list) empty
    (let prime (head list)
      (cons prime (sieve (keep (lambda (n) (< 0 (mod n prime))) (tail list))))))))
(+ (fib 25) (fold + 0 (sieve (range 2 2500))))
]]

local function read(source)
  local open, list = {}, {}
  for token in source:gsub("[()]", " %0 "):gmatch("%S+") do
    if token == "(" then
      open[#open + 1], list = list, {}
    elseif token == ")" then
      local outer = table.remove(open)
      outer[#outer + 1], list = list, outer
    else
      list[#list + 1] = tonumber(token) or token
    end
  end
  return list
end

local function analyse(form)
  if type(form) == "number" then return { kind = "constant", value = form } end
  if type(form) == "string" then return { kind = "variable", name = form } end
  local head = form[1]
  if head == "if" then
    return { kind = "choice", test = analyse(form[2]), yes = analyse(form[3]), no = analyse(form[4]) }
  elseif head == "lambda" then
    return { kind = "lambda", parameters = form[2], body = analyse(form[3]) }
  elseif head == "define" then
    return { kind = "define", name = form[2], value = analyse(form[3]) }
  elseif head == "let" then
    return { kind = "let", name = form[2], value = analyse(form[3]), body = analyse(form[4]) }
  end
  local arguments = {}
  for i = 2, #form do arguments[i - 1] = analyse(form[i]) end
  return { kind = "call", callee = analyse(head), arguments = arguments }
end

local rules = {}
local function evaluate(node, scope) return rules[node.kind](node, scope) end

function rules.constant(node) return node.value end

function rules.variable(node, scope)
  local name = node.name
  while scope do
    local value = scope.values[name]
    if value ~= nil then return value end
    scope = scope.parent
  end
  error("unbound: " .. name)
end

function rules.choice(node, scope) return evaluate(evaluate(node.test, scope) and node.yes or node.no, scope) end
function rules.lambda(node, scope) return { code = node, scope = scope } end
function rules.define(node, scope) scope.values[node.name] = evaluate(node.value, scope) end

function rules.let(node, scope)
  return evaluate(node.body, { values = { [node.name] = evaluate(node.value, scope) }, parent = scope })
end

function rules.call(node, scope)
  local callee, arguments = evaluate(node.callee, scope), node.arguments
  if type(callee) == "function" then
    return callee(evaluate(arguments[1], scope), arguments[2] and evaluate(arguments[2], scope))
  end
  local values = {}
  for i, name in ipairs(callee.code.parameters) do values[name] = evaluate(arguments[i], scope) end
  return evaluate(callee.code.body, { values = values, parent = callee.scope })
end

local empty = {}
local top = {
  values = {
    empty = empty,
    ["+"] = function(a, b) return a + b end,
    ["-"] = function(a, b) return a - b end,
    ["<"] = function(a, b) return a < b end,
    ["empty?"] = function(list) return list == empty end,
    mod = function(a, b) return a % b end,
    cons = function(a, b) return { head = a, tail = b } end,
    head = function(list) return list.head end,
    tail = function(list) return list.tail end,
  },
}

local result
for _, form in ipairs(read(PROGRAM)) do result = evaluate(analyse(form), top) end
print(string.format("%d", result))
