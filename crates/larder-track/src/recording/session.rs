//! One process's recording, and its two threads.
//!
//! The writer does the work. It has a descriptor table of its own, so the program can neither
//! close its files nor have its own written to. The keeper only waits for the writer. It shares the
//! program's table, so it can report to standard error, and if the program's threads have all ended
//! it is the one on which the C library runs `exit` and flushes their streams.
//!
//! The program's threads ask things of the writer from signal handlers and from sandboxes. So they
//! take no lock and allocate nothing: they set an atomic, wake the writer, and nap until it answers.

mod pause;

use std::io::{self, ErrorKind};
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};
use std::sync::{Barrier, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};
use std::{process, ptr};

use larder_capture::{Writer, child_path};

use super::output::{Output, Request};
use super::system::{self, Thread};
use crate::{internal, journal};
use larder_heap::thread::{CENTRAL, is_interrupted};
use larder_sys::process::warn;
use larder_sys::{endings, reentry, sandbox, spare_stack, thread};

/// The last update of a large capture takes seconds.
const PATIENCE: Duration = Duration::from_secs(20);
/// For a caller that may hold a lock that the writer needs, or be in a process that has no writer.
const SHORT_PATIENCE: Duration = Duration::from_millis(1500);
const OWN_THREADS: u64 = 2;
/// How often a writer that may not end looks whether the program's threads have.
const LINGER: Duration = Duration::from_millis(250);

/// The latest session. Sessions are never freed, so a child can read its parent's without a lock.
static LATEST: AtomicPtr<Session> = AtomicPtr::new(ptr::null_mut());

pub struct Session {
    pid: u32,
    path: PathBuf,
    slice: Duration,
    /// The file, until the writer takes it. A forked child's is made late.
    file: Mutex<Option<Writer>>,
    /// Null at first. It is never freed.
    keeper: AtomicPtr<Thread>,
    pause: pause::Pause,
    is_finished: AtomicBool,
    must_stop: AtomicBool,
    /// Whether the thread that waits for the end has little patience.
    is_hurried: AtomicBool,
    needs_file: AtomicBool,
    is_before_exec: AtomicBool,
    /// How many requests have been made, and how many of them have been answered.
    asked: AtomicUsize,
    answered: AtomicUsize,
    /// Whether the writer no longer needs the rights that the process started with.
    is_ready: AtomicBool,
    wake: Condvar,
    /// The two threads meet here when the writer has done its last work.
    written: Barrier,
    /// Set once the keeper has reported on that.
    is_over: AtomicBool,
    failure: Mutex<Option<io::Error>>,
    /// In a forked child, the session that took over.
    heir: OnceLock<&'static Session>,
    /// Whether this is a forked child's copy.
    is_inherited: AtomicBool,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn latest() -> Option<&'static Session> {
    // SAFETY: the pointer is null, or to a session that is never freed.
    unsafe { LATEST.load(Acquire).as_ref() }
}

/// For a fork handler: the child has none of the session's threads.
pub(crate) fn disown() {
    latest().inspect(|session| session.is_inherited.store(true, Relaxed));
}

/// Gives a forked child a recording of its own, if its parent had one.
#[cold]
pub(crate) fn resume_in_child() {
    let Some(parent) = latest().filter(|parent| !parent.is_finished.load(Relaxed)) else {
        return;
    };
    let launch = || {
        let path = child_path(&parent.family_path(), process::id());
        Session::launch(path, None, parent.slice)
    };
    spare_stack::on_small(|| {
        if !journal::start() {
            return;
        }
        let confined = || Err(io::Error::other("it is under a seccomp filter"));
        match super::inside(|| sandbox::unless_confined(launch).unwrap_or_else(confined)) {
            Ok(session) => drop(parent.heir.set(session)),
            Err(error) => {
                journal::stop();
                internal::run(|| warn(format_args!("cannot record a forked child: {error}")));
            }
        }
    });
}

