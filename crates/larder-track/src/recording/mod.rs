//! Writes captures: continuously from a thread of its own, or once.

mod run_id;
mod session;
mod system;

use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

use larder_capture::Capture;

use crate::{internal, journal};
pub use run_id::join_run;
pub use session::Session;
pub(crate) use session::resume_in_child;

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
    inside(|| Session::start(path, slice)).inspect_err(|_| journal::stop())
}

pub fn save(path: &Path) -> io::Result<()> {
    inside(|| Ok(snapshot()?.save(path)?))
}

pub fn snapshot() -> io::Result<Capture> {
    system::check_support()?;
    inside(|| {
        let mut update = journal::snapshot();
        update.process = Some(system::process());
        update.samples.push(system::sample(&update.totals));
        update.finished = true;
        let mut capture = Capture::default();
        capture.apply(update)?;
        Ok(capture)
    })
}

fn inside<T>(work: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    internal::run(work).unwrap_or_else(|| Err(ErrorKind::OutOfMemory.into()))
}
