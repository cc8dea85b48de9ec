//! The thread that takes snapshots, names and analyses them. It works only when it is asked.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use larder::track::{self, Recording};
use larder_capture::Capture;

use super::names::Names;
use super::sheets::{Sheet, Topic};
use super::sites::{Comparison, Order, Ranking, Snapshot};
use crate::worker::Desk;

const SHORTEST_REST: Duration = Duration::from_secs(1);
/// After each analysis it rests this many times as long, and so takes at most a tenth of a core.
const REST_PER_WORK: u32 = 9;

pub(crate) enum Question {
    Rank(Order),
    Sheet(Topic),
    Compare,
    SetBaseline,
    ClearBaseline,
    Save(PathBuf),
    Record(PathBuf),
    StopRecording,
}

pub(crate) enum Finding {
    Ranking(Ranking),
    Sheet(Sheet),
    /// `None` if there is no baseline.
    Comparison(Option<Comparison>),
    Saved(PathBuf),
    Recording(PathBuf),
    Failure(String),
}

pub(crate) struct Answer {
    pub(crate) finding: Finding,
    pub(crate) is_recording: bool,
    /// When it may be asked again, unless the user does the asking.
    pub(crate) rested_at: Instant,
}

#[derive(Default)]
struct Analyst {
    is_closed: Arc<AtomicBool>,
    names: Names,
    /// Time spent on new names, which is not spent again and so earns no rest.
    learning: Duration,
    /// The last that was ranked or made into a sheet.
    last_ranked: Option<Snapshot>,
    baseline: Option<Snapshot>,
    recording: Option<Recording>,
    /// The file of the last recording.
    recorded: PathBuf,
}

/// `path`, or if that is taken, the first of `name-2.larder`, `name-3.larder` and so on that is not.
fn unused(path: &Path) -> PathBuf {
    let (mut candidate, mut number) = (path.to_owned(), 1);
    while candidate.is_file() {
        number += 1;
        let mut name = path.file_stem().unwrap_or_default().to_owned();
        name.push(format!("-{number}"));
        candidate = path
            .with_file_name(name)
            .with_added_extension(path.extension().unwrap_or_default());
    }
    candidate
}

impl Analyst {
    fn snapshot(&mut self) -> Result<Snapshot, Box<dyn Error>> {
        self.read(|| Ok(track::snapshot()?))
    }

    fn read(
        &mut self,
        read: impl FnOnce() -> Result<Capture, Box<dyn Error>>,
    ) -> Result<Snapshot, Box<dyn Error>> {
        let (time, frames) = (Instant::now(), track::totals().frames);
        let mut capture = read()?;
        let started = Instant::now();
        self.names.learn(&capture, &self.is_closed);
        self.learning = started.elapsed();
        self.names.give_to(&mut capture)?;
        Ok(Snapshot {
            capture,
            time,
            frames,
        })
    }

    fn answer(&mut self, question: &Question) -> Result<Finding, Box<dyn Error>> {
        Ok(match question {
            Question::Rank(order) => {
                let now = self.snapshot()?;
                let ranking = Ranking::new(*order, self.last_ranked.as_ref(), &now);
                self.last_ranked = Some(now);
                Finding::Ranking(ranking)
            }
            Question::Sheet(topic) if topic.needs_recording() => {
                let path = self.recorded.clone();
                let recorded = self.read(|| Ok(Capture::open(path)?))?;
                Finding::Sheet(Sheet::of(*topic, None, &recorded))
            }
            Question::Sheet(topic) => {
                let now = self.snapshot()?;
                let sheet = Sheet::of(*topic, self.last_ranked.as_ref(), &now);
                self.last_ranked = Some(now);
                Finding::Sheet(sheet)
            }
            Question::Record(path) => {
                let path = unused(&std::path::absolute(path)?);
                self.recording = Some(Recording::start(&path)?);
                self.recorded.clone_from(&path);
                Finding::Recording(path)
            }
            Question::StopRecording => {
                self.recording.take().map(Recording::finish).transpose()?;
                Finding::Saved(self.recorded.clone())
            }
            Question::Compare => {
                let now = self
                    .baseline
                    .is_some()
                    .then(|| self.snapshot())
                    .transpose()?;
                let both = self.baseline.as_ref().zip(now.as_ref());
                Finding::Comparison(both.map(|(baseline, now)| Comparison::new(baseline, now)))
            }
            Question::SetBaseline => {
                let now = self.snapshot()?;
                let baseline = &*self.baseline.insert(now);
                Finding::Comparison(Some(Comparison::new(baseline, baseline)))
            }
            Question::ClearBaseline => {
                self.baseline = None;
                Finding::Comparison(None)
            }
            Question::Save(path) => {
                let capture = self.snapshot()?.capture;
                let path = unused(&std::path::absolute(path)?);
                capture.save(&path)?;
                Finding::Saved(path)
            }
        })
    }
}

pub(crate) fn serve(desk: Desk<Question, Answer>) {
    let mut analyst = Analyst {
        is_closed: desk.is_closed.clone(),
        ..Analyst::default()
    };
    for question in desk.questions {
        // A capture that was asked for is written even if the editor is closing.
        if desk.is_closed.load(Relaxed) && !matches!(question, Question::Save(_)) {
            continue;
        }
        let started = Instant::now();
        let finding = analyst.answer(&question).unwrap_or_else(|error| {
            Finding::Failure(match &question {
                Question::Save(path) => format!("Cannot save {}: {error}", path.display()),
                Question::Record(path) => format!("Cannot record to {}: {error}", path.display()),
                Question::StopRecording => format!("The recording has failed: {error}"),
                Question::Sheet(topic) if topic.needs_recording() => {
                    format!("Cannot read the recording: {error}")
                }
                _ => format!("Cannot take a snapshot: {error}"),
            })
        });
        let work = started
            .elapsed()
            .saturating_sub(std::mem::take(&mut analyst.learning));
        let rested_at = Instant::now() + SHORTEST_REST.max(work * REST_PER_WORK);
        _ = desk.answers.send(Answer {
            finding,
            is_recording: analyst.recording.is_some(),
            rested_at,
        });
    }
}
