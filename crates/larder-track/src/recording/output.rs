//! What the writer's thread puts in the file, and when.

use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use larder_capture::{Capture, Process, Scan, Update, Writer, path_before_exec};
use larder_sys::process::warn;
use larder_sys::sandbox::unless_confined;

use super::{modules, system};
use crate::journal;
use crate::process::{self, Splitter};
use crate::scan::Scanner;

const APPEND_EVERY: Duration = Duration::from_millis(500);
/// The first appends come sooner, so that `larder run` can read the modules of a brief program
/// while it runs.
const FIRST_PAUSE: Duration = Duration::from_millis(25);
/// Most forked children call `exec` or `_exit` sooner than this, and so never get a file.
const CHILD_GRACE: Duration = Duration::from_secs(1);
/// Growth by this much is written as soon as it is seen, since the system may kill the program for it.
const URGENT_BYTES: u64 = 16 << 20;
/// An `exec` that has not ended the writer in this time has failed.
const LONGEST_EXEC: Duration = Duration::from_secs(60);
const LOOK_EVERY: Duration = Duration::from_millis(50);

/// What the writer can be asked for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Request {
    /// An update, unless a young child has no file yet and little to put in one.
    Update,
    /// An update, and so a file.
    File,
}

pub(super) struct Output {
    path: PathBuf,
    /// A forked child's is made late.
    file: Option<Writer>,
    /// Whether the program cannot reach this thread's descriptors, so that the file may stay open.
    pub(super) has_own_descriptors: bool,
    /// Until the first update.
    process: Option<Process>,
    sent: journal::Sent,
    splitter: Splitter,
    slice: Duration,
    started: Instant,
    next_slice: Instant,
    next_append: Instant,
    /// The bytes that were live or mapped at the last update.
    written_bytes: u64,
    /// Where the capture was copied to for an `exec`, which may have failed, and when.
    copy: Option<(PathBuf, Instant)>,
    /// It is away during a scan.
    scanner: Option<Scanner>,
    /// The findings that the file has.
    written_scan: Option<Scan>,
    last_turn: Instant,
    /// Whether the program will not wait long for the last update.
    pub(super) is_hurried: bool,
}

fn confined() -> io::Error {
    io::Error::other("a seccomp filter keeps it from opening the file")
}

impl Output {
    /// The calling thread is the writer.
    pub(super) fn new(path: &Path, file: Option<Writer>, slice: Duration) -> io::Result<Self> {
        let started = Instant::now();
        let new = || {
            let has_own_descriptors = system::leave_descriptor_table();
            let mut output = Self {
                path: path.to_owned(),
                file: None,
                has_own_descriptors,
                splitter: Splitter::new(has_own_descriptors),
                process: Some(system::process()),
                sent: journal::Sent::new(),
                slice,
                started,
                next_slice: started + slice,
                next_append: started + CHILD_GRACE * file.is_none().into(),
                written_bytes: live_bytes(),
                copy: None,
                scanner: Some(Scanner::new(has_own_descriptors, file.is_none())),
                written_scan: None,
                last_turn: started,
                is_hurried: false,
            };
            file.map(|file| output.adopt(file)).transpose()?;
            Ok(output)
        };
        unless_confined(new).ok_or_else(confined)?
    }

    fn adopt(&mut self, mut file: Writer) -> io::Result<()> {
        if self.has_own_descriptors {
            file.keep_open()?;
        }
        self.file = Some(file);
        Ok(())
    }

    pub(super) fn until_next_turn(&self) -> Duration {
        let next = (self.next_slice.min(self.next_append)).min(self.last_turn + LOOK_EVERY);
        let scanner = self.scanner.as_ref().filter(|_| self.file.is_some());
        let until_scan = scanner.map_or(LOOK_EVERY, Scanner::until_due);
        until_scan.min(next.saturating_duration_since(Instant::now()))
    }

