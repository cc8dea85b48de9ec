//! Writes captures: continuously from a thread of its own, or once.

mod session;
mod system;

use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

use larder_capture::Capture;

use super::remote::recording::guest::{self, Hosted};
use super::{internal, journal};
use crate::module;
pub(super) use session::{Session, resume_in_child};

/// How a [`Recording`] is made.
#[derive(Clone, Debug)]
pub struct RecordingOptions {
    slice: Duration,
}

impl Default for RecordingOptions {
    fn default() -> Self {
        Self {
            slice: Duration::from_millis(100),
        }
    }
}

impl RecordingOptions {
    /// Sets the length of the time slices that stand in for frames until one is marked: from a
    /// millisecond to an hour, and 100 ms by default.
    #[must_use]
    pub fn slice(mut self, length: Duration) -> Self {
        self.slice = length;
        self
    }
}

/// A capture that is being written, until it is finished or dropped. A process has one at a time.
///
/// The file is brought up to date twice a second, so it survives a crash. If it cannot be written,
/// the recording ends with one message on standard error, and the program runs on. A forked child
/// records to a file of its own, with its process ID in the name. While `larder run` is recording,
/// its capture is the only one: starting another succeeds, says so, and writes nothing.
///
/// ```no_run
/// use larder::track::{self, Level, Recording};
///
/// # fn main() -> Result<(), Box<dyn std::error::Error>> {
/// track::set_level(Level::Sampled)?;
/// let recording = Recording::start("game.larder")?;
/// track::frame();
/// recording.finish()?;
/// # Ok(()) }
/// ```
#[must_use = "dropping it ends the recording"]
pub struct Recording(Writer);

enum Writer {
    Own(&'static Session),
    Hosts(Hosted),
}

impl Writer {
    fn finish(&self) -> io::Result<()> {
        match self {
            Self::Own(session) => session.finish(),
            Self::Hosts(session) => session.finish(),
        }
    }
}

pub(super) fn start_session(path: &Path, slice: Duration) -> io::Result<&'static Session> {
    system::check_support()?;
    if !journal::start() {
        let message = "another capture is being recorded, or the tracker cannot start";
        return Err(io::Error::new(ErrorKind::ResourceBusy, message));
    }
    inside(|| Session::start(path, slice)).inspect_err(|_| journal::stop())
}

impl Recording {
    /// Starts recording to `path`, replacing any file there. The tracking level stays as it is.
    pub fn start(path: impl AsRef<Path>) -> io::Result<Self> {
        Self::start_with(path, RecordingOptions::default())
    }

    /// Starts recording with these options.
    pub fn start_with(path: impl AsRef<Path>, options: RecordingOptions) -> io::Result<Self> {
        if !(Duration::from_millis(1)..=Duration::from_secs(3600)).contains(&options.slice) {
            let message = "a time slice lasts from a millisecond to an hour";
            return Err(io::Error::new(ErrorKind::InvalidInput, message));
        }
        let writer = match module::host() {
            Some(host) => Writer::Hosts(Hosted::start(host, path.as_ref(), options.slice)?),
            None => Writer::Own(start_session(path.as_ref(), options.slice)?),
        };
        Ok(Self(writer))
    }

    /// Writes the rest and ends the recording. An error says why the capture stopped early.
    pub fn finish(self) -> io::Result<()> {
        self.0.finish()
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        // A failure has been reported on standard error.
        let _ = self.0.finish();
    }
}

impl std::fmt::Debug for Recording {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Recording").finish_non_exhaustive()
    }
}

/// Writes a capture of the present moment: totals, categories, sites and pools, but no frames.
/// On failure, any earlier file at `path` is left as it was.
pub fn save(path: impl AsRef<Path>) -> io::Result<()> {
    let path = path.as_ref();
    if let Some(host) = module::host() {
        return guest::save(host, path);
    }
    inside(|| Ok(snapshot()?.save(path)?))
}

/// The capture that [`save`] would write, with no names yet. Its memory is the tracker's own. The
/// time that it takes grows with the sites, but other threads wait for only a few hundred at once.
pub fn snapshot() -> io::Result<Capture> {
    system::check_support()?;
    if let Some(host) = module::host() {
        return inside(|| guest::snapshot(host));
    }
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

pub(super) fn inside<T>(work: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    internal::run(work).unwrap_or_else(|| Err(ErrorKind::OutOfMemory.into()))
}
