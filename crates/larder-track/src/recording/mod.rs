//! Writes captures: continuously from a thread of its own, or once.

mod modules;
mod output;
mod run_id;
mod session;
mod system;

use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use larder_capture::Capture;
use larder_sys::endings::{self, Watcher};
use larder_sys::sandbox::unless_confined;

use crate::process::Splitter;
use crate::{internal, journal};
pub use modules::keep_module;
use output::Request;
pub use run_id::join_run;
pub use session::Session;
pub(crate) use session::{disown, resume_in_child};

/// How long the time slices are that stand in for frames until one is marked.
pub const DEFAULT_SLICE: Duration = Duration::from_millis(100);

pub fn start(path: &Path, slice: Duration) -> io::Result<&'static Session> {
    if !(Duration::from_millis(1)..=Duration::from_secs(3600)).contains(&slice) {
        let message = "a time slice lasts from a millisecond to an hour";
        return Err(io::Error::new(ErrorKind::InvalidInput, message));
    }
    system::check_support()?;
    // Before any fork can need it.
    run_id::get();
    if !journal::start() {
        let message = "another capture is being recorded, or the tracker cannot start";
        return Err(io::Error::new(ErrorKind::ResourceBusy, message));
    }
    let start = || {
        modules::find_cache();
        let session = Session::start(path, slice)?;
        endings::watch(Watcher {
            on_exit: || _ = session::latest().map(Session::finish_abruptly),
            on_signal: || _ = session::latest().map(|it| it.ask(Request::Update)),
            on_exec: || _ = session::latest().map(Session::before_exec),
            on_restriction: crate::fork::before_giving_up_root,
            without_threads: |work| _ = session::latest().map(|it| it.without_threads(work)),
        });
        crate::process::watch();
        // SAFETY: this is that start.
        unsafe { crate::scan::watch_blocking_calls() };
        Ok(session)
    };
    inside(start).inspect_err(|_| journal::stop())
}

/// Has a forked child make its file while it still may.
pub(crate) fn make_file() {
    session::latest().inspect(|session| session.ask(Request::File));
}

static ENDS_AT_UNLOAD: AtomicBool = AtomicBool::new(true);

/// The caller will end the recording itself, after every module's destructors.
pub fn outlast_destructors() {
    ENDS_AT_UNLOAD.store(false, Relaxed);
}

/// Ends a recording that the program has left running.
pub(crate) fn finish_at_unload() {
    if let Some(session) = session::latest().filter(|_| ENDS_AT_UNLOAD.load(Relaxed)) {
        // The keeper has reported any failure.
        let _ = session.finish();
    }
}

pub fn save(path: &Path) -> io::Result<()> {
    inside(|| {
        snapshot()?.save(path)?;
        modules::find_cache();
        modules::keep_new();
        Ok(())
    })
}

pub fn snapshot() -> io::Result<Capture> {
    system::check_support()?;
    inside(|| {
        let (sample, areas) = Splitter::snapshot();
        let mut update = journal::snapshot(areas);
        update.process = unless_confined(system::process);
        update.samples.extend(sample);
        update.finished = true;
        let mut capture = Capture::default();
        capture.apply(update)?;
        Ok(capture)
    })
}

fn inside<T>(work: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    internal::run(work).unwrap_or_else(|| Err(ErrorKind::OutOfMemory.into()))
}
