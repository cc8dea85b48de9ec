//! What was live at one moment, in rows that add up to the total.

use std::cmp::Reverse;

use serde::Serialize;

use super::estimate::{Amount, Estimates};
use super::instant::Instant;
use super::live::Live;
use super::{Analysis, Origin, SelectionError, StackFrame};
use crate::units::Count;
use crate::{Capture, Counts};

/// What was live at one moment. The bytes of `callers` add up to `live_bytes`. Those of `categories`
/// add up to that and `charged_outside_bytes`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Moment {
    /// How it was chosen.
    pub kind: MomentKind,
    /// Which it is, in words, such as "the end of frame 7".
    pub description: String,
    /// The frame that the figures are from. None at the end, and for a peak from before the recording.
    pub frame: Option<u64>,
    /// The time that they are from. A peak came by then, in the same frame.
    pub time_us: Option<u64>,
    /// Why the figures are not quite those of the moment that was asked for. Usually there is none.
    pub notes: Vec<String>,
    /// All usable bytes of the heap.
    pub live_bytes: u64,
    /// How far that may be off. It is zero but for a peak below level `full`.
    pub live_bytes_error: u64,
    /// All blocks. They are unknown for a peak below level `full` that lies inside a frame.
    pub live_blocks: Option<u64>,
    /// The bytes that were charged to categories and lie in no block of the heap, as on a GPU.
    pub charged_outside_bytes: u64,
    /// Every category that held something, the largest first.
    pub categories: Vec<MomentCategory>,
    /// The top real callers in requested bytes, and then rows for all the rest.
    pub callers: Vec<MomentCaller>,
    /// The top sites.
    pub sites: Vec<MomentSite>,
}

/// How a moment was chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum MomentKind {
    /// The most bytes were live.
    Peak,
    /// The capture ends.
    End,
    /// A frame ended.
    Frame,
    /// A mark was made.
    Mark,
    /// By the clock.
    Time,
}

/// What a row of a moment stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Part {
    /// The category, caller or site that it names.
    Named,
    /// The callers that are too small to be listed, or have too few samples.
    Others,
    /// Blocks that were allocated while no stacks were taken, with their categories' rounding.
    NoStack,
    /// Usable bytes beyond those that were requested.
    Rounding,
    /// Rounding, and what the estimates from samples are off by. It may be negative.
    Sampling,
    /// What threads had not finished counting, with any rounding. It may be negative.
    InFlight,
}

/// The figures of a moment's row.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Holding {
    /// What the row stands for.
    pub part: Part,
    /// Its bytes. Only a part that says so may be negative.
    pub live_bytes: i64,
    /// How far that may be off.
    pub live_bytes_error: u64,
    /// Its blocks, if it stands for a known number.
    pub live_blocks: Option<u64>,
    /// How far that may be off.
    pub live_blocks_error: u64,
}

/// A category at a moment.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct MomentCategory {
    /// Its name.
    pub name: String,
    /// How many of its bytes were charged to it.
    pub charged_bytes: u64,
    /// What it held.
    #[serde(flatten)]
    pub holding: Holding,
}

/// A real caller at a moment.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct MomentCaller {
    /// What it held.
    #[serde(flatten)]
    pub holding: Holding,
    /// Where it is. A row for the rest has only `caller`, which says what it is.
    #[serde(flatten)]
    pub origin: Origin,
}

/// A site at a moment.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct MomentSite {
    /// Its id in the capture.
    pub id: u32,
    /// Its category's name.
    pub category: String,
    /// What it held.
    #[serde(flatten)]
    pub holding: Holding,
    /// Innermost first.
    pub stack: Vec<StackFrame>,
    /// Where its real caller is in `stack`.
    pub caller_index: usize,
}

impl Holding {
    fn new(part: Part, bytes: i128, blocks: Option<u64>) -> Self {
        Self {
            part,
            live_bytes: bytes.clamp(i64::MIN.into(), i64::MAX.into()) as i64,
            live_bytes_error: 0,
            live_blocks: blocks,
            live_blocks_error: 0,
        }
    }
}

fn row_for_rest(holding: Holding, words: &str) -> MomentCaller {
    let mut origin = Origin::of_category("");
    origin.caller = format!("({words})");
    MomentCaller { holding, origin }
}

