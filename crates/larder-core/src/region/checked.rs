//! What a region tells a sanitizer or Memcheck: that only live blocks may be used.
//!
//! The region's own records lie in the memory that is forbidden. Memcheck is told to keep quiet while
//! the region works, and AddressSanitizer cannot see [`peek`] and [`poke`].

use core::alloc::Layout;
use core::iter;
use core::ptr::NonNull;

use super::area::Area;
use super::state::State;
use crate::checker::{self, Quiet};

/// In a build for AddressSanitizer, only assembly can reach forbidden memory.
const CAN_FORBID: bool = cfg!(any(not(larder_asan), target_arch = "x86_64"));

/// Reads a record of the region's.
///
/// # Safety
///
/// As for `read`.
#[inline(always)]
pub(super) unsafe fn peek<T>(from: *const T) -> T {
    // SAFETY: passed on to the caller.
    unsafe {
        cfg_select! {
            all(larder_asan, target_arch = "x86_64") => {
                let mut value = core::mem::MaybeUninit::uninit();
                copy_unseen(from, value.as_mut_ptr());
                value.assume_init()
            }
            _ => { from.read() }
        }
    }
}

/// Writes a record of the region's.
///
/// # Safety
///
/// As for `write`.
#[inline(always)]
pub(super) unsafe fn poke<T>(to: *mut T, value: T) {
    // SAFETY: passed on to the caller.
    unsafe {
        cfg_select! {
            all(larder_asan, target_arch = "x86_64") => { copy_unseen(&value, to) }
            _ => { to.write(value) }
        }
    }
}

#[cfg(all(larder_asan, target_arch = "x86_64"))]
unsafe fn copy_unseen<T>(from: *const T, to: *mut T) {
    // SAFETY: the callers' promises.
    unsafe {
        core::arch::asm!(
            "rep movsb",
            inout("rsi") from => _,
            inout("rdi") to => _,
            inout("rcx") size_of::<T>() => _,
            options(nostack, preserves_flags),
        );
    }
}

/// A walk of the region that is made later, a step at a time.
pub(super) fn quietly<I: Iterator>(walk: impl FnOnce() -> I) -> impl Iterator<Item = I::Item> {
    let _quiet = Quiet::new();
    let mut walk = walk();
    iter::from_fn(move || {
        let _quiet = Quiet::new();
        walk.next()
    })
}

impl Area {
    fn memory(&self) -> (*const u8, usize) {
        let start = self.first_chunk.address().as_ptr();
        (start.with_addr(self.addresses.start), self.addresses.len())
    }
}

impl State {
    /// Does nothing without a checker.
    pub(super) fn start_checking(&mut self) {
        if CAN_FORBID && checker::current().is_some() && !self.is_checked {
            self.is_checked = true;
            (self.first.and_later()).for_each(|area| self.start_checking_in(area));
        }
    }

    #[cold]
    pub(super) fn start_checking_in(&self, area: &Area) {
        let ((start, len), _quiet) = (area.memory(), Quiet::new());
        // SAFETY: the memory is the region's until `stop_checking`.
        unsafe {
            checker::scan_for_pointers(start, len);
            for block in self.blocks_in(area).filter(|block| !block.is_used()) {
                checker::forbid(block.start().as_ptr(), block.size());
            }
        }
    }

    pub(super) fn stop_checking(&mut self) {
        if core::mem::take(&mut self.is_checked) {
            for (start, len) in self.first.and_later().map(Area::memory) {
                // SAFETY: the memory is still the region's.
                unsafe { checker::give_back(start, len) };
            }
        }
    }

    #[cold]
    #[inline(never)]
    pub(super) fn allocate_checked(&mut self, layout: Layout) -> Option<NonNull<u8>> {
        let _quiet = Quiet::new();
        let block = self.allocate(layout)?;
        // SAFETY: the block is new.
        unsafe { checker::allow(block.as_ptr(), self.usable_size(block)) };
        Some(block)
    }

    /// # Safety
    ///
    /// As for [`Self::free`].
    #[cold]
    #[inline(never)]
    pub(super) unsafe fn free_checked(&mut self, block: NonNull<u8>) {
        // SAFETY: passed on to the caller.
        unsafe {
            checker::require_usable(block.as_ptr());
            let _quiet = Quiet::new();
            checker::forbid(block.as_ptr(), self.usable_size(block));
            self.free(block);
        }
    }

    /// # Safety
    ///
    /// As for [`Self::reallocate`].
    #[cold]
    #[inline(never)]
    pub(super) unsafe fn reallocate_checked(
        &mut self,
        block: NonNull<u8>,
        new: Layout,
    ) -> Option<NonNull<u8>> {
        // SAFETY: passed on to the caller. What the block has left is the region's again.
        unsafe {
            checker::require_usable(block.as_ptr());
            let _quiet = Quiet::new();
            let old_size = self.usable_size(block);
            let resized = self.reallocate(block, new)?;
            let size = self.usable_size(resized);
            checker::allow(
                resized.as_ptr().add(old_size.min(size)),
                size.saturating_sub(old_size),
            );
            checker::outside(
                (block.as_ptr(), old_size),
                (resized.as_ptr(), size),
                checker::forbid,
            );
            Some(resized)
        }
    }
}
