//! The frames that stay exact while a long capture merges the others.
//!
//! They are the worst of the run, and the worst of each stretch of it, so that a loading screen does
//! not hide the spikes of play. The stretches only ever join in pairs. So a frame that is among the
//! worst now has been since it ended, and has never been merged.

use std::cmp::Reverse;

use crate::{Frame, start_up};

/// How many frames are kept for each figure, from the whole run.
const WORST: usize = 16;
/// The run is cut into at least half this many stretches, and at most this many.
const STRETCHES: u64 = 64;
const FIGURES: usize = 4;

/// Allocations, bytes, time, and how far live bytes rose above both of its ends.
fn figures(before: &Frame, frame: &Frame) -> [u64; FIGURES] {
    let ends = before.live_bytes.max(frame.live_bytes);
    [
        frame.counts.allocations,
        frame.counts.allocated_bytes,
        frame.end_us.saturating_sub(before.end_us),
        frame.peak_bytes.saturating_sub(ends),
    ]
}

/// A figure, and the index of its record. Of equal frames the earliest is the worse.
type Entry = (u64, Reverse<usize>);

#[derive(Clone)]
struct Ranking {
    /// The worst first.
    worst: Vec<Entry>,
    /// What a figure must pass to join them.
    bar: u64,
    of_stretch: [Entry; STRETCHES as usize],
}

/// The indices of those records, each once, the most notable first. None is of start-up.
pub(crate) fn find(frames: &[Frame]) -> Vec<usize> {
    let count = frames
        .iter()
        .map(Frame::weight)
        .fold(0, u64::saturating_add);
    let shift = count.div_ceil(STRETCHES).next_power_of_two().ilog2();
    let mut rankings: [_; FIGURES] = std::array::from_fn(|_| Ranking {
        worst: Vec::new(),
        bar: 0,
        of_stretch: [(0, Reverse(0)); _],
    });
    let (first, mut number) = (start_up::len(frames), 0u64);
    for (index, frame) in frames.iter().enumerate() {
        let stretch = (number >> shift).min(STRETCHES - 1) as usize;
        number = number.saturating_add(frame.weight());
        if index < first || frame.merged > 0 {
            continue;
        }
        let figures = figures(&frames[index - 1], frame);
        for which in 0..FIGURES {
            let (ranking, figure) = (&mut rankings[which], figures[which]);
            if figure > ranking.of_stretch[stretch].0 {
                ranking.of_stretch[stretch] = (figure, Reverse(index));
            }
            if figure > ranking.bar {
                ranking.add((figure, Reverse(index)));
            }
        }
    }

    let lists = rankings.map(Ranking::into_list);
    let longest = lists.iter().map(Vec::len).max().unwrap_or(0);
    let mut found = Vec::new();
    for (_, Reverse(index)) in
        (0..longest).flat_map(|at| lists.iter().filter_map(move |it| it.get(at)))
    {
        if !found.contains(index) {
            found.push(*index);
        }
    }
    found
}

impl Ranking {
    fn add(&mut self, entry: Entry) {
        let place = self.worst.partition_point(|&other| other > entry);
        self.worst.insert(place, entry);
        self.worst.truncate(WORST);
        self.bar = self.worst.get(WORST - 1).map_or(0, |last| last.0);
    }

    fn into_list(self) -> Vec<Entry> {
        let mut list = self.worst;
        list.extend(self.of_stretch.into_iter().filter(|it| it.0 > 0));
        list.sort_unstable_by_key(|&entry| Reverse(entry));
        list.dedup();
        list
    }
}

#[cfg(test)]
mod tests {
    use crate::{Counts, Frame, Row, Window, coarsen};

    #[test]
    fn outliers_keep_their_own_sites_however_long_the_capture() {
        const CAP: usize = 2048;
        let outliers @ [many, large, slow, held] = [7001, 11_002, 15_003, 19_004];
        let (mut frames, mut windows, mut now_us) = (Vec::new(), Vec::new(), 0);
        for number in 0..30_000 {
            let (blocks, bytes, duration_us) = match number {
                // A loading screen, which is worse than any later frame.
                100..400 => (10_000, 1 << 20, 100_000),
                _ if number == many => (500, 200, 16_000),
                _ if number == large => (2, 90_000, 16_000),
                _ if number == slow => (2, 200, 50_000),
                _ => (2, 200, 16_000),
            };
            let (id, counts) = (number as u32 % 5, Counts::new(blocks, blocks, bytes, bytes));
            windows.push(Window {
                frames: number..number + 1,
                start_us: now_us,
                end_us: now_us + duration_us,
                sites: vec![Row {
                    id,
                    counts,
                    ..Row::default()
                }],
                ..Window::default()
            });
            now_us += duration_us;
            frames.push(Frame {
                end_us: now_us,
                counts,
                peak_bytes: if number == held { 64 << 20 } else { 0 },
                ..Frame::default()
            });
            coarsen::frames(&mut frames, CAP);
            if windows.len() > CAP {
                coarsen::windows(&mut windows, &frames, (Vec::new(), &[]), (4 * CAP, CAP));
            }
        }
        assert!(frames.len() <= CAP && windows.len() <= CAP);
        assert_eq!(frames.iter().map(Frame::weight).sum::<u64>(), 30_000);
        for number in outliers {
            let window = windows
                .iter()
                .find(|it| it.frames.contains(&number))
                .unwrap();
            let frame = frames.iter().find(|it| it.end_us == window.end_us).unwrap();
            assert_eq!((window.frame_count(), frame.merged), (1, 0), "{number}");
            let sites = Vec::from_iter(window.sites.iter().map(|it| (it.id, it.counts)));
            assert_eq!(sites, [(number as u32 % 5, frame.counts)]);
        }
    }
}
