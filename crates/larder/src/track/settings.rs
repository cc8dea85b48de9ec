//! The tracking level and its knobs, set by calls or by the environment.

use std::alloc::Layout;
use std::error::Error;
use std::ffi::CStr;
use std::fmt;
use std::ops::RangeInclusive;
use std::ptr::NonNull;
use std::str::FromStr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize};

use larder_core::size::{self, SizeError};

use super::tenant::{INSIDE, Thread};
use super::{fork, internal, remote};
use crate::Heap;
use crate::route::{DETOUR, Detour};
use larder_heap::thread::{self, CENTRAL, Gate};
use larder_sys::lock::Lock;
use larder_sys::process;

/// How much the tracker records. Each level includes those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Level {
    /// New blocks are not tracked. Those that were still count until they are freed.
    #[default]
    Off,
    /// Exact figures for each category and frame.
    Categories,
    /// Call stacks for a random sample, weighted by bytes. Needs the `stacks` feature.
    Sampled,
    /// The stack of every allocation; bad frees are reported. Needs the `stacks` feature.
    Full,
    /// Also finds writes beside a block or into a freed one. Choose it at start-up: earlier blocks
    /// are not guarded, and it cannot be left. Needs the `stacks` feature.
    Guard,
}

pub(super) const LEVELS: [Level; 5] = [
    Level::Off,
    Level::Categories,
    Level::Sampled,
    Level::Full,
    Level::Guard,
];

impl Level {
    fn name(self) -> &'static str {
        match self {
            Self::Off => "off",
            Self::Categories => "categories",
            Self::Sampled => "sampled",
            Self::Full => "full",
            Self::Guard => "guard",
        }
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Level {
    type Err = SettingError;

    fn from_str(text: &str) -> Result<Self, SettingError> {
        let is_named = |level: &Self| level.name().eq_ignore_ascii_case(text.trim());
        LEVELS
            .into_iter()
            .find(is_named)
            .ok_or(SettingError::because(
                "the levels are off, categories, sampled, full and guard",
            ))
    }
}

/// A setting that was refused. The old one stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SettingError(Cause);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Cause {
    Because(&'static str),
    NotASize(SizeError),
    OutOfRange {
        what: &'static str,
        least: usize,
        most: usize,
    },
}

impl fmt::Display for SettingError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Cause::Because(reason) => f.write_str(reason),
            Cause::NotASize(error) => error.fmt(f),
            Cause::OutOfRange { what, least, most } => {
                write!(f, "{what} is a whole number from {least} to {most}")
            }
        }
    }
}

impl Error for SettingError {}

impl SettingError {
    pub(super) fn because(reason: &'static str) -> Self {
        Self(Cause::Because(reason))
    }

    pub(super) fn reason(self) -> &'static str {
        match self.0 {
            Cause::Because(reason) => reason,
            Cause::NotASize(_) | Cause::OutOfRange { .. } => "the value is out of range",
        }
    }
}

pub(super) struct Knob {
    value: AtomicUsize,
    what: &'static str,
    range: RangeInclusive<usize>,
}

impl Knob {
    #[cfg(feature = "stacks")]
    pub(super) fn get(&self) -> usize {
        self.value.load(Relaxed)
    }

    fn set(&self, value: Option<usize>) -> Result<(), SettingError> {
        let (least, most) = self.range.clone().into_inner();
        let refusal = SettingError(Cause::OutOfRange {
            what: self.what,
            least,
            most,
        });
        let value = value
            .filter(|value| self.range.contains(value))
            .ok_or(refusal)?;
        self.value.store(value, Relaxed);
        Ok(())
    }
}

pub(super) const MAX_STACK_DEPTH: usize = 64;

pub(super) static STACK_DEPTH: Knob = Knob {
    value: AtomicUsize::new(12),
    what: "the stack depth",
    range: 12..=MAX_STACK_DEPTH,
};
pub(super) static SAMPLE_INTERVAL: Knob = Knob {
    value: AtomicUsize::new(64 << 10),
    what: "the sample interval",
    range: 1..=1 << 30,
};

static LEVEL: AtomicU8 = AtomicU8::new(Level::Off as u8);
static IGNORES_LEVEL_VARIABLE: AtomicBool = AtomicBool::new(false);
static HAS_READ_ENVIRONMENT: AtomicBool = AtomicBool::new(false);

/// Open at the levels that have a tracked fast path.
pub(super) static COUNTING_GATE: Gate = Gate::closed();
/// Keeps the level and the gate in step.
pub(super) static SWITCHING: Lock<()> = Lock::new(());
/// Since a recording last looked. It would miss a short stretch by looking at the level.
pub(super) static WAS_TURNED_OFF: AtomicBool = AtomicBool::new(false);

#[cfg(feature = "stacks")]
#[inline(always)]
pub(super) fn is_sampling() -> bool {
    LEVEL.load(Relaxed) == Level::Sampled as u8
}

/// The level. If it is not off, the heap has been diverted.
#[inline(always)]
pub(super) fn current() -> Level {
    match LEVEL.load(Acquire) {
        0 => Level::Off,
        1 => Level::Categories,
        2 => Level::Sampled,
        3 => Level::Full,
        _ => Level::Guard,
    }
}

#[inline]
pub(super) fn read_environment_once() {
    if !HAS_READ_ENVIRONMENT.load(Relaxed) {
        read_environment();
    }
}

