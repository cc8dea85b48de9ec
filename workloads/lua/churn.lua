-- 600 frames of short-lived trees and entities, beside one tree that stays.
local function tree(depth)
  if depth == 0 then return {} end
  return { tree(depth - 1), tree(depth - 1) }
end

local function count(node)
  return node[1] and 1 + count(node[1]) + count(node[2]) or 1
end

local kept, sum = tree(15), 0
for frame = 1, 600 do
  local entities = {}
  for i = 1, 1000 do
    entities[i] = { x = i, y = frame, name = "e" .. i .. "_" .. frame }
  end
  sum = sum + count(tree(11)) + #entities[frame].name
end
print(sum, count(kept))
