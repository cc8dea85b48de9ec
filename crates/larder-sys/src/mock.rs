//! The strictest system that Larder may meet, built on real mappings: it has no overcommit, faults
//! on memory that is not committed, checks every precondition, counts work and fails on demand.

use std::collections::BTreeMap;
use std::ptr::{self, NonNull};
use std::sync::{Mutex, MutexGuard};

use super::{Decommit, Native, Os};

/// The calls that can fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Call {
    Reserve,
    Commit,
    Decommit,
}

/// What goes wrong. By default nothing does.
#[derive(Clone, Copy, Default)]
pub struct Faults {
    /// Fails the call that finds [`Mock::fallible_calls`] at this number.
    pub nth_call: Option<usize>,
    pub every: Option<Call>,
    pub address_space: Option<usize>,
    pub commit_limit: Option<usize>,
    /// Decommitted pages come back with their old contents.
    pub stale_pages: bool,
}

/// The work that has been asked of the system so far.
#[derive(Clone, Copy, Debug, Default)]
pub struct Work {
    /// Bytes that were not committed and became so, other than by a move.
    pub committed: usize,
    /// Committed bytes that were handed back.
    pub released: usize,
    pub populated: usize,
    pub populated_huge: usize,
    pub moved: usize,
}

/// Runs at the start of each call that would enter the kernel.
pub type Observer = &'static (dyn Fn() + Sync);

#[derive(Default)]
struct State {
    now: u64,
    faults: Faults,
    work: Work,
    observer: Option<Observer>,
    moves_pages: bool,
    touches_all: bool,
    calls: usize,
    fallible_calls: usize,
    mapped: usize,
    committed: usize,
    /// Whether each page is committed, by the start of its reservation.
    reservations: BTreeMap<usize, Vec<bool>>,
}

impl State {
    fn fails(&mut self, call: Call) -> bool {
        let is_nth = self.faults.nth_call == Some(self.fallible_calls);
        self.fallible_calls += 1;
        is_nth || self.faults.every == Some(call)
    }

    fn pages(&mut self, start: NonNull<u8>, len: usize, page: usize) -> &mut [bool] {
        let start = start.addr().get();
        assert!(len > 0, "an empty range");
        assert!((start | len).is_multiple_of(page), "not whole pages");
        let below = self.reservations.range_mut(..=start).next_back();
        let (base, pages) = below.expect("outside every reservation");
        let range = (start - base) / page..(start - base + len) / page;
        pages.get_mut(range).expect("past the reservation's end")
    }

    fn assert_whole(&self, start: NonNull<u8>, len: usize, page: usize) {
        let pages = self.reservations.get(&start.addr().get());
        let reserved = pages.map(|pages| pages.len() * page);
        assert_eq!(reserved, Some(len), "not one whole reservation");
    }
}

fn count_committed(pages: &[bool]) -> usize {
    pages.iter().filter(|&&committed| committed).count()
}

/// # Safety
///
/// The range is the mock's, and unused if this takes access away.
unsafe fn protect(start: NonNull<u8>, len: usize, access: libc::c_int) {
    // SAFETY: passed on to the caller.
    let result = unsafe { libc::mprotect(start.as_ptr().cast(), len, access) };
    assert_eq!(result, 0, "mprotect failed");
}

pub struct Mock {
    page: usize,
    state: Mutex<State>,
}

impl Mock {
    /// The page size is raised to the machine's own, if that is larger.
    pub fn new(page_size: usize) -> Self {
        assert!(page_size.is_power_of_two() && page_size <= 64 << 10);
        Self {
            page: page_size.max(Native.page_size()),
            state: Mutex::default(),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("a precondition was broken")
    }

    fn begin_call(&self) -> MutexGuard<'_, State> {
        let observer = self.state().observer;
        observer.inspect(|observe| observe());
        let mut state = self.state();
        state.calls += 1;
        state
    }

    pub fn set_faults(&self, faults: Faults) {
        self.state().faults = faults;
    }

    pub fn observe(&self, observer: Option<Observer>) {
        self.state().observer = observer;
    }

    /// Lets pages be moved, as on Linux. Committing must then not be made to fail.
    pub fn allow_moves(&self) {
        self.state().moves_pages = true;
    }

    /// Sets the answer to every question about residency.
    pub fn set_all_touched(&self, touched: bool) {
        self.state().touches_all = touched;
    }

    pub fn work(&self) -> Work {
        self.state().work
    }

    pub fn advance(&self, ms: u64) {
        self.state().now += ms;
    }

    /// How many calls a real system would have entered its kernel for.
    pub fn calls(&self) -> usize {
        self.state().calls
    }

    pub fn fallible_calls(&self) -> usize {
        self.state().fallible_calls
    }

    pub fn mapped(&self) -> usize {
        self.state().mapped
    }

    pub fn committed(&self) -> usize {
        self.state().committed
    }
}

