//! Sizes, alignments, unsizing and refusals, for every kind of pointer.

use std::any::Any;
use std::fmt::Debug;

use larder_core::Allocator;
use larder_core::arena::LinearArena;
use larder_core::ptr::{Counted, ReleaseQueue, Shared, Unique, Weak, unsize};
use larder_testkit::Counting;

use crate::support::{Drops, panic_message};

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(align(4096))]
struct Page<T>(T);

trait Shape: Any + Debug {}
impl<T: Any + Debug> Shape for T {}

fn round_trip<T: Any + Copy + Debug + PartialEq + Send>(value: T) {
    let backing = Counting::new();
    let queue = ReleaseQueue::new_in(&backing);
    let check = |held: &dyn Any| {
        assert!((&raw const *held).cast::<T>().is_aligned());
        assert_eq!(held.downcast_ref(), Some(&value));
    };
    macro_rules! upcast {
        ($pointer:expr) => {
            unsize!(unsize!($pointer, dyn Shape), dyn Any)
        };
    }
    check(&*upcast!(Unique::new_in(value, &backing)));
    check(&*upcast!(Counted::new_in(value, &backing)));
    check(&*upcast!(Counted::deferred_in(value, &queue, &backing)));
    let shared = Shared::new_in(value, &backing);
    let weak = upcast!(Shared::downgrade(&shared));
    check(&*weak.upgrade().unwrap());
    check(&*upcast!(shared));
    assert!(weak.upgrade().is_none());

    let values = [value; 3];
    assert_eq!(*unsize!(Unique::new_in(values, &backing), [T]), values);
    assert_eq!(*unsize!(Shared::new_in(values, &backing), [T]), values);
    for values in [&values[..0], &values] {
        assert_eq!(*Unique::from_slice_in(values, &backing), *values);
        let shared = Shared::from_slice_in(values, &backing);
        assert!(shared.as_ptr().is_aligned() && *shared == *values);
    }
}

#[test]
fn values_of_any_size_and_alignment_are_kept_and_freed() {
    round_trip(());
    round_trip(1u8);
    round_trip([2u8; 13]);
    round_trip(u128::MAX);
    round_trip(Page(()));
    round_trip(Page(3u8));
}

#[test]
fn counted_pointers_are_one_word_over_any_allocator() {
    type Wide = &'static dyn Allocator;
    let word = size_of::<usize>();
    assert_eq!(size_of::<Option<Shared<u8, Wide>>>(), word);
    assert_eq!(size_of::<Option<Weak<u8, Wide>>>(), word);
    assert_eq!(size_of::<Option<Counted<u8, Wide>>>(), word);
}

#[test]
fn unsizing_evaluates_its_argument_once() {
    let backing = Counting::new();
    let mut stack = vec![Unique::new_in(1, &backing), Unique::new_in(2, &backing)];
    let top = unsize!(stack.pop().unwrap(), dyn Debug + Send);
    assert_eq!(format!("{top:?} {stack:?}"), "2 [1]");
}

#[test]
fn a_refusal_gives_the_value_back() {
    let (backing, drops) = (Counting::new(), Drops::default());
    let queue = ReleaseQueue::new_in(&backing);
    backing.refuse(0..usize::MAX);
    let error = Unique::try_new_in(Page(drops.probe(1)), &backing).unwrap_err();
    assert_eq!((error.size(), error.align()), (4096, 4096));
    let error = Shared::try_new_in(error.into_value(), &backing).unwrap_err();
    assert_eq!((error.size(), error.align()), (8192, 4096));
    let error = Counted::try_new_in(error.into_value(), &backing).unwrap_err();
    let error = Counted::try_deferred_in(error.into_value(), &queue, &backing).unwrap_err();
    let value = error.into_value();
    assert_eq!((value.0.number, drops.take()), (1, vec![]));
}

#[test]
fn a_refusal_says_what_was_asked_and_runs_no_initialiser() {
    let backing = Counting::new();
    backing.refuse(0..usize::MAX);
    let never = |_| -> u32 { unreachable!() };
    assert_eq!(
        panic_message(|| Unique::from_fn_in(5, never, &backing)),
        "cannot allocate 20 bytes aligned to 4: the allocator refused"
    );
    assert!(Shared::try_from_fn_in(5, never, &backing).is_err());
    assert!(Shared::try_new_cyclic_in(|_| never(0), &backing).is_err());
    assert!(Shared::try_from_str_in("text", &backing).is_err());
    assert!(ReleaseQueue::try_new_in(&backing).is_err());
}

#[test]
fn sizes_that_overflow_are_refused_and_the_arena_goes_on() {
    let arena = LinearArena::with_capacity(256).unwrap();
    let error = Unique::try_from_fn_in(usize::MAX / 2, |_| 0u32, &arena).unwrap_err();
    assert_eq!(error.size(), usize::MAX);
    // This one only overflows with its header.
    let error = Shared::try_from_fn_in(isize::MAX as usize, |_| 0u8, &arena).unwrap_err();
    assert!(error.to_string().ends_with("too large for this machine"));
    assert!(Shared::try_new_in([0u8; 256], &arena).is_err());
    assert_eq!(*Shared::new_in(1, &arena), 1);
}
