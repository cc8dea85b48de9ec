//! Sends events to Tracy's client, which drops them while no viewer is connected.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char};
use std::ptr;

use tracy_client::{Client, sys};

use super::Category;
use larder_sys::lock::Lock;

/// Twelve of the program's frames, under those of Tracy and Larder.
const STACK_DEPTH: i32 = 12 + if cfg!(debug_assertions) { 32 } else { 8 };

/// Tracy tells pools apart by the address of their names, and reads them at any later time.
static POOL_NAMES: Lock<BTreeMap<&str, &CStr>> = Lock::new(BTreeMap::new());

fn pool_name(category: Category) -> *const c_char {
    let name = category.name();
    let terminated = || {
        let text = CString::new(name.replace('\0', "\\0")).unwrap_or_default();
        &*Box::leak(text.into_boxed_c_str())
    };
    (POOL_NAMES.lock().entry(name).or_insert_with(terminated)).as_ptr()
}

#[inline]
pub(super) fn is_connected() -> bool {
    Client::is_connected()
}

pub(super) fn allocated(address: usize, size: usize, category: Category) {
    let (block, pool) = (ptr::without_provenance(address), pool_name(category));
    // SAFETY: the client is running, the block is never read, and the name lives for good.
    unsafe { sys::___tracy_emit_memory_alloc_callstack_named(block, size, STACK_DEPTH, pool) };
}

pub(super) fn freed(address: usize, category: Category) {
    let (block, pool) = (ptr::without_provenance(address), pool_name(category));
    // SAFETY: the client is running, the block is never read, and the name lives for good.
    unsafe { sys::___tracy_emit_memory_free_callstack_named(block, STACK_DEPTH, pool) };
}

pub(super) fn frame() {
    if !cfg!(feature = "tracy-shared")
        && let Some(client) = Client::running()
    {
        client.frame_mark();
    }
}
