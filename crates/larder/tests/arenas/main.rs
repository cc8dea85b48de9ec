//! Scratch and frame arenas, with Larder as the global allocator.
#![cfg(any(target_os = "linux", windows))]

mod culling;
/// It brings the global allocator.
#[path = "../../examples/culling.rs"]
#[expect(dead_code, reason = "its `main`")]
mod example;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod fibers;
mod frames;
mod handles;
mod heap;
mod pools;
mod random;
#[cfg(target_os = "linux")]
mod refused;
mod ring;
mod scratch;
mod systems;
#[path = "../../../larder-core/tests/arena/uses.rs"]
mod uses;

use std::thread;

use larder::track::{self, Category, Level};
use larder::{Arena, PoolStats};

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

/// Runs a test in a process of its own, with the tracker on.
fn tracked(test: impl FnOnce()) {
    larder_testkit::isolated(|| {
        track::set_level(Level::Categories).unwrap();
        test();
    });
}

/// How often scratch and frame arenas have allocated from the heap, or freed to it.
fn heap_calls() -> u64 {
    let usage = Category::named("Arenas").stats();
    usage.allocations + usage.frees
}

fn heap_blocks() -> u64 {
    Category::named("Arenas").stats().live_blocks
}

fn pool(name: &str) -> PoolStats {
    let pools = track::pools();
    pools
        .iter()
        .find(|pool| pool.name() == name)
        .unwrap()
        .stats()
}

fn workers(threads: usize) -> rayon::ThreadPool {
    rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .build()
        .unwrap()
}

/// Runs `work` on a new thread, and returns once that has ended, destructors included.
fn on_a_thread<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    thread::scope(|scope| scope.spawn(work).join().unwrap())
}

/// Takes exactly `bytes`, a KiB at a time.
fn take<'a>(arena: impl Arena<'a>, bytes: usize) {
    (0..bytes / KIB).for_each(|_| _ = arena.alloc([0u8; KIB]));
}
