//! Keeps a copy of one capture file up to date, whatever becomes of the file.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{mem, thread};

use serde::Serialize;

use super::{splice, thin};
use crate::file::cursor::{Cursor, has_header};
use crate::symbols::is_running;
use crate::{Capture, Error, Symbolizer};

/// A recording appends twice a second.
const SILENCE: Duration = Duration::from_millis(1500);
/// A large update takes several writes. The rest of one is awaited this often, for this long.
const TORN_TRIES: usize = 5;
const TORN_PAUSE: Duration = Duration::from_millis(10);
/// A file that is rewritten in place is short for a while. After this long, it is taken as it is.
const REWRITE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum State {
    /// There are no figures yet.
    Waiting,
    Live,
    /// The process is there, but writes nothing.
    Paused,
    /// Nothing is written, and nothing is known of the process.
    Silent,
    /// The process has gone without ending the capture.
    Crashed,
    Ended,
}

impl State {
    /// Whether no more updates are expected, so that all detail can be afforded.
    pub(super) fn is_over(self) -> bool {
        matches!(self, Self::Silent | Self::Crashed | Self::Ended)
    }
}

#[derive(Clone)]
pub(super) struct Naming {
    pub(super) symbolizer: fn(&Path) -> Symbolizer,
    pub(super) wrappers: Vec<String>,
}

/// One pass over one version of the file.
#[derive(Default)]
struct Reading {
    cursor: Cursor,
    capture: Capture,
    /// It lacks detail that the file had.
    is_thinned: bool,
    /// The file has names, so this machine's binaries are not needed.
    has_own_names: bool,
    /// How many of the sites' addresses, and how many faults, have been looked up.
    named: (usize, usize),
}

/// A reading that is to take the place of the one that is shown.
struct Successor {
    reading: Reading,
    began: Instant,
    /// The file is another one. Otherwise it is read again for its detail.
    is_rewritten: bool,
}

pub(super) struct Follower {
    pub(super) path: PathBuf,
    pub(super) naming: Naming,
    pub(super) state: State,
    pub(super) problem: Option<String>,
    pub(super) run: u64,
    pub(super) revision: u64,
    shown: Option<Reading>,
    successor: Option<Successor>,
    holds: Vec<Range<u64>>,
    symbolizer: Symbolizer,
    /// The modules that gave no names, with the reasons.
    unusable: BTreeMap<String, String>,
    /// When the program last wrote, and when the last read began.
    written_at: Instant,
    polled_at: Option<Instant>,
    was_seen_running: bool,
}

/// No two followers share a run or a revision.
fn next_number() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Relaxed) + 1
}

/// None until the file is there and has its header. It is never kept open, since on Windows that
/// would put off the writer's rewrite.
pub(super) fn open(path: &Path) -> Result<Option<File>, Error> {
    // Opening a pipe would wait for a writer.
    let opened = fs::metadata(path).and_then(|it| match it.is_file() {
        true => File::open(path),
        false => Err(io::Error::other("not a regular file")),
    });
    match opened {
        Ok(file) => Ok(has_header(&file)?.then_some(file)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error.into()),
    }
}

impl Reading {
    /// Takes in what the file has gained, and notes in `has_grown` whether it has.
    fn advance(
        &mut self,
        file: &File,
        holds: &[Range<u64>],
        is_whole: bool,
        has_grown: &mut bool,
    ) -> Result<(), Error> {
        self.capture.pins = holds.iter().flat_map(|it| [it.start, it.end]).collect();
        let (mut has_more, mut limit) = (false, thin::next_limit(&self.capture));
        for _ in 0..TORN_TRIES {
            let ends_whole = self.cursor.advance(file, |update| {
                self.has_own_names |= !update.symbols.is_empty();
                self.capture.apply(update)?;
                (has_more, *has_grown) = (true, true);
                if !is_whole && self.capture.rows > limit {
                    self.is_thinned |= thin::windows(&mut self.capture);
                    limit = thin::next_limit(&self.capture);
                }
                Ok(())
            })?;
            if ends_whole || !has_more {
                break;
            }
            thread::sleep(TORN_PAUSE);
        }
        Ok(())
    }

