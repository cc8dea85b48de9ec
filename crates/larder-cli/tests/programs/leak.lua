-- A LÖVE game whose script keeps 64 KiB more in every frame.
local frame, history = 0, {}

function love.run()
  return function()
    frame = frame + 1
    local events = {}
    for i = 1, 64 do events[i] = ("%d %d"):format(frame, i):rep(200):sub(1, 1000) end
    history[frame] = events
    love.graphics.present()
    if frame == 400 then return 0 end
  end
end
