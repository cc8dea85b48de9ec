//! How threads claim and add the arenas of a frame.

#[path = "../../../larder/src/frame/slots.rs"]
mod slots;

use std::cell::RefCell;
use std::{model, ptr};

use crate::watched::race;
use slots::Slots;

mod supply {
    use std::ptr::NonNull;

    use larder_core::arena::ArenaError;
    pub use larder_core::arena::BlockArena as FrameArena;

    pub struct Supply;

    impl Supply {
        pub fn new() -> Self {
            Self
        }

        pub fn new_arena(&self) -> FrameArena {
            FrameArena::new()
        }

        pub fn create<T>(&self, value: T) -> Result<NonNull<T>, ArenaError> {
            let value = Box::leak(Box::new(value));
            std::note_writing(value);
            Ok(value.into())
        }

        pub unsafe fn destroy<T>(&self, value: NonNull<T>) {
            // SAFETY: it came from `create`.
            drop(unsafe { Box::from_raw(value.as_ptr()) });
        }
    }
}

mod tests {
    pub fn count_step() {}
}

/// With the addresses of the arenas that were claimed.
type Frame = (Slots, RefCell<Vec<usize>>);

fn claim((slots, claimed): &Frame) {
    assert!(slots.recent().is_none());
    let arena = ptr::from_ref(slots.claim().unwrap());
    assert!(!claimed.borrow().contains(&arena.addr()), "it is shared");
    claimed.borrow_mut().push(arena.addr());
    assert_eq!(slots.recent().map(ptr::from_ref), Some(arena));
    assert_eq!(ptr::from_ref(slots.claim().unwrap()), arena);
}

#[test]
fn three_threads_get_an_arena_each_when_there_was_one() {
    model(|| {
        let mut slots = Slots::new();
        slots.add().unwrap();
        let (mut slots, _) = race((slots, RefCell::default()), &[claim, claim], claim);
        assert_eq!(slots.release_all().count(), 3);
    });
}

#[test]
fn a_thread_that_has_forgotten_its_arena_searches_a_growing_list() {
    model(|| {
        let frame = (Slots::new(), RefCell::default());
        let others = [(); 4].map(|()| Slots::new());
        others.iter().for_each(|other| _ = other.claim().unwrap());
        let (mut slots, _) = race(frame, &[claim], claim);
        assert_eq!(slots.release_all().count(), 2);
    });
}

#[test]
fn a_newcomer_races_an_arenas_last_user_in_the_next_frame() {
    model(|| {
        let (mut slots, _) = race((Slots::new(), RefCell::default()), &[claim], claim);
        assert_eq!(slots.release_all().count(), 2);
        let (mut slots, _) = race((slots, RefCell::default()), &[claim], claim);
        assert_eq!(slots.release_all().count(), 2);
    });
}