    fn has_figures(&self) -> bool {
        !self.capture.level().is_empty() || self.capture.is_complete()
    }

    fn is_same_run(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other].map(|reading| {
            let process = reading.capture.process();
            process.map(|it| (it.pid, it.started_at, it.run, &it.command))
        });
        ours.is_some() && ours == theirs
    }

    /// Whether it has all that `earlier` has, under the same ids.
    fn continues(&self, earlier: &Self) -> bool {
        let (now, then) = (&self.capture, &earlier.capture);
        let end = |it: &Capture| it.windows().last().map(|last| last.end_us);
        self.is_same_run(earlier)
            && end(now) >= end(then)
            && now.modules().starts_with(then.modules())
            && now.sites().len() >= then.sites().len()
            && now.categories().len() >= then.categories().len()
            && now.named_threads().len() >= then.named_threads().len()
    }
}

impl Follower {
    pub(super) fn new(path: &Path, naming: Naming) -> Self {
        Self {
            path: path.to_owned(),
            symbolizer: (naming.symbolizer)(path),
            naming,
            state: State::Waiting,
            problem: None,
            run: 0,
            revision: 0,
            shown: None,
            successor: None,
            holds: Vec::new(),
            unusable: BTreeMap::new(),
            written_at: Instant::now(),
            polled_at: None,
            was_seen_running: false,
        }
    }

    pub(super) fn capture(&self) -> Option<&Capture> {
        self.shown.as_ref().map(|it| &it.capture)
    }

    pub(super) fn has_marked_frames(&self) -> bool {
        let first = self.capture().and_then(|it| it.frames().first());
        first.is_some_and(|it| !it.is_slice)
    }

    pub(super) fn warnings(&self) -> impl Iterator<Item = String> {
        let unusable = self.unusable.iter();
        unusable.map(|(module, reason)| format!("there are no names from {module}: {reason}"))
    }

    /// Reads on. `holds` stay exact, and `has_ended` says that the process is known to have gone.
    pub(super) fn poll(&mut self, holds: &[Range<u64>], has_ended: bool) {
        let earlier = mem::replace(&mut self.holds, holds.to_vec());
        let lacks_detail = |reading: &Reading| {
            let mut new = holds.iter().filter(|it| !earlier.contains(it));
            reading.is_thinned && new.any(|it| !thin::has_detail(&reading.capture, it))
        };
        let reads_again = self.shown.as_ref().is_some_and(lacks_detail);
        self.update(reads_again, false);

        let was_over = self.state.is_over();
        self.state = self.judge(has_ended);
        if self.state.is_over() != was_over {
            self.revision = next_number();
        }
        let is_thinned = self.shown.as_ref().is_some_and(|it| it.is_thinned);
        if self.state.is_over() && is_thinned && self.problem.is_none() {
            self.update(true, true);
        }
    }

    fn judge(&self, has_ended: bool) -> State {
        // Time that was spent here says nothing of the program.
        let silence = self.polled_at.map(|it| it.duration_since(self.written_at));
        match self.capture() {
            None => State::Waiting,
            Some(capture) if capture.is_complete() => State::Ended,
            Some(_) if has_ended => State::Crashed,
            Some(_) if silence < Some(SILENCE) => State::Live,
            Some(capture) if capture.process().is_some_and(is_running) => State::Paused,
            Some(_) if self.was_seen_running => State::Crashed,
            Some(_) => State::Silent,
        }
    }

    /// With `is_whole` it keeps all that `larder report` would.
    fn update(&mut self, reads_again: bool, is_whole: bool) {
        let time = |this: &Self| (this.run, this.capture().map(|it| it.totals().time_us));
        let (then, had_marks) = (time(self), self.has_marked_frames());
        let (polled_at, mut has_changed) = (self.polled_at.replace(Instant::now()), false);
        let read = self.read(reads_again, is_whole, &mut has_changed);
        self.problem = read.err().map(|error| error.to_string());
        if !has_changed {
            return;
        }
        self.revision = next_number();
        if time(self) != then {
            self.note_writing(polled_at);
            if !is_whole && let Some(shown) = &mut self.shown {
                shown.is_thinned |= thin::all(&mut shown.capture, &self.holds);
            }
        }
        // The time slices before the first frame have become part of it.
        if self.has_marked_frames() != had_marks {
            self.run = next_number();
        }
        self.add_names();
    }

