//! `Counted` and its queue.

use std::any::Any;
use std::thread;

use larder_core::ptr::{Counted, ReleaseQueue, unsize};
use larder_testkit::Counting;

use crate::support::{Drops, Probe};

#[test]
fn handles_keep_the_count() {
    let (backing, drops) = (Counting::new(), Drops::default());
    let first = Counted::new_in(drops.probe(1), &backing);
    let handle = Counted::into_raw(first.clone());
    assert_eq!(handle, Counted::as_raw(&first));
    // SAFETY: it is from `into_raw`, and is still an owner.
    let second = unsafe { Counted::clone_from_raw(handle) };
    assert!(Counted::ptr_eq(&first, &second));
    assert_eq!(Counted::count(&first), 3);
    drop((first, second));
    assert_eq!(drops.take(), []);
    // SAFETY: it is from `into_raw`.
    drop(unsafe { Counted::<Probe, &Counting>::from_raw(handle) });
    assert_eq!((drops.take(), backing.live_blocks()), (vec![1], 0));
}

#[test]
fn a_queue_destroys_mixed_objects_in_order_of_release() {
    let (backing, other, drops) = (Counting::new(), Counting::new(), Drops::default());
    let queue = ReleaseQueue::new_in(&backing);
    let one = Counted::deferred_in(drops.probe(1), &queue, &backing);
    let two = Counted::deferred_in([drops.probe(2), drops.probe(3)], &queue, &other);
    let three = unsize!(Counted::deferred_in(7u8, &queue, &other), dyn Any);
    let kept = one.clone();
    // A release that needed memory would now fail.
    backing.refuse(0..usize::MAX);
    other.refuse(0..usize::MAX);
    drop((one, unsize!(two, [Probe]), three));
    assert_eq!(drops.take(), []);
    drop(kept);
    assert_eq!(queue.drain(), 3);
    assert_eq!((drops.take(), other.live_blocks()), (vec![2, 3, 1], 0));
    assert_eq!(queue.drain(), 0);
}

#[test]
fn a_batch_waits_for_its_fence_even_past_the_queue() {
    let (backing, drops) = (Counting::new(), Drops::default());
    let queue = ReleaseQueue::new_in(&backing);
    assert!(queue.take().is_empty());
    drop(Counted::deferred_in(drops.probe(1), &queue, &backing));
    let batch = queue.take();
    drop(Counted::deferred_in(drops.probe(2), &queue, &backing));
    drop(queue);
    assert_eq!((batch.len(), drops.take()), (1, vec![2]));
    drop(batch);
    assert_eq!(drops.take(), [1]);
}

#[test]
fn an_object_that_outlives_its_queue_is_destroyed_on_release() {
    let (backing, drops) = (Counting::new(), Drops::default());
    let queue = ReleaseQueue::new_in(&backing);
    let object = Counted::deferred_in(drops.probe(1), &queue, &backing);
    drop(queue);
    assert_eq!((object.number, drops.take()), (1, vec![]));
    drop(object);
    assert_eq!((drops.take(), backing.live_blocks()), (vec![1], 0));
}

#[test]
fn a_long_chain_takes_one_drain_a_link_and_no_deep_stack() {
    struct Node<'a> {
        _next: Option<Counted<Node<'a>, &'a Counting>>,
    }

    let length = if cfg!(miri) { 20 } else { 100_000 };
    let backing = Counting::new();
    let queue = ReleaseQueue::new_in(&backing);
    let link = |_next, _| Some(Counted::deferred_in(Node { _next }, &queue, &backing));
    drop((0..length).fold(None, link));
    assert_eq!([queue.drain(), queue.drain()], [1, 1]);
    drop(queue);
    assert_eq!(backing.live_blocks(), 0);
}

#[test]
fn threads_release_while_the_owner_drains() {
    let objects = if cfg!(miri) { 20 } else { 5_000 };
    let (backing, drops) = (Counting::new(), Drops::default());
    let queue = ReleaseQueue::new_in(&backing);
    let make = |number| Counted::deferred_in(drops.probe(number), &queue, &backing);
    let all: Vec<_> = (0..objects).map(make).collect();
    let mut drained = 0;
    thread::scope(|scope| {
        let threads = [all.clone(), all.clone(), all].map(|all| scope.spawn(|| drop(all)));
        while !threads.iter().all(|thread| thread.is_finished()) {
            drained += queue.drain();
            thread::yield_now();
        }
    });
    assert_eq!(drained + queue.drain(), objects);
    let mut dropped = drops.take();
    dropped.sort_unstable();
    assert!(dropped.into_iter().eq(0..objects));
}
