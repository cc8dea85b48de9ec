//! Writing captures.

use std::ffi::c_char;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use larder::track::{self, Recording};

use super::as_tracker;
use crate::arguments;
use crate::object::{self, Object};
use crate::status::{
    Failed, LARDER_BUSY, LARDER_IO_ERROR, LARDER_OUT_OF_MEMORY, LARDER_UNSUPPORTED, fail,
    larder_status, or_null, status_of,
};

/// A capture that is being written. A process has one at a time.
pub struct larder_capture {
    recording: Recording,
    path: PathBuf,
}

impl Object for larder_capture {
    const NAME: &str = "larder_capture";
}

fn unwritten(path: &Path, error: io::Error) -> Failed {
    let status = match error.kind() {
        ErrorKind::ResourceBusy => LARDER_BUSY,
        ErrorKind::OutOfMemory => LARDER_OUT_OF_MEMORY,
        ErrorKind::Unsupported => LARDER_UNSUPPORTED,
        _ => LARDER_IO_ERROR,
    };
    // The path comes last, where a long one cannot crowd out the cause.
    let path = path.display();
    fail(status, format_args!("{error}, writing the capture {path}"))
}

/// Starts recording to a file, which is replaced, and brought up to date twice a second. The tracking
/// level stays as it is. It fails with `LARDER_BUSY` during another of the program's. While `larder run`
/// is recording, it succeeds, says so on standard error, and writes nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_capture_start(path: *const c_char) -> *mut larder_capture {
    let start = || {
        // SAFETY: the caller's promise.
        let path = unsafe { arguments::path(path) }?;
        let recording = Recording::start(&path).map_err(|error| unwritten(&path, error))?;
        object::create(larder_capture { recording, path })
    };
    or_null(|| as_tracker(start)?)
}

/// Writes the rest, and destroys the capture object. It does so too when the result says why the
/// recording stopped early.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_capture_finish(capture: *mut larder_capture) -> larder_status {
    let finish = || {
        // SAFETY: the caller gives the object up.
        let larder_capture { recording, path } = unsafe { object::destroy(capture) }?;
        recording.finish().map_err(|error| unwritten(&path, error))
    };
    status_of(|| larder_abi::tracker().inside(finish))
}

/// Writes a capture of the present moment: totals, categories, sites and pools, but no frames.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_capture_save(path: *const c_char) -> larder_status {
    let save = || {
        // SAFETY: the caller's promise.
        let path = unsafe { arguments::path(path) }?;
        track::save(&path).map_err(|error| unwritten(&path, error))
    };
    status_of(|| as_tracker(save)?)
}
