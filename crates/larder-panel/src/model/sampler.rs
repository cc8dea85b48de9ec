//! The thread that reads the counters. It goes on while the panel is hidden, to keep the history.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::sync::mpsc::RecvTimeoutError;
use std::time::Instant;

use larder::track::{self, Totals, Usage};
use larder::{Heap, HeapStats};
use larder_capture::Resident;

use super::Row;
use super::categories::Tree;
use super::history::{Chart, History, Span, TICK};
use super::pools::PoolMap;
use super::words::{Interval, plural};
use crate::worker::Desk;

/// Rates are means over this many ticks, so that they can be read.
const RATE_TICKS: usize = 5;

#[derive(Clone, PartialEq)]
pub(crate) struct Question {
    pub(crate) span: Span,
    pub(crate) wants_pools: bool,
    /// The categories whose nested ones are hidden.
    pub(crate) folded: Vec<usize>,
}

/// The figures of the last tick.
pub(crate) struct Live {
    pub(crate) totals: Totals,
    pub(crate) heap: HeapStats,
    pub(crate) resident: Resident,
    pub(crate) interval: Interval,
    pub(crate) allocation_rate: Option<f64>,
    pub(crate) alarms: Vec<String>,
    pub(crate) categories: Vec<Row>,
    /// By category.
    pub(crate) names: Vec<&'static str>,
    pub(crate) chart: Chart,
    pub(crate) pools: Option<Vec<PoolMap>>,
}

struct Reading {
    time: Instant,
    totals: Totals,
    categories: Vec<Usage>,
}

impl Reading {
    fn take(tree: &mut Tree) -> Self {
        Self {
            time: Instant::now(),
            totals: track::totals(),
            categories: tree.read(),
        }
    }

    fn since(&self, earlier: &Self) -> (Interval, Option<f64>) {
        let (before, after) = (earlier.totals, self.totals);
        let interval = Interval::new(before.frames, after.frames, self.time - earlier.time);
        let allocations = (after.usage.allocations).saturating_sub(before.usage.allocations);
        (interval, interval.rate(allocations))
    }
}

fn alarms(over: &[&str], totals: &Totals, heap: &HeapStats) -> Vec<String> {
    let mut alarms = match over {
        [] => Vec::new(),
        [name] => vec![format!("{name} is over its budget")],
        _ => vec![format!("{} categories are over their budgets", over.len())],
    };
    for (count, noun, rest) in [
        (totals.faults, "fault", "caught by the tracker"),
        (heap.failures, "request", "refused by the heap"),
        (
            totals.untracked,
            "event",
            "untracked, so the figures are incomplete",
        ),
    ] {
        if count > 0 {
            alarms.push(format!("{} {rest}", plural(count, noun)));
        }
    }
    alarms
}

#[derive(Default)]
struct Sampler {
    /// Oldest first.
    readings: VecDeque<Reading>,
    tree: Tree,
    history: History,
    /// The latest split, and when it was measured.
    resident: Option<(Resident, Instant)>,
}

impl Sampler {
    fn tick(&mut self) {
        let now = Reading::take(&mut self.tree);
        let rate = self.readings.back().and_then(|last| now.since(last).1);
        // The chart stacks the outermost categories, each with those that are nested in it.
        let mut roots = Vec::from_iter(
            self.tree
                .roots()
                .filter(|&it| now.categories[it].peak_bytes > 0),
        );
        let live_bytes = roots.iter().map(|&it| (it, now.categories[it].live_bytes));
        (self.history).push(live_bytes.collect(), rate.unwrap_or(0.0) as f32);
        roots.sort_by_key(|&it| Reverse(now.categories[it].peak_bytes));
        self.history.colour(&roots);
        self.readings.push_back(now);
        if self.readings.len() > RATE_TICKS + 1 {
            self.readings.pop_front();
        }
    }

    /// It costs more than the counters do, so it is measured less often.
    fn resident(&mut self) -> Resident {
        self.resident
            .take_if(|(_, time)| time.elapsed() >= TICK * RATE_TICKS as u32);
        let measure = || (track::resident().unwrap_or_default(), Instant::now());
        self.resident.get_or_insert_with(measure).0
    }

    /// There has been a tick.
    fn live(&mut self, question: Question) -> Live {
        let resident = self.resident();
        let (earlier, now) = (&self.readings[0], &self.readings[self.readings.len() - 1]);
        let (interval, allocation_rate) = now.since(earlier);
        let readings = [earlier, now].map(|it| &it.categories[..]);
        let names = Vec::from_iter(self.tree.all.iter().map(|it| it.name()));
        let over = Vec::from_iter(
            self.tree
                .broken(&now.categories)
                .iter()
                .map(|&it| names[it]),
        );
        let heap = Heap::new().stats();
        Live {
            totals: now.totals,
            heap,
            resident,
            interval,
            allocation_rate,
            alarms: alarms(&over, &now.totals, &heap),
            categories: self.tree.rows(readings, interval, &question.folded),
            names,
            chart: self.history.chart(question.span),
            pools: (question.wants_pools)
                .then(|| track::pools().iter().map(PoolMap::new).collect()),
        }
    }
}

pub(crate) fn serve(desk: Desk<Question, Live>) {
    let (mut sampler, mut next_tick) = (Sampler::default(), Instant::now());
    loop {
        let now = Instant::now();
        if now >= next_tick {
            sampler.tick();
            // After a stall, as under a debugger, the missed ticks are not made up for.
            next_tick = (next_tick + TICK).max(now + TICK / 2);
        }
        match desk.questions.recv_timeout(next_tick - now) {
            Ok(question) => _ = desk.answers.send(sampler.live(question)),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}
