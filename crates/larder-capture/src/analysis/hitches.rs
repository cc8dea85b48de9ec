//! Which frames took much longer than their neighbours, and whether memory is why.
//!
//! A hitch is compared with a usual frame figure by figure. What every frame spends on memory
//! explains no hitch, however much it is.

use serde::Serialize;

use super::Analysis;
use super::selection::numbered;
use crate::{AreaKind, FrameTime};

/// A hitch lasts half as long again as a usual frame, and this much longer.
const LEAST_EXCESS_US: u64 = 2000;
/// The usual frame is the median of a run of this many: the hitch's own run, or one beside it.
const RUN: usize = 32;
/// A page fault may cost this many times the estimate, such as in a virtual machine.
const FAULT_DOUBT: u64 = 4;
/// What a read from a slow disk takes.
const MAJOR_FAULT_US: u64 = 5000;
/// The longest that a thread is taken to have waited each time that it lost its core.
const PREEMPTION_US: u64 = 25_000;
/// The system may take a microsecond to unmap this many bytes.
const UNMAPPED_PER_US: u64 = 4096;

/// Why a frame took so long.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum HitchCause {
    /// The frame's own thread spent at least half of the extra time in slow paths or page faults.
    Memory,
    /// Memory may account for a quarter of it, or for enough to make a hitch. The time was another
    /// thread's, or was spent waiting, or is not known well enough.
    PossiblyMemory,
    /// Memory accounts for less than a quarter of it.
    NotMemory,
    /// Recording took at least half of it.
    Tracker,
    /// The capture does not say where the time went.
    Unmeasured,
}

/// A record of frames, with the figures of each of them.
#[derive(Clone, Copy, Default)]
pub(crate) struct Timed {
    pub(crate) number: u64,
    /// How many frames it stands for.
    pub(crate) count: u64,
    pub(crate) end_us: u64,
    pub(crate) duration_us: u64,
    pub(crate) time: FrameTime,
}

/// A hitch, beside the usual frame at that time.
pub(crate) struct Found {
    pub(crate) frame: Timed,
    pub(crate) usual: Timed,
    /// By how much the program's own mappings shrank in it.
    pub(crate) unmapped_bytes: u64,
}

fn least_excess_us(usual_us: u64) -> u64 {
    LEAST_EXCESS_US.max(usual_us / 2)
}

fn map(first: &FrameTime, mut new: impl FnMut(fn(&FrameTime) -> u64) -> u64) -> FrameTime {
    FrameTime {
        is_measured: first.is_measured,
        cpu_us: new(|it| it.cpu_us),
        heap_us: new(|it| it.heap_us),
        heap_wait_us: new(|it| it.heap_wait_us),
        page_faults: new(|it| it.page_faults),
        page_fault_us: new(|it| it.page_fault_us),
        major_faults: new(|it| it.major_faults),
        tracker_us: new(|it| it.tracker_us),
        other_page_faults: new(|it| it.other_page_faults),
        other_threads_us: new(|it| it.other_threads_us),
        sleeps: new(|it| it.sleeps),
        preemptions: new(|it| it.preemptions),
    }
}

/// Of at most [`RUN`] records, and at least one.
fn median(run: &[Timed], figure: impl Fn(&Timed) -> u64) -> u64 {
    let mut figures = [0; RUN];
    (figures.iter_mut().zip(run)).for_each(|(place, it)| *place = figure(it));
    *figures[..run.len()]
        .select_nth_unstable((run.len() - 1) / 2)
        .1
}

