-- Penlight: compiles and renders a page template, and fills in text templates.

local template, text, sample = require("pl.template"), require("pl.text"), require("sample")

local PAGE = [[
<h1>$(title)</h1>
# for _, order in ipairs(orders) do
<section id="order-$(order.id)" class="$(order.paid and 'paid' or 'due')">
  <p>$(escape(order.customer.name)), $(order.customer.city): $(escape(order.note))</p>
#   for index, item in ipairs(order.items) do
  <li>$(index). $(item.code) x $(item.quantity) at $(("%.2f"):format(item.price))</li>
#   end
  <footer>$(footer:substitute(order.customer))</footer>
</section>
# end
]]
local ENTITIES = { ["<"] = "&lt;", [">"] = "&gt;", ['"'] = "&quot;", ["&"] = "&amp;" }

local scope = {
  _parent = _G,
  orders = sample.orders(25),
  footer = text.Template("Thank you, ${name} of $city."),
  escape = function(raw) return (raw:gsub('[<>"&]', ENTITIES)) end,
}

local length, page = 0, nil
for number = 1, 1300 do
  scope.title = "Page " .. number
  page = assert(template.substitute(PAGE, scope))
  length = length + #page
end
print(length, sample.checksum(page))