    fn read(
        &mut self,
        reads_again: bool,
        is_whole: bool,
        has_changed: &mut bool,
    ) -> Result<(), Error> {
        let Some(file) = open(&self.path)? else {
            return match self.shown.is_some() && !self.path.exists() {
                true => Err(io::Error::other("the file has been deleted").into()),
                false => Ok(()),
            };
        };
        let fits = |reading: &Reading| reading.cursor.belongs_to(&file);
        let is_rewritten = !self.shown.as_ref().is_some_and(fits);
        if let Some(shown) = self
            .shown
            .as_mut()
            .filter(|_| !is_rewritten && !reads_again)
        {
            self.successor = None;
            return shown.advance(&file, &self.holds, is_whole, has_changed);
        }

        let begun = self.successor.take().filter(|it| fits(&it.reading));
        let mut next = begun.unwrap_or_else(|| Successor {
            reading: Reading::default(),
            began: Instant::now(),
            is_rewritten,
        });
        let read = (next.reading).advance(&file, &self.holds, is_whole, &mut false);
        let is_behind = |shown: &Reading| {
            let is_growing = !next.reading.capture.is_complete() && next.began.elapsed() < REWRITE;
            is_growing && next.reading.is_same_run(shown) && !next.reading.continues(shown)
        };
        if next.reading.has_figures() && !self.shown.as_ref().is_some_and(is_behind) {
            self.show(next, is_whole);
            *has_changed = true;
        } else {
            self.successor = Some(next);
        }
        read
    }

    fn show(&mut self, successor: Successor, is_whole: bool) {
        let mut next = successor.reading;
        match self.shown.take().filter(|it| next.continues(it)) {
            Some(mut old) => {
                if !next.has_own_names {
                    next.capture.symbols = mem::take(&mut old.capture.symbols);
                    let [now, then] = [&next, &old].map(|it| it.capture.sites().addresses());
                    next.named = if now.starts_with(then) {
                        old.named
                    } else {
                        (0, 0)
                    };
                }
                // A rewrite merges frames with no regard to what the user is looking at.
                if successor.is_rewritten && !is_whole {
                    next.is_thinned |= old.is_thinned;
                    splice::continue_from(&mut next.capture, old.capture);
                } else {
                    splice::restore_pins(&mut next.capture, &old.capture);
                }
            }
            None => {
                // Its binaries may have been rebuilt.
                self.symbolizer = (self.naming.symbolizer)(&self.path);
                self.unusable.clear();
                (self.run, self.was_seen_running) = (next_number(), false);
            }
        }
        if !is_whole {
            next.is_thinned |= thin::all(&mut next.capture, &self.holds);
        }
        next.capture.wrappers = self.naming.wrappers.clone();
        self.shown = Some(next);
    }

    /// The file's own time tells best, but its clock may be another machine's.
    fn note_writing(&mut self, polled_at: Option<Instant>) {
        let modified = fs::metadata(&self.path).and_then(|it| it.modified());
        let age = modified.ok().and_then(|it| it.elapsed().ok());
        let most = polled_at.map_or(Duration::MAX, |it| it.elapsed());
        let now = Instant::now();
        self.written_at = (now.checked_sub(age.unwrap_or_default().min(most))).unwrap_or(now);
        let process = self.capture().and_then(Capture::process);
        self.was_seen_running = self.was_seen_running || process.is_some_and(is_running);
    }

    fn add_names(&mut self) {
        let Some(shown) = self.shown.as_mut().filter(|it| !it.has_own_names) else {
            return;
        };
        let capture = &mut shown.capture;
        let all = (capture.sites().addresses().len(), capture.faults().len());
        let done = mem::replace(&mut shown.named, all);
        if done != all {
            match self.symbolizer.symbolize_after(capture, done.0) {
                Ok(naming) => self.unusable.extend(naming.unusable),
                Err(error) => self.problem = Some(error.to_string()),
            }
        }
    }
}
