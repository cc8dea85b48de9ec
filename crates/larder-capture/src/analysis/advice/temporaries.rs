//! Blocks that end with their frame, or with the next, belong in an arena.

use super::{Activity, Change, Draft, Evidence};
use crate::FrameKind;
use crate::units::{Count, Mean, Size};

/// The rest may be blocks that were live when the capture began or ended.
const NEARLY_ALL: f64 = 0.97;
/// With so many live at once, a site gathers results instead of needing room for a moment.
const GATHERED_BLOCKS: u64 = 8;
/// An arena pads each block by less than this, at usual alignments.
const PADDING: f64 = 16.0;

#[derive(Clone, Copy, PartialEq)]
enum Life {
    Call,
    Frame,
    NextFrame,
}

fn life(evidence: &Evidence, site: u32) -> Option<Life> {
    let (stats, activity) = (evidence.stats(site), &evidence.activity[site as usize]);
    if activity.share_freed_in_frame() < NEARLY_ALL {
        let brief = stats.lifetimes.iter().filter(|&(bits, _)| bits <= 1);
        let brief: f64 = brief.map(|(_, count)| count as f64).sum();
        return (brief >= stats.counts.allocations as f64 * NEARLY_ALL).then_some(Life::NextFrame);
    }
    // A list that grows in steps is still one block.
    let regrown = stats.reallocs as f64 / stats.counts.allocations.max(1) as f64;
    let per_frame = activity.allocations * (1.0 - regrown) / activity.frames.max(1.0);
    let is_gathered =
        stats.peak_blocks >= GATHERED_BLOCKS && stats.peak_blocks as f64 >= per_frame / 2.0;
    Some(match is_gathered || crosses_threads(evidence, site) {
        true => Life::Frame,
        false => Life::Call,
    })
}

fn crosses_threads(evidence: &Evidence, site: u32) -> bool {
    let stats = evidence.stats(site);
    stats.freed_on_thread < stats.counts.frees
}

pub(super) fn is_temporary(evidence: &Evidence, site: u32) -> bool {
    life(evidence, site).is_some()
}

/// For each group of sites, the most bytes that it would take from an arena in one frame.
fn worst_frames(evidence: &Evidence, groups: &[(Vec<u32>, Life)]) -> Vec<u64> {
    let analysis = evidence.analysis;
    let mut places = vec![usize::MAX; analysis.capture.sites().len()];
    for (place, (sites, _)) in groups.iter().enumerate() {
        sites.iter().for_each(|&site| places[site as usize] = place);
    }
    // The latest frame, the bytes in it, and the most in any.
    let mut sums = vec![(0, 0f64, 0f64); groups.len()];
    for (window, _) in analysis.selection.windows(analysis.capture) {
        for row in &window.sites {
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
    let whole_kib = |(.., worst): (u64, f64, f64)| ((worst / 1024.0).ceil() * 1024.0) as u64;
    sums.into_iter().map(whole_kib).collect()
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
    // One line gets one allocator, so its longest-lived stack decides.
    let longest = |sites: Vec<u32>| {
        let has = |wanted| sites.iter().any(|&it| life(evidence, it) == Some(wanted));
        // The clock ends a slice anywhere, so a few blocks of any site outlast theirs.
        let is_cut_by_chance = evidence.frame_kind == FrameKind::Slices
            && Activity::of(&evidence.activity, &sites).share_freed_in_frame() >= NEARLY_ALL;
        let lives = [Life::NextFrame, Life::Frame].into_iter();
        let life = lives.skip(is_cut_by_chance.into()).find(|&it| has(it));
        (sites, life.unwrap_or(Life::Call))
    };
    let groups = evidence.recurring(|site| is_temporary(evidence, site));
    let groups: Vec<_> = groups.into_iter().map(longest).collect();
    let worst = worst_frames(evidence, &groups);
    let lasting = lasting_sites(evidence);
    let draft = |((sites, life), bytes): ((Vec<u32>, Life), u64)| {
        let lasting = lasting[evidence.analysis.callers.id(sites[0]) as usize];
        draft(evidence, sites, life, bytes, lasting)
    };
    groups.into_iter().zip(worst).map(draft).collect()
}

fn draft(evidence: &Evidence, sites: Vec<u32>, life: Life, bytes: u64, lasting: u64) -> Draft {
    let (unit, activity) = (evidence.unit, Activity::of(&evidence.activity, &sites));
    let arena = |frames_in_flight| Change::FrameArena {
        bytes,
        frames_in_flight,
    };
    let percent = activity.share_freed_in_frame() * 100.0;
    let within = format!("{percent:.0}% are freed within their {unit}");
    let at_once = Count(evidence.sum(&sites, |it| it.peak_blocks));
    let (change, action, why) = match life {
        Life::Call => (
            Change::Scratch {},
            "Move to scratch memory".into(),
            format!("{within}, by the thread that made them"),
        ),
        Life::Frame => (
            arena(1),
            format!("Move to a frame arena of {}", Size(bytes)),
            match sites.iter().any(|&site| crosses_threads(evidence, site)) {
                true => format!("{within}, some by another thread"),
                false => format!("{within}, after up to {at_once} have gathered"),
            },
        ),
        Life::NextFrame => (
            arena(2),
            format!("Move to a ring of two frame arenas of {} each", Size(bytes)),
            format!("they are freed by the end of the next {unit}"),
        ),
    };
    let caution = match lasting {
        0 => String::new(),
        1 => "; 1 other stack through this line keeps its blocks, so change the callers".into(),
        _ => format!(
            "; {} other stacks through this line keep their blocks, so change the callers",
            Count(lasting)
        ),
    };
    let saves_per_frame = activity.allocations / evidence.frames;
    Draft {
        change,
        action,
        evidence: format!(
            "{} allocations and {} a {unit}, of up to {} each; {why}{caution}",
            Mean(saves_per_frame),
            Size((activity.bytes / evidence.frames).round() as u64),
            Size(evidence.max(&sites, |it| it.max_size)),
        ),
        saves_per_frame,
        callers: vec![sites],
    }
}
