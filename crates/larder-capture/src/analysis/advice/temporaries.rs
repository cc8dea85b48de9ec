//! Blocks that end with their frame, or with the next, belong in an arena.

use super::gathering::{self, Gathering};
use super::{Change, Draft, Evidence};
use crate::analysis::Activity;
use crate::units::{Count, Mean, Size};
use crate::{FrameKind, Row, Window};

/// Samples must show that this share of a line's blocks is temporary, and that none is not.
pub(super) const NEARLY_ALL: f64 = 0.97;
/// An arena pads each block by less than this, at usual alignments.
const PADDING: f64 = 16.0;

#[derive(Clone, Copy, PartialEq)]
enum Life {
    Call,
    Gathered(u64),
    OtherThread,
    NextFrame,
}

fn share_in_frame(evidence: &Evidence, site: u32) -> f64 {
    evidence.activity[site as usize].share_freed_in_frame()
}

/// The share of a site's blocks that end with their frame, or with the next.
pub(super) fn temporary_share(evidence: &Evidence, site: u32) -> f64 {
    let stats = evidence.stats(site);
    let brief = stats.lifetimes.iter().filter(|&(bits, _)| bits <= 1);
    let brief: f64 = brief.map(|(_, count)| count as f64).sum();
    (brief / stats.counts.allocations.max(1) as f64).max(share_in_frame(evidence, site))
}

fn is_temporary(evidence: &Evidence, site: u32) -> bool {
    temporary_share(evidence, site) >= NEARLY_ALL && !evidence.keeps_blocks[site as usize]
}

/// One block that outlives its frame would dangle, however many others do not.
fn outlasts_a_frame(evidence: &Evidence, site: u32) -> bool {
    let activity = &evidence.activity[site as usize];
    activity.allocations - activity.freed_in_frame >= 0.5
}

/// One line gets one allocator, so its longest-lived stack decides. `None` means that there are too
/// few samples to tell.
fn life(evidence: &Evidence, sites: &[u32], doubtful: &[u32], lasting: &[u64]) -> Option<Life> {
    let all = [sites, doubtful].concat();
    let is_exact = evidence.allocated(&all).blocks.variance == 0.0;
    let nearly_all = |share: fn(&Evidence, u32) -> f64| {
        is_exact || evidence.least_share(&all, |site| share(evidence, site)) >= NEARLY_ALL
    };
    let mut outlasting = Vec::from_iter(sites.iter().copied());
    outlasting.retain(|&site| outlasts_a_frame(evidence, site));
    // The clock ends a slice anywhere, so a few blocks of any site outlast theirs.
    let is_cut_by_chance = evidence.frame_kind == FrameKind::Slices
        && Activity::of(&evidence.activity, sites).share_freed_in_frame() >= NEARLY_ALL;
    if !outlasting.is_empty() && !is_cut_by_chance {
        // One sample that outlives its frame is proof, but a slice may have cut it by chance.
        let outlasts = |site| 1.0 - share_in_frame(evidence, site);
        let is_sure = |&site: &u32| evidence.least_share(&[site], outlasts) > 1.0 - NEARLY_ALL;
        let is_sure =
            is_exact || evidence.frame_kind == FrameKind::Marks || outlasting.iter().any(is_sure);
        return (is_sure && nearly_all(temporary_share)).then_some(Life::NextFrame);
    }
    if !nearly_all(share_in_frame) {
        return None;
    }
    let mut within = Vec::from_iter(sites.iter().copied());
    within.retain(|&site| share_in_frame(evidence, site) >= NEARLY_ALL);
    let mut stats = within.iter().map(|&site| evidence.stats(site));
    if stats.any(|it| it.freed_on_thread < it.counts.frees) {
        return Some(Life::OtherThread);
    }
    Some(match gathering::of_line(evidence, &within, lasting)? {
        Gathering::Gathers(blocks) => Life::Gathered(blocks),
        Gathering::Apart => Life::Call,
    })
}

/// For each of `count` groups, the most bytes that it would take from an arena in one frame. `places`
/// has the group of each row's id.
fn worst_frames(
    evidence: &Evidence,
    rows: fn(&Window) -> &[Row],
    places: &[usize],
    count: usize,
) -> Vec<f64> {
    let analysis = evidence.analysis;
    // The latest frame, the bytes in it, and the most in any.
    let mut sums = vec![(0, 0f64, 0f64); count];
    for (window, _) in analysis.selection.windows(analysis.capture) {
        for row in rows(window) {
            if let Some((frame, bytes, worst)) = sums.get_mut(places[row.id as usize]) {
                if std::mem::replace(frame, window.frames.end) != window.frames.end {
                    *bytes = 0.0;
                }
                let padding = row.counts.allocations as f64 * PADDING;
                *bytes +=
                    (row.counts.allocated_bytes as f64 + padding) / window.frame_count() as f64;
                *worst = worst.max(*bytes);
            }
        }
    }
    sums.into_iter().map(|(.., worst)| worst).collect()
}

