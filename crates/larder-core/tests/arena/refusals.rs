//! Bad requests: what the error says, and that the arena goes on.

use larder_core::Arena;
use larder_core::arena::ArenaErrorKind::{self, *};
use larder_core::arena::{ArenaError, BlockArena, LinearArena, MarkError, Oversized};
use larder_testkit::Counting;

use crate::*;

#[track_caller]
fn assert_says<T>(result: Result<T, ArenaError>, kind: ArenaErrorKind, text: &str) {
    let error = result.err().expect("a refusal");
    assert_eq!((error.kind(), error.to_string().as_str()), (kind, text));
}

#[test]
fn a_refused_box_gives_its_value_back() {
    let arena = LinearArena::with_capacity(16).unwrap();
    let error = arena.try_boxed((vec![7], [0u8; 40])).unwrap_err();
    assert_eq!((error.kind(), error.available()), (Full, 16));
    let roomy = BlockArena::new();
    assert_eq!(roomy.try_boxed(error.into_value()).unwrap().0, [7]);
}

#[test]
fn a_full_arena_says_what_was_left_and_hands_that_out() {
    let arena = LinearArena::with_capacity(100).unwrap();
    arena.alloc([0u8; 60]);
    let text = "cannot allocate 48 bytes aligned to 4: the arena has 40 bytes left";
    assert_says(arena.try_alloc([0u32; 12]), Full, text);
    arena.alloc([0u8; 40]);
    assert_eq!((arena.room(), arena.stats().failures), (0, 1));
}

#[test]
#[should_panic = "cannot allocate 5 bytes aligned to 1: the arena has 4 bytes left"]
fn the_plain_form_panics_with_the_error() {
    LinearArena::with_capacity(4).unwrap().alloc_str("12345");
}

#[test]
fn a_limit_can_be_used_to_the_byte() {
    let backing = Counting::new();
    let arena = small_blocks(&backing).with_limit(BLOCK + 44);
    arena.alloc([0u8; BLOCK]);
    let text = "cannot allocate 45 bytes aligned to 1: under its limit the arena has 44 bytes left";
    assert_says(arena.try_alloc([0u8; 45]), LimitReached, text);
    assert_says(arena.reserve(45), LimitReached, text);
    arena.alloc([0u8; 44]);
}

#[test]
fn a_strict_arena_refuses_more_than_a_block() {
    let backing = Counting::new();
    let arena = small_blocks(&backing).with_oversized(Oversized::Refuse);
    let text = "cannot allocate 257 bytes aligned to 1: \
        the arena is strict, and an empty block has 256 bytes left";
    assert_says(
        arena.try_alloc([0u8; BLOCK + 1]),
        ArenaErrorKind::Oversized,
        text,
    );
    assert_eq!(backing.requests(), 0);
    arena.alloc([0u8; BLOCK]);
}

#[test]
fn the_backing_allocators_refusal_is_named() {
    let backing = Counting::new();
    backing.refuse(1..3);
    let arena = small_blocks(&backing);
    arena.alloc([0u8; 250]);
    let text = "cannot allocate 7 bytes aligned to 1: \
        the backing allocator refused, and the arena has 6 bytes left";
    assert_says(arena.try_alloc([0u8; 7]), OutOfMemory, text);
    arena.alloc([0u8; 7]);
    backing.refuse(0..usize::MAX);
    assert_eq!(
        LinearArena::with_capacity_in(1, &backing)
            .unwrap_err()
            .kind(),
        OutOfMemory
    );
}

#[test]
fn size_plus_padding_or_header_overflows() {
    fn refuses<'a>(arena: impl Arena<'a>) {
        let kept = arena.alloc_str("kept");
        let half = isize::MAX as usize;
        // With 32 bits the last is a mere gibibyte, which can be had.
        let requests = [bytes(half), layout(half - 15, 16), layout(1, half / 2 + 1)];
        for &huge in &requests[..if usize::BITS == 32 { 2 } else { 3 }] {
            let error = arena.try_alloc_layout(huge).unwrap_err();
            assert_eq!((error.size(), error.align()), (huge.size(), huge.align()));
        }
        let error = arena
            .try_alloc_slice_with(usize::MAX, |_| 0u64)
            .unwrap_err();
        assert_eq!((error.kind(), error.size()), (TooLarge, usize::MAX));
        assert!(error.to_string().contains("too large for this machine"));
        let endless = arena.try_alloc_iter(std::iter::repeat(0u16));
        assert_eq!(endless.unwrap_err().kind(), TooLarge);
        assert_eq!((&*kept, *arena.alloc(5)), ("kept", 5));
    }

    let mut linear = LinearArena::with_capacity(64).unwrap();
    refuses(&linear);
    refuses(&linear.ends().1);
    for policy in POLICIES {
        let arena = BlockArena::new().with_oversized(policy);
        refuses(&arena);
        assert_eq!(arena.reserve(usize::MAX).unwrap_err().kind(), TooLarge);
        arena.check().unwrap();
    }
    assert_eq!(
        LinearArena::with_capacity(usize::MAX).unwrap_err().kind(),
        TooLarge
    );
}

#[test]
fn a_foreign_or_stale_mark_changes_nothing() {
    let (mut arena, mut linear) = (BlockArena::new(), LinearArena::with_capacity(8).unwrap());
    arena.alloc(0u32);
    let stale = arena.mark();
    arena.reset();
    arena.alloc(0u8);
    assert_eq!(arena.restore(stale), Err(MarkError::Stale));
    assert_eq!(arena.restore(linear.mark()), Err(MarkError::Foreign));
    assert_eq!(arena.stats().used, 1);
    let (front, mut back) = linear.ends();
    let error = back.restore(front.mark()).unwrap_err();
    assert_eq!(
        error.to_string(),
        "the mark belongs to another arena, or to its other end"
    );
}
