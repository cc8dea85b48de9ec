//! The tracking level and its knobs, set by calls or by the environment.

use std::error::Error;
use std::ffi::CStr;
use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize};

use larder_core::size::{self, SizeError};

use super::{detour, fork, gauge, internal};
use larder_heap::Mode;
use larder_heap::thread::CENTRAL;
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

pub const LEVELS: [Level; 5] = [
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
    #[doc(hidden)]
    pub fn because(reason: &'static str) -> Self {
        Self(Cause::Because(reason))
    }

    #[doc(hidden)]
    pub fn reason(self) -> &'static str {
        match self.0 {
            Cause::Because(reason) => reason,
            Cause::NotASize(_) | Cause::OutOfRange { .. } => "the value is out of range",
        }
    }
}

pub struct Knob {
    value: AtomicUsize,
    is_chosen: AtomicBool,
    what: &'static str,
    range: RangeInclusive<usize>,
}

impl Knob {
    #[cfg(feature = "stacks")]
    pub(super) fn get(&self) -> usize {
        self.value.load(Relaxed)
    }

    fn refusal(&self) -> SettingError {
        let (what, (least, most)) = (self.what, self.range.clone().into_inner());
        SettingError(Cause::OutOfRange { what, least, most })
    }

    pub fn check(&self, value: usize) -> Result<usize, SettingError> {
        (self.range.contains(&value).then_some(value)).ok_or(self.refusal())
    }

    fn set(&self, value: Option<usize>) -> Result<(), SettingError> {
        let value = self.check(value.ok_or(self.refusal())?)?;
        self.is_chosen.store(true, Relaxed);
        self.value.store(value, Relaxed);
        Ok(())
    }
}

pub(super) const MAX_STACK_DEPTH: usize = 64;

pub static STACK_DEPTH: Knob = Knob {
    value: AtomicUsize::new(12),
    is_chosen: AtomicBool::new(false),
    what: "the stack depth",
    range: 12..=MAX_STACK_DEPTH,
};
pub static SAMPLE_INTERVAL: Knob = Knob {
    value: AtomicUsize::new(64 << 10),
    is_chosen: AtomicBool::new(false),
    what: "the sample interval",
    range: 1..=1 << 30,
};

static LEVEL: AtomicU8 = AtomicU8::new(Level::Off as u8);
static IGNORES_LEVEL_VARIABLE: AtomicBool = AtomicBool::new(false);
static HAS_READ_ENVIRONMENT: AtomicBool = AtomicBool::new(false);

static OBSERVES_EVERY_CALL: AtomicBool = AtomicBool::new(false);
static OBSERVES_FOR_CALLBACKS: AtomicBool = AtomicBool::new(false);
static IS_TAGGING: AtomicBool = AtomicBool::new(false);

/// Keeps the level and the heap's mode in step. Nothing is allocated under it.
pub(super) static SWITCHING: Lock<()> = Lock::new(());
/// Since a recording last looked. It would miss a short stretch by looking at the level.
pub(super) static WAS_TURNED_OFF: AtomicBool = AtomicBool::new(false);
/// If so, blocks without a record may lie where the records say that blocks were freed.
pub(super) static HAS_LEFT_FULL: AtomicBool = AtomicBool::new(false);

/// Whether every block now gets a tag, and every free reads one. That never ends.
#[inline(always)]
pub fn is_tagging() -> bool {
    IS_TAGGING.load(Acquire)
}

/// The level. If it is not off, blocks are being tagged.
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
    if !HAS_READ_ENVIRONMENT.load(Acquire) {
        read_environment();
    }
}

/// Other threads wait meanwhile, so that none allocates before the level is in force.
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

    super::reentry::warm();
    super::measure::warm();
    let switching = SWITCHING.lock();
    if !HAS_READ_ENVIRONMENT.load(Relaxed) {
        read(c"LARDER_STACK_DEPTH", |value| {
            STACK_DEPTH.set(value.trim().parse().ok())
        });
        read(c"LARDER_SAMPLE_BYTES", |value| match size::parse(value) {
            Err(SizeError::TooLarge) => SAMPLE_INTERVAL.set(None),
            Err(error) => Err(SettingError(Cause::NotASize(error))),
            Ok(bytes) => SAMPLE_INTERVAL.set(Some(bytes)),
        });
        if !IGNORES_LEVEL_VARIABLE.load(Relaxed) {
            read(c"LARDER_TRACK", |value| switch_to(value.parse()?));
        }
        HAS_READ_ENVIRONMENT.store(true, Release);
    }
    drop(switching);
    if is_tagging() {
        fork::watch();
    }
}

/// Lets the tracker's own blocks be told from the program's, from now on.
pub(super) fn start_tagging() -> Result<(), SettingError> {
    fork::watch();
    let _switching = SWITCHING.lock();
    enable_tags()
}

