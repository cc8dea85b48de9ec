//! Reading a thread-local from code that may run on a fiber.
//!
//! A compiler may work out a thread-local's address once in a function. If a fiber moves to another
//! thread in between, it goes on using the first thread's. So inlined code reads through a
//! [`LocalOffset`], and where that gives nothing it calls a function that is never inlined.

use std::sync::atomic::AtomicIsize;
use std::sync::atomic::Ordering::Relaxed;

/// How far a thread-local lies from the thread pointer, if that is the same on every thread.
pub struct LocalOffset(AtomicIsize);

impl LocalOffset {
    pub const fn unknown() -> Self {
        Self(AtomicIsize::new(0))
    }

    /// `local` is a thread-local of the calling thread and of this module.
    #[inline(never)]
    pub fn learn<T>(&self, local: *const T) {
        let offset = system::offset_of(local.expose_provenance());
        self.0.store(offset, Relaxed);
    }

    /// The first two words of the calling thread's copy. While the offset is unknown, the first is
    /// even, and neither is the address of anything of Larder's. A word that is not used costs nothing.
    ///
    /// # Safety
    ///
    /// What was passed to [`Self::learn`] starts with two words.
    #[inline(always)]
    pub unsafe fn read(&self) -> [*mut (); 2] {
        // SAFETY: passed on to the caller.
        unsafe { system::read(self.0.load(Relaxed)) }
    }
}

#[cfg(all(
    target_os = "linux",
    target_arch = "x86_64",
    target_pointer_width = "64"
))]
mod system {
    use std::arch::asm;

    /// An executable's thread-locals lie just below the thread pointer. A library's may lie anywhere.
    pub(super) fn offset_of(address: usize) -> isize {
        let (headers, count) = crate::modules::executable_headers();
        let headers = std::ptr::with_exposed_provenance::<libc::Elf64_Phdr>(headers);
        // SAFETY: the kernel maps the executable's headers for good.
        let mut headers = (0..count).map(|index| unsafe { headers.add(index).read() });
        let size = (headers.find(|header| header.p_type == libc::PT_TLS))
            .map_or(0, |tls| tls.p_memsz.next_multiple_of(tls.p_align.max(1)));
        // SAFETY: the thread control block starts with its own address.
        let offset = address.wrapping_sub(unsafe { read(0) }[0].addr()) as isize;
        match (-(size as isize)..0).contains(&offset) {
            true => offset,
            false => 0,
        }
    }

    /// # Safety
    ///
    /// Two words lie at this offset. At zero, they are the thread control block's.
    #[inline(always)]
    pub(super) unsafe fn read(offset: isize) -> [*mut (); 2] {
        let (first, second);
        // SAFETY: passed on to the caller. As reads of memory, these never move across a call.
        unsafe {
            asm!("mov {}, fs:[{}]", lateout(reg) first, in(reg) offset,
                options(nostack, preserves_flags, pure, readonly));
            asm!("mov {}, fs:[{} + 8]", lateout(reg) second, in(reg) offset,
                options(nostack, preserves_flags, pure, readonly));
        }
        [first, second]
    }
}

#[cfg(not(all(
    target_os = "linux",
    target_arch = "x86_64",
    target_pointer_width = "64"
)))]
mod system {
    pub(super) fn offset_of(_: usize) -> isize {
        0
    }

    #[inline(always)]
    pub(super) unsafe fn read(_: isize) -> [*mut (); 2] {
        [std::ptr::null_mut(); 2]
    }
}
