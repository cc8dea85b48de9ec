//! A capture that is followed while it is written, and the updates that its page asks for.
//!
//! It works only when it is asked, and reads nothing but the file, so the program never notices it.

mod family;
mod follower;
mod splice;
mod thin;
mod wanted;

use std::collections::VecDeque;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;

use serde::Serialize;

use crate::page::live::{self, Figures};
use crate::{Analysis, Capture, Error, Symbolizer};
use family::Family;
use follower::{Naming, State};

/// So many of the latest ranges and baselines stay exact, for Back and for a second tab.
const HOLDS: usize = 8;

/// What the page asks.
#[derive(Debug, Default)]
pub struct Question {
    /// The revision that it already has.
    seen: Option<u64>,
    /// How many frames had ended when the baseline was set.
    baseline: Option<u64>,
    /// The frames that the user is looking at: on the timeline, and last of all in the ranking.
    held: Vec<Range<u64>>,
    search: String,
}

impl Question {
    /// Reads the names and values of a query such as `seen=7&baseline=600&held=10-20`.
    pub fn parse(
        query: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
    ) -> Option<Self> {
        let mut this = Self::default();
        for (name, value) in query {
            match (name.as_ref(), value.as_ref()) {
                ("search", words) => this.search = words.into(),
                ("seen", number) => this.seen = Some(number.parse().ok()?),
                ("baseline", number) => this.baseline = Some(number.parse().ok()?),
                ("held", range) if this.held.len() < HOLDS / 2 => {
                    let (start, end) = range.split_once('-')?;
                    this.held.push(start.parse().ok()?..end.parse().ok()?);
                }
                _ => return None,
            }
        }
        Some(this)
    }
}

/// `page/web/live.js` reads it.
#[derive(Serialize)]
struct Answer<'a> {
    state: State,
    file: String,
    /// Why the file cannot be read further.
    problem: Option<String>,
    /// How the program ended, as far as `larder run` knows.
    ending: Option<&'a str>,
    /// It changes when frame numbers come to mean other frames.
    run: u64,
    /// It changes with the figures.
    revision: u64,
    /// None if there are none yet, or the page has them.
    figures: Option<Figures<'a>>,
}

/// Follows one capture file.
pub struct Watch {
    family: Family,
    /// The latest is last. A baseline is an empty range.
    holds: VecDeque<Range<u64>>,
}

impl Watch {
    /// The file need not exist. It fails if the file is something other than a capture.
    pub fn new(
        path: &Path,
        symbolizer: fn(&Path) -> Symbolizer,
        wrappers: &[String],
    ) -> Result<Self, Error> {
        follower::open(path)?;
        let naming = Naming {
            symbolizer,
            wrappers: wrappers.to_vec(),
        };
        Ok(Self {
            family: Family::new(path, naming),
            holds: VecDeque::new(),
        })
    }

    /// Writes the page, which holds no figures and asks for them at `update`.
    pub fn write_page(out: &mut impl Write) -> io::Result<()> {
        live::write_page(out)
    }

    /// Reads what the file has gained, and answers in JSON.
    pub fn write_update(
        &mut self,
        question: &Question,
        ending: Option<&str>,
        out: impl Write,
    ) -> io::Result<()> {
        let baseline = question.baseline.map(|frames| frames..frames);
        for range in question.held.iter().cloned().chain(baseline) {
            self.holds.retain(|it| *it != range);
            self.holds.push_back(range);
        }
        self.holds.drain(..self.holds.len().saturating_sub(HOLDS));

        let follower = self
            .family
            .poll(self.holds.make_contiguous(), ending.is_some());
        let is_over = follower.state.is_over();
        let is_partial = |it: &&Capture| !is_over && it.sites().len() > live::STACKS;
        let partial = follower.capture().filter(is_partial);
        let wishes = partial.map(|_| (&question.search, question.held.last()));
        let inputs = (follower.revision, question.baseline, wishes);
        // JavaScript's numbers have 53 bits.
        let revision = BuildHasherDefault::<DefaultHasher>::new().hash_one(inputs) >> 11;

        let unseen = follower
            .capture()
            .filter(|_| question.seen != Some(revision));
        let analysis = unseen.map(Analysis::new);
        let figures = analysis.as_ref().map(|analysis| {
            let wanted = partial.map_or(Vec::new(), |it| wanted::sites(it, question));
            let mut figures = Figures::new(analysis, is_over, &wanted, question.baseline);
            figures.warn(follower.warnings());
            figures
        });
        let answer = Answer {
            state: follower.state,
            file: follower.path.display().to_string(),
            problem: follower.problem.clone(),
            ending,
            run: follower.run,
            revision,
            figures,
        };
        Ok(serde_json::to_writer(out, &answer)?)
    }
}
