//! A guest's side of the table.

use std::alloc::Layout;
use std::ffi::c_void;
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::table::{Event, Guest, HUGE_PAGES, Loan, Refusal, Table};
use super::wire::{self, MaybeSize};
use super::{bind, serve};
use crate::CheckError;
use larder_heap::{HeapError, HeapStats, HugePages, process};
use larder_sys::callback::{Callback, contain};

/// These let scratch memory, a layer above, clean up.
pub(crate) static ON_THREAD_END: Callback<(), ()> = Callback::new();
pub(crate) static ON_UNLOAD: Callback<(), ()> = Callback::new();

static NUMBER: AtomicU32 = AtomicU32::new(Guest::NOBODY.0);

pub(super) fn number(host: &Table) -> Guest {
    if NUMBER.load(Relaxed) == Guest::NOBODY.0 {
        NUMBER.store((host.attach)(bind::identity(), receive).0, Relaxed);
    }
    Guest(NUMBER.load(Relaxed))
}

pub(super) fn leave(host: &Table) {
    (host.detach)(number(host));
    ON_UNLOAD.get().inspect(|clean_up| clean_up(&()));
}

/// # Safety
///
/// `payload` is what the event carries.
unsafe extern "C" fn receive(event: Event, payload: *const c_void) -> bool {
    let answer = || match event {
        Event::LOW_MEMORY => process::LOW_MEMORY_HANDLER.get().is_some_and(|handler| {
            // SAFETY: passed on to the caller.
            handler(&unsafe { *payload.cast::<Refusal>() }.into())
        }),
        Event::THREAD_ENDS => ON_THREAD_END.get().map(|clean_up| clean_up(&())).is_some(),
        #[cfg(feature = "tracking")]
        // SAFETY: passed on to the caller.
        _ => unsafe { crate::track::remote::receive(event, payload) },
        #[cfg(not(feature = "tracking"))]
        _ => false,
    };
    contain(answer).unwrap_or(false)
}

/// Never zero, and never the same twice in any of the modules that share a heap.
pub(crate) fn unique_number() -> u64 {
    bind::host().map_or_else(|| serve::unique_number(), |host| (host.unique_number)())
}

#[inline(always)]
fn or_refusal<T>(ask: impl FnOnce(&mut Refusal) -> Option<T>) -> Result<T, HeapError> {
    let mut refusal = Refusal::blank();
    ask(&mut refusal).ok_or_else(|| refusal.into())
}

/// Each is as the heap's own call of that name.
impl Table {
    #[inline(always)]
    pub(crate) fn allocate_or_null(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the two come from a layout.
        let block = unsafe { (self.allocate)(layout.size(), layout.align(), false, None) };
        block.map_or(ptr::null_mut(), NonNull::as_ptr)
    }

    #[inline(always)]
    pub(crate) fn allocate(&self, layout: Layout, zeroed: bool) -> Result<NonNull<u8>, HeapError> {
        let (size, align) = (layout.size(), layout.align());
        // SAFETY: the two come from a layout.
        or_refusal(|refusal| unsafe { (self.allocate)(size, align, zeroed, Some(refusal)) })
    }

    #[inline(always)]
    pub(crate) unsafe fn reallocate(
        &self,
        block: NonNull<u8>,
        new: Layout,
    ) -> Result<NonNull<u8>, HeapError> {
        // SAFETY: passed on to the caller.
        or_refusal(|refusal| unsafe { (self.reallocate)(block, new.size(), new.align(), refusal) })
    }

    #[inline(always)]
    pub(crate) unsafe fn free(&self, block: NonNull<u8>) {
        // SAFETY: passed on to the caller.
        unsafe { (self.free)(block) }
    }

    pub(crate) unsafe fn usable_size(&self, block: NonNull<u8>) -> usize {
        // SAFETY: passed on to the caller.
        unsafe { (self.usable_size)(block) }
    }

    pub(crate) fn contains(&self, address: *const u8) -> bool {
        (self.contains)(address)
    }

    pub(crate) fn warm_thread(&self) -> Result<(), HeapError> {
        or_refusal(|refusal| (self.warm_thread)(refusal).then_some(()))
    }

    pub(crate) fn is_thread_warm(&self) -> bool {
        (self.is_thread_warm)()
    }

    pub(crate) fn trim(&self) -> usize {
        (self.trim)()
    }

    pub(crate) fn reserve(&self, bytes: usize) -> Result<(), HeapError> {
        or_refusal(|refusal| (self.reserve)(bytes, refusal).then_some(()))
    }

    pub(crate) fn set_limit(&self, bytes: Option<usize>) {
        (self.set_limit)(MaybeSize::new(bytes));
    }

    pub(crate) fn set_huge_pages(&self, policy: HugePages) {
        (self.set_huge_pages)(wire::number(&HUGE_PAGES, policy));
    }

    pub(crate) fn stats(&self) -> HeapStats {
        wire::answer(|sink| (self.stats)(sink)).unwrap_or_default()
    }

    pub(crate) fn check(&self) -> Result<(), CheckError> {
        let broken = (self.check)().unless_empty();
        CheckError::unless(broken.is_none(), broken.unwrap_or_default())
    }
}

impl Table {
    #[cfg(feature = "tracking")]
    #[inline(always)]
    pub(crate) fn tracker(&self) -> Option<&'static crate::track::remote::Tracker> {
        // SAFETY: that is the pointer's type, and a host is never unloaded.
        self.tracker.map(|table| unsafe { table.cast().as_ref() })
    }

    /// Makes this copy's handler the process's, or leaves the process with none.
    pub(crate) fn listen(&self, event: Event, has_handler: bool) {
        let listener = has_handler.then(|| number(self));
        (self.listen)(event, listener.unwrap_or(Guest::NOBODY));
    }

    /// Has [`ON_THREAD_END`] called on this thread, unless it is too late.
    pub(crate) fn watch_thread(&self) -> bool {
        number(self);
        (self.watch_thread)()
    }

    /// Has the host free a block if this module is unloaded before [`Self::repay`].
    ///
    /// # Safety
    ///
    /// `loan` starts a live block that only this module's code uses, and is left to the host.
    pub(crate) unsafe fn lend(&self, loan: NonNull<Loan>) {
        // SAFETY: passed on to the caller.
        unsafe { (self.lend)(number(self), loan) }
    }

    /// # Safety
    ///
    /// `loan` has been lent, and not repaid.
    pub(crate) unsafe fn repay(&self, loan: NonNull<Loan>) {
        // SAFETY: passed on to the caller.
        unsafe { (self.repay)(number(self), loan) }
    }
}
