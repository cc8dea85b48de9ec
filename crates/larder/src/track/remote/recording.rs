//! Captures across modules: the host writes them all.

use std::ffi::c_void;
use std::io::{self, ErrorKind};
use std::ptr::NonNull;

use super::IoSink;
use super::forms::IoErrorForm;
use crate::module::wire::{self, Lent, Sink, Slice, Text};

impl Lent for Slice<'static, u8> {
    type Form<'a> = Slice<'a, u8>;
}

const KINDS: [ErrorKind; 9] = [
    ErrorKind::Other,
    ErrorKind::Unsupported,
    ErrorKind::InvalidInput,
    ErrorKind::ResourceBusy,
    ErrorKind::OutOfMemory,
    ErrorKind::TimedOut,
    ErrorKind::NotFound,
    ErrorKind::PermissionDenied,
    ErrorKind::StorageFull,
];

fn tell<T>(outcome: io::Result<T>, mut sink: IoSink<'_>) -> Option<T> {
    let send = |error: io::Error| {
        sink.put(&IoErrorForm {
            text: Text::new(&error.to_string()),
            kind: wire::number(&KINDS, error.kind()) % KINDS.len() as u32,
            code: error.raw_os_error().unwrap_or(0),
        });
    };
    outcome.map_err(send).ok()
}

#[cfg(not(feature = "capture"))]
pub(super) mod serve {
    use super::{ErrorKind, IoSink, NonNull, Sink, Slice, c_void, io, tell};

    fn refuse<T>(sink: IoSink<'_>) -> Option<T> {
        let cause = "the process's Larder was built without the `capture` feature";
        tell(Err(io::Error::new(ErrorKind::Unsupported, cause)), sink)
    }

    pub(in crate::track::remote) extern "C" fn start(
        _: Slice<'_, u8>,
        _: u64,
        sink: IoSink<'_>,
    ) -> Option<NonNull<c_void>> {
        refuse(sink)
    }

    pub(in crate::track::remote) extern "C" fn finish(_: NonNull<c_void>, sink: IoSink<'_>) {
        refuse::<()>(sink);
    }

    pub(in crate::track::remote) extern "C" fn save(_: Slice<'_, u8>, sink: IoSink<'_>) {
        refuse::<()>(sink);
    }

    pub(in crate::track::remote) extern "C" fn snapshot(
        _: Sink<'_, Slice<'static, u8>>,
        sink: IoSink<'_>,
    ) {
        refuse::<()>(sink);
    }
}

#[cfg(feature = "capture")]
pub(super) mod serve {
    use std::ffi::OsStr;
    use std::path::Path;
    use std::sync::atomic::AtomicBool;
    use std::sync::atomic::Ordering::Relaxed;
    use std::time::Duration;

    use super::{ErrorKind, IoSink, NonNull, Sink, Slice, c_void, tell};
    use crate::track::recording::{self, Session};
    use larder_sys::process::warn;

    /// # Safety
    ///
    /// The bytes are a path's.
    unsafe fn path(bytes: Slice<'_, u8>) -> &Path {
        // SAFETY: passed on to the caller.
        Path::new(unsafe { OsStr::from_encoded_bytes_unchecked(bytes.get()) })
    }

    pub(in crate::track::remote) unsafe extern "C" fn start(
        to: Slice<'_, u8>,
        slice_ns: u64,
        sink: IoSink<'_>,
    ) -> Option<NonNull<c_void>> {
        static HAS_GUEST_RECORDED: AtomicBool = AtomicBool::new(false);

        // SAFETY: the guest took a path apart.
        let path = unsafe { path(to) };
        let started = recording::start_session(path, Duration::from_nanos(slice_ns));
        let is_busy = (started.as_ref()).is_err_and(|it| it.kind() == ErrorKind::ResourceBusy);
        if is_busy && crate::module::is_preloaded() && !HAS_GUEST_RECORDED.load(Relaxed) {
            warn(format_args!(
                "`larder run` is recording, so {path:?} is not written"
            ));
            return None;
        }
        let session = tell(started, sink)?;
        HAS_GUEST_RECORDED.store(true, Relaxed);
        Some(NonNull::from(session).cast())
    }

