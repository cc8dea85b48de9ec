//! Limits on a program's memory, read from a file and checked against a capture.

mod blame;
mod check;
mod draft;
mod evidence;
mod parse;
mod reruns;
mod resident;
mod run;
mod syntax;
mod threads;

use std::{fmt, slice};

use serde::Serialize;

use crate::{Capture, Origin};

/// The limits of one budget file.
///
/// ```no_run
/// use larder_capture::{Budget, Capture};
///
/// let budget = Budget::parse(b"peak_bytes = '64 MiB'\nframes.allocations = 0")?;
/// let verdict = budget.check(&Capture::open("game.larder")?, 5)?;
/// assert!(verdict.passed, "{:#?}", verdict.breaches);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Budget {
    /// In the file's order. There is at least one.
    limits: Vec<Limit>,
    from: Option<OnLine<String>>,
    to: Option<OnLine<String>>,
    least_frames: Option<OnLine<u64>>,
    allows_truncated: bool,
}

#[derive(Clone, Debug)]
struct OnLine<T> {
    value: T,
    line: usize,
}

#[derive(Clone, Debug)]
struct Limit {
    measure: Measure,
    /// As it was typed.
    category: Option<String>,
    thread: Option<String>,
    most: u64,
    line: usize,
}

impl Budget {
    /// A larger file is refused.
    pub const MAX_FILE_BYTES: usize = 1 << 20;

    /// Reads a budget file: TOML in UTF-8, or with a byte order mark in UTF-16.
    pub fn parse(file: &[u8]) -> Result<Self, BudgetError> {
        parse::budget(file)
    }

    /// Checks every limit, and names at most `top` origins for each that is broken.
    ///
    /// It is an error if the capture lacks a category or mark that the budget names, or if it breaks
    /// no limit but cannot show that all were kept.
    pub fn check(&self, capture: &Capture, top: usize) -> Result<Verdict, BudgetError> {
        self.check_run(slice::from_ref(capture), top)
    }

    /// As [`Self::check`], for all the processes of one run: a capture, and those that
    /// [`child_captures`](crate::child_captures) finds for it. Each must keep the limits by itself.
    pub fn check_run(&self, captures: &[Capture], top: usize) -> Result<Verdict, BudgetError> {
        check::verdict(self, captures, top)
    }

    /// The text of a commented budget file that `capture` passes with `headroom_percent` to spare.
    /// `from` and `to` are points, as [`Analysis::select`](crate::Analysis::select) takes them.
    pub fn draft(
        capture: &Capture,
        from: Option<&str>,
        to: Option<&str>,
        headroom_percent: u32,
    ) -> Result<String, BudgetError> {
        Self::draft_run(slice::from_ref(capture), from, to, headroom_percent)
    }

    /// As [`Self::draft`], for the captures that [`Self::check_run`] takes.
    pub fn draft_run(
        captures: &[Capture],
        from: Option<&str>,
        to: Option<&str>,
        headroom_percent: u32,
    ) -> Result<String, BudgetError> {
        draft::text(captures, from, to, headroom_percent)
    }
}

/// What a limit is set on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Measure {
    /// The most bytes live at once.
    PeakBytes,
    /// The most bytes live at once in one category.
    CategoryBytes,
    /// The steady net rise of the total, or of the categories, in the selected frames.
    GrowthBytes,
    /// The allocations of the worst selected frame.
    FrameAllocations,
    /// The bytes that the worst selected frame allocates.
    FrameBytes,
    /// The allocations of the median selected frame.
    MedianAllocations,
    /// The allocations of the threads of one name, in their worst selected frame.
    ThreadAllocations,
    /// The most that the whole process had resident, without the tracker's memory.
    ResidentBytes,
}

impl Measure {
    /// Whether it counts bytes rather than allocations.
    pub fn is_bytes(self) -> bool {
        !matches!(
            self,
            Self::FrameAllocations | Self::MedianAllocations | Self::ThreadAllocations
        )
    }
}

/// How a capture did against a budget.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Verdict {
    /// Whether every limit was kept.
    pub passed: bool,
    /// What a reader must know to judge the figures.
    pub warnings: Vec<String>,
    /// How many frames or time slices were selected.
    pub frames: u64,
    /// The limits that were broken, in the file's order.
    pub breaches: Vec<Outcome>,
    /// The limits that were kept.
    pub kept: Vec<Outcome>,
    /// The limits of which the capture shows neither. There are none unless others are broken.
    pub undecided: Vec<Outcome>,
}

/// One limit, beside what was measured.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Outcome {
    /// What the limit is set on.
    pub measure: Measure,
    /// The category, as the capture spells it, if the limit is on one.
    pub category: Option<String>,
    /// The thread, as the budget spells it, if the limit is on one.
    pub thread: Option<String>,
    /// The limit's line in the budget file, from 1.
    pub line: usize,
    /// The most that is allowed.
    pub limit: u64,
    /// The capture's figure.
    pub measured: u64,
    /// How far that may be off. Only peaks have an error, and only below level `full`.
    pub measured_error: u64,
    /// In a run of several processes, the one with the highest figure: its name and ID.
    pub process: Option<String>,
    /// In words: for a breach, what the amounts of `origins` count. For a limit on growth that was
    /// kept, how small a leak would have shown.
    pub evidence: Option<String>,
    /// For a breach, where the memory comes from, the most first. Without stacks, they are categories.
    pub origins: Vec<Share>,
}

/// One origin's part in a breach.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Share {
    /// Its bytes or allocations, as the limit counts.
    pub amount: u64,
    /// How far that may be off. Zero unless it is an estimate from samples.
    pub amount_error: u64,
    /// Where it is.
    #[serde(flatten)]
    pub origin: Origin,
}

/// Why a budget cannot be read, or cannot be checked against a capture.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BudgetError {
    line: Option<usize>,
    message: String,
}

impl BudgetError {
    fn new(message: impl ToString) -> Self {
        Self {
            line: None,
            message: message.to_string(),
        }
    }

    fn at(line: usize, message: impl ToString) -> Self {
        Self {
            line: Some(line),
            ..Self::new(message)
        }
    }

    /// The line of the budget file that it is about, from 1.
    pub fn line(&self) -> Option<usize> {
        self.line
    }

    /// What is wrong, without the line.
    pub fn message(&self) -> &str {
        &self.message
    }
}

impl fmt::Display for BudgetError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(line) = self.line {
            write!(f, "line {line}: ")?;
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for BudgetError {}
