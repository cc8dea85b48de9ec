//! Panics, and allocators that live in the block they free. `Counting` fails any test that leaks or
//! frees twice.

use larder_core::arena::LinearArena;
use larder_core::ptr::{Counted, ReleaseQueue, Shared, Unique, Weak};
use larder_testkit::Counting;

use crate::support::{Drops, panic_message};

#[test]
fn an_initialiser_panics_part_way_through_a_slice() {
    let (backing, drops) = (Counting::new(), Drops::default());
    let make = |index| {
        assert!(index < 2, "no more");
        drops.probe(index)
    };
    assert_eq!(
        panic_message(|| Unique::from_fn_in(4, make, &backing)),
        "no more"
    );
    assert_eq!(drops.take(), [0, 1]);
    assert_eq!(
        panic_message(|| Shared::from_fn_in(4, make, &backing)),
        "no more"
    );
    assert_eq!(drops.take(), [0, 1]);
}

#[test]
fn an_initialiser_panics_when_it_is_dropped() {
    let (backing, drops) = (Counting::new(), Drops::default());
    let (bomb, drops) = (drops.bomb(8), &drops);
    let make = move |index| {
        let _owned = &bomb;
        drops.probe(index)
    };
    panic_message(|| Shared::from_fn_in(2, make, &backing));
    assert_eq!(drops.take(), [8, 0, 1]);
}

#[test]
fn a_cyclic_initialiser_panics_after_a_weak_pointer_escapes() {
    let backing = Counting::new();
    let mut escaped = None;
    let make = |weak: &Weak<String, _>| {
        escaped = Some(weak.clone());
        panic!("no value")
    };
    assert_eq!(
        panic_message(|| Shared::new_cyclic_in(make, &backing)),
        "no value"
    );
    assert!(escaped.unwrap().upgrade().is_none());
}

#[test]
fn a_destructor_panics() {
    let (backing, drops) = (Counting::new(), Drops::default());
    panic_message(|| drop(Unique::new_in(drops.bomb(1), &backing)));
    panic_message(|| drop(Counted::new_in(drops.bomb(2), &backing)));
    let shared = Shared::new_in([drops.bomb(3), drops.probe(4)], &backing);
    let weak = Shared::downgrade(&shared);
    panic_message(|| drop(shared));
    assert!(weak.upgrade().is_none());
    assert_eq!((drops.take(), backing.live_blocks()), (vec![1, 2, 3, 4], 1));
}

#[test]
fn a_destructor_panics_in_a_queue() {
    let (backing, drops) = (Counting::new(), Drops::default());
    let queue = ReleaseQueue::new_in(&backing);
    let defer = |probe| Counted::deferred_in(probe, &queue, &backing);
    drop([drops.probe(1), drops.bomb(2), drops.probe(3)].map(defer));
    panic_message(|| queue.drain());
    assert_eq!((drops.take(), queue.drain()), (vec![1, 2, 3], 0));

    let late = defer(drops.probe(6));
    drop([drops.bomb(4), drops.probe(5)].map(defer));
    panic_message(|| drop(queue));
    drop(late);
    assert_eq!(drops.take(), [4, 5, 6]);
}

#[test]
fn an_allocator_lives_in_the_block_that_it_frees() {
    let (backing, drops) = (Counting::new(), Drops::default());
    let arena = || LinearArena::with_capacity_in(1024, &backing).unwrap();
    let weak = Shared::downgrade(&Shared::new_in(drops.probe(1), arena()));
    assert_eq!((drops.take(), backing.live_blocks()), (vec![1], 1));
    drop(weak);

    let queue = ReleaseQueue::new_in(arena());
    let late = Counted::deferred_in(drops.probe(3), &queue, arena());
    drop(Counted::deferred_in(drops.probe(2), &queue, arena()));
    drop(queue);
    assert_eq!((drops.take(), backing.live_blocks()), (vec![2], 2));
    drop(late);
    assert_eq!((drops.take(), backing.live_blocks()), (vec![3], 0));
}
