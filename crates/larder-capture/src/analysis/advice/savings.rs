//! Memory that can be given back, from what the recording's scans found.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::{Advice, Change, NAMED_ORIGINS};
use crate::units::{Count, Size};
use crate::{Analysis, Scan, Waste};

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Unreachable,
    Untouched,
    Duplicate,
    Fragmentation,
}

impl Kind {
    /// Less than this from one caller is not worth a change.
    fn least_bytes(self) -> u64 {
        match self {
            Self::Unreachable => 4 << 10,
            Self::Duplicate => 64 << 10,
            Self::Untouched => 2 << 20,
            Self::Fragmentation => 512 << 10,
        }
    }
}

/// One caller's findings of one kind.
struct Saving {
    kind: Kind,
    /// The sum of them, with the sites and the time of the largest.
    sum: Waste,
    /// The weightiest first.
    sites: Vec<u32>,
    originals: Vec<u32>,
}

fn blocks(count: u64) -> String {
    match count {
        1 => "1 block".into(),
        _ => format!("{} blocks", Count(count)),
    }
}

impl Analysis<'_> {
    /// The first `top`, the largest first.
    pub(super) fn savings(&self, scan: &Scan, top: usize) -> Vec<Advice> {
        let stats = |waste: &Waste| &self.capture.site_stats()[waste.site as usize];
        let mut lost = scan.unreachable.clone();
        // A block that has been freed since was not lost.
        for waste in &mut lost {
            let counts = stats(waste).counts;
            waste.blocks = waste.blocks.min(counts.live_blocks());
            waste.bytes = waste.bytes.min(counts.live_bytes());
        }
        let lost_bytes = HashMap::from_iter(lost.iter().map(|it| (it.site, it.bytes)));
        // What a lost block holds is beside the point.
        let unless_lost = |list: &[Waste]| {
            let is_lost = |it: &&Waste| lost_bytes.get(&it.site) > Some(&(it.bytes / 2));
            Vec::from_iter(list.iter().filter(|it| !is_lost(it)).copied())
        };
        let mut untouched = unless_lost(&scan.untouched);
        // The clock is too coarse to tell whether brief blocks were live together.
        for waste in &mut untouched {
            let peak = stats(waste);
            if waste.block_bytes > peak.peak_bytes {
                let share = peak.peak_bytes as f64 / waste.block_bytes as f64;
                waste.bytes = (waste.bytes as f64 * share) as u64;
                waste.blocks = waste.blocks.min(peak.peak_blocks);
                waste.block_bytes = peak.peak_bytes;
            }
        }
        let mut savings = self.by_caller(Kind::Duplicate, &unless_lost(&scan.duplicate));
        savings.extend(self.by_caller(Kind::Untouched, &untouched));
        savings.extend(self.by_caller(Kind::Fragmentation, &scan.fragmentation));
        savings.extend(self.by_caller(Kind::Unreachable, &lost));
        savings.sort_by_key(|it| Reverse(it.sum.bytes));
        Vec::from_iter(savings.iter().take(top).map(|it| self.describe(it)))
    }

    /// Names the caller of the most memory that may be lost, but is not listed.
    pub(super) fn withheld(&self, scan: &Scan) -> Option<String> {
        let savings = self.by_caller(Kind::Unreachable, &scan.withheld);
        let largest = savings.iter().max_by_key(|it| it.sum.bytes)?;
        let (size, origin) = (Size(largest.sum.bytes), self.origin(&largest.sites));
        Some(format!(
            "{size} of what may be lost is from {}",
            origin.caller
        ))
    }

    fn by_caller(&self, kind: Kind, list: &[Waste]) -> Vec<Saving> {
        let by_site = HashMap::from_iter(list.iter().map(|it| (it.site, it)));
        let groups = (self.callers).rank(list.iter().map(|it| (it.site, it.bytes as f64)));
        let savings = groups.into_iter().map(|group| {
            let members = Vec::from_iter(group.sites.iter().map(|site| by_site[site]));
            let (mut sum, mut originals) = (*members[0], Vec::new());
            for waste in &members[1..] {
                sum.blocks = sum.blocks.saturating_add(waste.blocks);
                sum.block_bytes = sum.block_bytes.saturating_add(waste.block_bytes);
                sum.bytes = sum.bytes.saturating_add(waste.bytes);
            }
            let mut named = vec![self.callers.id(sum.site)];
            for original in members.iter().filter_map(|it| it.original) {
                if named.len() < NAMED_ORIGINS && !named.contains(&self.callers.id(original)) {
                    named.push(self.callers.id(original));
                    originals.push(original);
                }
            }
            Saving {
                kind,
                sum,
                sites: group.sites,
                originals,
            }
        });
        Vec::from_iter(savings.filter(|it| it.sum.bytes >= kind.least_bytes()))
    }

    /// What the caller of a site holds at the end, from all of its stacks.
    fn held_by_caller_of(&self, site: u32) -> u64 {
        let sites = (0..).zip(self.capture.site_stats());
        let own = sites.filter(|it| self.callers.id(it.0) == self.callers.id(site));
        own.fold(0, |sum, it| sum.saturating_add(it.1.counts.live_bytes()))
    }

    fn describe(&self, saving: &Saving) -> Advice {
        let Waste { bytes, blocks, .. } = saving.sum;
        let (saved, size) = (Size(bytes), Size(saving.sum.block_bytes));
        let counted = self::blocks(blocks);
        let when = match saving.sum.only_at_end {
            true => "as the recording ended".into(),
            false => format!("at {:.1} s", saving.sum.time_us as f64 / 1e6),
        };
        let (change, action, evidence) = match saving.kind {
            Kind::Untouched => (
                Change::Untouched { bytes, blocks },
                "Allocate only what is written",
                format!(
                    "{}% of {size} in {counted} was never written, or its pages were given back, \
                     but it counts in budgets",
                    u128::from(bytes) * 100 / u128::from(saving.sum.block_bytes.max(bytes))
                ),
            ),
            Kind::Duplicate => (
                Change::Duplicate { bytes, blocks },
                "Share one copy",
                format!(
                    "{when}, {counted} of {size} in all had the same contents as {} from {}",
                    if blocks == 1 { "another" } else { "others" },
                    match saving.originals.len() {
                        0 => "this caller",
                        1 => "the second caller",
                        _ => "the other callers",
                    }
                ),
            ),
            Kind::Unreachable => (
                Change::Unreachable { bytes, blocks },
                "Free the blocks that nothing points to",
                format!(
                    "{when}, no pointer led to {counted} of {saved} in all{}",
                    match self.held_by_caller_of(saving.sum.site).checked_sub(bytes) {
                        Some(rest) if rest > bytes / 8 => format!(
                            "; this caller's other {} may still be referenced",
                            Size(rest)
                        ),
                        _ => String::new(),
                    }
                ),
            ),
            Kind::Fragmentation => (
                Change::Fragmentation { bytes, blocks },
                "Keep long-lived blocks apart, in a pool or an arena",
                format!(
                    "{when}, {counted} of {size} in all kept {saved} of freed neighbours resident"
                ),
            ),
        };
        let originals = saving.originals.iter().map(|&site| self.origin(&[site]));
        Advice {
            change,
            size_error: 0,
            action: action.into(),
            evidence,
            saves_per_frame: 0.0,
            saves_per_frame_error: 0.0,
            saves_bytes: bytes,
            origins: Vec::from_iter([self.origin(&saving.sites)].into_iter().chain(originals)),
        }
    }
}
