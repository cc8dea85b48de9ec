//! Turns the counts of heaps into those of threads, by name.
//!
//! A heap's counts run on from one of its threads to the next. So they are *settled* whenever a window
//! closes, a thread ends or it is renamed: what is new goes to the record that the thread has then.
//!
//! A thread that allocates before it is named gets a record of its own, whose name can still change.
//! All others share one record for each name, so that thousands of brief threads take only a few.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use larder_capture::{NamedThread, ThreadRow, Update, limits};
use larder_heap::occupant::{self, Departure, SharedHeap};
use larder_heap::{Total, thread};
use larder_sys::sandbox::unless_confined;
use larder_sys::thread_info;

use super::{IS_ON, with_journal};
use crate::counters;
use crate::record::table::{Table, chunks};
use crate::record::{recorder, sites};
use crate::thread::{INSIDE, Thread};

const OWN_THREADS: &str = "larder-";
const ENDED: &str = "(ended threads)";
/// Past this many records, no thread gets one of its own.
const OWN_RECORDS: usize = limits::THREADS / 4 * 3;
/// How many names are remembered that were given to threads which had not allocated yet.
const EARLY_NAMES: usize = 256;
/// How many names an update reads again, in turn, to see whether they have changed.
const REREAD_NAMES: usize = 256;
/// The writer settles this many sites at a time, so that no frame waits for it.
const SITES_AT_ONCE: usize = 1024;

/// What is known of one thread.
#[derive(Default)]
struct Member {
    /// Which of its heap's threads it is.
    arrival: u32,
    name: Option<String>,
    /// The name is no default, so that another would be a renaming.
    is_named: bool,
    /// The program names it through calls that the tracker hears, so there is no need to ask.
    is_heard: bool,
    /// The update in which its name was last read.
    read_in: u64,
    record: Option<u32>,
    has_own_record: bool,
    /// The records that count it as one of their threads.
    counted_in: BTreeSet<u32>,
    /// Whether its sites have something to settle.
    has_allocated: bool,
}

#[derive(Default)]
struct Place {
    settled: Total,
    member: Member,
}

pub(super) struct Threads {
    /// By a heap's number.
    places: Vec<Place>,
    records: Vec<NamedThread>,
    shared_records: BTreeMap<String, u32>,
    early_names: VecDeque<(u64, String)>,
    default_name: String,
    updates: u64,
    /// By shard, the blocks and bytes that have been settled.
    settled_shards: Table<[AtomicU64; 2], { chunks(sites::SHARD_IDS) }>,
    /// What the open window and the next update are to get. The sites have the recorder's ids.
    rows: BTreeMap<u32, ThreadRow>,
    changed: BTreeSet<u32>,
    sites: BTreeMap<(u32, u32), ThreadRow>,
}

fn read_name(id: u64) -> Option<String> {
    unless_confined(|| thread_info::name(id))?
}

fn add_to(row: &mut ThreadRow, id: u32, total: Total) {
    row.id = id;
    row.allocations += total.blocks;
    row.allocated_bytes = row.allocated_bytes.wrapping_add(total.bytes);
}

fn since(now: Total, earlier: Total) -> Total {
    Total {
        blocks: now.blocks.wrapping_sub(earlier.blocks),
        bytes: now.bytes.wrapping_sub(earlier.bytes),
    }
}

fn occupied() -> impl Iterator<Item = (SharedHeap, u64)> {
    occupant::all().filter_map(|heap| Some((heap, heap.system_id()?)))
}

impl Threads {
    pub(super) fn new() -> Self {
        Self {
            places: Vec::new(),
            records: Vec::new(),
            shared_records: BTreeMap::new(),
            early_names: VecDeque::new(),
            default_name: String::new(),
            updates: 0,
            settled_shards: Table::new(),
            rows: BTreeMap::new(),
            changed: BTreeSet::new(),
            sites: BTreeMap::new(),
        }
    }