#[cold]
fn read_environment() {
    fn read(name: &CStr, apply: impl FnOnce(&str) -> Result<(), SettingError>) {
        process::with_variable(name, |value| {
            if let Err(error) = apply(value) {
                let name = name.to_str().unwrap_or_default();
                process::warn(format_args!("ignoring {name}={value:?}: {error}"));
            }
        });
    }

    if !HAS_READ_ENVIRONMENT.swap(true, Relaxed) && crate::module::host().is_none() {
        read(c"LARDER_STACK_DEPTH", |value| {
            STACK_DEPTH.set(value.trim().parse().ok())
        });
        read(c"LARDER_SAMPLE_BYTES", |value| match size::parse(value) {
            Err(SizeError::TooLarge) => SAMPLE_INTERVAL.set(None),
            Err(error) => Err(SettingError(Cause::NotASize(error))),
            Ok(bytes) => SAMPLE_INTERVAL.set(Some(bytes)),
        });
        if !IGNORES_LEVEL_VARIABLE.load(Relaxed) {
            read(c"LARDER_TRACK", |value| set_level(value.parse()?));
        }
    }
}

/// Sends every call of the heap through the tracker, from now on.
pub(super) fn divert_heap() -> Result<(), SettingError> {
    if !thread::is_diverted() {
        if !(CENTRAL.enable_tags() && internal::HEAP.enable_tags()) {
            return Err(SettingError::because(
                "the system has no memory for the blocks' tags",
            ));
        }
        thread::divert();
        fork::watch();
    }
    Ok(())
}

/// For the preloaded library, which may serve the program from elsewhere. Not a stable interface.
#[doc(hidden)]
impl Heap {
    /// Keeps `LARDER_TRACK` from choosing a level that could not be left, if it is still unread.
    pub fn __ignore_level_variable(&self) {
        IGNORES_LEVEL_VARIABLE.store(true, Relaxed);
    }

    /// Turns tracking and the fast paths off, and from now on offers each `GlobalAlloc::alloc` to
    /// `allocate` and each free to `free`. Either may decline.
    ///
    /// # Safety
    ///
    /// It is called once, and tracking stays off. `allocate` keeps `GlobalAlloc`'s promises, and
    /// `free` takes exactly its blocks, which reach no other call of the heap. Neither unwinds.
    pub unsafe fn __open_detour(
        &self,
        allocate: fn(Layout) -> Option<*mut u8>,
        free: unsafe fn(NonNull<u8>) -> bool,
    ) -> Result<(), SettingError> {
        set_level(Level::Off)?;
        if current() == Level::Guard {
            return Err(SettingError::because(
                "the guard level is on, and cannot be left",
            ));
        }
        divert_heap()?;
        DETOUR.get_or_init(|| Detour { allocate, free });
        Ok(())
    }

    /// Whether a detour may serve this thread's request: it is the program's, not the tracker's.
    pub fn __admit_to_detour(&self) -> bool {
        if let Some(host) = remote::host() {
            return !host.is_inside();
        }
        let is_programs = !Thread::current().is_some_and(|thread| thread.has(INSIDE));
        #[cfg(feature = "capture")]
        if is_programs {
            fork::resume_if_forked();
        }
        is_programs
    }

    /// Runs `work` as the tracker's own, unless there is no memory to do so.
    pub fn __as_tracker<R>(&self, work: impl FnOnce() -> R) -> R {
        internal::run_anyway(work)
    }
}

/// The present level. It starts as `LARDER_TRACK` says, or else off.
pub fn level() -> Level {
    if let Some(host) = remote::host() {
        return host.level();
    }
    read_environment_once();
    current()
}

/// Changes the level, at any time. Blocks keep counting the way they were allocated.
///
/// Once the level is [`Level::Guard`], this succeeds and changes nothing.
pub fn set_level(level: Level) -> Result<(), SettingError> {
    if let Some(host) = crate::module::host() {
        let refusal = SettingError::because("the process's Larder was built without tracking");
        return match host.tracker() {
            Some(tracker) => tracker.set_level(level),
            None => (level == Level::Off).then_some(()).ok_or(refusal),
        };
    }
    read_environment_once();
    if level > Level::Categories && !cfg!(feature = "stacks") {
        return Err(SettingError::because(
            "this level needs Larder's `stacks` feature",
        ));
    }
    if level == Level::Guard && DETOUR.get().is_some() {
        return Err(SettingError::because(
            "the guard level cannot follow blocks in a region",
        ));
    }
    if level != Level::Off {
        divert_heap()?;
    }
    let _switching = SWITCHING.lock();
    if current() == Level::Guard {
        return Ok(());
    }
    #[cfg(feature = "stacks")]
    if level == Level::Guard {
        super::guard::prepare();
        // No guarded block may ever reach the tracked fast path.
        COUNTING_GATE.set_open(false);
    }
    if level == Level::Off && current() != Level::Off {
        WAS_TURNED_OFF.store(true, Relaxed);
    }
    LEVEL.store(level as u8, Release);
    COUNTING_GATE.set_open(matches!(level, Level::Categories | Level::Sampled));
    Ok(())
}

/// Sets how many of the program's frames a stack holds: 12 to 64. It starts as
/// `LARDER_STACK_DEPTH` says, or else 12.
pub fn set_stack_depth(frames: usize) -> Result<(), SettingError> {
    read_environment_once();
    STACK_DEPTH.set(Some(frames))?;
    remote::host().inspect(|host| host.set_stack_depth(frames));
    Ok(())
}

/// Sets the mean number of bytes between samples: 1 to 1 GiB. It starts as `LARDER_SAMPLE_BYTES`
/// says, or else 64 KiB.
pub fn set_sample_interval(bytes: usize) -> Result<(), SettingError> {
    read_environment_once();
    SAMPLE_INTERVAL.set(Some(bytes))?;
    remote::host().inspect(|host| host.set_sample_interval(bytes));
    Ok(())
}