impl Session {
    /// The journal is on.
    pub(super) fn start(path: &Path, slice: Duration) -> io::Result<&'static Self> {
        let file = Writer::create(path)?;
        let session = Self::launch(file.path().to_owned(), Some(file), slice)?;
        // Elsewhere the writer keeps nothing open, and a new thread may wait for the loader's lock.
        if cfg!(target_os = "linux") {
            session.wait_until(SHORT_PATIENCE, || session.is_ready.load(Acquire));
        }
        Ok(session)
    }

    fn launch(path: PathBuf, file: Option<Writer>, slice: Duration) -> io::Result<&'static Self> {
        let session: &Self = Box::leak(Box::new(Self {
            pid: process::id(),
            path,
            slice,
            file: Mutex::new(file),
            keeper: AtomicPtr::default(),
            pause: pause::Pause::default(),
            is_finished: AtomicBool::new(false),
            must_stop: AtomicBool::new(false),
            is_hurried: AtomicBool::new(false),
            needs_file: AtomicBool::new(false),
            is_before_exec: AtomicBool::new(false),
            asked: AtomicUsize::new(0),
            answered: AtomicUsize::new(0),
            is_ready: AtomicBool::new(false),
            wake: Condvar::new(),
            written: Barrier::new(2),
            is_over: AtomicBool::new(false),
            failure: Mutex::new(None),
            heir: OnceLock::new(),
            is_inherited: AtomicBool::new(false),
        }));
        session.start_threads()?;
        LATEST.store(ptr::from_ref(session).cast_mut(), Release);
        Ok(session)
    }

    fn start_threads(&'static self) -> io::Result<()> {
        let keeper = system::spawn(c"larder-keeper", || self.keep())?;
        self.keeper.store(Box::into_raw(Box::new(keeper)), Release);
        Ok(())
    }

    fn keeper(&self) -> Option<&Thread> {
        // SAFETY: the pointer is null, or to a handle that is never freed.
        unsafe { self.keeper.load(Acquire).as_ref() }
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

    /// How long to wait for the writer, or `None` if it is another process's.
    fn patience(&self) -> Option<Duration> {
        // `vfork` and `clone` run no fork handlers.
        match sandbox::unless_confined(process::id) {
            _ if self.is_inherited.load(Relaxed) => None,
            Some(pid) if pid != self.pid => None,
            Some(_) if !reentry::holds_lock() && !journal::JOURNAL.is_held_for_fork() => {
                Some(PATIENCE)
            }
            _ => Some(SHORT_PATIENCE),
        }
    }

    /// Says whether `is_done` came true, or the recording ended, in time.
    fn wait_until(&self, patience: Duration, is_done: impl Fn() -> bool) -> bool {
        let deadline = Instant::now() + patience;
        while !is_done() && !self.is_over.load(Acquire) {
            if Instant::now() > deadline {
                return false;
            }
            self.wake.notify_one();
            thread::nap();
        }
        true
    }

    /// Waits until all that has happened is in the file.
    pub(super) fn ask(&self, request: Request) {
        if let Some(patience) = self.patience() {
            self.needs_file.fetch_or(request == Request::File, Relaxed);
            let number = self.asked.fetch_add(1, AcqRel) + 1;
            self.wait_until(patience, || self.answered.load(Acquire) >= number);
        }
    }

    /// Has the capture copied, since the next program of this process will start the file afresh.
    pub(super) fn before_exec(&self) {
        if self.patience().is_some() {
            self.is_before_exec.store(true, Relaxed);
            self.ask(Request::Update);
        }
    }

    /// Has the writer end the capture, and says whether `wait` saw that in time.
    fn stop(&self, request: Request, wait: impl FnOnce(Duration) -> bool) -> bool {
        let is_in_time = self.patience().is_none_or(|patience| {
            self.needs_file.fetch_or(request == Request::File, Relaxed);
            self.is_hurried.fetch_or(patience < PATIENCE, Relaxed);
            self.must_stop.store(true, Release);
            self.wake.notify_one();
            wait(patience)
        });
        if !is_in_time {
            warn(format_args!(
                "the capture's end could not be written in time"
            ));
        }
        is_in_time
    }

    /// Ends the capture of a process that is about to vanish.
    pub(super) fn finish_abruptly(&self) {
        self.stop(Request::Update, |patience| {
            self.wait_until(patience, || false)
        });
    }

    /// Ends this process's recording. A second call does nothing.
    pub fn finish(&self) -> io::Result<()> {
        if let Some(heir) = self.heir.get() {
            return heir.finish();
        }
        endings::yield_to_crash();
        // In a fork, the threads are gone and the locks may be held for good.
        if self.patience().is_none() || self.is_finished.swap(true, Relaxed) {
            return Ok(());
        }
        // The threads' own ends may be forbidden, or need a lock that the caller holds.
        let may_join = !sandbox::is_confined() && !is_interrupted();
        let wait = |patience| match self.keeper() {
            Some(keeper) if may_join && !keeper.is_current() => {
                // SAFETY: `is_finished` lets one caller get here.
                unsafe { keeper.join(Some(patience)) }
            }
            _ => self.wait_until(patience, || false),
        };
        let is_in_time = self.stop(Request::File, wait);
        endings::yield_to_crash();
        if !is_in_time {
            return Err(ErrorKind::TimedOut.into());
        }
        lock(&self.failure).take().map_or(Ok(()), Err)
    }

    fn keep(&'static self) {
        let writer = system::spawn(c"larder-writer", || {
            let mut output = None;
            let outcome = panic::catch_unwind(AssertUnwindSafe(|| self.write(&mut output)));
            let panicked = || Some(io::Error::other("its writer panicked"));
            *lock(&self.failure) = outcome.map_or_else(|_| panicked(), Result::err);
            self.written.wait();
            // A filter may forbid closing the file, and ending a thread.
            if sandbox::unless_confined(|| drop(output.take())).is_none() {
                std::mem::forget(output);
                while !is_program_over() {
                    thread::sleep(LINGER);
                }
            }
        });
        let writer = writer.map_err(|error| *lock(&self.failure) = Some(error));
        if writer.is_ok() {
            self.written.wait();
        }
        if writer.is_err() || !self.pause.has_begun() {
            self.end();
        }
        // SAFETY: nothing else knows the thread.
        _ = writer.map(|writer| unsafe { writer.join(None) });
    }

    fn end(&self) {
        journal::stop();
        if let Some(error) = &*lock(&self.failure) {
            warn(format_args!(
                "the capture {:?} has stopped: {error}",
                self.path
            ));
        }
        self.is_over.store(true, Release);
    }

    fn write(&self, slot: &mut Option<Output>) -> io::Result<()> {
        let new = || Output::new(&self.path, lock(&self.file).take(), self.slice);
        *slot = Some(self.pause.take_over().unwrap_or_else(new)?);
        self.is_ready.store(true, Release);
        // Those who ask take no lock. A wake-up that is lost is repeated, or costs one turn.
        let bell = Mutex::new(());
        while !self.pause.hand_over(slot)
            && let Some(output) = slot
        {
            let timeout = output.until_next_turn();
            let is_idle = |_: &mut ()| !self.must_stop.load(Relaxed) && !self.is_asked();
            drop(self.wake.wait_timeout_while(lock(&bell), timeout, is_idle));
            let must_stop = self.must_stop.load(Acquire);
            let is_deserted = !must_stop && output.is_due() && is_program_over();
            self.needs_file.fetch_or(is_deserted, Relaxed);
            output.is_hurried = self.is_hurried.load(Relaxed);
            self.take_turn(output, must_stop || is_deserted)?;
            if must_stop || is_deserted {
                return Ok(());
            }
            output.scan(|output| {
                let must_stop = self.must_stop.load(Relaxed) || self.pause.is_wanted();
                if !must_stop && (self.is_asked() || output.until_next_turn().is_zero()) {
                    self.take_turn(output, false)?;
                }
                // A thread of the program that waits for this core gets it.
                thread::nap();
                Ok(!must_stop)
            })?;
        }
        Ok(())
    }

    fn is_asked(&self) -> bool {
        self.asked.load(Relaxed) != self.answered.load(Relaxed)
    }

    /// Writes what is due, and answers those who have asked.
    fn take_turn(&self, output: &mut Output, is_last: bool) -> io::Result<()> {
        let asked = self.asked.load(Acquire);
        let request = match is_last || asked != self.answered.load(Relaxed) {
            true if self.needs_file.load(Relaxed) => Some(Request::File),
            true => Some(Request::Update),
            false => None,
        };
        output.take_turn(request, is_last)?;
        if request.is_some() && self.is_before_exec.swap(false, Relaxed) {
            output.keep_copy(&self.family_path());
        }
        self.answered.store(asked, Release);
        Ok(())
    }
}

/// Whether all of the program's threads have ended, though the process has not.
fn is_program_over() -> bool {
    // Without `/proc`, the threads that have a heap stand for all.
    let by_heaps = || (CENTRAL.try_stats()).is_some_and(|it| it.threads as u64 <= OWN_THREADS);
    (sandbox::unless_confined(|| system::only_left(OWN_THREADS)).flatten()).unwrap_or_else(by_heaps)
}
