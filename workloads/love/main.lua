-- 600 fixed-step frames: Box2D bodies, text, and a loader thread whose images the main thread frees.
local frame, bodies, sum = 0, {}, 0
local rng = love.math.newRandomGenerator(1)
local world = love.physics.newWorld(0, 100)
local assets = love.thread.getChannel("assets")
local loader = love.thread.newThread([[
require "love.image"
local assets = love.thread.getChannel("assets")
for i = 1, 600 do
  local pixels = love.image.newImageData(16 + i % 64, 32)
  pixels:setPixel(0, 0, 1, 1, 1, 1)
  assets:supply(pixels)
  pixels:release()
end
]])
loader:start()
love.physics.newFixture(love.physics.newBody(world, 160, 200), love.physics.newRectangleShape(320, 10))
local image

local function update()
  local body = love.physics.newBody(world, rng:random(320), 0, "dynamic")
  love.physics.newFixture(body, love.physics.newCircleShape(4))
  bodies[#bodies + 1] = body
  if #bodies > 200 then table.remove(bodies, 1):destroy() end
  world:update(1 / 60)

  local pixels = assets:demand()
  if image then image:release() end
  image = love.graphics.newImage(pixels)
  pixels:release()
end

local function draw()
  love.graphics.clear()
  love.graphics.draw(image)
  for _, body in ipairs(bodies) do
    local x, y = body:getPosition()
    sum = sum + x + y
    love.graphics.circle("fill", x, y, 4)
  end
  for i = 1, 10 do love.graphics.print("frame " .. frame .. " line " .. i, 0, i * 12) end
  love.graphics.present()
end

function love.run()
  return function()
    love.event.pump()
    frame = frame + 1
    update()
    draw()
    if frame == 600 then
      loader:wait()
      print(("checksum %.6f"):format(sum))
      return 0
    end
  end
end
