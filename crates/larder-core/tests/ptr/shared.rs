//! `Shared` and `Weak`.

use std::alloc::Layout;
use std::ptr::NonNull;
use std::sync::Arc;

use larder_core::ptr::{Shared, Weak};
use larder_core::{AllocError, Allocator};
use larder_testkit::Counting;

use crate::support::Drops;

#[test]
fn the_last_owner_drops_the_value_and_the_last_pointer_frees_it() {
    let (backing, drops) = (Counting::new(), Drops::default());
    let first = Shared::new_in(drops.probe(1), &backing);
    let weak = Shared::downgrade(&first);
    let second = weak.upgrade().unwrap();
    assert!(Shared::ptr_eq(&first, &second) && weak.ptr_eq(&weak.clone()));
    assert_eq!((weak.strong_count(), Shared::weak_count(&first)), (2, 1));
    drop(first);
    assert_eq!(drops.take(), []);
    drop(second);
    assert_eq!((drops.take(), backing.live_blocks()), (vec![1], 1));
    assert!(weak.upgrade().is_none());
    drop(weak);
    assert_eq!(backing.live_blocks(), 0);
}

#[test]
fn the_allocator_is_kept_once_and_outlasts_the_block() {
    struct Owning(Arc<Counting>);
    // SAFETY: it passes everything on.
    unsafe impl Allocator for Owning {
        fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
            self.0.allocate(layout)
        }

        unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
            // SAFETY: passed on to the caller.
            unsafe { self.0.deallocate(block, layout) }
        }
    }

    let backing = Arc::new(Counting::new());
    let watcher = Arc::downgrade(&backing);
    let shared = Shared::new_in(1, Owning(backing));
    let pointers = (shared.clone(), Shared::downgrade(&shared), shared);
    assert_eq!(watcher.strong_count(), 1);
    drop(pointers);
    assert_eq!(watcher.strong_count(), 0);
}

#[test]
fn only_the_one_pointer_can_change_the_value() {
    let backing = Counting::new();
    let mut shared = Shared::new_in(1, &backing);
    let other = shared.clone();
    assert_eq!(Shared::get_mut(&mut shared), None);
    let weak = Shared::downgrade(&other);
    drop(other);
    assert_eq!(Shared::get_mut(&mut shared), None);
    drop(weak);
    *Shared::get_mut(&mut shared).unwrap() = 2;
    assert_eq!((*shared, Shared::weak_count(&shared)), (2, 0));
    assert!(!Shared::ptr_eq(&shared, &Shared::new_in(2, &backing)));
}

#[test]
fn only_the_last_owner_gets_the_value_out() {
    let (backing, drops) = (Counting::new(), Drops::default());
    let first = Shared::new_in(drops.probe(1), &backing);
    let weak = Shared::downgrade(&first);
    let second = Shared::try_unwrap(first.clone()).unwrap_err();
    assert!(Shared::into_inner(second).is_none());
    let probe = Shared::try_unwrap(first).unwrap();
    assert!(weak.upgrade().is_none());
    let probe = Shared::into_inner(Shared::new_in(probe, &backing)).unwrap();
    assert_eq!((probe.number, drops.take()), (1, vec![]));
}

#[test]
fn a_value_can_point_to_itself() {
    struct Node<'a>(Weak<Node<'a>, &'a Counting>);

    let backing = Counting::new();
    let make = |weak: &Weak<_, _>| {
        assert!(weak.upgrade().is_none());
        Node(weak.clone())
    };
    let node = Shared::new_cyclic_in(make, &backing);
    assert!(Shared::ptr_eq(&node, &node.0.upgrade().unwrap()));
    assert_eq!(Shared::weak_count(&node), 1);
}

#[test]
fn slices_and_strings_survive_a_raw_round_trip() {
    let (backing, drops) = (Counting::new(), Drops::default());
    let made = Shared::from_fn_in(2, |index| drops.probe(index), &backing);
    let raw = Shared::into_raw(Shared::from_slice_in(&made, &backing));
    // SAFETY: it is from `into_raw`.
    let copy = unsafe { Shared::<_, &Counting>::from_raw(raw) };
    assert_eq!((copy[1].number, drops.take()), (1, vec![]));
    drop((made, copy));
    assert_eq!(drops.take(), [0, 1, 0, 1]);
    assert_eq!(&*Shared::from_str_in("größe", &backing), "größe");
}