    /// The journal is locked, and in place.
    pub(super) fn start(&mut self) {
        occupant::ON_DEPARTURE.set(Some(|&(heap, departure)| note_departure(heap, departure)));
        thread_info::NAMED.set(Some(|(id, name)| note_name(*id, name)));
        self.take_in_the_past();
        occupant::all().for_each(|heap| self.note_settled(heap));
    }

    /// Takes in what has been allocated so far, which is in no window.
    fn take_in_the_past(&mut self) {
        self.default_name = unless_confined(thread_info::default_name).unwrap_or_default();
        for heap in occupant::all().filter(|heap| heap.number() != 0) {
            let [blocks, bytes] = heap.notes().inherited.each_ref().map(|it| it.load(Relaxed));
            let ended = match heap.system_id() {
                Some(_) => Total { blocks, bytes },
                None => counters::allocated_by(heap),
            };
            self.place(heap).settled = ended;
            if ended.blocks > 0 {
                let id = self.shared_record(ENDED);
                self.credit(id, ended);
                // Their sites cannot be told from those of the heap's present thread.
                recorder::shards_of(heap).for_each(|shard| _ = self.take_new_of_shard(shard));
            }
            if let Some(id) = heap.system_id() {
                let name = read_name(id);
                let is_named = name.as_ref().is_some_and(|it| *it != self.default_name);
                let member = self.member(heap);
                (member.name, member.is_named) = (name, is_named);
                self.settle(heap);
            }
        }
        for name in unless_confined(thread_info::all_names).unwrap_or_default() {
            if name != self.default_name && !name.starts_with(OWN_THREADS) {
                self.list(&name);
            }
        }
        self.rows.clear();
    }

    /// Shows that there is such a thread, though it may never allocate.
    fn list(&mut self, name: &str) {
        if self.records.len() < OWN_RECORDS && !name.is_empty() {
            self.shared_record(name);
        }
    }

    fn note_settled(&mut self, heap: SharedHeap) {
        (heap.notes().settled).store(self.place(heap).settled.blocks, Relaxed);
    }

    fn place(&mut self, heap: SharedHeap) -> &mut Place {
        let number = heap.number();
        (self.places).resize_with(self.places.len().max(number + 1), Place::default);
        &mut self.places[number]
    }

    fn member(&mut self, heap: SharedHeap) -> &mut Member {
        let arrival = heap.arrivals();
        if self.place(heap).member.arrival != arrival {
            let early = (self.early_names.iter()).position(|it| Some(it.0) == heap.system_id());
            let name = early.and_then(|index| Some(self.early_names.remove(index)?.1));
            self.place(heap).member = Member {
                arrival,
                is_named: name.is_some(),
                name,
                ..Member::default()
            };
        }
        &mut self.place(heap).member
    }

    fn new_record(&mut self, name: &str) -> u32 {
        let (id, mut record) = (self.records.len() as u32, NamedThread::default());
        record.name = name.into();
        self.records.push(record);
        self.changed.insert(id);
        id
    }

    fn shared_record(&mut self, name: &str) -> u32 {
        if let Some(&id) = self.shared_records.get(name) {
            return id;
        }
        if self.records.len() + 1 >= limits::THREADS && name != NamedThread::OTHERS {
            return self.shared_record(NamedThread::OTHERS);
        }
        let id = self.new_record(name);
        self.shared_records.insert(name.into(), id);
        id
    }

    /// The record of the heap's thread, which has allocated.
    fn record(&mut self, heap: SharedHeap) -> u32 {
        let has_room = self.records.len() < OWN_RECORDS;
        let member = self.member(heap);
        if let Some(id) = member.record {
            return id;
        }
        member.has_own_record = !member.is_named && has_room;
        if member.name.is_none() && !member.has_own_record {
            member.name = heap.system_id().and_then(read_name);
        }
        let name = member.name.clone().unwrap_or_default();
        let id = match member.has_own_record {
            true => self.new_record(&name),
            false => self.shared_record(&name),
        };
        let member = &mut self.place(heap).member;
        member.record = Some(id);
        if member.counted_in.insert(id) && heap.system_id().is_some() {
            self.records[id as usize].count += 1;
        }
        id
    }

