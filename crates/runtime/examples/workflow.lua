-- A workflow that survives `kill -9` at any moment. Run it again, and it goes on from its checkpoint.
--
--   ciranda workflow.lua FOLDER
--
-- A step that is cut short runs again, so each has an effect that can be repeated: it replaces a file.

local fs, persist, task = require "ciranda.fs", require "ciranda.persist", require "ciranda.task"
local folder = assert(arg[1], "usage: ciranda workflow.lua FOLDER")
local checkpoint = folder .. "/checkpoint"

local ORDERS, CLERKS = 12, 3

-- A task that waits for a file cannot be saved. So the workflow asks the main task to write for it,
-- and that task saves the workflow between two writes.
local function write(requests, name, text)
  local done = task.channel(1)
  requests:send { name = name, text = text, done = done }
  done:recv()
end

local function fulfil(requests)
  local orders, clerks, total = task.channel(ORDERS), {}, 0
  for order = 1, ORDERS do orders:send(order) end
  orders:close()
  for i = 1, CLERKS do
    clerks[i] = function()
      for order in orders.recv, orders do
        write(requests, "invoice-" .. order, order * 10 .. "\n")
        task.sleep(0.02 * i)
        total = total + order * 10
        write(requests, "receipt-" .. order, "paid\n")
      end
    end
  end
  task.all(clerks)
  requests:close()
  return total
end

local function start()
  local requests = task.channel()
  return { requests = requests, task = task.spawn(fulfil, requests) }
end

local bytes = fs.read(checkpoint)
local workflow = bytes and persist.restore(bytes) or start()

for request in workflow.requests.recv, workflow.requests do
  assert(fs.replace(folder .. "/" .. request.name, request.text))
  request.done:send(true)
  assert(fs.replace(checkpoint, persist.save(workflow)))
end
print("total " .. workflow.task:await())
