//! Changes to the program that its capture speaks for.

mod buffers;
mod evidence;
mod gathering;
mod pools;
mod savings;
mod temporaries;
mod zones;

use serde::Serialize;

use super::estimate::Estimate;
use super::{Analysis, Language, Origin};
use crate::FrameKind;
use crate::analysis::frames;
use evidence::Evidence;

/// How many callers one piece of advice names.
const NAMED_ORIGINS: usize = 3;

/// What to do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Change {
    /// Allocate from scratch memory.
    #[non_exhaustive]
    Scratch {},
    /// Allocate from a frame arena.
    #[non_exhaustive]
    FrameArena {
        /// Enough for the worst frame.
        bytes: u64,
        /// How many such arenas must be alive at once.
        frames_in_flight: u64,
    },
    /// Allocate from a pool.
    #[non_exhaustive]
    Pool {
        /// The size of its blocks.
        size: u64,
        /// How many it needs.
        blocks: u64,
    },
    /// Give a growing buffer its capacity at once.
    #[non_exhaustive]
    Reserve {
        /// The most that it reached.
        bytes: u64,
    },
    /// Give a zone another capacity.
    #[non_exhaustive]
    ZoneBudget {
        /// The name of its pool.
        zone: String,
        /// The capacity.
        bytes: u64,
    },
    /// Shrink large blocks that were mostly never written.
    #[non_exhaustive]
    Untouched {
        /// What was never written.
        bytes: u64,
        /// How many such blocks were live at once.
        blocks: u64,
    },
    /// Share blocks that have the same contents.
    #[non_exhaustive]
    Duplicate {
        /// The size of all copies but one.
        bytes: u64,
        /// How many those are.
        blocks: u64,
    },
    /// Free blocks that nothing points to.
    #[non_exhaustive]
    Unreachable {
        /// Their size.
        bytes: u64,
        /// How many they are.
        blocks: u64,
    },
    /// Move the few blocks that keep nearly empty pages in use.
    #[non_exhaustive]
    Fragmentation {
        /// The freed memory in those pages.
        bytes: u64,
        /// How many blocks are left in them.
        blocks: u64,
    },
}

/// One change, with its evidence.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Advice {
    /// What to do, in figures.
    #[serde(flatten)]
    pub change: Change,
    /// How far the change's `bytes` or `blocks` may be from what full tracking would give.
    pub size_error: u64,
    /// What to do, in words.
    pub action: String,
    /// Why.
    pub evidence: String,
    /// The heap allocations that it saves in a mean frame. Two changes to one caller do not add up.
    pub saves_per_frame: f64,
    /// How far that may be from the truth. It is zero unless the capture was sampled.
    pub saves_per_frame_error: f64,
    /// The memory that it gives back. It is zero for a change that saves allocations.
    pub saves_bytes: u64,
    /// The callers to change, the weightiest first. A zone has none. For duplicates, the callers
    /// that made the originals follow.
    pub origins: Vec<Origin>,
}

/// All the advice for a capture.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Plan {
    /// What a reader must know to judge it. Show these in every output.
    pub warnings: Vec<String>,
    /// How many frames it rests on.
    pub frames: u64,
    /// Whether those are marked frames or time slices.
    pub frame_kind: FrameKind,
    /// The mean allocations in one of them.
    pub allocations_per_frame: f64,
    /// Zones that are too small, and then the changes that save the most: first those to the user's
    /// own code, then those to dependencies. The savings in bytes come last, the largest first.
    pub advice: Vec<Advice>,
    /// The language of the code to change.
    pub language: Language,
    /// The listed pools in that language, for `Region::with_pools` or `larder_region_options`.
    pub region_layout: Option<String>,
}

/// Advice whose callers are not described yet, since most is never shown.
struct Draft {
    change: Change,
    size_error: u64,
    action: String,
    evidence: String,
    /// Allocations in a mean frame.
    saves: Estimate,
    /// For each caller, its sites.
    callers: Vec<Vec<u32>>,
}

impl Analysis<'_> {
    /// Ranks changes for the selected frames, and savings in bytes for the whole run. It gives the
    /// first `top` of each.
    pub fn advise(&self, top: usize) -> Plan {
        let (frames, (_, frame_kind)) = (self.selection.frame_count(), frames::count(self.capture));
        let mut warnings = self.warnings();
        if self.capture.sites().is_empty() {
            warnings
                .push("no sites were recorded: advice on them needs level sampled or full".into());
        } else if frames == 0 {
            warnings.push("the capture has no frames after start-up to base advice on".into());
        } else if frame_kind == FrameKind::Slices {
            let words = "no frames were marked, so time slices stand in: check that a block really ends within a frame before moving it";
            warnings.push(words.into());
        }
        if self.capture.is_estimated() {
            let words = "advice is withheld where samples are too few, and they can miss what a line does rarely: level full gives it all";
            warnings.push(words.into());
        }
        let evidence = Evidence::new(self, frame_kind);
        let mut drafts = temporaries::advise(&evidence);
        drafts.extend(pools::advise(&evidence));
        drafts.extend(buffers::advise(&evidence));
        drafts.sort_by(|a, b| b.saves.value.total_cmp(&a.saves.value));
        for draft in &mut drafts {
            draft.callers.sort_by_cached_key(|it| self.owner(it[0]));
        }
        let first_site = |draft: &Draft| Some(draft.callers.first()?[0]);
        drafts.sort_by_cached_key(|draft| first_site(draft).map(|site| self.owner(site)));
        let language = self.language(drafts.iter().find_map(first_site));
        // Reloading assets costs more than any allocation, and spare capacity less.
        let (short, roomy) = zones::advise(self.capture);
        let drafts = short.into_iter().chain(drafts).chain(roomy);

        let mut advice = Vec::from_iter(drafts.take(top).map(|draft| {
            Advice {
                change: draft.change,
                size_error: draft.size_error,
                action: draft.action,
                evidence: draft.evidence,
                saves_per_frame: draft.saves.value,
                saves_per_frame_error: draft.saves.error(),
                saves_bytes: 0,
                origins: (draft.callers.iter().take(NAMED_ORIGINS))
                    .map(|sites| self.origin(sites))
                    .collect(),
            }
        }));
        if let Some(scan) = self.capture.scan() {
            advice.extend(self.savings(scan, top));
            warnings.extend(scan.gaps.iter().cloned().chain(self.withheld(scan)));
        }
        Plan {
            warnings,
            frames,
            frame_kind,
            allocations_per_frame: frames::mean_allocations(self),
            region_layout: pools::layout(&advice, language),
            language,
            advice,
        }
    }
}
