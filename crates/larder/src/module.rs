//! One heap for all of a process's modules.
//!
//! An executable, its libraries and its plugins may each hold a copy of this crate. One copy is the
//! *host*, and has the heap and the tracker. The others are its *guests*, and forward to it. So a
//! block can be freed in any module, and outlives the one that allocated it.
//!
//! A plugin needs [`plugin!`](crate::plugin). An executable needs nothing.

pub use larder_abi::{AbiVersion, ModuleError, check};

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
