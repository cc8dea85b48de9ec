//! Porting the heap to a system that Larder does not know, such as a console.
//!
//! Implement [`Provider`], and name the type with [`provider!`](crate::provider). A target whose
//! system Larder does not know always takes a provider. Any other does if it is built with
//! `RUSTFLAGS="--cfg larder_provider"`.

#[doc(hidden)]
pub use larder_sys::provider::IS_USED as __IS_USED;
pub use larder_sys::provider::{Memory, Pages};

/// What the heap needs of a system: pages, time and one thread-local pointer.
///
/// Any thread may call these functions, also before `main`. None may use Larder, or panic.
///
/// # Safety
///
/// The memory is as it is described, and nothing else ever uses it. Each thread has a pointer of its
/// own, which is null at first and which only [`Self::set_thread_pointer`] changes.
pub unsafe trait Provider {
    /// All the memory that the heap may have, which is at least 32 MiB. It is asked for once.
    fn memory() -> Memory;

    /// Milliseconds on a clock that never goes back. It should be cheap, and may be coarse.
    fn now_ms() -> u64;

    /// The calling thread's pointer. Every allocation and free reads it.
    fn thread_pointer() -> *mut ();

    /// Sets the calling thread's pointer.
    ///
    /// # Safety
    ///
    /// Only Larder may call it.
    unsafe fn set_thread_pointer(pointer: *mut ());
}

/// Hands the calling thread's cache on to later threads. Call it as each thread ends.
///
/// It has the type of a thread-local key's destructor, so it can be one. The thread may still allocate
/// and free afterwards, slowly. Without a provider it does nothing.
///
/// # Safety
///
/// `pointer` is the calling thread's, or was until the system cleared it for this call. The thread
/// makes no more use of C's scratch and frame arenas.
pub unsafe extern "C" fn end_thread(pointer: *mut std::ffi::c_void) {
    // SAFETY: passed on to the caller.
    unsafe { larder_sys::provider::end_thread(pointer.cast()) }
}

/// Makes a [`Provider`](crate::platform::Provider) the program's. Use it once, in any crate.
#[macro_export]
macro_rules! provider {
    ($provider:ty) => {
        const _: () = {
            ::core::assert!(
                $crate::platform::__IS_USED,
                "on this system, Larder takes a provider only if it is built with `--cfg larder_provider`"
            );

            #[unsafe(no_mangle)]
            extern "C" fn larder_platform_memory(memory: &mut $crate::platform::Memory) {
                *memory = <$provider as $crate::platform::Provider>::memory();
            }

            #[unsafe(no_mangle)]
            extern "C" fn larder_platform_now_ms() -> u64 {
                <$provider as $crate::platform::Provider>::now_ms()
            }

            #[unsafe(no_mangle)]
            extern "C" fn larder_platform_thread_get() -> *mut () {
                <$provider as $crate::platform::Provider>::thread_pointer()
            }

            #[unsafe(no_mangle)]
            unsafe extern "C" fn larder_platform_thread_set(pointer: *mut ()) {
                // SAFETY: only Larder calls this.
                unsafe { <$provider as $crate::platform::Provider>::set_thread_pointer(pointer) }
            }
        };
    };
}
