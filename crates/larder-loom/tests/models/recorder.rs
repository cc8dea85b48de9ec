//! The recorder's index, shared peaks, changed sites, and the slots beside blocks.

#[path = "../../../larder-track/src/record/side_table/array.rs"]
mod array;
#[path = "../../../larder-track/src/record/changed.rs"]
mod changed;
#[path = "../../../larder-track/src/record/side_table/entry.rs"]
mod entry;
#[path = "../../../larder-track/src/record/index.rs"]
mod index;
#[path = "../../../larder-track/src/record/peak.rs"]
mod peak;

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, fence};
use std::{model, model_within};

use crate::watched::{Watched, race};
use array::{Array, GONE, SLICE_SHIFT, Slot};
use changed::Changed;
use entry::Entry;
use index::Index;
use peak::{Allowance, Part, Peak, Totals};

mod table {
    use std::alloc::{Layout, alloc_zeroed};
    use std::real::sync::OnceLock;

    /// Its atomics start each execution as zeros, so it is made once.
    pub struct Lazy<T>(OnceLock<Box<T>>);

    impl<T> Lazy<T> {
        pub const fn new() -> Self {
            Self(OnceLock::new())
        }

        pub fn get(&self) -> Option<&T> {
            None
        }

        pub fn get_or_map(&self) -> Option<&T> {
            // SAFETY: it holds only atomics, for which zeros are valid.
            let zeros = || unsafe { Box::from_raw(alloc_zeroed(Layout::new::<T>()).cast()) };
            Some(self.0.get_or_init(zeros))
        }
    }
}

#[test]
fn two_threads_that_add_one_key_get_one_whole_entry() {
    static INDEX: Index = Index::new();

    #[derive(Default)]
    struct Keys {
        entries: [Watched; 3],
        found: [AtomicU32; 3],
    }

    fn add<const ID: usize>(keys: &Keys) {
        let make = || {
            keys.entries[ID].add_one();
            Some(ID as u32)
        };
        let id = INDEX.find_or_add(7, |id| keys.entries[id as usize].get() == 1, make);
        keys.found[ID].store(id.unwrap(), Relaxed);
    }

    model(|| {
        let keys = race(Keys::default(), &[add::<1>], add::<2>);
        assert_eq!(keys.found[1].load(Relaxed), keys.found[2].load(Relaxed));
    });
}

#[test]
fn a_change_to_a_site_is_seen_by_this_frame_or_the_next() {
    model(|| {
        let change = |(changed, count): &(Changed<1>, AtomicU32)| {
            count.store(count.load(Relaxed) + 1, Relaxed);
            fence(SeqCst);
            changed.set(3);
        };
        let (site, mut seen) = ((Changed::new(), AtomicU32::new(0)), 0);
        let mut end_frame = |(changed, count): &(Changed<1>, AtomicU32)| {
            if changed.take(3) == [3] {
                seen = count.load(Relaxed);
            }
        };
        change(&site);
        let site = race(site, &[change], &mut end_frame);
        end_frame(&site);
        assert_eq!(seen, 2);
    });
}

#[derive(Default)]
struct Site {
    parts: [(Totals, Allowance); 2],
    peak: Peak,
}

impl Site {
    fn part(&self, thread: usize) -> Part<'_> {
        Part(&self.parts[thread].0, &self.parts[thread].1)
    }

    fn parts(&self) -> impl Iterator<Item = Part<'_>> {
        (0..2).map(|thread| self.part(thread))
    }

    fn allocate(&self, thread: usize) {
        Totals::add(&self.parts[thread].0.allocated, [1, 0]);
        fence(SeqCst);
        (self.peak).after_rise(self.part(thread), [1, 0], || self.parts());
    }

    fn free(&self, thread: usize) {
        self.peak.before_fall(self.part(thread), || self.parts());
        Totals::add(&self.parts[thread].0.freed, [1, 0]);
    }

    /// The first thread has an allowance of one block, which it does not use.
    fn with_spare() -> Self {
        let site = Self::default();
        site.allocate(0);
        site.free(0);
        site
    }

    fn peak(&self) -> i64 {
        self.peak.get(|| self.parts())[0]
    }
}

#[test]
fn an_allowance_that_is_used_while_it_is_taken_still_raises_the_peak() {
    model_within(1, || {
        let site = race(Site::with_spare(), &[|it| it.allocate(0)], |it| {
            it.allocate(1)
        });
        site.free(0);
        site.free(1);
        assert_eq!(site.peak(), 2);
    });
}

#[test]
fn a_peak_is_never_more_than_was_live_at_once() {
    model_within(1, || {
        let site = Site::with_spare();
        site.allocate(0);
        let hand_over = |site: &Site| {
            site.free(0);
            site.allocate(1);
        };
        race(site, &[hand_over], |site| assert_eq!(site.peak(), 1));
    });
}

const LIVE: u8 = GONE + 1;

fn only_slot<'a>(array: Array) -> &'a Slot {
    // SAFETY: the models never free an array.
    unsafe { &array.slots()[0] }
}

#[test]
fn of_two_frees_of_one_block_one_gets_its_record() {
    fn free((array, records): &(Array, AtomicU32)) {
        if let Some(words) = only_slot(*array).change(0, LIVE, GONE) {
            assert_eq!(words[3], 7);
            records.fetch_add(1, Relaxed);
        }
    }

    model(|| {
        let array = Array::new(SLICE_SHIFT).unwrap();
        only_slot(array).write(0, LIVE, [0, 0, 0, 7]);
        let (_, records) = race((array, AtomicU32::new(0)), &[free], free);
        assert_eq!(records.load(Relaxed), 1);
    });
}

#[test]
fn an_array_is_not_reclaimed_under_a_thread_that_uses_it() {
    #[derive(Default)]
    struct Slice {
        entry: Entry,
        is_pinned: AtomicBool,
        /// Freeing the array changes this.
        memory: Watched,
        has_record: AtomicBool,
    }

    fn pinned(slice: &Slice, work: impl FnOnce()) {
        slice.is_pinned.store(true, Release);
        fence(SeqCst);
        work();
        slice.is_pinned.store(false, Release);
    }

    fn record(slice: &Slice) {
        pinned(slice, || {
            if let Some(array) = slice.entry.open() {
                slice.memory.get();
                only_slot(array).write(0, LIVE, [0; 4]);
                slice.has_record.store(true, Relaxed);
            }
        });
    }

    fn look(slice: &Slice) {
        pinned(slice, || _ = slice.entry.open().map(|_| slice.memory.get()));
    }

    fn check(user: fn(&Slice)) {
        let slice = Slice::default();
        assert!(slice.entry.replace(None, Array::new(SLICE_SHIFT).unwrap()));
        let slice = race(slice, &[user], |slice| {
            let is_unused = |array| {
                !slice.is_pinned.load(Acquire) && only_slot(array).offset_in_use().is_none()
            };
            for _ in 0..2 {
                (slice.entry.age(is_unused)).inspect(|_| slice.memory.add_one());
            }
        });
        assert!(!(slice.has_record.load(Relaxed) && slice.entry.is_vacant()));
    }

    model(|| check(record));
    model(|| check(look));
}
