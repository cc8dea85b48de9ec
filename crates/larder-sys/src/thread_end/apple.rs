//! Telling that a thread is gone, on macOS and iOS.

use std::cell::Cell;
use std::ffi::c_int;

use crate::modules::mach_task_self_;

unsafe extern "C" {
    safe fn mach_thread_self() -> u32;
    safe fn mach_port_type(task: u32, name: u32, rights: &mut u32) -> c_int;
    fn mach_port_deallocate(task: u32, name: u32) -> c_int;
}

const MACH_PORT_NULL: u32 = 0;
const MACH_PORT_TYPE_DEAD_NAME: u32 = 1 << 20;

/// A right to the holder's port, which becomes a dead name when the thread is gone.
pub struct EndWatch(Cell<u32>);

impl EndWatch {
    pub const fn new() -> Self {
        Self(Cell::new(MACH_PORT_NULL))
    }

    /// A forked child inherits no rights, so there is none to give up.
    pub unsafe fn reset(&self) {
        self.0.set(MACH_PORT_NULL);
    }

    pub fn hold(&self) {
        self.0.set(mach_thread_self());
    }

    pub unsafe fn release(&self) {
        // SAFETY: `hold` took this reference.
        unsafe { mach_port_deallocate(mach_task_self_, self.0.replace(MACH_PORT_NULL)) };
    }

    pub fn take_if_dead(&self) -> bool {
        let mut rights = 0;
        mach_port_type(mach_task_self_, self.0.get(), &mut rights) == 0
            && rights & MACH_PORT_TYPE_DEAD_NAME != 0
    }
}
