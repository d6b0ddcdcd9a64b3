-- Objects made of closures: each has its own functions, and its state lives in upvalues.

local function Account(balance)
  local self, history = {}, 0
  function self.deposit(amount) balance, history = balance + amount, history + 1 end
  function self.withdraw(amount)
    if amount > balance then return false end
    balance, history = balance - amount, history + 1
    return true
  end
  function self.balance() return balance end
  function self.history() return history end
  return self
end

local function Savings(balance, fee)
  local self = Account(balance)
  local withdraw = self.withdraw
  function self.withdraw(amount) return withdraw(amount + fee) end
  return self
end

local COUNT = 500
local accounts = {}
for i = 1, COUNT do accounts[i] = Account(i) end

local refused, retired = 0, 0
for step = 1, 2000000 do
  local slot = step * 7 % COUNT + 1
  local from, to, amount = accounts[slot], accounts[step * 13 % 499 + 1], step % 97
  if from.withdraw(amount) then to.deposit(amount) else refused = refused + 1 end
  if from.history() > 12 then
    retired = retired + from.balance()
    accounts[slot] = step % 3 == 0 and Savings(200, 2) or Account(100)
  end
end
print(string.format("%d %d", refused, retired))
