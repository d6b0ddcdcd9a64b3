-- Each conversion of os.date, round the turn of several years and at each kind of hour.
local format = ("aAbBcCdDeFgGhHIjmMprRSTuUVwWxXyYz"):gsub(".", "%%%0|")
for year = 0, 6 do
  for day = -2, 6, 4 do
    print(os.date("!" .. format, 1704067200 + (year * 365 + day) * 86400 + (year * 3 + day) % 4 * 21600 + year * 61))
  end
end
