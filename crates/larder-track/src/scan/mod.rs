//! Looks for memory that the program could give back. `docs/savings.md` gives the rules.
//!
//! A recording's writer runs three kinds of scan, each when its [`Account`] allows, and each once
//! more as the recording ends. No thread of the program waits for one before that. What a scan sees
//! may be halfway through a change, so a finding needs more than one to agree.

mod blocks;
mod canaries;
mod duplicates;
mod fragmentation;
mod graph;
mod hooks;
mod registers;
mod stacks;
#[cfg(all(test, target_os = "linux"))]
mod tests;
mod unreachable;
mod untouched;
mod work;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use larder_capture::{Scan, Waste};
use larder_sys::inspect::Inspector;
use larder_sys::{Native, Os, sandbox};

use crate::record::live::Block;
use crate::settings::{self, Level};
use duplicates::Duplicates;
use fragmentation::Fragmentation;
pub(crate) use hooks::{after_allocation, before_free, offer_registers, watch_blocking_calls};
use unreachable::Unreachable;
use untouched::Untouched;
use work::{Account, MILLISECOND, Schedule, Work};

/// A run that is shorter, or marks no frames, may have been seen only as it ends.
const BRIEF_RUN: Duration = Duration::from_secs(2);

/// A program that goes without frames for more scans than this is idle, and not tearing down.
const TEARDOWN_SCANS: u8 = 2;

/// Findings by the recorder's id for their site.
type Findings = BTreeMap<u32, Waste>;

/// When a scan began.
#[derive(Clone, Copy)]
struct Moment {
    time_us: u64,
    /// By the clock of the blocks' births.
    ms: u32,
    /// How many frames had been marked.
    frames: u64,
    is_last: bool,
    /// Whether what this scan alone sees may count. In a longer run that is only its teardown.
    stands_alone: bool,
}

impl Moment {
    /// Adds a block, which wastes `bytes`, to its site's finding.
    fn charge<'a>(self, to: &'a mut Findings, block: &Block, bytes: usize) -> &'a mut Waste {
        let waste = to.entry(block.site).or_default();
        (waste.site, waste.time_us, waste.only_at_end) = (block.site, self.time_us, self.is_last);
        waste.blocks += 1;
        waste.block_bytes += block.size as u64;
        waste.bytes += bytes as u64;
        waste
    }
}

/// When the last scans of a kind began.
#[derive(Default)]
struct History {
    starts: [Option<u32>; 2],
    /// How many frames had been marked at the last scan, and how many scans found that number.
    frames: u64,
    since_frame: u8,
}

impl History {
    fn add(&mut self, moment: Moment) {
        self.starts = [self.starts[1], Some(moment.ms)];
        let earlier = self.since_frame * u8::from(moment.frames == self.frames);
        (self.frames, self.since_frame) = (moment.frames, earlier.saturating_add(1));
    }

    /// How many of the last scans may have seen teardown, as no frame has followed them.
    fn in_teardown(&self, now: Moment) -> u8 {
        self.since_frame
            * u8::from(now.frames == self.frames && now.frames > 0 && !now.stands_alone)
    }

    /// Whether at most one scan has seen a block that was allocated then.
    fn is_recent(&self, born_ms: u32) -> bool {
        self.starts[0].is_none_or(|scan| is_in_order(scan, born_ms))
    }
}

/// The clock wraps.
fn is_in_order(first_ms: u32, second_ms: u32) -> bool {
    second_ms.wrapping_sub(first_ms).cast_signed() >= 0
}

