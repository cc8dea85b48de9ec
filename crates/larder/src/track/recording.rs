//! Writing captures: continuously, or once.

use std::ffi::c_void;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::ptr::NonNull;
use std::time::Duration;

use larder_abi::tracker;
use larder_abi::tracker::{IoErrorForm, IoSink};
use larder_abi::wire::{Sink, Slice};
use larder_capture::{Capture, Resident};

/// How a [`Recording`] is made.
#[derive(Clone, Debug)]
pub struct RecordingOptions {
    slice: Duration,
}

impl Default for RecordingOptions {
    fn default() -> Self {
        Self {
            slice: larder_track::recording::DEFAULT_SLICE,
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
pub struct Recording {
    session: Option<NonNull<c_void>>,
}

// SAFETY: a session may be used from any thread.
unsafe impl Send for Recording {}
// SAFETY: likewise.
unsafe impl Sync for Recording {}

fn ask<T>(call: impl FnOnce(IoSink<'_>) -> T) -> io::Result<T> {
    let mut failure = None;
    let value = call(IoSink::new(&mut |error: &IoErrorForm<'_>| {
        failure = Some(error.get());
    }));
    failure.map_or(Ok(value), Err)
}

fn bytes(path: &Path) -> Slice<'_, u8> {
    Slice::new(path.as_os_str().as_encoded_bytes())
}

impl Recording {
    /// Starts recording to `path`, replacing any file there. The tracking level stays as it is.
    pub fn start(path: impl AsRef<Path>) -> io::Result<Self> {
        Self::start_with(path, RecordingOptions::default())
    }

    /// Starts recording with these options.
    pub fn start_with(path: impl AsRef<Path>, options: RecordingOptions) -> io::Result<Self> {
        let path = bytes(path.as_ref());
        let slice_ns = options.slice.as_nanos().try_into().unwrap_or(u64::MAX);
        // SAFETY: the bytes are a path's.
        let session = ask(|sink| unsafe { (tracker().start_recording)(path, slice_ns, sink) })?;
        Ok(Self { session })
    }

    /// Writes the rest and ends the recording. An error says why the capture stopped early.
    pub fn finish(mut self) -> io::Result<()> {
        self.end()
    }

    fn end(&mut self) -> io::Result<()> {
        self.session.take().map_or(Ok(()), |session| {
            // SAFETY: the tracker gave the session.
            ask(|sink| unsafe { (tracker().finish_recording)(session, sink) })
        })
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        // A failure has been reported on standard error.
        let _ = self.end();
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
    let path = bytes(path.as_ref());
    // SAFETY: the bytes are a path's.
    ask(|sink| unsafe { (tracker().save)(path, sink) })
}

/// The capture that [`save`] would write, with no names yet. Its memory is the tracker's own. The
/// time that it takes grows with the sites, but other threads wait for only a few hundred at once.
pub fn snapshot() -> io::Result<Capture> {
    // Through the table a capture travels as a file, which a panel would pay for in its frames.
    if larder_abi::host().is_none() {
        return larder_track::recording::snapshot();
    }
    let mut capture = None;
    let mut read = |file: &Slice<'_, u8>| capture = Some(Capture::read(file.get()));
    ask(|sink| (tracker().snapshot)(Sink::new(&mut read), sink))?;
    Ok(capture.ok_or(ErrorKind::UnexpectedEof)??)
}

/// Where the process's resident memory is now, as the system says; all zeros where it does not. It
/// takes a few milliseconds for each GiB of heap. `None` if the host lacks the `capture` feature.
pub fn resident() -> Option<Resident> {
    let mut answer = None;
    (tracker().resident)(Sink::new(&mut |parts: &Slice<'_, u64>| {
        answer = parts.get().first_chunk().copied();
    }));
    let (parts, mut split) = (answer?, Resident::default());
    [
        split.live_bytes,
        split.kept_bytes,
        split.tracker_bytes,
        split.outside_bytes,
    ] = parts;
    split.resident_bytes = parts.iter().sum();
    Some(split)
}
