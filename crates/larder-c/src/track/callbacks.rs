//! Callbacks for each allocation, free and frame.

use std::ffi::c_void;

use larder_track::callbacks::Callbacks;

use super::categories::larder_category;
use crate::arguments::{Versioned, read};
use crate::status::{LARDER_UNSUPPORTED, Outcome, fail, larder_status, status_of};
use larder_abi::wire::Text;

/// What a profiler of your own is told. Any function may be null. They run on the thread that made
/// the call, on several at once, and with none of Larder's locks held. They may call Larder, and what
/// they allocate is the tracker's own and no event.
///
/// For each address, allocations and frees alternate. A reallocation is a free and then an
/// allocation in the same category, also if it fails. Sizes are those that were asked for.
#[repr(C)]
pub struct larder_callbacks {
    /// Set it with `LARDER_INIT`.
    pub struct_size: usize,
    /// Is passed to each function.
    pub context: *mut c_void,
    /// A block has been allocated. Returns whether `on_free` is to hear of it too.
    pub on_allocation: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            block: *const c_void,
            size: usize,
            category: larder_category,
        ) -> bool,
    >,
    /// Such a block ends. It may be gone already, so do not read it.
    pub on_free: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            block: *const c_void,
            size: usize,
            category: larder_category,
        ),
    >,
    /// A frame ends.
    pub on_frame: Option<unsafe extern "C" fn(context: *mut c_void)>,
}

// SAFETY: it is `repr(C)`, starts with its size, and holds only pointers that may be null.
unsafe impl Versioned for larder_callbacks {}

/// # Safety
///
/// As for [`read`].
unsafe fn open(callbacks: *const larder_callbacks) -> Outcome<Callbacks> {
    // SAFETY: passed on to the caller.
    let callbacks = unsafe { read(callbacks, "callbacks") }?;
    Ok(Callbacks {
        context: callbacks.context,
        allocated: callbacks.on_allocation,
        freed: callbacks.on_free,
        frame: callbacks.on_frame,
    })
}

fn unless_refused(reason: Text<'_>) -> Outcome {
    (reason.unless_empty()).map_or(Ok(()), |reason| Err(fail(LARDER_UNSUPPORTED, reason)))
}

/// Sets the process's callbacks, at any tracking level, or with null removes them. The struct is
/// copied. The old ones first get a free for each block that they take to be live. When this
/// returns, none of them is running, so hold no lock that they take. A callback cannot call it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_set_callbacks(callbacks: *const larder_callbacks) -> larder_status {
    // SAFETY: the caller vouches for the struct, its functions and their context.
    status_of(|| unsafe {
        let callbacks = (!callbacks.is_null())
            .then(|| open(callbacks))
            .transpose()?;
        unless_refused((larder_abi::tracker().set_callbacks)(callbacks.as_ref()))
    })
}

/// Removes these callbacks, if they are the present ones, without those last frees. It suits the
/// end of the program, where a profiler is to show what was never freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_abandon_callbacks(
    callbacks: *const larder_callbacks,
) -> larder_status {
    status_of(|| {
        // SAFETY: the caller's promise.
        let callbacks = unsafe { open(callbacks) }?;
        unless_refused((larder_abi::tracker().abandon_callbacks)(&callbacks))
    })
}
