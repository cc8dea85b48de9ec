//! Thread-local storage that the loader makes from the image's `.tls` section, for MinGW, where the
//! compiler does not use it.

use std::arch::asm;
use std::cell::Cell;
use std::convert::Infallible;
use std::ptr;

unsafe extern "C" {
    static _tls_index: u32;
    static _tls_start: u8;
}

/// The pattern of a thread-local value.
pub struct ImageLocal<T> {
    // Held here, so that code inlined into another image still finds this one's block.
    index: *const u32,
    start: *const u8,
    value: Cell<T>,
}

// SAFETY: the pattern itself never changes, and each thread reaches only its own copy.
unsafe impl<T> Sync for ImageLocal<T> {}

#[allow(missing_docs, clippy::missing_errors_doc)]
impl<T> ImageLocal<T> {
    /// # Safety
    ///
    /// The result is the value of a static in the section `.tls$`.
    pub const unsafe fn new(value: T) -> Self {
        // The loader aligns a block no further, and runs no destructor.
        assert!(align_of::<T>() <= 16 && !std::mem::needs_drop::<T>());
        Self {
            index: &raw const _tls_index,
            start: &raw const _tls_start,
            value: Cell::new(value),
        }
    }

    #[inline(always)]
    pub fn with<R>(&'static self, work: impl FnOnce(&Cell<T>) -> R) -> R {
        let offset = ptr::from_ref(&self.value).addr() - self.start.addr();
        // SAFETY: the thread's environment block lists a copy of each loaded image's section, which
        // lasts until the thread has ended.
        unsafe {
            let blocks: *const *const u8;
            asm!("mov {}, gs:[0x58]", out(reg) blocks, options(nostack, readonly, preserves_flags));
            let block = blocks.add(self.index.read() as usize).read();
            work(&*block.add(offset).cast())
        }
    }

    #[inline(always)]
    pub fn try_with<R>(&'static self, work: impl FnOnce(&Cell<T>) -> R) -> Result<R, Infallible> {
        Ok(self.with(work))
    }

    #[inline(always)]
    pub fn get(&'static self) -> T
    where
        T: Copy,
    {
        self.with(Cell::get)
    }

    #[inline(always)]
    pub fn set(&'static self, value: T) {
        self.with(|cell| cell.set(value));
    }

    #[inline(always)]
    pub fn replace(&'static self, value: T) -> T {
        self.with(|cell| cell.replace(value))
    }
}