/// The caller holds [`SWITCHING`].
fn enable_tags() -> Result<(), SettingError> {
    if !is_tagging() {
        if !(CENTRAL.enable_tags() && internal::HEAP.enable_tags()) {
            return Err(SettingError::because(
                "the system has no memory for the blocks' tags",
            ));
        }
        larder_heap::process::RUN_UNCOUNTED.get_or_init(|| |work| internal::run_anyway(work));
        #[cfg(feature = "capture")]
        super::journal::watch_arrivals();
        // SAFETY: tags are enabled, and none is written before the flag is set.
        unsafe { CENTRAL.set_mode(Mode::Uncounted) };
        IS_TAGGING.store(true, Release);
    }
    Ok(())
}

/// Closes the fast paths for good, at every level.
pub fn observe_every_call() -> Result<(), SettingError> {
    read_environment_once();
    start_tagging()?;
    let _switching = SWITCHING.lock();
    OBSERVES_EVERY_CALL.store(true, Relaxed);
    switch_to(current())
}

/// Closes the fast paths, or opens them again if nothing else needs them closed.
pub(super) fn observe_for_callbacks(is_wanted: bool) -> Result<(), SettingError> {
    let _switching = SWITCHING.lock();
    match OBSERVES_FOR_CALLBACKS.swap(is_wanted, Relaxed) == is_wanted {
        true => Ok(()),
        false => switch_to(current()),
    }
}

/// Keeps `LARDER_TRACK` from choosing a level that could not be left, if it is still unread.
pub fn ignore_level_variable() {
    IGNORES_LEVEL_VARIABLE.store(true, Relaxed);
}

/// Leaves the environment unread, for a copy whose heap is not the process's.
pub fn ignore_environment() {
    HAS_READ_ENVIRONMENT.store(true, Relaxed);
}

pub fn level() -> Level {
    read_environment_once();
    current()
}

pub fn set_level(level: Level) -> Result<(), SettingError> {
    read_environment_once();
    fork::watch();
    let _switching = SWITCHING.lock();
    switch_to(level)
}

/// The caller holds [`SWITCHING`].
fn switch_to(level: Level) -> Result<(), SettingError> {
    if level > Level::Categories && !cfg!(feature = "stacks") {
        return Err(SettingError::because(
            "this level needs Larder's `stacks` feature",
        ));
    }
    if level == Level::Guard && detour::get().is_some() {
        return Err(SettingError::because(
            "the guard level cannot follow blocks in a region",
        ));
    }
    if current() == Level::Guard || level == Level::Off && !is_tagging() {
        return Ok(());
    }
    enable_tags()?;
    let mode = match level {
        _ if detour::get().is_some() || OBSERVES_EVERY_CALL.load(Relaxed) => Mode::Observed,
        _ if OBSERVES_FOR_CALLBACKS.load(Relaxed) => Mode::Observed,
        Level::Off => Mode::Uncounted,
        Level::Categories | Level::Sampled => Mode::Counted,
        Level::Full | Level::Guard => Mode::Observed,
    };
    if mode == Mode::Counted {
        gauge::end_exact_peaks();
    }
    if level != Level::Full && current() == Level::Full {
        HAS_LEFT_FULL.store(true, Relaxed);
    }
    if level == Level::Off && current() != Level::Off {
        WAS_TURNED_OFF.store(true, Relaxed);
    }
    #[cfg(feature = "stacks")]
    super::sampler::void_points();
    // SAFETY: tags are enabled, and the lock is held. The fast paths are closed while the level
    // changes, since no guarded block may ever reach one.
    unsafe {
        CENTRAL.set_mode(Mode::Observed);
        LEVEL.store(level as u8, Release);
        CENTRAL.set_mode(mode);
    }
    Ok(())
}

pub fn set_stack_depth(frames: usize) -> Result<(), SettingError> {
    read_environment_once();
    STACK_DEPTH.set(Some(frames))
}

/// Raises the default stack depth if a module's file is an unoptimised build.
#[cfg(feature = "symbols")]
pub fn fit_stack_depth_to(module: &std::path::Path) {
    deepen_stacks_if(|| {
        super::internal::run(|| larder_capture::is_unoptimised(module)) == Some(true)
    });
}

/// The same for the program itself. Cargo gives a Rust program's profile to this crate too.
#[cfg(feature = "capture")]
pub fn fit_stack_depth() {
    deepen_stacks_if(|| cfg!(debug_assertions));
    #[cfg(all(feature = "symbols", target_os = "linux"))]
    larder_sys::sandbox::unless_confined(|| fit_stack_depth_to("/proc/self/exe".as_ref()));
}

#[cfg(any(feature = "symbols", feature = "capture"))]
fn deepen_stacks_if(is_needed: impl FnOnce() -> bool) {
    const UNOPTIMISED_DEPTH: usize = 32;
    read_environment_once();
    let is_default = !STACK_DEPTH.is_chosen.load(Relaxed) && STACK_DEPTH.get() < UNOPTIMISED_DEPTH;
    if is_default && is_needed() {
        STACK_DEPTH.value.store(UNOPTIMISED_DEPTH, Relaxed);
    }
}

pub fn set_sample_interval(bytes: usize) -> Result<(), SettingError> {
    read_environment_once();
    SAMPLE_INTERVAL.set(Some(bytes))?;
    // Setting the level again has every thread draw its sample points anew.
    let _switching = SWITCHING.lock();
    switch_to(current())
}
