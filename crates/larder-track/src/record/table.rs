//! Tables that grow without moving or waiting: each part is mapped on first use, and starts as zeros.

use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicI64, AtomicPtr, AtomicU32, AtomicU64, AtomicUsize};

use larder_sys::{Native, Os};

static MAPPED: AtomicUsize = AtomicUsize::new(0);

/// The size of all tables. Their pages become resident as they are written.
pub(crate) fn mapped_bytes() -> usize {
    MAPPED.load(Relaxed)
}

/// # Safety
///
/// All zeros is a valid value.
pub(crate) unsafe trait Zeroed: Sync {}

// SAFETY: zero is a number.
unsafe impl Zeroed for AtomicU32 {}
// SAFETY: likewise.
unsafe impl Zeroed for AtomicU64 {}
// SAFETY: likewise.
unsafe impl Zeroed for AtomicI64 {}
// SAFETY: zeros are a valid value for each element.
unsafe impl<T: Zeroed, const N: usize> Zeroed for [T; N] {}
// SAFETY: null means that it is not mapped.
unsafe impl<T: Zeroed> Zeroed for Lazy<T> {}

/// A value in a mapping of its own, which is made on first use. The value's destructor never runs.
pub(crate) struct Lazy<T: Zeroed>(AtomicPtr<T>);

impl<T: Zeroed> Lazy<T> {
    pub(crate) const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    #[inline(always)]
    pub(crate) fn get(&self) -> Option<&T> {
        // SAFETY: the pointer is null, or to a mapping that lasts as long as `self`.
        unsafe { self.0.load(Acquire).as_ref() }
    }

    /// `None` means that there was no memory.
    #[inline(always)]
    pub(crate) fn get_or_map(&self) -> Option<&T> {
        self.get().or_else(|| self.map())
    }

    fn mapping_len() -> usize {
        size_of::<T>().next_multiple_of(Native.page_size())
    }

    #[cold]
    #[inline(never)]
    fn map(&self) -> Option<&T> {
        let len = Self::mapping_len();
        let start = Native.reserve(len, Native.page_size(), 0)?;
        MAPPED.fetch_add(len, Relaxed);
        super::mappings::add(start.addr().get(), len);
        let unused = Self(AtomicPtr::new(start.as_ptr().cast()));
        // SAFETY: the range is one new reservation.
        if unsafe { Native.commit(start, len) }
            && (self.0)
                .compare_exchange(ptr::null_mut(), start.as_ptr().cast(), AcqRel, Acquire)
                .is_ok()
        {
            std::mem::forget(unused);
        }
        self.get()
    }
}

impl<T: Zeroed> Drop for Lazy<T> {
    fn drop(&mut self) {
        if let Some(start) = NonNull::new(*self.0.get_mut()) {
            MAPPED.fetch_sub(Self::mapping_len(), Relaxed);
            super::mappings::remove(start.addr().get(), Self::mapping_len());
            // SAFETY: it is one whole reservation, and nothing borrows from `self`.
            unsafe { Native.release(start.cast(), Self::mapping_len()) };
        }
    }
}

const CHUNK_LEN: usize = 4096;

/// How many chunks a [`Table`] needs for this many entries.
pub(crate) const fn chunks(entries: usize) -> usize {
    entries.div_ceil(CHUNK_LEN)
}

/// An array that is mapped a chunk at a time.
pub(crate) struct Table<T: Zeroed, const CHUNKS: usize>([Lazy<[T; CHUNK_LEN]>; CHUNKS]);

impl<T: Zeroed, const CHUNKS: usize> Table<T, CHUNKS> {
    pub(crate) const fn new() -> Self {
        Self([const { Lazy::new() }; CHUNKS])
    }

    #[inline(always)]
    pub(crate) fn get(&self, index: u32) -> Option<&T> {
        let index = index as usize;
        Some(&self.0.get(index / CHUNK_LEN)?.get()?[index % CHUNK_LEN])
    }

    /// `None` means that the index is past the end, or that there was no memory.
    #[inline(always)]
    pub(crate) fn get_or_map(&self, index: u32) -> Option<&T> {
        let index = index as usize;
        Some(&self.0.get(index / CHUNK_LEN)?.get_or_map()?[index % CHUNK_LEN])
    }
}

/// A [`Table`] whose entries are handed out in turn. Their ids start at 1, so that 0 can mean none.
pub(crate) struct List<T: Zeroed, const CHUNKS: usize> {
    table: Table<T, CHUNKS>,
    last: AtomicU32,
}

impl<T: Zeroed, const CHUNKS: usize> List<T, CHUNKS> {
    pub(crate) const fn new() -> Self {
        Self {
            table: Table::new(),
            last: AtomicU32::new(0),
        }
    }

    #[inline(always)]
    pub(crate) fn get(&self, id: u32) -> Option<&T> {
        if id == 0 { None } else { self.table.get(id) }
    }

    /// The highest id that has been handed out.
    pub(crate) fn last(&self) -> u32 {
        self.last.load(Acquire)
    }

    /// A new entry. `None` means that the list is full, or that there was no memory.
    pub(crate) fn push(&self) -> Option<(u32, &T)> {
        loop {
            let last = self.last();
            let entry = self.table.get_or_map(last + 1)?;
            if (self.last.compare_exchange(last, last + 1, AcqRel, Relaxed)).is_ok() {
                return Some((last + 1, entry));
            }
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &T> {
        (1..=self.last()).filter_map(|id| self.get(id))
    }
}