/// Gives sites their figures and errors.
struct Scale<'a> {
    live: &'a Live,
    /// None if nothing was sampled.
    estimates: Option<Estimates<'a>>,
}

impl Scale<'_> {
    /// Says too whether enough samples stand behind it.
    fn weigh(&self, part: Part, sites: &[u32]) -> (Holding, bool) {
        let mut sum = Counts::default();
        for held in sites.iter().map(|&site| &self.live.sites[site as usize]) {
            sum.add(&Counts::new(held.live_blocks(), 0, held.live_bytes(), 0));
        }
        let (blocks, bytes) = (sum.live_blocks(), sum.live_bytes());
        let mut holding = Holding::new(part, bytes.into(), Some(blocks));
        let Some(estimates) = &self.estimates else {
            return (holding, true);
        };
        let each = sites.iter().map(|&site| {
            let held = &self.live.sites[site as usize];
            estimates.held(&[site], held.live_blocks(), held.live_bytes())
        });
        let mut amount: Amount = each.sum();
        amount.bytes.unseen = amount.bytes.unseen.min(self.live.bytes as f64);
        holding.live_bytes_error = amount.bytes.whole_error();
        holding.live_blocks_error = amount.blocks.whole_error();
        (holding, amount.bytes.is_reliable())
    }
}

fn categories(capture: &Capture, live: &Live) -> Vec<MomentCategory> {
    let each = live.with_charges().zip(capture.categories()).enumerate();
    let held = each.filter(|(_, (counts, _))| counts.live_bytes() > 0);
    let mut rows = Vec::from_iter(held.map(|(id, (counts, category))| {
        let blocks = live.is_exact.then(|| counts.live_blocks());
        let mut holding = Holding::new(Part::Named, counts.live_bytes().into(), blocks);
        holding.live_bytes_error = live.error(capture, Some(id));
        let name = category.name.clone();
        let charged_bytes = live.charges[id].charged_bytes;
        MomentCategory {
            name,
            charged_bytes,
            holding,
        }
    }));
    rows.sort_by_key(|row| Reverse(row.holding.live_bytes));
    let named: i128 = rows
        .iter()
        .map(|it| i128::from(it.holding.live_bytes))
        .sum();
    let rest = i128::from(live.bytes) + i128::from(live.charged_outside()) - named;
    if rest != 0 {
        let mut holding = Holding::new(Part::InFlight, rest, None);
        holding.live_bytes_error = live.error(capture, None);
        let name = "(not yet counted in a category)".into();
        rows.push(MomentCategory {
            name,
            charged_bytes: 0,
            holding,
        });
    }
    rows
}

fn uncategorised(live: &Live) -> i128 {
    let each = live.categories.iter();
    i128::from(live.bytes) - each.map(|it| i128::from(it.live_bytes())).sum::<i128>()
}

/// What each category holds beyond its sites, added up by the reason for it.
fn remainders(capture: &Capture, live: &Live) -> Vec<(Part, i128)> {
    // For each category: its sites' blocks and bytes, and all the blocks that they ever allocated.
    let mut of_sites = vec![[0i128; 3]; live.categories.len()];
    let sites = capture.sites().iter().zip(capture.site_stats());
    for ((site, stats), held) in sites.zip(&live.sites) {
        let figures = [
            held.live_blocks(),
            held.live_bytes(),
            stats.counts.allocations,
        ];
        let sums = of_sites[site.category() as usize].iter_mut();
        sums.zip(figures)
            .for_each(|(sum, it)| *sum += i128::from(it));
    }
    let loose = match capture.sites().is_empty() {
        true => Part::NoStack,
        false if capture.is_estimated() => Part::Sampling,
        false => Part::InFlight,
    };
    let mut sums = std::collections::BTreeMap::from([(loose, uncategorised(live))]);
    let categories = live.categories.iter().zip(capture.categories());
    for ((held, category), [blocks, bytes, allocations]) in categories.zip(of_sites) {
        let rest = i128::from(held.live_bytes()) - bytes;
        let more_blocks = i128::from(held.live_blocks()) - blocks;
        let lacks_stacks = i128::from(category.counts.allocations) > allocations;
        let part = match loose {
            Part::InFlight if rest < 0 => loose,
            Part::InFlight if lacks_stacks && (more_blocks > 0 || !live.is_exact) => Part::NoStack,
            Part::InFlight if more_blocks == 0 || !live.is_exact => Part::Rounding,
            _ => loose,
        };
        *sums.entry(part).or_default() += rest;
    }
    sums.into_iter().filter(|&(_, bytes)| bytes != 0).collect()
}

