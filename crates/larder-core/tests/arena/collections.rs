//! Other crates' collections in the arenas.

use larder_core::arena::LinearArena;
use larder_testkit::Counting;

use crate::small_blocks;

#[path = "uses.rs"]
mod uses;

#[test]
fn collections_work_in_a_block_arena() {
    let backing = Counting::new();
    let arena = small_blocks(&backing);
    uses::every_collection(&arena);
    arena.check().unwrap();
}

#[test]
fn collections_work_in_a_linear_arena_and_at_each_end() {
    let mut arena = LinearArena::with_capacity(1 << 20).unwrap();
    uses::every_collection(&arena);
    let (front, back) = arena.ends();
    uses::every_collection(&front);
    uses::every_collection(&back);
    arena.check().unwrap();
}
