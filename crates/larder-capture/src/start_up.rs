//! Where a program's start-up ends.
//!
//! A recording counts time slices until the first frame mark, and its file numbers both alike. In a
//! [`Capture`](crate::Capture) those slices are part of frame 0, so that the numbers are the game's own.

use crate::{Fault, Frame, Mark, Window};

/// Adds the time slices before the first marked frame to it, and returns how many they were.
pub(crate) fn fold(frames: &mut Vec<Frame>) -> u64 {
    let first = frames.iter().position(|it| !it.is_slice).unwrap_or(0);
    let mut slices = 0u64;
    let (earlier, later) = frames.split_at_mut(first);
    for slice in earlier {
        slices = slices.saturating_add(slice.weight());
        later[0].counts.add(&slice.counts);
        later[0].peak_bytes = later[0].peak_bytes.max(slice.peak_bytes);
    }
    frames.drain(..first);
    slices
}

/// One record in place of the slices that were folded, so that a recording can go on appending.
pub(crate) fn unfold(frames: &mut Vec<Frame>, slices: u64) {
    let slice = Frame {
        is_slice: true,
        merged: slices - 1,
        ..Frame::default()
    };
    frames.insert(0, slice);
}

pub(crate) fn renumber(
    windows: &mut [Window],
    marks: &mut [Mark],
    faults: &mut [Fault],
    new: impl Fn(u64) -> u64,
) {
    for Window { frames, .. } in windows {
        let last = frames.end.saturating_sub(1).max(frames.start);
        *frames = new(frames.start)..new(last).saturating_add(1);
    }
    marks.iter_mut().for_each(|it| it.frame = new(it.frame));
    faults.iter_mut().for_each(|it| it.frame = new(it.frame));
}

/// What a slice did, scaled to the usual slice's length.
#[derive(Clone, Copy)]
struct Pace {
    allocations: f64,
    /// The net rise of live bytes.
    rise: f64,
    /// The same, not scaled.
    gain: f64,
}

/// A rise of so few bytes in a slice is none.
const STILL: f64 = 4096.0;

fn median(figures: impl Iterator<Item = f64>) -> f64 {
    let mut figures = Vec::from_iter(figures);
    let middle = (figures.len() - 1) / 2;
    *figures.select_nth_unstable_by(middle, f64::total_cmp).1
}

/// How many slices the first climb takes, in which most of them gain more than most late ones do.
/// An engine may take it in steps that are each smaller than the later loads of its levels.
fn climb(paces: &[Pace]) -> usize {
    let (length, late) = ((paces.len() / 8).max(4), paces.len() - paces.len() / 3);
    if paces.len() < 2 * length {
        return 0;
    }
    let usual = |paces: &[Pace]| median(paces.iter().map(|it| it.rise));
    let limit = 2.0 * usual(&paces[late..]).max(0.0) + STILL;
    let mut starts = (0..late.min(paces.len() - length)).step_by(length.div_ceil(8));
    let level = starts.find(|&start| usual(&paces[start..start + length]) <= limit);
    let Some(start @ 1..) = level else {
        return 0;
    };
    let live = paces.iter().scan(0.0, |live, pace| {
        *live += pace.gain;
        Some(*live)
    });
    let reached = median(live.clone().skip(start).take(length));
    live.take_while(|&it| it < reached - limit).count() + 1
}

/// How many records hold start-up: the first frame, or the time slices until the program settles.
///
/// It has settled once its first climb is over, and an eighth of the run is like the last third: not much busier, not gaining
/// much faster, and not idle unless that is. So a leak, which goes on, is never taken for start-up.
pub(crate) fn len(frames: &[Frame]) -> usize {
    // The last slice is cut short, and holds the teardown.
    let [first @ Frame { is_slice: true, .. }, .., _] = frames else {
        return frames.len().min(1);
    };
    let mut slices = &frames[..frames.len() - 1];
    // A wait before exit is not what the program settles into, unless it is most of the run.
    let busy = slices.iter().rposition(|it| it.counts.allocations > 0);
    if let Some(last) = busy.filter(|last| 2 * last >= slices.len()) {
        slices = &slices[..=last];
    }
    let usual_us =
        (slices[slices.len() - 1].end_us.saturating_sub(first.end_us)) as f64 / slices.len() as f64;
    let pace = |pair: &[Frame]| {
        let (us, counts) = (
            pair[1].end_us.saturating_sub(pair[0].end_us),
            pair[1].counts,
        );
        let scale = usual_us / (us as f64).max(usual_us / 2.0).max(1.0);
        let gain = counts.allocated_bytes as f64 - counts.freed_bytes as f64;
        Pace {
            allocations: counts.allocations as f64 * scale,
            rise: gain * scale,
            gain,
        }
    };
    let paces = Vec::from_iter(slices.windows(2).map(pace));
    let late = &paces[paces.len() - paces.len() / 3..];
    let most = |figure: fn(&Pace) -> f64| late.iter().map(figure).fold(0.0, f64::max);
    let (busiest, steepest) = (most(|it| it.allocations), most(|it| it.rise));
    let idles = late.iter().any(|it| it.allocations == 0.0);
    let is_settled = |pace: &Pace| {
        pace.allocations <= 3.0 * busiest
            && pace.rise <= 2.0 * steepest + STILL
            && (idles || pace.allocations > 0.0)
    };

    let needed = (paces.len() / 8).max(3);
    let climb = climb(&paces);
    let mut since = climb;
    for (index, pace) in paces.iter().enumerate().skip(climb) {
        if !is_settled(pace) {
            since = index + 1;
        } else if index + 1 - since == needed {
            return 1 + since;
        }
    }
    1 + climb
}
