//! The tabs that show a part of a capture's report: some sentences, and tables.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::slice;

use larder_capture::units::{Count, Margin, Mean, Size, Time};
use larder_capture::{
    Advice, Analysis, Capture, HitchCause, MomentCategory, Origin, Part, Rank, Report,
    ThreadSummary,
};

use super::Kind::{Bar, Figure, Text};
use super::sites::{Snapshot, TOP, estimate, row};
use super::words::{self, plural};
use super::{Column, Row};

/// A thread's row names this many of its callers.
const THREAD_CALLERS: usize = 10;
/// What a report calls threads with no name.
const UNNAMED: &str = "(unnamed)";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Topic {
    Peak,
    Process,
    Threads,
    Frames,
    Savings,
}

impl Topic {
    /// Frames are timed, and blocks are scanned, only during a recording.
    pub(crate) fn needs_recording(self) -> bool {
        matches!(self, Self::Frames | Self::Savings)
    }
}

pub(crate) struct Sheet {
    pub(crate) topic: Topic,
    pub(crate) summary: String,
    pub(crate) warnings: String,
    /// None is empty, and their first titles differ.
    pub(crate) tables: Vec<(Vec<Column<'static>>, Vec<Row>)>,
}

fn share(part: u64, whole: u64) -> f64 {
    part as f64 / whole.max(1) as f64
}

fn plain_row(cells: impl IntoIterator<Item = String>, share: f64) -> Row {
    Row {
        cells: cells.into_iter().collect(),
        share: Some(share as f32),
        ..Row::default()
    }
}

fn caller_columns(first: &'static str, [bar, last]: [&'static str; 2]) -> Vec<Column<'static>> {
    vec![
        (first, Text, 0.0),
        (bar, Bar, 5.2),
        ("Line", Text, 6.0),
        ("Category", Text, 4.8),
        (last, Figure, 3.8),
    ]
}

fn signed(bytes: i64, error: u64) -> String {
    match (bytes < 0, bytes.unsigned_abs()) {
        (false, bytes) if error <= bytes => estimate(bytes, error, Size),
        (is_negative, bytes) => {
            let margin = (error > 0).then(|| format!(" ±{}", Size(error)));
            let sign = if is_negative { "-" } else { "" };
            format!("{sign}{}{}", Size(bytes), margin.unwrap_or_default())
        }
    }
}

/// Words, and then each origin's stack.
fn with_stacks(about: &str, origins: &[Origin]) -> String {
    let calls =
        |origin: &Origin| Vec::from_iter(origin.stack.iter().map(|it| format!("\n{it}"))).concat();
    about.to_owned() + &Vec::from_iter(origins.iter().map(calls)).join("\n")
}

fn report(capture: &Capture, top: usize) -> Report {
    Analysis::new(capture).report(Rank::LiveBytes, top)
}

impl Sheet {
    fn new(topic: Topic, summary: impl Into<String>) -> Self {
        Self {
            topic,
            summary: summary.into(),
            warnings: String::new(),
            tables: Vec::new(),
        }
    }

    fn add(&mut self, columns: Vec<Column<'static>>, rows: impl IntoIterator<Item = Row>) {
        let rows = Vec::from_iter(rows);
        if !rows.is_empty() {
            self.tables.push((columns, rows));
        }
    }

    /// `earlier` is the last snapshot that a sheet was made from.
    pub(super) fn of(topic: Topic, earlier: Option<&Snapshot>, now: &Snapshot) -> Self {
        match topic {
            Topic::Peak => Self::peak(&now.capture),
            Topic::Process => Self::process(&report(&now.capture, TOP)),
            Topic::Threads => Self::threads(earlier, now),
            Topic::Frames => Self::frames(&report(&now.capture, TOP)),
            Topic::Savings => Self::savings(&now.capture),
        }
    }

    fn peak(capture: &Capture) -> Self {
        let peak = Analysis::new(capture).at("peak", TOP);
        let Some(peak) = peak.ok().filter(|it| it.live_bytes > 0) else {
            return Self::new(Topic::Peak, "No peak has been recorded.");
        };
        let (all, error) = (peak.live_bytes, peak.live_bytes_error);
        let total = estimate(all, error.min(all), Size);
        let summary = format!("{total} were live at the peak. Each table adds up to that.");
        let mut this = Self::new(Topic::Peak, summary);
        this.warnings = peak.notes.join(" ");
        let part = |bytes: i64| share(bytes.max(0) as u64, all);

        let (listed, rest) = peak.categories.split_at(TOP.min(peak.categories.len()));
        let named = |it: &MomentCategory| {
            (
                it.name.clone(),
                it.holding.live_bytes,
                it.holding.live_bytes_error,
            )
        };
        let rest = (!rest.is_empty()).then(|| {
            let bytes = rest.iter().map(|it| it.holding.live_bytes).sum();
            (format!("({} more)", Count(rest.len() as u64)), bytes, 0)
        });
        let categories = listed.iter().map(named).chain(rest);
        this.add(
            vec![("Category", Text, 0.0), ("At the peak", Bar, 8.0)],
            categories
                .map(|(name, bytes, error)| plain_row([name, signed(bytes, error)], part(bytes))),
        );
        let callers = peak.callers.iter().map(|it| {
            let held = it.holding;
            let blocks = held
                .live_blocks
                .map(|it| estimate(it, held.live_blocks_error, Count));
            let figures = [
                signed(held.live_bytes, held.live_bytes_error),
                blocks.unwrap_or_default(),
            ];
            let mut row = row(&it.origin, figures, part(held.live_bytes));
            if held.part != Part::Named {
                row.details.clear();
            }
            row
        });
        this.add(caller_columns("Caller", ["At the peak", "Blocks"]), callers);
        this
    }

