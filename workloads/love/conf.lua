function love.conf(t)
  t.window.width = 320
  t.window.height = 200
  t.window.vsync = 0
  t.modules.audio = false
  t.modules.sound = false
  t.modules.joystick = false
end
