//! One process's recording, and its two threads.
//!
//! The writer does the work. It has a descriptor table of its own, so the program can neither
//! close its files nor have its own written to. The keeper only waits for the writer. It shares the
//! program's table, so it can report to standard error, and if the program's threads have all ended
//! it is the one on which the C library runs `exit` and flushes their streams.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};
use std::sync::{Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};
use std::{panic, process, ptr};

use larder_capture::{Writer, child_path};

use super::system::{self, Thread};
use crate::{internal, journal};
use larder_sys::process::warn;

const APPEND_EVERY: Duration = Duration::from_millis(500);
/// The first appends come sooner, so that `larder run` can read the modules of a brief program
/// while it runs.
const FIRST_PAUSE: Duration = Duration::from_millis(25);
/// Most forked children call `exec` or `_exit` sooner than this, and so never get a file.
const CHILD_GRACE: Duration = Duration::from_secs(1);
/// A program may exit from a signal handler, holding a lock that the writer needs.
const PATIENCE: Duration = Duration::from_secs(20);
const OWN_THREADS: u64 = 2;

/// The latest session. Sessions are never freed, so a child can read its parent's without a lock.
static LATEST: AtomicPtr<Session> = AtomicPtr::new(ptr::null_mut());

pub struct Session {
    pid: u32,
    path: PathBuf,
    slice: Duration,
    /// The file, until the writer takes it. A forked child's is made late.
    file: Mutex<Option<Writer>>,
    keeper: OnceLock<Thread>,
    is_finished: AtomicBool,
    must_stop: Mutex<bool>,
    wake: Condvar,
    failure: Mutex<Option<io::Error>>,
    /// In a forked child, the session that took over.
    heir: OnceLock<&'static Session>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Gives a forked child a recording of its own, if its parent had one.
pub(crate) fn resume_in_child() {
    // SAFETY: the pointer is null, or to a session that is never freed.
    let Some(parent) = (unsafe { LATEST.load(Acquire).as_ref() }) else {
        return;
    };
    if parent.is_finished.load(Relaxed) || !journal::start() {
        return;
    }
    let launch = || {
        let path = child_path(&parent.family_path(), process::id());
        Session::launch(path, None, parent.slice)
    };
    match super::inside(launch) {
        Ok(session) => drop(parent.heir.set(session)),
        Err(error) => {
            journal::stop();
            internal::run(|| warn(format_args!("cannot record a forked child: {error}")));
        }
    }
}

impl Session {
    /// The journal is on.
    pub(super) fn start(path: &Path, slice: Duration) -> io::Result<&'static Self> {
        let file = Writer::create(path)?;
        Self::launch(file.path().to_owned(), Some(file), slice)
    }

    fn launch(path: PathBuf, file: Option<Writer>, slice: Duration) -> io::Result<&'static Self> {
        let session: &Self = Box::leak(Box::new(Self {
            pid: process::id(),
            path,
            slice,
            file: Mutex::new(file),
            keeper: OnceLock::new(),
            is_finished: AtomicBool::new(false),
            must_stop: Mutex::new(false),
            wake: Condvar::new(),
            failure: Mutex::new(None),
            heir: OnceLock::new(),
        }));
        let keeper = system::spawn(c"larder-keeper", || session.keep())?;
        session.keeper.get_or_init(|| keeper);
        LATEST.store(ptr::from_ref(session).cast_mut(), Release);
        Ok(session)
    }

    /// The path without this process's ID, so that all descendants' files are named alike.
    fn family_path(&self) -> PathBuf {
        let stem = Path::new(self.path.file_stem().unwrap_or_default());
        let mut name = stem.file_stem().unwrap_or_default().to_owned();
        name.push(".");
        name.push(self.path.extension().unwrap_or_default());
        [self.path.with_file_name(name), self.path.with_extension("")]
            .into_iter()
            .find(|family| child_path(family, self.pid) == self.path)
            .unwrap_or_else(|| self.path.clone())
    }

    /// Ends this process's recording. A second call does nothing.
    pub fn finish(&self) -> io::Result<()> {
        if let Some(heir) = self.heir.get() {
            return heir.finish();
        }
        // In a fork, the threads are gone and the locks may be held for good.
        if self.is_finished.swap(true, Relaxed) || self.pid != process::id() {
            return Ok(());
        }
        *lock(&self.must_stop) = true;
        self.wake.notify_one();
        let keeper = self.keeper.get().filter(|keeper| !keeper.is_current());
        // SAFETY: `is_finished` lets one caller get here.
        if keeper.is_some_and(|keeper| !unsafe { keeper.join(Some(PATIENCE)) }) {
            warn(format_args!(
                "the capture's end could not be written in time"
            ));
            return Err(ErrorKind::TimedOut.into());
        }
        lock(&self.failure).take().map_or(Ok(()), Err)
    }

    fn keep(&'static self) {
        let write = || {
            system::leave_descriptor_table();
            let outcome = panic::catch_unwind(|| self.write());
            let panicked = || Some(io::Error::other("its writer panicked"));
            *lock(&self.failure) = outcome.map_or_else(|_| panicked(), Result::err);
        };
        match system::spawn(c"larder-writer", write) {
            // SAFETY: nothing else knows the thread.
            Ok(writer) => _ = unsafe { writer.join(None) },
            Err(error) => *lock(&self.failure) = Some(error),
        }
        journal::stop();
        if let Some(error) = &*lock(&self.failure) {
            warn(format_args!(
                "the capture {:?} has stopped: {error}",
                self.path
            ));
        }
    }

    fn write(&self) -> io::Result<()> {
        let mut file = lock(&self.file).take();
        let mut process = Some(system::process());
        let (mut sent, started) = (journal::Sent::new(), Instant::now());
        let mut next_slice = started + self.slice;
        let mut next_append = if file.is_some() {
            started
        } else {
            started + CHILD_GRACE
        };
        loop {
            let must_stop = self.sleep_until(next_slice.min(next_append));
            let now = Instant::now();
            let is_due = now >= next_append;
            let is_last = must_stop || is_due && system::only_left(OWN_THREADS);
            if is_last || now >= next_slice {
                journal::end_slice();
                // After a stall, the missed slices are not made up for.
                next_slice = (next_slice + self.slice).max(now + self.slice / 2);
            }
            if is_last || is_due {
                let file = match &mut file {
                    Some(file) => file,
                    None => file.insert(Writer::create(&self.path)?),
                };
                let mut update = journal::take_update(&mut sent, |part| file.append(part))?;
                update.process = process.take();
                update.samples.push(system::sample(&update.totals));
                update.finished = is_last;
                file.append(update)?;
                next_append = now + (now - started).clamp(FIRST_PAUSE, APPEND_EVERY);
            }
            if is_last {
                return Ok(());
            }
        }
    }

    /// Returns early, and true, if it is time to stop.
    fn sleep_until(&self, time: Instant) -> bool {
        let timeout = time.saturating_duration_since(Instant::now());
        let woken = self
            .wake
            .wait_timeout_while(lock(&self.must_stop), timeout, |stop| !*stop);
        *woken.unwrap_or_else(PoisonError::into_inner).0
    }
}
