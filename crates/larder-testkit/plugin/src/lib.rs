//! A shared library with Larder as its global allocator, for tests to load and unload.
//!
//! It avoids `std::thread`: a `thread_local!` destructor would keep the library loaded.

#[cfg(target_os = "linux")]
mod loading;

use std::hint::black_box;

#[global_allocator]
static HEAP: larder::Heap = larder::Heap::new();

/// Allocates and frees blocks of several sizes. Returns whether all came from Larder.
#[unsafe(no_mangle)]
pub extern "C" fn plugin_allocate() -> bool {
    [24, 1000, 40_000, 300_000].into_iter().all(|size| {
        let block = black_box(vec![7_u8; size]);
        HEAP.contains(block.as_ptr())
    })
}

/// Allocates and frees enough for the heap to start its thread.
#[unsafe(no_mangle)]
pub extern "C" fn plugin_churn() {
    black_box([(); 20].map(|()| vec![7_u8; 1 << 20]));
}

/// The bytes that this library's heap has committed.
#[unsafe(no_mangle)]
pub extern "C" fn plugin_committed() -> usize {
    HEAP.stats().committed
}
