//! The host's side of recordings: it writes all captures.

use std::ffi::c_void;
use std::io::{self, ErrorKind};
use std::ptr::NonNull;

#[cfg(not(feature = "capture"))]
pub(super) use refused::{finish, resident, save, snapshot, start};
#[cfg(feature = "capture")]
pub(super) use served::{finish, resident, save, snapshot, start};

use crate::tracker::{IoErrorForm, IoSink};
use crate::wire::{Sink, Slice};

type Session = NonNull<c_void>;

/// Does `work` if this copy can, and tells the caller of any failure.
fn attempt<T>(mut sink: IoSink<'_>, work: impl FnOnce() -> io::Result<T>) -> Option<T> {
    let outcome = match crate::host() {
        Some(_) => Err(io::Error::new(
            ErrorKind::Unsupported,
            super::tracker::NO_TRACKER,
        )),
        None => work(),
    };
    let tell = |error: io::Error| sink.put(&IoErrorForm::new(&error, &error.to_string()));
    outcome.map_err(tell).ok()
}

#[cfg(not(feature = "capture"))]
mod refused {
    use super::{ErrorKind, IoSink, Session, Sink, Slice, attempt, io};

    fn refuse(sink: IoSink<'_>) -> Option<Session> {
        let cause = "the process's Larder was built without the `capture` feature";
        attempt(sink, || Err(io::Error::new(ErrorKind::Unsupported, cause)))
    }

    pub(crate) extern "C" fn start(_: Slice<'_, u8>, _: u64, sink: IoSink<'_>) -> Option<Session> {
        refuse(sink)
    }

    pub(crate) extern "C" fn finish(_: Session, sink: IoSink<'_>) {
        refuse(sink);
    }

    pub(crate) extern "C" fn save(_: Slice<'_, u8>, sink: IoSink<'_>) {
        refuse(sink);
    }

    pub(crate) extern "C" fn snapshot(_: Sink<'_, Slice<'static, u8>>, sink: IoSink<'_>) {
        refuse(sink);
    }

    pub(crate) extern "C" fn resident(_: Sink<'_, Slice<'static, u64>>) {}
}

#[cfg(feature = "capture")]
mod served {
    use std::ffi::OsStr;
    use std::path::Path;
    use std::sync::atomic::AtomicBool;
    use std::sync::atomic::Ordering::Relaxed;
    use std::time::Duration;

    use larder_sys::process::warn;
    use larder_track::{recording, run_anyway};

    use super::{ErrorKind, IoSink, NonNull, Session, Sink, Slice, attempt};

    /// # Safety
    ///
    /// The bytes are a path's.
    unsafe fn path(bytes: Slice<'_, u8>) -> &Path {
        // SAFETY: passed on to the caller.
        Path::new(unsafe { OsStr::from_encoded_bytes_unchecked(bytes.get()) })
    }

    pub(crate) unsafe extern "C" fn start(
        to: Slice<'_, u8>,
        slice_ns: u64,
        sink: IoSink<'_>,
    ) -> Option<Session> {
        static HAS_PROGRAM_RECORDED: AtomicBool = AtomicBool::new(false);

        // SAFETY: the caller took a path apart.
        let path = unsafe { path(to) };
        larder_track::settings::fit_stack_depth();
        let is_commands = || crate::bind::is_preloaded() && !HAS_PROGRAM_RECORDED.load(Relaxed);
        let start = || match recording::start(path, Duration::from_nanos(slice_ns)) {
            Err(error) if error.kind() == ErrorKind::ResourceBusy && is_commands() => {
                warn(format_args!(
                    "`larder run` is recording, so {path:?} is not written"
                ));
                Ok(None)
            }
            started => started.map(Some),
        };
        let session = attempt(sink, start)??;
        HAS_PROGRAM_RECORDED.store(true, Relaxed);
        Some(NonNull::from(session).cast())
    }

    pub(crate) unsafe extern "C" fn finish(session: Session, sink: IoSink<'_>) {
        // SAFETY: it came from `start`, and sessions are never freed.
        let session = unsafe { session.cast::<recording::Session>().as_ref() };
        attempt(sink, || session.finish());
    }

    pub(crate) unsafe extern "C" fn save(to: Slice<'_, u8>, sink: IoSink<'_>) {
        // SAFETY: the caller took a path apart.
        attempt(sink, || recording::save(unsafe { path(to) }));
    }

    pub(crate) extern "C" fn snapshot(mut file: Sink<'_, Slice<'static, u8>>, sink: IoSink<'_>) {
        let send = || {
            let mut bytes = Vec::new();
            recording::snapshot()?.write(&mut bytes)?;
            file.put(&Slice::new(&bytes));
            Ok(())
        };
        attempt(sink, || run_anyway(send));
    }

    pub(crate) extern "C" fn resident(mut answer: Sink<'_, Slice<'static, u64>>) {
        if crate::host().is_none() {
            answer.put(&Slice::new(&larder_track::memory_sample::resident_parts()));
        }
    }
}
