//! The tracker's state for one thread, which lies in the annex of that thread's heap.

use std::cell::Cell;

use super::category::{CATEGORIES, Category};
use super::counters::Row;
use larder_heap::thread::{self, CENTRAL};
use larder_heap::{Local, annex};

/// All zeros is how a new thread starts.
#[repr(C, align(64))]
pub(super) struct Tenant {
    category: Cell<Category>,
    /// Where the category's row lies among the rows.
    row_offset: Cell<u16>,
    /// [`INSIDE`] and [`FORBIDDING`]. Either keeps allocation off the tracked fast path.
    pub(super) flags: Cell<u8>,
    /// A thread of the tracker's own has a cache in the tracker's heap.
    pub(super) private_heap: Cell<Option<Local>>,
    pub(super) is_in_budget_handler: Cell<bool>,
    #[cfg(feature = "stacks")]
    pub(super) sampler: super::record::sampler::Sampler,
    /// Counts from 1, and is given on first use.
    #[cfg(feature = "stacks")]
    pub(super) number: Cell<u32>,
}

/// The thread is running the tracker's own code.
pub(super) const INSIDE: u8 = 1;
/// The thread is in a no-allocation scope.
pub(super) const FORBIDDING: u8 = 2;

#[repr(C)]
struct Annex {
    tenant: Tenant,
    /// These outlast the thread, and any thread may read them.
    rows: [Row; CATEGORIES],
    /// This outlasts the thread too.
    #[cfg(feature = "stacks")]
    recorder: Cell<Option<&'static super::record::Recorder>>,
}

const _: () =
    assert!(size_of::<Tenant>() <= annex::PER_THREAD && size_of::<Annex>() <= annex::SIZE);

/// The calling thread, as the tracker sees it.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Thread(pub(super) Local);

impl Thread {
    #[inline(always)]
    pub(super) fn current() -> Option<Self> {
        thread::current().map(Self)
    }

    /// The calling thread, given a heap if it can still have one.
    #[inline]
    pub(super) fn warm() -> Option<Self> {
        thread::for_allocating().ok().flatten().map(Self)
    }

    #[inline(always)]
    pub(super) fn tenant(&self) -> &Tenant {
        // SAFETY: the annex has room, zeros are a valid value, and this part is this thread's alone.
        unsafe { &(*self.0.annex().cast::<Annex>()).tenant }
    }

    #[cfg(feature = "stacks")]
    #[inline(always)]
    pub(super) fn recorder(&self) -> &Cell<Option<&'static super::record::Recorder>> {
        // SAFETY: as in `tenant`.
        unsafe { &(*self.0.annex().cast::<Annex>()).recorder }
    }

    #[inline(always)]
    pub(super) fn row(self, category: Category) -> &'static Row {
        // SAFETY: the annex has room and lasts for good, and zeros are a valid row.
        unsafe { &(*self.0.annex().cast::<Annex>()).rows[category.index()] }
    }

    #[inline(always)]
    pub(super) fn category(self) -> Category {
        self.tenant().category.get()
    }

    /// Returns the old category.
    #[inline]
    pub(super) fn set_category(self, category: Category) -> Category {
        self.tenant()
            .row_offset
            .set((category.index() * size_of::<Row>()) as u16);
        self.tenant().category.replace(category)
    }

    /// The row of [`Self::category`].
    #[inline(always)]
    pub(super) fn current_row(self) -> &'static Row {
        // SAFETY: as in `row`, and the offset is that of a row.
        unsafe {
            let rows = &raw const (*self.0.annex().cast::<Annex>()).rows;
            &*rows
                .cast::<Row>()
                .byte_add(self.tenant().row_offset.get().into())
        }
    }

    #[inline]
    pub(super) fn has(self, flag: u8) -> bool {
        self.tenant().flags.get() & flag != 0
    }

    /// Sets or clears a flag, and returns what it was.
    #[inline]
    pub(super) fn set(self, flag: u8, on: bool) -> bool {
        let flags = &self.tenant().flags;
        flags.replace(if on {
            flags.get() | flag
        } else {
            flags.get() & !flag
        }) & flag
            != 0
    }
}

/// The rows of every thread that there has been.
pub(super) fn all_rows() -> impl Iterator<Item = &'static [Row; CATEGORIES]> {
    // SAFETY: as in `Thread::row`.
    CENTRAL
        .annexes()
        .map(|annex| unsafe { &(*annex.cast::<Annex>()).rows })
}
