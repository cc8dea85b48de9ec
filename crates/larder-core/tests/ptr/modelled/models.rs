//! The races. Loom fails a model if a value's use is not ordered before its change or its drop.

use larder_testkit::Counting;
use loom::cell::UnsafeCell;
use loom::thread;

use super::counted::Counted;
use super::queue::ReleaseQueue;
use super::shared::Shared;
use super::weak::Weak;
use crate::support::{Drops, Probe};

struct Watched(UnsafeCell<Probe<'static>>);

// SAFETY: it is only changed through `&mut`.
unsafe impl Sync for Watched {}

impl Watched {
    fn read(&self) {
        self.0.with(|_| ());
    }

    fn write(&mut self) {
        self.0.with_mut(|_| ());
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        self.write();
    }
}

/// Runs a model that makes `values` values, and checks that each was dropped once and freed.
fn model(values: usize, run: fn(&'static Counting, &mut dyn FnMut() -> Watched)) {
    let (backing, drops): &'static (Counting, Drops) = Box::leak(Box::default());
    loom::model(move || {
        let mut numbers = 0..;
        run(backing, &mut || {
            Watched(UnsafeCell::new(drops.probe(numbers.next().unwrap())))
        });
        let mut dropped = drops.take();
        dropped.sort_unstable();
        assert_eq!((dropped, backing.live_blocks()), ((0..values).collect(), 0));
    });
}

#[test]
fn the_last_reference_is_dropped_while_a_weak_one_upgrades() {
    model(1, |backing, value| {
        let shared = Shared::new_in(value(), backing);
        let weak = Shared::downgrade(&shared);
        let upgrader = thread::spawn(move || weak.upgrade().map(|shared| shared.read()));
        shared.read();
        drop(shared);
        upgrader.join().unwrap();
    });
}

#[test]
fn unwrapping_races_an_upgrade() {
    model(1, |backing, value| {
        let shared = Shared::new_in(value(), backing);
        let weak = Shared::downgrade(&shared);
        let upgrader = thread::spawn(move || weak.upgrade());
        let unwrapped = Shared::try_unwrap(shared);
        assert_ne!(unwrapped.is_ok(), upgrader.join().unwrap().is_some());
    });
}

#[test]
fn exactly_one_owner_gets_the_value() {
    model(1, |backing, value| {
        let take = |shared: Shared<Watched, _>| {
            shared.read();
            Shared::into_inner(shared).is_some()
        };
        let first = Shared::new_in(value(), backing);
        let second = first.clone();
        let other = thread::spawn(move || take(second));
        assert_ne!(take(first), other.join().unwrap());
    });
}

#[test]
fn get_mut_races_an_upgrade() {
    model(1, |backing, value| {
        let mut shared = Shared::new_in(value(), backing);
        let weak = Shared::downgrade(&shared);
        let reader = thread::spawn(move || {
            let shared = weak.upgrade().unwrap();
            drop(weak);
            shared.read();
        });
        if let Some(value) = Shared::get_mut(&mut shared) {
            value.write();
        }
        reader.join().unwrap();
    });
}

#[test]
fn get_mut_races_a_downgrade() {
    model(1, |backing, value| {
        let mut shared = Shared::new_in(value(), backing);
        let other = shared.clone();
        let trader = thread::spawn(move || Shared::downgrade(&other));
        assert!(Shared::get_mut(&mut shared).is_none());
        let weak = trader.join().unwrap();
        assert_eq!((weak.strong_count(), Shared::weak_count(&shared)), (1, 1));
    });
}

#[test]
fn an_upgrade_races_the_making_of_a_cyclic_value() {
    model(1, |backing, value| {
        let mut reader = None;
        let make = |weak: &Weak<Watched, _>| {
            let weak = weak.clone();
            reader = Some(thread::spawn(move || weak.upgrade().map(|it| it.read())));
            let mut value = value();
            value.write();
            value
        };
        let _shared = Shared::new_cyclic_in(make, backing);
        reader.unwrap().join().unwrap();
    });
}

fn release_elsewhere(object: Counted<Watched, &'static Counting>) -> thread::JoinHandle<()> {
    thread::spawn(move || object.read())
}

#[test]
fn two_releases_race_a_drain() {
    model(2, |backing, value| {
        let queue = ReleaseQueue::new_in(backing);
        let objects = [(); 2].map(|()| Counted::deferred_in(value(), &queue, backing));
        let threads = objects.map(release_elsewhere);
        let early = queue.drain();
        for thread in threads {
            thread.join().unwrap();
        }
        assert_eq!(early + queue.drain(), 2);
    });
}

#[test]
fn releases_race_the_end_of_the_queue() {
    model(1, |backing, value| {
        let queue = ReleaseQueue::new_in(backing);
        let object = Counted::deferred_in(value(), &queue, backing);
        let threads = [object.clone(), object].map(release_elsewhere);
        drop(queue);
        for thread in threads {
            thread.join().unwrap();
        }
    });
}
