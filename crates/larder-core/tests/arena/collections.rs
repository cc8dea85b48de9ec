//! Other crates' collections in the arenas.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use larder_core::arena::{Arena, BlockArena, LinearArena};
use larder_core::collections::CollectIn;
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

#[test]
fn collecting_keeps_each_item_once_whatever_the_hint_and_through_a_panic() {
    struct Hinted<I>(I, usize, Option<usize>);
    impl<I: Iterator> Iterator for Hinted<I> {
        type Item = I::Item;

        fn next(&mut self) -> Option<I::Item> {
            self.0.next()
        }

        fn size_hint(&self) -> (usize, Option<usize>) {
            (self.1, self.2)
        }
    }

    let (arena, alive) = (BlockArena::new(), Rc::new(()));
    // The iterator allocates too, so the vector must move when it grows.
    let item = |index: usize| (*arena.alloc(index), alive.clone());
    for len in [0, 1, 16, 17, 300] {
        for (least, most) in [
            (0, None),
            (0, Some(3)),
            (len, Some(len)),
            (40, Some(usize::MAX)),
        ] {
            let items = Hinted((0..len).map(item), least, most).collect_in(&arena);
            assert!(items.iter().map(|it| it.0).eq(0..len));
            assert_eq!(Rc::strong_count(&alive), len + 1);
        }
        let failing = (0..)
            .map(item)
            .inspect(|it| assert!(it.0 < len, "as planned"));
        let failing = AssertUnwindSafe(|| Hinted(failing, 0, None).collect_in(&arena));
        assert!(catch_unwind(failing).is_err());
        assert_eq!(Rc::strong_count(&alive), 1);
        assert_eq!((0..len).map(|_| ()).collect_in(&arena).len(), len);
    }
}