    fn take_new(&mut self, heap: SharedHeap) -> Total {
        let now = counters::allocated_by(heap);
        since(now, std::mem::replace(&mut self.place(heap).settled, now))
    }

    fn credit(&mut self, id: u32, total: Total) {
        let record = &mut self.records[id as usize];
        record.allocations += total.blocks;
        record.allocated_bytes = record.allocated_bytes.wrapping_add(total.bytes);
        self.changed.insert(id);
        add_to(self.rows.entry(id).or_default(), id, total);
    }

    fn settle(&mut self, heap: SharedHeap) {
        let new = self.take_new(heap);
        if new != Total::default() {
            let id = self.record(heap);
            self.credit(id, new);
            self.place(heap).member.has_allocated = true;
        }
    }

    fn take_new_of_shard(&self, shard: u32) -> Option<Total> {
        let (now, settled) = (
            sites::allocated_in(shard)?,
            self.settled_shards.get_or_map(shard)?,
        );
        let [blocks, bytes] = settled.each_ref().map(|it| it.load(Relaxed));
        (now.blocks != blocks).then(|| {
            settled[0].store(now.blocks, Relaxed);
            settled[1].store(now.bytes, Relaxed);
            since(now, Total { blocks, bytes })
        })
    }

    fn settle_sites(&mut self, heap: SharedHeap, shards: impl Iterator<Item = u32>) {
        for shard in shards {
            if let Some(new) = self.take_new_of_shard(shard)
                && self.sites.len() < limits::THREAD_SITES
            {
                let (site, id) = (sites::site_of_shard(shard), self.record(heap));
                add_to(self.sites.entry((site, id)).or_default(), id, new);
            }
        }
    }

    /// Settles all, since the thread is done with its record.
    fn leave_record(&mut self, heap: SharedHeap) {
        self.settle(heap);
        if self.member(heap).record.is_some() {
            self.settle_sites(heap, recorder::shards_of(heap));
        }
        self.member(heap).record = None;
    }

    /// A thread's first name holds from its start, and any later one from now on.
    fn set_name(&mut self, heap: SharedHeap, name: String, is_heard: bool) {
        // Where threads have a default, the first name that is read may be only their creator's.
        let (is_default, has_defaults) = (name == self.default_name, !self.default_name.is_empty());
        let member = self.member(heap);
        let is_new = member.name.as_ref() != Some(&name);
        let is_given =
            is_heard || is_new && !is_default && (member.name.is_some() || !has_defaults);
        match member.record {
            _ if !is_new => {}
            _ if member.is_named => self.leave_record(heap),
            Some(id) if member.has_own_record => {
                self.records[id as usize].name.clone_from(&name);
                self.changed.insert(id);
            }
            _ => member.record = None,
        }
        let member = self.member(heap);
        member.name = Some(name);
        member.is_named |= is_given;
        member.is_heard |= is_heard;
    }

    pub(super) fn close_window(&mut self) -> Vec<ThreadRow> {
        occupied().for_each(|(heap, _)| self.settle(heap));
        std::mem::take(&mut self.rows).into_values().collect()
    }

    fn hand_over(&mut self, update: &mut Update) {
        let changed = std::mem::take(&mut self.changed).into_iter();
        update.named_threads =
            Vec::from_iter(changed.map(|id| (id, self.records[id as usize].clone())));
        let sites = std::mem::take(&mut self.sites).into_iter();
        update.thread_sites = Vec::from_iter(sites.map(|((site, _), row)| (site, row)));
    }

    /// The threads whose names are to be read, and the heaps whose sites are to be settled.
    fn plan_update(&mut self) -> (Vec<(SharedHeap, u32, u64)>, Vec<SharedHeap>) {
        self.updates += 1;
        let (mut unheard, mut active) = (Vec::new(), Vec::new());
        for (heap, id) in occupied() {
            let member = self.member(heap);
            if std::mem::take(&mut member.has_allocated) {
                active.push(heap);
            }
            if !member.is_heard && !member.counted_in.is_empty() {
                unheard.push((member.read_in, (heap, member.arrival, id)));
            }
        }
        unheard.sort_by_key(|it| it.0);
        unheard.truncate(unheard.partition_point(|it| it.0 == 0) + REREAD_NAMES);
        (unheard.into_iter().map(|it| it.1).collect(), active)
    }
}

