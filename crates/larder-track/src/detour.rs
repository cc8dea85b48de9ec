//! Another allocator, which is offered the calls that miss the fast paths, and so costs those nothing.

use std::alloc::Layout;
use std::ptr::NonNull;
use std::sync::OnceLock;

use crate::settings::{self, Level, SettingError};
use crate::thread::{INSIDE, Thread};

/// Either function may decline.
pub struct Detour {
    pub allocate: fn(Layout) -> Option<*mut u8>,
    pub free: unsafe fn(NonNull<u8>) -> bool,
}

static DETOUR: OnceLock<Detour> = OnceLock::new();

#[inline]
pub fn get() -> Option<&'static Detour> {
    DETOUR.get()
}

/// Turns tracking and the fast paths off, and from now on offers each `GlobalAlloc::alloc` and each
/// free to `detour`.
///
/// # Safety
///
/// It is called once, and tracking stays off. `allocate` keeps `GlobalAlloc`'s promises, and `free`
/// takes exactly its blocks, which reach no other call of the heap. Neither unwinds.
pub unsafe fn open(detour: Detour) -> Result<(), SettingError> {
    settings::set_level(Level::Off)?;
    if settings::current() == Level::Guard {
        return Err(SettingError::because(
            "the guard level is on, and cannot be left",
        ));
    }
    settings::start_tagging()?;
    DETOUR.get_or_init(|| detour);
    settings::set_level(Level::Off)
}

/// Whether another allocator may serve this thread's request: it is the program's, not the tracker's.
#[inline]
pub fn admits() -> bool {
    let is_programs = !Thread::current().is_some_and(|thread| thread.has(INSIDE));
    #[cfg(feature = "capture")]
    if is_programs {
        crate::fork::resume_if_forked();
    }
    is_programs
}
