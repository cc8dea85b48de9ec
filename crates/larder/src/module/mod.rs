//! One heap for all of a process's modules.
//!
//! An executable, its libraries and its plugins may each hold a copy of this crate. One copy is the
//! *host*, and has the heap and the tracker. The others are its *guests*, and forward to it. So a
//! block can be freed in any module, and outlives the one that allocated it.
//!
//! A plugin needs [`plugin!`](crate::plugin). An executable needs nothing.

mod bind;
mod check;
pub(crate) mod guest;
pub(crate) mod guests;
mod serve;
pub(crate) mod table;
pub(crate) mod wire;

use std::ptr::NonNull;

#[cfg(feature = "tracking")]
pub(crate) use bind::is_preloaded;
pub(crate) use bind::{host, is_transient};
pub use check::{AbiVersion, ModuleError, check};

/// Makes a `cdylib` share the heap and the tracker of the program that loads it.
///
/// It declares the library's global allocator. The library can be unloaded and reloaded while its
/// blocks live on. If the process has no Larder, or one of another ABI version,
/// the first allocation aborts with a message; [`module::check`] lets the program find out sooner.
///
/// ```
/// larder::plugin!();
/// # fn main() { assert!(larder::Heap::new().contains(Box::into_raw(Box::new(1)))) }
/// ```
///
/// [`module::check`]: crate::module::check
#[macro_export]
macro_rules! plugin {
    () => {
        $crate::__stamp_role!(Plugin);
        const _: () = {
            #[global_allocator]
            static HEAP: $crate::Heap = $crate::Heap::new();
        };
    };
}

/// The first pointer that any module has offered under this key, which is below 16. If that is
/// `ours`, this library stays loaded for good. Not a stable interface.
#[doc(hidden)]
pub fn __share(key: u32, ours: NonNull<()>) -> NonNull<()> {
    let chosen = (host().unwrap_or(&serve::TABLE).share)(key, ours);
    if chosen == ours && __may_unload() {
        larder_sys::modules::stay_loaded();
    }
    chosen
}

/// Whether this copy is a guest in a library. Not a stable interface.
#[doc(hidden)]
pub fn __may_unload() -> bool {
    is_transient()
}

/// Whether the program marks its frames itself, through a guest. Not a stable interface.
#[doc(hidden)]
#[cfg(feature = "tracking")]
pub fn __guest_marks_frames() -> bool {
    crate::track::remote::guest_marks_frames()
}