fn note_departure(heap: SharedHeap, departure: Departure) {
    // Most loans are for a free.
    let is_settled = || counters::allocated_by(heap).blocks == heap.notes().settled.load(Relaxed);
    if !IS_ON.load(Relaxed) || departure == Departure::Loan && is_settled() {
        return;
    }
    with_journal(|journal| {
        let threads = &mut journal.threads;
        if departure != Departure::Unnoticed
            && !threads.member(heap).is_heard
            && let Some(name) = read_name(thread_info::id())
        {
            threads.set_name(heap, name, false);
        }
        threads.member(heap).is_named = true;
        threads.leave_record(heap);
        threads.note_settled(heap);
    });
}

fn note_name(id: u64, name: &[u8]) {
    let is_larders = Thread::current().is_some_and(|it| it.has(INSIDE));
    if !IS_ON.load(Relaxed) || is_larders || thread::is_interrupted() {
        return;
    }
    let own = thread::current();
    let note = |journal: &mut super::Journal| {
        let (threads, name) = (&mut journal.threads, thread_info::text_of(name));
        threads.list(&name);
        let mut heaps = own.map(|it| it.shared()).into_iter().chain(occupant::all());
        match heaps.find(|heap| heap.system_id() == Some(id)) {
            Some(heap) => threads.set_name(heap, name, true),
            None => {
                threads.early_names.retain(|it| it.0 != id);
                threads.early_names.truncate(EARLY_NAMES - 1);
                threads.early_names.push_front((id, name));
            }
        }
    };
    // Naming a thread gives it no heap.
    thread::with_heap(own, |_| with_journal(note));
}

/// Adds the records that have changed, and what their threads did at sites, under the recorder's
/// ids. It follows the windows. The thread is inside the tracker.
pub(super) fn add_to_update(update: &mut Update) {
    let (unheard, active) = with_journal(|it| it.threads.plan_update()).unwrap_or_default();
    let names = Vec::from_iter(
        (unheard.into_iter()).map(|(heap, arrival, id)| (heap, arrival, read_name(id))),
    );
    for heap in active {
        let mut shards = recorder::shards_of(heap).peekable();
        while shards.peek().is_some() {
            let some = shards.by_ref().take(SITES_AT_ONCE);
            if with_journal(|it| it.threads.settle_sites(heap, some)).is_none() {
                break;
            }
        }
    }
    with_journal(|journal| {
        let threads = &mut journal.threads;
        for (heap, arrival, name) in names {
            // A thread that is still arriving has no ID yet, by which to find its early name.
            if heap.arrivals() != arrival || heap.system_id().is_none() {
                continue;
            }
            let (updates, member) = (threads.updates, threads.member(heap));
            if member.arrival == arrival && !member.is_heard {
                member.read_in = updates;
                if let Some(name) = name {
                    threads.set_name(heap, name, false);
                }
            }
        }
        threads.hand_over(update);
    });
}

/// The same for all so far, without a journal. Of threads that have ended, only the sum is known.
pub(super) fn add_to_snapshot(update: &mut Update) {
    let mut threads = Box::new(Threads::new());
    threads.take_in_the_past();
    occupied().for_each(|(heap, _)| threads.settle_sites(heap, recorder::shards_of(heap)));
    threads.hand_over(update);
}

/// Has each new thread note where its own counts begin.
pub(crate) fn watch_arrivals() {
    occupant::ON_ARRIVAL.set(Some(|&heap| {
        let (Total { blocks, bytes }, inherited) =
            (counters::allocated_by(heap), &heap.notes().inherited);
        inherited[0].store(blocks, Relaxed);
        inherited[1].store(bytes, Relaxed);
    }));
}
