//! The heap's system, on the program's provider.

use std::ptr::NonNull;
use std::sync::OnceLock;

use super::Memory;
use super::pages::{PAGE, PageMap};
use crate::thread_end::announced;
use crate::{Decommit, Os, exit_hook, process, touch_pages};

unsafe extern "C" {
    safe fn larder_platform_memory(memory: &mut Memory);
    safe fn larder_platform_now_ms() -> u64;
    safe fn larder_platform_thread_get() -> *const ();
    safe fn larder_platform_thread_set(value: *const ());
}

/// The least that holds an aligned segment of the heap, and the map of the pages, wherever it starts.
const LEAST_BYTES: usize = 32 << 20;

/// `None` means that the provider's memory was refused, and then every allocation is.
fn pages() -> Option<&'static PageMap> {
    static PAGES: OnceLock<Option<PageMap>> = OnceLock::new();
    let ask = || {
        let mut memory = Memory {
            start: None,
            ..Memory::fixed(NonNull::dangling(), 0)
        };
        larder_platform_memory(&mut memory);
        let pages = match memory.size {
            ..LEAST_BYTES => Err("it is smaller than 32 MiB"),
            // SAFETY: the provider gives the memory up for good.
            _ => unsafe { PageMap::new(memory) },
        };
        let refuse =
            |cause: &_| process::warn(format_args!("cannot use the provider's memory: {cause}"));
        pages.inspect_err(refuse).ok()
    };
    PAGES.get_or_init(ask).as_ref()
}

/// The provider.
pub struct Native;

// SAFETY: the map hands each page to one reservation, and a page is cleared as it is committed.
unsafe impl Os for Native {
    fn page_size(&self) -> usize {
        PAGE
    }

    fn physical_memory(&self) -> usize {
        pages().map_or(0, PageMap::bytes)
    }

    #[inline]
    fn now_ms(&self) -> u64 {
        larder_platform_now_ms()
    }

    fn reserve(&self, len: usize, align: usize, skew: usize) -> Option<NonNull<u8>> {
        pages()?.reserve(len, align, skew)
    }

    unsafe fn commit(&self, start: NonNull<u8>, len: usize) -> bool {
        // SAFETY: passed on to the caller.
        pages().is_some_and(|pages| unsafe { pages.commit(start, len) })
    }

    unsafe fn decommit(&self, start: NonNull<u8>, len: usize) -> Decommit {
        // SAFETY: passed on to the caller.
        pages().map_or(Decommit::Failed, |pages| unsafe {
            pages.decommit(start, len)
        })
    }

    unsafe fn release(&self, start: NonNull<u8>, len: usize) {
        // SAFETY: passed on to the caller.
        pages().inspect(|pages| unsafe { pages.release(start, len) });
    }

    fn has_huge_pages(&self) -> bool {
        false
    }

    unsafe fn populate(&self, start: NonNull<u8>, len: usize, _huge: bool) {
        // SAFETY: passed on to the caller.
        unsafe { touch_pages(start, len, 4096) }
    }
}

pub mod slot {
    #[inline(always)]
    pub fn get() -> *const () {
        Some(super::larder_platform_thread_get())
            .filter(|value| !value.is_null())
            .unwrap_or(crate::slot::zeros())
    }

    #[inline(always)]
    pub fn set(value: *const ()) {
        super::larder_platform_thread_set(value);
    }
}

/// A key's destructor runs only for a thread whose pointer is not null.
pub fn ask_for_exit_hook() {
    slot::set(slot::get());
}

/// # Safety
///
/// `value` is the calling thread's pointer, and the thread has done with C's scratch and frame arenas.
#[unsafe(export_name = "larder_platform_end_thread")]
pub unsafe extern "C" fn end_thread(value: *const ()) {
    if !value.is_null() {
        slot::set(value);
        // SAFETY: passed on to the caller.
        unsafe { announced::announce() };
        exit_hook::run(slot::get());
    }
}