    fn process(report: &Report) -> Self {
        let mut this = Self::new(Topic::Process, "The whole process cannot be measured here.");
        this.warnings = report.unseen.join(" ");
        let Some(process) = &report.process else {
            return this;
        };
        let all = process.resident_bytes;
        this.summary = format!("The process has {} resident.", Size(all));
        let parts = [
            ("The heap".into(), process.heap_bytes),
            ("The program's own mappings".into(), process.mapping_bytes),
            (
                plural(process.stack_count, "thread stack"),
                process.stack_bytes,
            ),
            ("Code and constants".into(), process.code_bytes),
            ("Static data".into(), process.data_bytes),
            ("Mapped files".into(), process.file_bytes),
            ("The tracker and the panel".into(), process.tracker_bytes),
        ];
        let parts = parts.map(|(name, bytes)| (name, bytes as i64)).into_iter();
        let parts = parts.chain([("Unexplained".into(), process.unexplained_bytes)]);
        let part = |(name, bytes): (String, i64)| {
            plain_row([name, signed(bytes, 0)], share(bytes.max(0) as u64, all))
        };
        this.add(
            vec![("Part", Text, 0.0), ("Resident", Bar, 5.2)],
            parts.filter(|it| it.1 != 0).map(part),
        );

        let named = |path: &str| path.rsplit(['/', '\\']).next().unwrap_or(path).to_owned();
        let mappings = (report.mappings.iter()).map(|it| {
            let name = it
                .origin
                .stack
                .first()
                .map_or(it.origin.caller.clone(), |call| call.name());
            (
                name,
                it.resident_bytes,
                "mapping",
                with_stacks(&it.origin.caller, slice::from_ref(&it.origin)),
            )
        });
        let modules = (process.modules.iter()).map(|it| {
            let about = format!(
                "{} of code and {} of data\n{}",
                Size(it.code_bytes),
                Size(it.data_bytes),
                it.path
            );
            (
                named(&it.path),
                it.code_bytes + it.data_bytes,
                "module",
                about,
            )
        });
        let files = (process.files.iter()).map(|it| {
            (
                named(&it.path),
                it.resident_bytes,
                "file",
                with_stacks(&it.path, slice::from_ref(&it.origin)),
            )
        });
        let mut owners = Vec::from_iter(mappings.chain(modules).chain(files).filter(|it| it.1 > 0));
        owners.sort_by_key(|it| Reverse(it.1));
        this.add(
            vec![
                ("Outside the heap", Text, 0.0),
                ("Resident", Bar, 5.2),
                ("Kind", Text, 3.8),
            ],
            owners.into_iter().map(|(name, bytes, kind, details)| Row {
                details,
                ..plain_row(
                    [name, Size(bytes).to_string(), kind.into()],
                    share(bytes, all),
                )
            }),
        );
        let heaps = report.device_memory.iter().flat_map(|it| &it.heaps);
        this.add(
            vec![
                ("Device memory", Text, 0.0),
                ("Live", Bar, 5.2),
                ("Peak", Figure, 3.8),
            ],
            heaps.map(|it| {
                let [live, peak] = [it.live_bytes, it.peak_bytes].map(|it| Size(it).to_string());
                plain_row(
                    [it.heap.clone(), live, peak],
                    share(it.live_bytes, it.peak_bytes),
                )
            }),
        );
        this
    }

