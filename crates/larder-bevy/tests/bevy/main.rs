//! The plugin, on Bevy's multi-threaded executor.

mod attribution;
mod captures;
mod frames;
mod logging;
mod support;
mod swarm;

#[path = "../../examples/swarm/draft.rs"]
mod draft;
#[path = "../../examples/swarm/game.rs"]
mod game;
#[path = "../../examples/swarm/tuned.rs"]
mod tuned;

#[global_allocator]
static HEAP: larder::Heap = larder::Heap::new();