    pub(in crate::track::remote) unsafe extern "C" fn finish(
        session: NonNull<c_void>,
        sink: IoSink<'_>,
    ) {
        // SAFETY: it came from `start`, and sessions are never freed.
        tell(unsafe { session.cast::<Session>().as_ref() }.finish(), sink);
    }

    pub(in crate::track::remote) unsafe extern "C" fn save(to: Slice<'_, u8>, sink: IoSink<'_>) {
        // SAFETY: the guest took a path apart.
        tell(recording::save(unsafe { path(to) }), sink);
    }

    pub(in crate::track::remote) extern "C" fn snapshot(
        mut file: Sink<'_, Slice<'static, u8>>,
        sink: IoSink<'_>,
    ) {
        let send = || {
            let mut bytes = Vec::new();
            recording::snapshot()?.write(&mut bytes)?;
            file.put(&Slice::new(&bytes));
            Ok(())
        };
        tell(recording::inside(send), sink);
    }
}

#[cfg(feature = "capture")]
pub(in crate::track) mod guest {
    use std::path::Path;
    use std::time::Duration;

    use larder_capture::Capture;

    use super::{ErrorKind, IoErrorForm, IoSink, KINDS, NonNull, Sink, Slice, c_void, io, wire};
    use crate::module::table::Table;
    use crate::track::remote::Tracker;

    /// A recording of the host's.
    pub(in crate::track) struct Hosted {
        tracker: &'static Tracker,
        session: Option<NonNull<c_void>>,
    }

    // SAFETY: a session may be used from any thread.
    unsafe impl Send for Hosted {}
    // SAFETY: likewise.
    unsafe impl Sync for Hosted {}

    fn tracker(host: &Table) -> io::Result<&'static Tracker> {
        let cause = "the process's Larder was built without the `tracking` feature";
        (host.tracker()).ok_or_else(|| io::Error::new(ErrorKind::Unsupported, cause))
    }

    fn ask<T>(call: impl FnOnce(IoSink<'_>) -> T) -> io::Result<T> {
        let mut failure = None;
        let value = call(IoSink::new(&mut |error: &IoErrorForm<'_>| {
            let kind = wire::numbered(&KINDS, error.kind).unwrap_or(ErrorKind::Other);
            failure = Some(match error.code {
                0 => io::Error::new(kind, error.text.get()),
                code => io::Error::from_raw_os_error(code),
            });
        }));
        failure.map_or(Ok(value), Err)
    }

    fn bytes(path: &Path) -> Slice<'_, u8> {
        Slice::new(path.as_os_str().as_encoded_bytes())
    }

    pub(in crate::track) fn save(host: &Table, path: &Path) -> io::Result<()> {
        let save = tracker(host)?.save;
        // SAFETY: the bytes are a path's.
        ask(|sink| unsafe { save(bytes(path), sink) })
    }

    pub(in crate::track) fn snapshot(host: &Table) -> io::Result<Capture> {
        let (snapshot, mut capture) = (tracker(host)?.snapshot, None);
        let mut read = |file: &Slice<'_, u8>| capture = Some(Capture::read(file.get()));
        ask(|sink| snapshot(Sink::new(&mut read), sink))?;
        Ok(capture.ok_or(ErrorKind::UnexpectedEof)??)
    }

    impl Hosted {
        pub(in crate::track) fn start(
            host: &Table,
            path: &Path,
            slice: Duration,
        ) -> io::Result<Self> {
            let (tracker, slice_ns) = (tracker(host)?, slice.as_nanos() as u64);
            // SAFETY: the bytes are a path's.
            let session =
                ask(|sink| unsafe { (tracker.start_recording)(bytes(path), slice_ns, sink) })?;
            Ok(Self { tracker, session })
        }

        pub(in crate::track) fn finish(&self) -> io::Result<()> {
            let finish = self.tracker.finish_recording;
            (self.session).map_or(Ok(()), |session| {
                // SAFETY: the host gave the session.
                ask(|sink| unsafe { finish(session, sink) })
            })
        }
    }
}