/// Keeps each site's largest finding.
fn keep_largest(best: &mut Findings, new: impl IntoIterator<Item = Waste>) {
    for waste in new {
        let known = best.entry(waste.site).or_insert(waste);
        if waste.bytes > known.bytes {
            *known = waste;
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Job {
    /// Blocks of 4 KiB or more, for `untouched` and `duplicate`.
    LargeBlocks,
    Fragmentation,
    Unreachable,
}

const JOBS: [Job; 3] = [Job::LargeBlocks, Job::Fragmentation, Job::Unreachable];

pub(crate) struct Scanner {
    inspector: Option<Inspector>,
    schedule: Schedule,
    accounts: [Account; 3],
    is_forked: bool,
    has_been_full: bool,
    /// Whether the level has been lowered or raised since it was `full`.
    has_left_full: bool,
    /// The program's blocks are not where their records say, or have been filled with patterns.
    is_blind: bool,
    has_swapped: bool,
    ended: Option<Duration>,
    untouched: Untouched,
    duplicates: Duplicates,
    fragmentation: Fragmentation,
    unreachable: Unreachable,
}

impl Scanner {
    /// The calling thread is the writer, and is not confined.
    pub(crate) fn new(has_own_descriptors: bool, is_forked: bool) -> Self {
        let is_blind = larder_core::checker::current().is_some();
        let inspector = (has_own_descriptors && !is_blind)
            .then(Inspector::open)
            .flatten();
        hooks::set_watching(inspector.is_some());
        Self {
            inspector,
            schedule: Schedule::new(),
            accounts: [2, 2, 6].map(Account::with_tenths),
            is_forked,
            has_been_full: false,
            has_left_full: false,
            is_blind,
            has_swapped: false,
            ended: None,
            untouched: Untouched::default(),
            duplicates: Duplicates::default(),
            fragmentation: Fragmentation::default(),
            unreachable: Unreachable::default(),
        }
    }

    /// Says whether there is anything to scan.
    fn note_level(&mut self) -> bool {
        let level = settings::current();
        self.has_left_full |= self.has_been_full && level != Level::Full;
        self.has_been_full |= level == Level::Full || crate::record::requested_bytes(None) > 0;
        self.is_blind |= level == Level::Guard;
        self.has_been_full && !self.is_blind
    }

    fn moment(&self, is_last: bool) -> Moment {
        let (elapsed, frames) = (self.schedule.elapsed(), crate::frames::marked());
        Moment {
            frames,
            time_us: elapsed.as_micros() as u64,
            ms: Native.now_ms() as u32,
            is_last,
            stands_alone: is_last && (elapsed < BRIEF_RUN || frames == 0),
        }
    }

    /// About what a scan costs before it has found anything, unless none can be made.
    fn estimate(&mut self, job: Job) -> Option<u64> {
        if job == Job::Fragmentation {
            return (!self.has_left_full).then(blocks::cost_of_walk);
        }
        let status = self.inspector.as_mut()?.status()?;
        self.has_swapped |= status.has_swapped;
        match job {
            Job::Unreachable if status.has_swapped => None,
            Job::Unreachable => Some(graph::cost_of_sweep(status.anonymous_bytes)),
            _ => Some(0),
        }
    }

    fn balance(&self, job: Job) -> Option<u64> {
        let is_undecided = match job {
            Job::LargeBlocks => self.duplicates.is_undecided(),
            Job::Fragmentation => self.fragmentation.is_undecided(),
            Job::Unreachable => self.unreachable.is_undecided(),
        };
        let spent = self.accounts.iter().map(|it| it.spent).sum();
        self.accounts[job as usize].balance(&self.schedule, spent, is_undecided)
    }

    /// `None` means that it was cut short.
    fn run(&mut self, job: Job, moment: Moment, work: &mut Work) -> Option<()> {
        if job == Job::Fragmentation {
            return self.fragmentation.scan(moment, work);
        }
        let inspector = self.inspector.as_mut()?;
        if job == Job::Unreachable {
            return self.unreachable.scan(inspector, moment, work);
        }
        let blocks = blocks::list(duplicates::LEAST_SIZE, work)?;
        self.untouched.scan(&blocks, inspector, moment, work)?;
        self.duplicates.scan(blocks, inspector, moment, work)
    }

    pub(crate) fn until_due(&self) -> Duration {
        let due = self.accounts.iter().map(|it| it.due).min();
        due.unwrap_or_default()
            .saturating_sub(self.schedule.elapsed())
    }

    /// Makes the scans that are due. They call `pause` every millisecond or so, and stop if it
    /// returns false.
    pub(crate) fn scan(&mut self, pause: &mut dyn FnMut() -> bool) {
        self.untouched.take_freed(self.moment(false));
        let is_possible = self.note_level();
        for job in JOBS {
            let (index, now) = (job as usize, self.schedule.elapsed());
            if now < self.accounts[index].due {
                continue;
            }
            if let Some(inspector) = &self.inspector
                && is_possible
                && job == Job::Unreachable
            {
                self.unreachable.threads.look(inspector);
            }
            let estimate = is_possible.then(|| self.estimate(job)).flatten();
            let balance = estimate.and_then(|_| self.balance(job));
            // A short program may free its duplicates before a debt is paid off.
            let is_urgent = job == Job::LargeBlocks && self.duplicates.take_urgency();
            if let Some(estimate) = estimate.filter(|&it| is_urgent || Some(it) <= balance) {
                let mut work = Work::new(4 * estimate + 2000 * MILLISECOND, pause);
                let is_whole = self.run(job, self.moment(false), &mut work).is_some();
                self.accounts[index].pay(&work, is_whole.then_some(now));
            }
            self.accounts[index].due = self.schedule.next();
        }
    }

    /// Makes the last scans, while the program waits. `is_hurried` means that it cannot wait long.
    pub(crate) fn finish(&mut self, is_hurried: bool) {
        hooks::set_watching(false);
        let moment = self.moment(true);
        self.untouched.take_freed(moment);
        self.untouched.forget_live();
        let now = *self.ended.insert(self.schedule.elapsed());
        if !self.note_level() {
            return;
        }
        let deadline = Instant::now() + Duration::from_millis(if is_hurried { 200 } else { 8000 });
        let mut is_in_time = || Instant::now() < deadline;
        let is_needed = self.unreachable.is_much_undecided() && !is_hurried;
        let mut left = (self.schedule).at_end(!self.is_forked && !is_hurried, is_needed);
        for job in JOBS {
            if let Some(estimate) = self.estimate(job)
                && estimate <= left
            {
                // What is begun is finished, unless the estimate was far out.
                let mut work = Work::new(left + 2 * estimate, &mut is_in_time);
                let is_whole = self.run(job, moment, &mut work).is_some() && moment.stands_alone;
                self.accounts[job as usize].pay(&work, is_whole.then_some(now));
                left = left.saturating_sub(work.spent());
            }
        }
    }

    fn gaps(&self) -> Vec<String> {
        const ALL: &str = "savings in bytes";
        const BY_READING: &str = "untouched, duplicate and unreachable blocks";
        let gap = |what: &str, why: &str| format!("{what} could not be looked for: {why}");
        if larder_core::checker::current().is_some() {
            return vec![gap(ALL, "a sanitizer or Valgrind holds the blocks")];
        } else if self.is_blind || !self.has_been_full {
            return vec![gap(ALL, "that needs level full")];
        }
        let mut gaps = Vec::new();
        let is_confined = sandbox::is_confined();
        if self.inspector.is_none() {
            gaps.push(gap(BY_READING, "that needs Linux 5.9 and its /proc"));
        } else if is_confined {
            let why = "the program installed a seccomp filter";
            gaps.push(format!("{BY_READING} could not be looked for after {why}"));
        } else if self.has_swapped {
            let why = "some of the program's memory was swapped out";
            gaps.push(gap("untouched and unreachable blocks", why));
        }
        if self.has_left_full {
            gaps.push("fragmentation was not looked for after the level changed".into());
        }
        let may_read = self.inspector.is_some() && !is_confined;
        let jobs = [
            ("untouched and duplicate blocks", may_read),
            ("fragmentation", !self.has_left_full),
            ("unreachable blocks", may_read && !self.has_swapped),
        ];
        for ((what, is_possible), (account, job)) in
            jobs.into_iter().zip(self.accounts.iter().zip(JOBS))
        {
            let is_recent = account.last_whole >= self.ended.map(|it| it / 2);
            let is_decided = job != Job::Unreachable || !self.unreachable.is_much_undecided();
            if self.ended.is_some() && is_possible && !(is_recent && is_decided) {
                gaps.push(format!(
                    "the search for {what} is incomplete: the run was too short to scan so much \
                     memory without slowing it"
                ));
            }
        }
        gaps.extend(self.unreachable.gap());
        gaps
    }

    /// All that has been found. `id` gives the capture's id for a site, if it has one yet.
    pub(crate) fn findings(&mut self, id: impl Fn(u32) -> Option<u32>) -> Scan {
        self.note_level();
        let mut scan = Scan::default();
        if !self.has_swapped {
            scan.untouched = self.untouched.findings();
        }
        scan.duplicate = self.duplicates.findings();
        scan.fragmentation = self.fragmentation.findings();
        scan.unreachable = self.unreachable.findings();
        scan.withheld = self.unreachable.withheld();
        for list in scan.lists() {
            list.retain_mut(|waste| {
                waste.original = waste.original.and_then(&id);
                id(waste.site).map(|site| waste.site = site).is_some()
            });
        }
        scan.gaps = self.gaps();
        scan
    }
}
