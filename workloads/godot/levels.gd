# 5 levels x 300 frames. LEAK=1 keeps 500 orphan nodes per level until shutdown (a planted between-level leak).
extends SceneTree
var frame = 0
var level
var bullets = []
var kept = []
var sum = 0
var shape = CircleShape2D.new()
var astar

func _initialize():
	seed(1)
	shape.radius = 4

func load_level():
	if level: level.free()
	bullets = []
	level = Node2D.new()
	root.add_child(level)
	astar = AStar2D.new()
	for i in 1600: astar.add_point(i, Vector2(i % 40, i / 40))
	for i in 1560:
		astar.connect_points(i, i + 40)
		if i % 40 < 39: astar.connect_points(i, i + 1)
	if OS.get_environment("LEAK") == "1":
		for i in 500: kept.append(Sprite.new())

func _iteration(_dt):
	cosh(frame % 2) # The server presents nothing, so `--frame-function cosh` counts its frames.
	if frame % 300 == 0: load_level()
	for i in 8:
		var b = RigidBody2D.new()
		var c = CollisionShape2D.new()
		c.shape = shape
		b.add_child(c)
		b.name = "bullet_%d_%d" % [frame, i]
		b.position = Vector2(randi() % 2000, randi() % 2000)
		level.add_child(b)
		bullets.append(b)
	while bullets.size() > 400: bullets.pop_front().free()
	var path = astar.get_id_path(randi() % 1560, randi() % 1560)
	sum = hash(to_json({"s": sum, "n": path.size(), "p": str(bullets[0].position)}))
	frame += 1
	if frame == 1500:
		print("checksum ", sum)
		for k in kept: k.free()
		quit()
