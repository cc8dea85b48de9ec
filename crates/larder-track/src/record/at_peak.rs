//! What each shard held at the overall peak.
//!
//! A call is counted for its site first and for its category later. If a peak comes between the two,
//! the category decides on which side of it the call falls, and the shard is put right.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicU32, AtomicU64};

use super::peak::Amounts;
use super::shard::Shard;
use super::sites::{self, SHARD_IDS};
use super::table::{Table, Zeroed, chunks};
use crate::at_peak::{ROUNDS, Saved};
use crate::thread::Thread;
use crate::usage;

/// By shard. It is written only by the first call after a peak.
static SAVED: Table<Saved, { chunks(SHARD_IDS) }> = Table::new();

// SAFETY: it holds only numbers.
unsafe impl Zeroed for Saved {}

/// A thread's last change to a shard.
pub(super) struct LastChange {
    /// The serial that it saw, or the highest number once its category has been counted.
    serial: AtomicU64,
    shard: AtomicU32,
    amounts: [AtomicI64; 2],
}

#[inline(never)]
fn save(id: u32, shard: &Shard, serial: u64, since: Amounts) {
    shard.note_peak(serial);
    let held = || [0, 1].map(|unit| (shard.totals.live(unit) - since[unit]) as u64);
    match SAVED.get_or_map(id) {
        Some(saved) => saved.keep(serial, held),
        None => usage::count_untracked(),
    }
}

impl LastChange {
    /// The calling thread is about to add `amounts` to its shard.
    #[inline(always)]
    pub(super) fn begin(&self, id: u32, shard: &Shard, amounts: Amounts) {
        let serial = ROUNDS.serial();
        if !shard.has_seen_peak(serial) {
            save(id, shard, serial, [0; 2]);
        }
        self.serial.store(serial, Relaxed);
        self.shard.store(id, Relaxed);
        (self.amounts.iter().zip(amounts)).for_each(|(word, it)| word.store(it, Relaxed));
    }

    #[cold]
    fn move_after(&self, serial: u64) {
        let (id, amounts) = (self.shard.load(Relaxed), self.amounts.each_ref());
        if let Some(shard) = sites::shard(id) {
            save(id, shard, serial, amounts.map(|it| it.load(Relaxed)));
        }
    }
}

/// The thread's call has been counted for its category as coming after the peak with this serial.
#[inline(always)]
pub(crate) fn follow_category(thread: Thread, serial: u64) {
    if let Some(last) = thread.recorder().get().map(|it| &it.last_change) {
        if last.serial.load(Relaxed) < serial {
            last.move_after(serial);
        }
        last.serial.store(u64::MAX, Relaxed);
    }
}

/// What a site held at the peak with this serial, which is the latest.
#[cfg(feature = "capture")]
pub(crate) fn held(site: u32, serial: u64) -> crate::at_peak::Held {
    crate::at_peak::sum(sites::shards(site).map(|(id, shard)| {
        let seen = [0, 1].map(|unit| shard.totals.live(unit) as u64);
        SAVED.get(id).map_or(seen, |saved| saved.get(serial, seen))
    }))
}
