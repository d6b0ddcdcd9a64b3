-- Computer players meet at four-in-a-row. The stronger ones search the game tree with alpha-beta pruning.
-- Classes are globals, as in many game scripts.

COLUMNS, ROWS, WIN = 7, 6, 100000

function Class(base)
  local class = {}
  class.__index = class
  if base then setmetatable(class, { __index = base }) end
  function class.new(...)
    local object = setmetatable({}, class)
    object:init(...)
    return object
  end
  return class
end

function opponent(side) return 3 - side end

-- Four squares in a line, and how many of them each side holds.
Line = Class()
Line.WORTH = { [0] = 0, 1, 6, 30, WIN }

function Line:init() self.held = { 0, 0 } end
function Line:change(side, by) self.held[side] = self.held[side] + by end
function Line:is_won_by(side) return self.held[side] == 4 end

function Line:worth(side)
  if self.held[opponent(side)] > 0 then return 0 end
  return Line.WORTH[self.held[side]]
end

Board = Class()
Board.ORDER = { 4, 3, 5, 2, 6, 1, 7 }

function Board:init()
  self.heights, self.squares, self.lines, self.history = {}, {}, {}, {}
  self.turn = 1
  for column = 1, COLUMNS do
    self.heights[column], self.squares[column] = 0, {}
    for row = 1, ROWS do self.squares[column][row] = { lines = {} } end
  end
  for column = 1, COLUMNS do
    for row = 1, ROWS do
      for _, step in ipairs({ { 1, 0 }, { 0, 1 }, { 1, 1 }, { 1, -1 } }) do self:add_line(column, row, step[1], step[2]) end
    end
  end
end

function Board:square(column, row) return self.squares[column] and self.squares[column][row] end
function Board:is_full() return #self.history == COLUMNS * ROWS end
function Board:can_play(column) return self.heights[column] < ROWS end

function Board:add_line(column, row, across, up)
  if not self:square(column + 3 * across, row + 3 * up) then return end
  local line = Line.new()
  table.insert(self.lines, line)
  for offset = 0, 3 do table.insert(self:square(column + offset * across, row + offset * up).lines, line) end
end

function Board:moves()
  local index = 0
  return function()
    repeat
      index = index + 1
    until index > COLUMNS or self:can_play(Board.ORDER[index])
    return Board.ORDER[index]
  end
end

-- Returns whether the move wins.
function Board:play(column)
  local side, won = self.turn, false
  self.heights[column] = self.heights[column] + 1
  for _, line in ipairs(self:square(column, self.heights[column]).lines) do
    line:change(side, 1)
    won = won or line:is_won_by(side)
  end
  table.insert(self.history, column)
  self.turn = opponent(side)
  return won
end

function Board:undo()
  local column = table.remove(self.history)
  self.turn = opponent(self.turn)
  for _, line in ipairs(self:square(column, self.heights[column]).lines) do line:change(self.turn, -1) end
  self.heights[column] = self.heights[column] - 1
end

Player = Class()

function Player:init(name, depth)
  self.name, self.depth = name, depth
  self.positions, self.wins = 0, 0
end

function Player:judge(board)
  local score = 0
  for _, line in ipairs(board.lines) do score = score + self:judge_line(line, board.turn) end
  return score
end

function Player:judge_line(line, side) return line:worth(side) - line:worth(opponent(side)) end

function Player:search(board, depth, floor, ceiling)
  self.positions = self.positions + 1
  if board:is_full() then return 0 end
  if depth == 0 then return self:judge(board) end
  local best, best_move = -math.huge, nil
  for column in board:moves() do
    local score = board:play(column) and WIN + depth or -self:search(board, depth - 1, -ceiling, -math.max(floor, best))
    board:undo()
    if score > best then best, best_move = score, column end
    if best >= ceiling then break end
  end
  return best, best_move
end

function Player:choose(board)
  local _, column = self:search(board, self.depth, -math.huge, math.huge)
  return column
end

Cautious = Class(Player)
function Cautious:judge_line(line, side) return line:worth(side) - 2 * line:worth(opponent(side)) end

Central = Class(Player)
function Central:judge(board)
  local score = 0
  for index, column in ipairs(board.history) do
    local worth = 4 - math.abs(column - 4)
    score = score + (index % 2 == board.turn % 2 and worth or -worth)
  end
  return score
end

function play_game(first, second, opening)
  local board, players = Board.new(), { first, second }
  board:play(opening)
  while not board:is_full() do
    local player = players[board.turn]
    if board:play(player:choose(board)) then
      player.wins = player.wins + 1
      break
    end
  end
  return table.concat(board.history)
end

local players = { Player.new("plain", 4), Cautious.new("cautious", 4), Central.new("central", 5) }
for a, first in ipairs(players) do
  for b, second in ipairs(players) do
    if a ~= b then print(first.name, second.name, play_game(first, second, a + b)) end
  end
end
for _, player in ipairs(players) do print(player.name, player.wins, player.positions) end
