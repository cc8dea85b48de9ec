//! How a host calls a guest that may be leaving.

#[path = "../../../larder-abi/src/registry.rs"]
mod registry;

use std::ffi::c_void;
use std::model;

use crate::watched::{Watched, race};
use table::Event;

pub mod bind {
    pub fn is_loaded(_identity: usize) -> bool {
        false
    }
}

pub mod guest {
    use crate::callback::Callback;

    pub static ON_FRAME_END: Callback<(), ()> = Callback::new();
    pub static ON_UNLOAD: Callback<(), ()> = Callback::new();

    /// No model changes scopes, so this is no step of one.
    pub struct Unheard;
    pub static ON_SCOPE_CHANGE: [Unheard; 1] = [Unheard];

    impl Unheard {
        pub fn get(&self) -> Option<()> {
            None
        }

        pub fn set(&self, _: Option<fn(&())>) {}
    }

    pub unsafe fn receive(_: super::Event, _: *const std::ffi::c_void) -> bool {
        false
    }

    pub fn unique_number() -> u64 {
        use std::real::sync::atomic::{AtomicU64, Ordering::Relaxed};
        static NEXT: AtomicU64 = AtomicU64::new(1);
        NEXT.fetch_add(1, Relaxed)
    }
}

pub mod own {
    pub unsafe fn free(_block: std::ptr::NonNull<u8>) {}
}

pub mod table {
    #[derive(Clone, Copy, PartialEq, Eq)]
    #[repr(transparent)]
    pub struct Guest(pub u32);

    impl Guest {
        pub const HOST: Self = Self(u32::MAX);
    }

    #[derive(Clone, Copy, PartialEq, Eq)]
    #[repr(transparent)]
    pub struct Event(pub u32);

    impl Event {
        pub const LOW_MEMORY: Self = Self(0);
        pub const FRAME_ENDS: Self = Self(3);
        pub const THREAD_ENDS: Self = Self(4);
        pub const SCOPE_CHANGES: Self = Self(5);
    }

    pub struct BlockLink {
        pub next: *mut BlockLink,
        pub previous: *mut BlockLink,
    }

    pub type Receive = unsafe extern "C" fn(Event, *const std::ffi::c_void) -> bool;
}

#[test]
fn no_caller_is_inside_a_guest_that_has_detached() {
    /// Runs the guest's code, which unloading overwrites.
    unsafe extern "C" fn receive(_: Event, code: *const c_void) -> bool {
        // SAFETY: that is the payload.
        let run = || unsafe { &*code.cast::<Watched>() }.get() == 0;
        // Loom's report cannot unwind through this function.
        crate::callback::contain(run).unwrap_or_else(|| std::process::exit(101))
    }

    model(|| {
        let guest = registry::attach(1, receive);
        registry::set_listener(Event::LOW_MEMORY, guest);
        let call = |code: &Watched| {
            // SAFETY: the guest takes the payload for its own code.
            unsafe { registry::tell_listener(Event::LOW_MEMORY, code) };
        };
        race(Watched::default(), &[call], |code| {
            registry::detach(guest);
            code.add_one();
        });
        registry::reap();
    });
}