// SAFETY: reservations are fresh anonymous mappings, and each call keeps to its range.
unsafe impl Os for Mock {
    fn page_size(&self) -> usize {
        self.page
    }

    fn physical_memory(&self) -> usize {
        1 << 30
    }

    fn now_ms(&self) -> u64 {
        self.state().now
    }

    fn reserve(&self, len: usize, align: usize, skew: usize) -> Option<NonNull<u8>> {
        assert!(len > 0 && align.is_power_of_two());
        assert!((len | skew).is_multiple_of(self.page), "not whole pages");
        let mut state = self.begin_call();
        let mapped = state.mapped.checked_add(len)?;
        if state.fails(Call::Reserve) || state.faults.address_space.is_some_and(|cap| mapped > cap)
        {
            return None;
        }
        let align = align.max(self.page);
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        let padded = len.checked_add(align)?;
        // SAFETY: the mapping is new, and the parts that are cut off lie inside it.
        let start = unsafe {
            let base = libc::mmap(ptr::null_mut(), padded, libc::PROT_NONE, flags, -1, 0);
            if base == libc::MAP_FAILED {
                return None;
            }
            let lead = (base.addr() + skew).wrapping_neg() % align;
            libc::munmap(base, lead);
            libc::munmap(base.byte_add(lead + len), align - lead);
            NonNull::new(base.byte_add(lead).cast::<u8>())?
        };
        state.mapped = mapped;
        let pages = vec![false; len / self.page];
        state.reservations.insert(start.addr().get(), pages);
        Some(start)
    }

    unsafe fn commit(&self, start: NonNull<u8>, len: usize) -> bool {
        let mut state = self.begin_call();
        let already = count_committed(state.pages(start, len, self.page)) * self.page;
        let total = state.committed + len - already;
        if state.fails(Call::Commit) || state.faults.commit_limit.is_some_and(|cap| total > cap) {
            return false;
        }
        state.pages(start, len, self.page).fill(true);
        state.committed = total;
        state.work.committed += len - already;
        // SAFETY: the range was checked above.
        unsafe { protect(start, len, libc::PROT_READ | libc::PROT_WRITE) };
        true
    }

    unsafe fn decommit(&self, start: NonNull<u8>, len: usize) -> Decommit {
        let mut state = self.begin_call();
        let bytes = count_committed(state.pages(start, len, self.page)) * self.page;
        if state.fails(Call::Decommit) {
            return Decommit::Failed;
        }
        state.pages(start, len, self.page).fill(false);
        state.committed -= bytes;
        state.work.released += bytes;
        // SAFETY: the range was checked above, and the caller no longer uses it.
        unsafe {
            protect(start, len, libc::PROT_NONE);
            if state.faults.stale_pages {
                return Decommit::Stale;
            }
            Native.decommit(start, len)
        }
    }

    unsafe fn release(&self, start: NonNull<u8>, len: usize) {
        let mut state = self.begin_call();
        state.assert_whole(start, len, self.page);
        let bytes = count_committed(state.pages(start, len, self.page)) * self.page;
        state.committed -= bytes;
        state.work.released += bytes;
        state.mapped -= len;
        state.reservations.remove(&start.addr().get());
        // SAFETY: the range is one whole mapping, which the caller gives up.
        unsafe { Native.release(start, len) };
    }

    unsafe fn avoid_huge_pages(&self, start: NonNull<u8>, len: usize) {
        self.begin_call().assert_whole(start, len, self.page);
    }

    unsafe fn populate(&self, start: NonNull<u8>, len: usize, huge: bool) {
        let mut state = self.begin_call();
        let pages = state.pages(start, len, self.page);
        assert!(!pages.contains(&false), "populating uncommitted pages");
        state.work.populated += len;
        state.work.populated_huge += if huge { len } else { 0 };
    }

    fn can_move_pages(&self) -> bool {
        self.state().moves_pages
    }

    unsafe fn move_pages(&self, from: NonNull<u8>, to: NonNull<u8>, len: usize) -> bool {
        let mut state = self.begin_call();
        if !state.moves_pages {
            return false;
        }
        let source = state.pages(from, len, self.page);
        assert!(!source.contains(&false), "moving uncommitted pages");
        source.fill(false);
        let target = state.pages(to, len, self.page);
        let replaced = count_committed(target) * self.page;
        target.fill(true);
        state.committed -= replaced;
        state.work.moved += len;
        // SAFETY: both ranges were checked above, and the caller gives the first one up.
        unsafe {
            protect(to, len, libc::PROT_READ | libc::PROT_WRITE);
            if !Native.move_pages(from, to, len) {
                to.copy_from_nonoverlapping(from, len);
                Native.decommit(from, len);
            }
            protect(from, len, libc::PROT_NONE);
        }
        true
    }

    fn is_mostly_resident(&self, _start: usize, _len: usize) -> Option<bool> {
        Some(self.begin_call().touches_all)
    }
}
