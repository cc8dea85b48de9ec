//! The options that concern the tracker, and the capture files that they ask for.

use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Acquire;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use larder_capture::{Error, Symbolizer, Writer, child_path, children_of_run, note_run};
use larder_protocol::{FrameFunction, Page};

use super::signals::spawn_without_signals;
use super::{BAD_OPTION, Failure, say};

const SHORTEST_SLICE: Duration = Duration::from_millis(1);
const LONGEST_SLICE: Duration = Duration::from_secs(3600);
/// After a longer run, the time that naming takes hardly counts.
const READ_AHEAD_FOR: Duration = Duration::from_secs(30);
const FIRST_PAUSE: Duration = Duration::from_millis(30);

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// How much to track: off, categories, sampled, full or guard [default: full with -o or --watch, else categories]
    #[arg(long, value_name = "LEVEL", env = "LARDER_TRACK")]
    #[arg(value_parser = parse_level)]
    track: Option<&'static str>,

    /// Write a capture to FILE; each child process gets its own beside it
    #[arg(short, long, value_name = "FILE", group = "recording")]
    pub output: Option<PathBuf>,

    /// The length of a time slice where the program presents no frames, such as 50ms or 2s
    #[arg(long, value_name = "DURATION", value_parser = parse_slice, requires = "recording")]
    pub slice: Option<Duration>,

    /// End a frame at each call of this function, such as game_tick or Game::update, instead of at presents
    #[arg(long, value_name = "NAME", value_parser = parse_function)]
    pub frame_function: Option<String>,

    /// How many calls of each stack to keep, from 12 to 64
    #[arg(long, value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u8).range(12..=64))]
    pub stack_depth: Option<u8>,
}

impl Options {
    /// The level, if it suits the other options.
    pub fn level(&self, is_in_region: bool) -> Result<&'static str, Failure> {
        match (self.track.filter(|level| !level.is_empty()), is_in_region) {
            (None | Some("off"), true) => Ok("off"),
            (Some(level), true) => Err(Failure {
                code: BAD_OPTION,
                message: format!(
                    "--track or LARDER_TRACK asks for {level}, but the tracker cannot follow blocks \
                     in a region; use --track off, or leave --region out"
                ),
            }),
            (Some("off"), false) if self.output.is_some() => {
                let message = "a capture needs tracking, but the level is off";
                Err(Failure::own(message.into()))
            }
            (Some(level), false) => Ok(level),
            (None, false) if self.output.is_some() => Ok("full"),
            // The summary shows no stacks.
            (None, false) => Ok("categories"),
        }
    }

    /// The function may be in a child or a plugin, so this is known only at the end.
    pub fn warn_of_missing_frames(&self, page: &Page) {
        let Some(name) = &self.frame_function else {
            return;
        };
        match page.frame_function.load(Acquire) {
            0 => say(format_args!(
                "the frame function {name:?} was not found; give its full name, such as \
                 Game::update, and do not strip or inline it"
            )),
            stage if stage == FrameFunction::Patched as u32 => say(format_args!(
                "the frame function {name:?} was never called; the compiler may have inlined it"
            )),
            _ => {}
        }
    }
}

fn parse_function(text: &str) -> Result<String, &'static str> {
    if !cfg!(target_arch = "x86_64") {
        return Err("a frame function can be named only on x86-64");
    }
    match text.trim() {
        name if name.is_empty() || name.contains('\n') => Err("expected a function's name"),
        name => Ok(name.into()),
    }
}

/// As the library reads `LARDER_TRACK`: in any case, and an empty value is no value.
fn parse_level(text: &str) -> Result<&'static str, &'static str> {
    if text.is_empty() {
        return Ok("");
    }
    let text = text.trim();
    let mut levels = ["off", "categories", "sampled", "full", "guard"].into_iter();
    let level = levels.find(|level| level.eq_ignore_ascii_case(text));
    level.ok_or("the levels are off, categories, sampled, full and guard")
}

fn parse_slice(text: &str) -> Result<Duration, &'static str> {
    const EXPECTED: &str = "expected a number and a unit, such as 50ms, 0.5s or 1min";
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).ok_or(EXPECTED)?);
    let seconds = match unit {
        "ms" => 1e-3,
        "s" => 1.0,
        "min" => 60.0,
        _ => return Err(EXPECTED),
    };
    let number: f64 = number.trim().parse().map_err(|_| EXPECTED)?;
    (Duration::try_from_secs_f64(number * seconds).ok())
        .filter(|slice| (SHORTEST_SLICE..=LONGEST_SLICE).contains(slice))
        .ok_or("a slice lasts from 1ms to 60min")
}

/// The program's capture and its children's.
pub struct Captures {
    /// Absolute, since the program may change its working folder.
    pub path: PathBuf,
    /// Tells this run's files from those that an earlier one left.
    pub run: u64,
}

impl Captures {
    /// Makes the empty capture, so that a bad path stops the run before it starts.
    pub fn create(options: &Options) -> Result<Option<Self>, Failure> {
        let Some(path) = &options.output else {
            return Ok(None);
        };
        let create = || -> Result<Self, Error> {
            let path = Writer::create(path)?.path().to_owned();
            let run = RandomState::new().hash_one(&path).max(1);
            read_ahead(path.clone());
            Ok(Self { path, run })
        };
        let refuse = |error| Failure::own(format!("cannot write a capture to {path:?}: {error}"));
        create().map(Some).map_err(refuse)
    }

    /// The IDs of the other processes that have left a capture.
    pub fn children(&self) -> Vec<u32> {
        children_of_run(&self.path, self.run)
    }

    /// Adds what is known once the program has ended.
    pub fn finish(&self, children: &[u32], peak_resident: u64) {
        let path = &self.path;
        if let Err(error) = note_run(path, children, peak_resident) {
            say(format_args!("cannot complete {path:?}: {error}"));
        }
        embed_names(path);
        for &pid in children {
            embed_names(&child_path(path, pid));
        }
    }
}

/// One for the whole run, so that a module is read once for all captures.
fn symbolizer() -> MutexGuard<'static, Symbolizer> {
    static SYMBOLIZER: LazyLock<Mutex<Symbolizer>> =
        LazyLock::new(|| Mutex::new(crate::input::symbolizer(Path::new(""))));
    SYMBOLIZER.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Reads the modules in a capture's stacks while the program runs, at growing intervals.
fn read_ahead(path: PathBuf) {
    let started = Instant::now();
    let watch = move || {
        while started.elapsed() < READ_AHEAD_FOR {
            thread::sleep(FIRST_PAUSE.max(started.elapsed() / 2));
            // Whatever fails here is tried again, and reported, when the names are embedded.
            let _ = symbolizer().prepare(&path);
        }
    };
    let _ = spawn_without_signals(watch);
}

/// Writes the names of its sites into a capture. Without them it is still good.
fn embed_names(path: &Path) {
    match crate::progress::during("looking up names", || symbolizer().embed(path)) {
        // A child that outlives the run keeps its file.
        Ok(_) | Err(Error::InUse(_)) => {}
        Err(error) => say(format_args!("cannot add names to {path:?}: {error}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slices_have_a_unit_and_a_range() {
        for (text, ms) in [
            ("1ms", 1),
            ("50 ms", 50),
            ("0.5s", 500),
            ("60min", 3_600_000),
        ] {
            assert_eq!(parse_slice(text), Ok(Duration::from_millis(ms)));
        }
        for text in [
            "", "5", "s", "0s", "-1s", "0.9ms", "61min", "1h", "1e3s", "NaNs",
        ] {
            assert!(parse_slice(text).is_err(), "{text}");
        }
    }
}