    /// Makes the scans that are due. They call `pause` often, and stop if it returns false.
    pub(super) fn scan(
        &mut self,
        mut pause: impl FnMut(&mut Self) -> io::Result<bool>,
    ) -> io::Result<()> {
        let mut outcome = Ok(true);
        if let Some(mut scanner) = self.scanner.take_if(|_| self.file.is_some()) {
            scanner.scan(&mut || {
                if let Ok(true) = outcome {
                    outcome = pause(self);
                }
                matches!(outcome, Ok(true))
            });
            self.scanner = Some(scanner);
        }
        outcome.map(drop)
    }

    pub(super) fn is_due(&self) -> bool {
        Instant::now() >= self.next_append
    }

    /// Ends a time slice, and appends an update, if either is due.
    pub(super) fn take_turn(&mut self, request: Option<Request>, is_last: bool) -> io::Result<()> {
        let now = Instant::now();
        self.last_turn = now;
        if is_last || now >= self.next_slice {
            journal::end_slice();
            // After a stall, the missed slices are not made up for.
            self.next_slice = (self.next_slice + self.slice).max(now + self.slice / 2);
        }
        if now >= self.next_append
            || request.is_some_and(|request| request == Request::File || self.file.is_some())
            || live_bytes() >= self.written_bytes + URGENT_BYTES
        {
            self.append(is_last, request.is_some())?;
            self.next_append = now + (now - self.started).clamp(FIRST_PAUSE, APPEND_EVERY);
        }
        // A program that ends, or asks again, has outlived its `exec` too.
        let has_failed = |it: &mut (_, Instant)| request.is_some() || now > it.1 + LONGEST_EXEC;
        if let Some((copy, _)) = self.copy.take_if(has_failed) {
            unless_confined(|| std::fs::remove_file(copy));
        }
        modules::keep_new();
        Ok(())
    }

    /// Saves what has been written as a complete capture beside `family`, unless this is a launcher.
    pub(super) fn keep_copy(&mut self, family: &Path) {
        let totals = crate::totals();
        if self.file.is_none() || totals.frames == 0 && totals.usage.peak_bytes < URGENT_BYTES {
            return;
        }
        let copy = || {
            let mut capture = Capture::open(&self.path)?;
            let mut end = Update::default();
            end.finished = true;
            capture.apply(end)?;
            let path = path_before_exec(family, std::process::id());
            capture.save(&self.copy.insert((path, Instant::now())).0)
        };
        if let Some(Err(error)) = unless_confined(copy) {
            warn(format_args!(
                "cannot keep the capture from before exec: {error}"
            ));
        }
    }

    fn append(&mut self, is_last: bool, is_requested: bool) -> io::Result<()> {
        if self.file.is_none() {
            unless_confined(|| self.adopt(Writer::create(&self.path)?)).ok_or_else(confined)??;
        }
        let file = self.file.as_mut().ok_or_else(confined)?;
        let mut append = |update: Update| {
            let mut update = Some(update);
            let checked = unless_confined(|| update.take().map(|it| file.append(it))).flatten();
            checked.unwrap_or_else(|| file.append_unchecked(update.take().unwrap_or_default()))
        };
        let mut update = journal::take_update(&mut self.sent, &mut append)?;
        update.process = self.process.take();
        let sample = || (self.splitter).sample(update.totals.time_us, is_last || is_requested);
        update.samples.extend(unless_confined(sample).flatten());
        update.areas = self.splitter.take_update();
        self.sent.add_modules(&mut update);
        if let Some(scanner) = &mut self.scanner {
            // The figures have been taken, so the last scans do not count as the program's time.
            if is_last {
                scanner.finish(self.is_hurried);
            }
            let scan = Some(scanner.findings(|site| self.sent.site_id(site)));
            if scan != self.written_scan {
                (update.scan, self.written_scan) = (scan.clone(), scan);
            }
        }
        update.finished = is_last;
        self.written_bytes = update.totals.counts.live_bytes() + process::mapped_bytes();
        Ok(append(update)?)
    }
}

fn live_bytes() -> u64 {
    crate::totals().usage.live_bytes + process::mapped_bytes()
}
