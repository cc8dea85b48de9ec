//! What keeps the memory of C++ containers alive when they outlive their scratch mark.
//!
//! All containers of one mark share a *lease*, and each of their allocators counts as its holder. A
//! move or a swap takes the allocator along with the memory. So a lease that still has holders when
//! its mark is released belongs to a container that has left the mark. Its blocks are then *pinned*:
//! the arena neither reuses nor frees them until the last holder is gone.

use std::cell::Cell;
use std::iter;
use std::ops::Range;
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};

use larder_core::checker;

/// It lies in the scratch of its mark. `larder/lease.hpp` declares the first two fields too.
#[repr(C)]
pub(super) struct Lease {
    holders: AtomicUsize,
    /// Whether holders must ask the library about each block that they free.
    checks_frees: AtomicBool,
    /// The newest first. Holders read the list on any thread.
    extents: AtomicPtr<Extent>,
    first_extent: Extent,
    mark: u64,
    next: Link,
}

/// One of the arena's blocks in which a lease has memory.
pub(super) struct Extent {
    block: Range<usize>,
    earlier: *const Extent,
}

type Link = Cell<Option<NonNull<Lease>>>;

impl Lease {
    pub(super) fn mark(&self) -> u64 {
        self.mark
    }

    pub(super) fn add_holder(&self) {
        self.holders.fetch_add(1, Relaxed);
    }

    /// Notes that a holder is about to take a block from the heap.
    pub(super) fn note_heap_block(&self) {
        self.checks_frees.store(true, Relaxed);
    }

    fn is_held(&self) -> bool {
        let is_held = self.holders.load(Acquire) > 0;
        checker::acquire(&self.holders);
        is_held
    }

    pub(super) fn covers(&self, address: usize) -> bool {
        // SAFETY: an extent never changes, and lies in memory of the lease.
        let extent = |pointer: *const Extent| unsafe { pointer.as_ref() };
        iter::successors(extent(self.extents.load(Acquire)), |it| extent(it.earlier))
            .any(|extent| extent.block.contains(&address))
    }

    /// # Safety
    ///
    /// `place` is new memory for an [`Extent`], which lies in `block` and under the lease's mark.
    pub(super) unsafe fn cover(&self, block: Range<usize>, place: usize) {
        let place = ptr::with_exposed_provenance_mut::<Extent>(place);
        let earlier = self.extents.load(Relaxed).cast_const();
        // SAFETY: passed on to the caller.
        unsafe { place.write(Extent { block, earlier }) };
        self.extents.store(place, Release);
    }
}

/// The leases of one arena. Each stays valid while it is in one of the lists.
#[derive(Default)]
pub(super) struct Leases {
    /// Those of open marks, the innermost first.
    open: Link,
    /// Those of released marks that had holders when they were last looked at.
    pinning: Link,
}

fn list(first: &Link) -> impl Iterator<Item = &Lease> {
    // SAFETY: a listed lease lies under an open mark, or in a block that it pins.
    let follow = |link: &Link| link.get().map(|lease| unsafe { lease.as_ref() });
    iter::successors(follow(first), move |lease| follow(&lease.next))
}

impl Leases {
    pub(super) fn innermost(&self) -> Option<&Lease> {
        list(&self.open).next()
    }

    pub(super) fn of(&self, mark: u64) -> Option<&Lease> {
        (list(&self.open).find(|lease| lease.mark <= mark)).filter(|lease| lease.mark == mark)
    }

    /// # Safety
    ///
    /// `place` is new memory for a [`Lease`], which lies in `block` and under `mark`. That is the
    /// innermost mark, and its release will call [`Self::end_from`].
    pub(super) unsafe fn add(&self, mark: u64, block: Range<usize>, place: usize) -> &Lease {
        let place = ptr::with_exposed_provenance_mut::<Lease>(place);
        let earlier = ptr::null();
        // SAFETY: passed on to the caller.
        unsafe {
            place.write(Lease {
                holders: AtomicUsize::new(0),
                checks_frees: AtomicBool::new(checker::is_poisoning()),
                extents: AtomicPtr::new(&raw mut (*place).first_extent),
                first_extent: Extent { block, earlier },
                mark,
                next: Cell::new(self.open.replace(NonNull::new(place))),
            });
            &*place
        }
    }

    /// Ends the leases of this mark and of all later ones.
    pub(super) fn end_from(&self, mark: u64) {
        while let Some(lease) = self.innermost().filter(|lease| lease.mark >= mark) {
            self.open.set(lease.next.get());
            if lease.is_held() {
                lease.next.set(self.pinning.replace(Some(lease.into())));
            }
        }
    }

    /// Forgets the pins whose holders are gone, and says whether any is left.
    pub(super) fn refresh_pins(&self) -> bool {
        let mut link = &self.pinning;
        while let Some(lease) = list(link).next() {
            match lease.is_held() {
                true => link = &lease.next,
                false => link.set(lease.next.get()),
            }
        }
        self.pinning.get().is_some()
    }

    /// Whether the block that starts here is pinned.
    pub(super) fn pins(&self, block: usize) -> bool {
        list(&self.pinning).any(|lease| lease.covers(block))
    }
}
