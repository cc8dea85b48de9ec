//! The tracker, as `larder run` sets it up for each process. This goes past the table, where the
//! program's calls yield to the command line.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Mutex;

use larder_track::recording::{self, Session};
use larder_track::{self as track, Level};

use larder_protocol::{Settings, Tracked};
use larder_sys::objects;
use larder_sys::process::warn;

static RECORDING: Mutex<Option<&Session>> = Mutex::new(None);

/// A failure is reported, and the program runs on.
pub fn start(settings: &Settings, is_program: bool) {
    // `larder run` has weighed the variable against its options.
    track::settings::ignore_level_variable();
    if let Some(Err(error)) = settings.stack_depth.map(track::set_stack_depth) {
        warn(format_args!("{error}"));
    }
    // Starting a recording allocates, which must not count even if `LARDER_TRACK` is set.
    let _ = track::set_level(Level::Off);
    if is_program && settings.region.is_none() {
        larder_sys::endings::report_abrupt_end(crate::process::report);
    }
    if let Some(path) = settings.output {
        let path = match is_program {
            true => path.to_owned(),
            false => larder_capture::child_path(path, std::process::id()),
        };
        recording::join_run(settings.run);
        #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
        track::process::device::watch();
        recording::outlast_destructors();
        let slice = settings.slice.unwrap_or(recording::DEFAULT_SLICE);
        match (recording::start(&path, slice), RECORDING.try_lock()) {
            (Ok(recording), Ok(mut slot)) => *slot = Some(recording),
            (Err(error), _) => warn(format_args!("cannot record to {path:?}: {error}")),
            _ => {}
        }
    }
    if let Ok(Err(error)) = settings.level.parse().map(track::set_level) {
        warn(format_args!("{error}"));
    }
    fit_stack_depth_to(Path::new("/proc/self/exe"));
    objects::find_map(|name| {
        fit_stack_depth_to(Path::new(OsStr::from_bytes(name.to_bytes())));
        None::<()>
    });
}

pub fn fit_stack_depth_to(module: &Path) {
    if !matches!(track::level(), Level::Off | Level::Categories) {
        track::settings::fit_stack_depth_to(module);
    }
}

/// Ends this process's capture, which in a fork is its own.
pub fn finish() {
    if let Some(recording) = RECORDING.try_lock().ok().and_then(|mut slot| slot.take()) {
        // The recording has reported any failure itself.
        let _ = recording.finish();
    }
}

pub fn figures() -> Tracked {
    let totals = track::totals();
    Tracked {
        allocations: totals.usage.allocations,
        allocated_bytes: totals.usage.allocated_bytes,
        live_blocks: totals.usage.live_blocks,
        live_bytes: totals.usage.live_bytes,
        peak_bytes: totals.usage.peak_bytes,
        frames: totals.frames,
        faults: totals.faults,
        untracked: totals.untracked,
        tracker_bytes: totals.tracker_bytes,
    }
}