/// For each group of sites, a size of arena that is enough, and by how much it may be too large.
fn arena_sizes(evidence: &Evidence, groups: &[Vec<u32>]) -> Vec<(u64, u64)> {
    let capture = evidence.analysis.capture;
    let mut places = vec![usize::MAX; capture.sites().len()];
    for (place, sites) in groups.iter().enumerate() {
        sites.iter().for_each(|&site| places[site as usize] = place);
    }
    let worst = worst_frames(evidence, |it| &it.sites, &places, groups.len());
    let categories = Vec::from_iter(0..capture.categories().len());
    let limits = worst_frames(evidence, |it| &it.categories, &categories, categories.len());
    let size = |(sites, worst): (&Vec<u32>, f64)| {
        let most_blocks = (worst / PADDING) as u64;
        let peak = evidence.selected.peak(sites, most_blocks, worst as u64);
        let error = peak.bytes.error() + peak.blocks.error() * PADDING;
        let whole_kib = |bytes: f64| ((bytes / 1024.0).ceil() * 1024.0) as u64;
        if error == 0.0 {
            return (whole_kib(worst), 0);
        }
        // A frame has few samples, but its category's exact figures limit it.
        let limit = limits[capture.sites().at(sites[0] as usize).category() as usize];
        let least = (worst - error).max(evidence.allocated(sites).bytes.low() / evidence.frames);
        let bytes = whole_kib(limit.min(worst + error));
        (bytes, bytes.saturating_sub(least as u64))
    };
    groups.iter().zip(worst).map(size).collect()
}

/// By caller, how many of its sites keep their blocks, at any time of the run. An arena at that line
/// would free those too.
fn lasting_sites(evidence: &Evidence) -> Vec<u64> {
    let callers = &evidence.analysis.callers;
    let mut counts = vec![0; callers.count()];
    for (site, activity) in (0..).zip(&evidence.activity) {
        let stats = evidence.stats(site);
        let lasts = match activity.allocations > 0.0 {
            true => !is_temporary(evidence, site),
            false => stats.freed_in_frame < stats.counts.allocations,
        };
        counts[callers.id(site) as usize] += u64::from(lasts);
    }
    counts
}

pub(super) fn advise(evidence: &Evidence) -> Vec<Draft> {
    let test = |site| is_temporary(evidence, site);
    let groups = evidence.recurring(test);
    let sizes = arena_sizes(evidence, &groups);
    let (lasting_sites, lasting) = (lasting_sites(evidence), gathering::lasting_blocks(evidence));
    let draft = |(sites, size): (Vec<u32>, (u64, u64))| {
        let doubtful = evidence.doubtful(sites[0], test);
        let saves = evidence.saving(evidence.allocated(&sites).blocks, &doubtful)?;
        let life = life(evidence, &sites, &doubtful, &lasting)?;
        let (change, action) = change(life, size);
        let bytes = evidence.allocated(&sites).bytes / evidence.frames;
        let others = lasting_sites[evidence.analysis.callers.id(sites[0]) as usize];
        Some(Draft {
            change,
            size_error: if life == Life::Call { 0 } else { size.1 },
            action,
            evidence: format!(
                "{}{} allocations and {} a {}, of up to {} each; {}{}{}",
                Mean(saves.value),
                saves.margin(),
                (bytes.margin()).show(|it| Size(it.round() as u64).to_string()),
                evidence.unit,
                Size(evidence.max(&sites, |it| it.max_size)),
                reason(evidence, &sites, life),
                caution(others),
                match saves.error() > 0.0 {
                    true =>
                        "; samples can miss a block that is kept, so confirm this at level full",
                    false => "",
                },
            ),
            saves,
            callers: vec![sites],
        })
    };
    groups.into_iter().zip(sizes).filter_map(draft).collect()
}

fn change(life: Life, (bytes, error): (u64, u64)) -> (Change, String) {
    let arena = |frames_in_flight| Change::FrameArena {
        bytes,
        frames_in_flight,
    };
    let size = format!("{}{}", if error > 0 { "at most " } else { "" }, Size(bytes));
    match life {
        Life::Call => (Change::Scratch {}, "Move to scratch memory".into()),
        Life::NextFrame => (
            arena(2),
            format!("Move to a ring of two frame arenas of {size} each"),
        ),
        _ => (arena(1), format!("Move to a frame arena of {size}")),
    }
}

fn reason(evidence: &Evidence, sites: &[u32], life: Life) -> String {
    let unit = evidence.unit;
    let percent = Activity::of(&evidence.activity, sites).share_freed_in_frame() * 100.0;
    let is_exact = evidence.allocated(sites).blocks.error() == 0.0;
    let which = if is_exact { "" } else { " of the samples" };
    let within = format!("{percent:.0}%{which} are freed within their {unit}");
    match life {
        Life::Call => format!("{within}, by the thread that made them"),
        Life::Gathered(blocks) if is_exact && sites.len() == 1 => {
            format!("{within}, after up to {} have gathered", Count(blocks))
        }
        Life::Gathered(blocks) => {
            format!("{within}, and at least {} gather at once", Count(blocks))
        }
        Life::OtherThread => format!("{within}, some by another thread"),
        Life::NextFrame if percent >= 50.0 => {
            format!("most are freed within their {unit}, but some only by the end of the next")
        }
        Life::NextFrame => format!("they are freed by the end of the next {unit}"),
    }
}

fn caution(lasting_sites: u64) -> String {
    match lasting_sites {
        0 => String::new(),
        1 => "; 1 other stack through this line keeps its blocks, so change the callers".into(),
        _ => format!(
            "; {} other stacks through this line keep their blocks, so change the callers",
            Count(lasting_sites)
        ),
    }
}