impl Analysis<'_> {
    /// What was live at a moment, with at most `top` callers and sites.
    ///
    /// The moment is `peak`, `end`, a frame's number for that frame's end, a time such as `2.5s`, or
    /// the name of one mark.
    pub fn at(&self, moment: &str, top: usize) -> Result<Moment, SelectionError> {
        Ok(self.moment(Instant::find(self.capture, moment)?, top))
    }

    pub(crate) fn at_peak(&self, top: usize) -> Option<Moment> {
        Some(self.moment(Instant::peak(self.capture)?, top))
    }

    fn moment(&self, instant: Instant, top: usize) -> Moment {
        let (capture, live) = (self.capture, &instant.live);
        let estimates = capture.is_estimated().then(|| Estimates::of_run(capture));
        let scale = Scale { live, estimates };
        let blocks = live.categories.iter().map(Counts::live_blocks);
        Moment {
            kind: instant.kind,
            frame: live.frame,
            time_us: live.time_us,
            live_bytes: live.bytes,
            live_bytes_error: live.error(capture, None),
            live_blocks: live.is_exact.then(|| blocks.fold(0, u64::saturating_add)),
            charged_outside_bytes: live.charged_outside(),
            categories: categories(capture, live),
            callers: self.callers_at(&scale, top),
            sites: self.sites_at(&scale, top),
            description: instant.description,
            notes: instant.notes,
        }
    }

    fn callers_at(&self, scale: &Scale, top: usize) -> Vec<MomentCaller> {
        let (capture, live) = (self.capture, scale.live);
        let weights = (0..).zip(live.sites.iter().map(|it| it.live_bytes() as f64));
        let held = weights.filter(|&(_, bytes)| bytes > 0.0);
        let (mut rows, mut others, mut other_count) = (Vec::new(), Vec::new(), 0);
        for group in self.callers.rank(held) {
            let weighed = (rows.len() < top).then(|| scale.weigh(Part::Named, &group.sites));
            if let Some((holding, true)) = weighed {
                let origin = self.origin(&group.sites);
                rows.push(MomentCaller { holding, origin });
            } else {
                others.extend(group.sites);
                other_count += 1;
            }
        }
        if other_count > 0 {
            let ending = if other_count == 1 { "" } else { "s" };
            let words = format!("{} other caller{ending}", Count(other_count));
            let mut row = row_for_rest(scale.weigh(Part::Others, &others).0, &words);
            row.origin.site_count = others.len();
            rows.push(row);
        }
        for (part, bytes) in remainders(capture, live) {
            let words = match part {
                Part::NoStack if capture.sites().is_empty() => "no stack was recorded",
                Part::NoStack => "blocks from before stacks were recorded, and rounding",
                Part::Rounding => "rounding up to the heap's sizes",
                Part::Sampling => "rounding, and what the samples missed or overstated",
                _ => "rounding, and blocks that other threads were just allocating or freeing",
            };
            let mut holding = Holding::new(part, bytes, None);
            holding.live_bytes_error = live.error(capture, None);
            if part == Part::Sampling {
                let all = Vec::from_iter(0..live.sites.len() as u32);
                let of_sites = scale.weigh(part, &all).0.live_bytes_error;
                holding.live_bytes_error = holding.live_bytes_error.saturating_add(of_sites);
            }
            rows.push(row_for_rest(holding, words));
        }
        rows
    }

    fn sites_at(&self, scale: &Scale, top: usize) -> Vec<MomentSite> {
        let bytes = (0..).zip(scale.live.sites.iter().map(Counts::live_bytes));
        let mut held = Vec::from_iter(bytes.filter(|&(_, bytes)| bytes > 0));
        held.sort_by_key(|&(_, bytes)| Reverse(bytes));
        let row = |(id, _): (u32, u64)| {
            let (holding, is_reliable) = scale.weigh(Part::Named, &[id]);
            let (stack, caller_index) = is_reliable.then(|| self.stack(id))?;
            Some(MomentSite {
                id,
                category: self.category_name(id).to_owned(),
                holding,
                stack,
                caller_index,
            })
        };
        held.into_iter().filter_map(row).take(top).collect()
    }
}