impl Analysis<'_> {
    /// Every marked frame after the first, which holds start-up.
    pub(crate) fn timed_frames(&self) -> Vec<Timed> {
        let later = numbered(self.capture).skip(1);
        let pairs = (self.capture.frames().iter().zip(later)).filter(|(_, (_, it))| !it.is_slice);
        Vec::from_iter(pairs.map(|(before, (numbers, frame))| Timed {
            number: numbers.start,
            count: frame.weight(),
            end_us: frame.end_us,
            duration_us: frame.end_us.saturating_sub(before.end_us) / frame.weight(),
            time: match frame.merged {
                0 => frame.time,
                _ => map(&frame.time, |figure| figure(&frame.time) / frame.weight()),
            },
        }))
    }

    /// Times, each with how far the program's own mappings had shrunk by then, added up.
    fn unmappings(&self) -> Vec<(u64, u64)> {
        let areas = self.capture.areas();
        let (mut held, mut sum) = (vec![0; areas.list.len()], 0u64);
        Vec::from_iter(areas.held.iter().map(|record| {
            for row in &record.rows {
                let id = row.area as usize;
                let was = std::mem::replace(&mut held[id], row.bytes);
                if matches!(areas.list[id].kind, AreaKind::Mapping | AreaKind::File) {
                    sum = sum.saturating_add(was.saturating_sub(row.bytes));
                }
            }
            (record.time_us, sum)
        }))
    }

    /// The hitches among the selected ones of [`Self::timed_frames`], in order.
    pub(crate) fn hitches(&self, frames: &[Timed]) -> Vec<Found> {
        // The last run is as long as the others, so that it is never a hitch alone.
        let run = |index: usize| {
            let end = frames.len().min((index + 1) * RUN);
            &frames[end.saturating_sub(RUN)..end]
        };
        let runs = 0..frames.len().div_ceil(RUN);
        let usual_us = Vec::from_iter(runs.map(|index| median(run(index), |it| it.duration_us)));
        let (mut found, unmappings) = (Vec::new(), self.unmappings());
        let unmapped_by = |us: u64| {
            let earlier = &unmappings[..unmappings.partition_point(|it| it.0 <= us)];
            earlier.last().map_or(0, |it| it.1)
        };
        for (index, own) in frames.chunks(RUN).enumerate() {
            // The slowest, so that going from a menu into a level is no series of hitches.
            let near = index.saturating_sub(1)..usual_us.len().min(index + 2);
            let slowest = near.max_by_key(|&it| usual_us[it]).unwrap_or(index);
            let (run, duration_us) = (run(slowest), usual_us[slowest]);
            let least_us = duration_us.saturating_add(least_excess_us(duration_us));
            let is_hitch = |it: &&Timed| {
                it.duration_us >= least_us
                    && it.count == 1
                    && self
                        .selection
                        .overlap(&(it.number..it.number.saturating_add(1)))
                        == 1
            };
            let mut usual = None;
            let measure = || Timed {
                duration_us,
                time: map(&run[0].time, |figure| median(run, |it| figure(&it.time))),
                ..Timed::default()
            };
            found.extend(own.iter().filter(is_hitch).map(|&frame| Found {
                frame,
                usual: *usual.get_or_insert_with(measure),
                unmapped_bytes: unmapped_by(frame.end_us)
                    - unmapped_by(frame.end_us - frame.duration_us),
            }));
        }
        found
    }
}

impl Found {
    pub(crate) fn excess_us(&self) -> u64 {
        self.frame.duration_us - self.usual.duration_us
    }

    /// By how much each figure is above the usual frame's.
    pub(crate) fn extra(&self) -> FrameTime {
        let (own, usual) = (&self.frame.time, &self.usual.time);
        map(own, |figure| figure(own).saturating_sub(figure(usual)))
    }

    /// How much of the extra time the thread stood ready while a busy machine ran something else.
    pub(crate) fn preempted_us(&self) -> u64 {
        let extra = self.extra();
        let most_us = extra.preemptions.saturating_mul(PREEMPTION_US);
        match extra.sleeps {
            0 => most_us.min(self.excess_us().saturating_sub(extra.cpu_us)),
            _ => 0,
        }
    }

    /// The most that unmapping may have taken. Those calls are not timed.
    pub(crate) fn unmapping_us(&self) -> u64 {
        (self.unmapped_bytes / UNMAPPED_PER_US).min(self.extra().cpu_us)
    }

    pub(crate) fn cause(&self) -> HitchCause {
        let extra = self.extra();
        if !extra.is_measured {
            return HitchCause::Unmeasured;
        }
        // A busy machine stretches whatever the thread does. That explains nothing, unless the frame
        // would have been no hitch without it.
        let enough_us = least_excess_us(self.usual.duration_us);
        let unhindered_us =
            Some(self.excess_us() - self.preempted_us()).filter(|&us| us >= enough_us);
        let excess_us = unhindered_us.unwrap_or(self.excess_us());
        // After much waiting for a core, only the time that the thread ran says what it did.
        let is_starved = self.preempted_us() >= self.excess_us() / 2;
        if extra.tracker_us >= excess_us / 2
            || is_starved && extra.tracker_us >= enough_us.max(extra.cpu_us / 2)
        {
            return HitchCause::Tracker;
        }
        let excess_us = excess_us - extra.tracker_us;
        // The heap's own page faults are in both figures.
        let least_us = extra.heap_us.max(extra.page_fault_us);
        let parts = [
            extra.heap_us,
            self.unmapping_us(),
            extra.heap_wait_us.saturating_sub(self.preempted_us()),
            (extra.page_fault_us.saturating_mul(FAULT_DOUBT)).min(self.frame.time.cpu_us),
            extra.major_faults.saturating_mul(MAJOR_FAULT_US),
            extra.other_threads_us.saturating_mul(FAULT_DOUBT),
        ];
        match parts.into_iter().fold(0, u64::saturating_add) {
            _ if least_us >= (excess_us / 2).max(self.excess_us() / 8) => HitchCause::Memory,
            most_us if most_us >= excess_us / 4 || least_us >= enough_us => {
                HitchCause::PossiblyMemory
            }
            _ => HitchCause::NotMemory,
        }
    }
}
