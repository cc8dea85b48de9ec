//! Which thread has a heap, so that the layer above can tell one thread's counts from the next one's.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use larder_sys::callback::Callback;
use larder_sys::thread_info;

use super::local::{Local, ThreadHeap};
use super::rows::Row;
use super::stopwatch::Times;
use super::thread::CENTRAL;

/// Hears that the calling thread has got this heap for its life, and has not used it yet.
pub static ON_ARRIVAL: Callback<SharedHeap, ()> = Callback::new();
/// Hears that a thread is done with the heap that the caller has in its slot.
pub static ON_DEPARTURE: Callback<(SharedHeap, Departure), ()> = Callback::new();

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Departure {
    /// The calling thread is ending.
    Exit,
    /// It has ended its own use of a heap earlier, and borrowed this one.
    Loan,
    /// The heap's last thread ended without its exit hook.
    Unnoticed,
}

/// What the layer above keeps of each heap.
pub struct Notes {
    /// The blocks and bytes that earlier threads had allocated when this one came.
    pub inherited: [AtomicU64; 2],
    /// The blocks that had been allocated when the last thread left.
    pub settled: AtomicU64,
    /// The id of its recorder, or zero.
    pub recorder: AtomicU32,
}

/// All zeros is a heap that no thread has had.
pub(crate) struct Occupant {
    number: AtomicU32,
    arrivals: AtomicU32,
    system_id: AtomicU64,
    notes: Notes,
}

/// What any thread may see of a thread's heap.
#[derive(Clone, Copy)]
pub struct SharedHeap(&'static ThreadHeap);

/// Those of the process's heap.
pub fn all() -> impl Iterator<Item = SharedHeap> {
    CENTRAL.heaps.iter().map(SharedHeap)
}

impl SharedHeap {
    /// It never changes once the heap has been used, and is small and unique.
    pub fn number(self) -> usize {
        self.0.occupant.number.load(Relaxed) as usize
    }

    /// How many threads have had it or borrowed it.
    pub fn arrivals(self) -> u32 {
        self.0.occupant.arrivals.load(Relaxed)
    }

    /// The [`thread_info::id`] of its thread, unless it is idle or on loan.
    pub fn system_id(self) -> Option<u64> {
        Some(self.0.occupant.system_id.load(Acquire)).filter(|&id| id != 0)
    }

    pub fn notes(self) -> &'static Notes {
        &self.0.occupant.notes
    }

    pub fn row(self, tag: u16) -> &'static Row {
        self.0.row(tag)
    }

    /// The wide tags whose rows can count now.
    pub fn open_tags(self) -> impl Iterator<Item = u16> {
        self.0.open_rows().map(|(tag, _)| tag)
    }

    /// The running totals of all its threads.
    pub fn times(self) -> Times {
        self.0.stopwatch.times()
    }
}

impl Local {
    #[inline]
    pub fn shared(self) -> SharedHeap {
        SharedHeap(self.heap())
    }

    /// The calling thread has just put this heap in its slot, for its life or on loan.
    pub(crate) fn arrive(self, is_loan: bool) {
        static LAST_NUMBER: AtomicU32 = AtomicU32::new(0);

        let occupant = &self.heap().occupant;
        self.heap().stopwatch.reset();
        if self.shared().system_id().is_some() && ON_DEPARTURE.get().is_some() {
            larder_sys::spare_stack::on_small(|| self.depart(Departure::Unnoticed));
        }
        if occupant.number.load(Relaxed) == 0 {
            (occupant.number).store(LAST_NUMBER.fetch_add(1, Relaxed) + 1, Relaxed);
        }
        (occupant.arrivals).store(self.shared().arrivals().wrapping_add(1), Relaxed);
        if !is_loan {
            ON_ARRIVAL.get().inspect(|tell| tell(&self.shared()));
        }
        let id = if is_loan { 0 } else { thread_info::id() };
        occupant.system_id.store(id, Release);
    }

    /// The heap is still in the calling thread's slot.
    pub(crate) fn depart(self, departure: Departure) {
        ON_DEPARTURE
            .get()
            .inspect(|tell| tell(&(self.shared(), departure)));
        self.heap().occupant.system_id.store(0, Release);
    }
}

/// The child has one thread, whose ID is new.
pub(crate) fn after_fork_in_child(survivor: Option<Local>) {
    all().for_each(|heap| heap.0.occupant.system_id.store(0, Relaxed));
    survivor.inspect(|it| {
        it.heap()
            .occupant
            .system_id
            .store(thread_info::id(), Release)
    });
}