    fn threads(earlier: Option<&Snapshot>, now: &Snapshot) -> Self {
        let mut before = HashMap::<&str, u64>::new();
        for thread in earlier.iter().flat_map(|it| it.capture.named_threads()) {
            let name = Some(&*thread.name).filter(|it| !it.is_empty());
            *before.entry(name.unwrap_or(UNNAMED)).or_default() += thread.allocations;
        }
        let threads = report(&now.capture, TOP).threads;
        let interval = now.since(earlier.unwrap_or(now));
        let made = |it: &ThreadSummary| {
            let is_of_ended = it.name.starts_with('(') && it.name != UNNAMED;
            let before = before.get(&*it.name).copied().unwrap_or(0);
            // A thread that ends brings all its past to that row.
            (!is_of_ended).then(|| it.allocations.saturating_sub(before))
        };
        let summary = match (threads.len(), earlier) {
            (0, _) => "No thread has allocated since tracking began.".into(),
            (_, None) => "Threads by name. A click shows their callers.".into(),
            _ => format!(
                "Threads by name, with rates for the last {}. A click shows their callers.",
                interval.length()
            ),
        };
        let most = threads.iter().filter_map(made).max().unwrap_or(0);
        let rows = threads.iter().map(|it| {
            let mut details = format!("{} of this name", plural(it.count, "thread"));
            for caller in it.callers.iter().take(THREAD_CALLERS) {
                let count = estimate(caller.allocations, caller.allocations_error, Count);
                details += &format!("\n{count} from {}", caller.origin.caller);
            }
            let cells = [
                it.name.clone(),
                words::rate(made(it).and_then(|count| interval.rate(count))),
                Count(it.allocations).to_string(),
                Size(it.allocated_bytes).to_string(),
            ];
            Row {
                details,
                ..plain_row(
                    cells,
                    earlier.map_or(0.0, |_| share(made(it).unwrap_or(0), most)),
                )
            }
        });
        let rate = interval.frames.map_or("Allocs/second", |_| "Allocs/frame");
        let mut this = Self::new(Topic::Threads, summary);
        this.add(
            vec![
                ("Thread", Text, 0.0),
                (rate, Bar, 5.2),
                ("Allocations", Figure, 4.8),
                ("Allocated", Figure, 4.2),
            ],
            rows,
        );
        this
    }

    fn frames(report: &Report) -> Self {
        let Some(timing) = &report.timing else {
            return Self::new(Topic::Frames, "No marked frame has been recorded yet.");
        };
        let us = |mean: f64| Time(mean.round() as u64);
        let mut summary = format!(
            "The median frame takes {}, and the worst took {}.",
            Time(timing.median_us),
            Time(timing.worst_us)
        );
        if timing.measured_frames > 0 {
            summary += &format!(
                " A mean frame spends about {} in the heap's slow paths, and {} in {} page faults.",
                us(timing.mean_heap_us),
                us(timing.mean_page_fault_us),
                Mean(timing.mean_page_faults)
            );
        }
        summary += &match (timing.hitch_count, timing.memory_hitch_count) {
            (0, _) => " There was no hitch.".into(),
            (all, ours) => format!(
                " Memory caused {} of the hitches, which number {}.",
                Count(ours),
                Count(all)
            ),
        };
        let rows = timing.hitches.iter().map(|it| {
            let cells = [
                format!("Frame {}", it.frame),
                Time(it.duration_us).to_string(),
                it.cause.words().into(),
                Time(it.usual_us).to_string(),
            ];
            Row {
                details: with_stacks(&it.evidence, it.origin.as_slice()),
                is_alarming: it.cause == HitchCause::Memory,
                ..plain_row(cells, share(it.duration_us, timing.worst_us))
            }
        });
        let mut this = Self::new(Topic::Frames, summary);
        this.add(
            vec![
                ("Hitch", Text, 0.0),
                ("Took", Bar, 5.2),
                ("Cause", Text, 6.0),
                ("Usual", Figure, 3.8),
            ],
            rows,
        );
        this
    }

    fn savings(capture: &Capture) -> Self {
        let plan = Analysis::new(capture).advise(TOP);
        let (of_bytes, of_calls): (Vec<_>, Vec<_>) =
            plan.advice.iter().partition(|it| it.saves_bytes > 0);
        let summary = match plan.advice.len() {
            0 => "No saving has been found yet.",
            _ => "A click shows the evidence. Two changes to one caller do not add up.",
        };
        let mut this = Self::new(Topic::Savings, summary);
        // A recording that goes on is incomplete, which is no news here.
        this.warnings = (capture.scan().map(|it| it.gaps.join("; "))).unwrap_or_default();
        let row = |it: &Advice, saves: String, share| {
            let caller = it.origins.first().and_then(|it| it.stack.first());
            let cells = [
                it.action.clone(),
                saves,
                caller.map(|it| it.name()).unwrap_or_default(),
            ];
            Row {
                details: with_stacks(&it.evidence, &it.origins),
                ..plain_row(cells, share)
            }
        };
        let most = of_bytes.first().map_or(0, |it| it.saves_bytes);
        this.add(
            vec![
                ("To save memory", Text, 0.0),
                ("Saves", Bar, 5.2),
                ("Caller", Text, 8.0),
            ],
            (of_bytes.iter()).map(|it| {
                row(
                    it,
                    Size(it.saves_bytes).to_string(),
                    share(it.saves_bytes, most),
                )
            }),
        );
        this.add(
            vec![
                ("To save allocations", Text, 0.0),
                ("In a frame", Bar, 5.2),
                ("Caller", Text, 8.0),
            ],
            of_calls.iter().map(|it| {
                let (value, error) = (it.saves_per_frame, it.saves_per_frame_error);
                let saves = Margin { value, error }.show(|it| Mean(it).to_string());
                row(
                    it,
                    saves,
                    value / plan.allocations_per_frame.max(f64::MIN_POSITIVE),
                )
            }),
        );
        this
    }
}
