//! The exact peak of a sum that several threads each hold a part of, without a shared counter.
//!
//! Each part has an allowance, and the allowances add up to at most the peak. So while every part is
//! within its own, there is no new peak, and nothing shared is written. A part that passes its
//! allowance takes more from the others. If they have none to spare, the sum is `RISING`: it then
//! grows unwatched, and is taken by the next thread that is about to lower it. No thread ever waits.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicI64, AtomicU32, AtomicU64, fence};

/// Blocks and bytes, which have a peak each.
pub(super) type Amounts = [i64; 2];

/// Some part may be above its allowance.
const RISING: u32 = 1;
/// A thread is changing allowances.
const BALANCING: u32 = 2;

/// A part that has never been this high is given spare room only if there is this much, in steps.
/// Less would be taken back at once.
const LEAST_SPARE_STEPS: i64 = 8;

/// One thread's running totals. Only that thread writes them.
#[derive(Default)]
pub(super) struct Totals {
    pub(super) allocated: [AtomicU64; 2],
    pub(super) freed: [AtomicU64; 2],
}

impl Totals {
    #[inline(always)]
    pub(super) fn add(counters: &[AtomicU64; 2], amounts: Amounts) {
        for (counter, amount) in counters.iter().zip(amounts) {
            counter.store(counter.load(Relaxed).wrapping_add_signed(amount), Release);
        }
    }

    /// It is negative in a thread that frees what others allocate.
    #[inline(always)]
    pub(super) fn live(&self, unit: usize) -> i64 {
        let freed = self.freed[unit].load(Acquire);
        self.allocated[unit].load(Acquire).wrapping_sub(freed) as i64
    }
}

#[derive(Default)]
pub(super) struct Allowance {
    limit: [AtomicI64; 2],
    /// The most that the part has held.
    high: [AtomicI64; 2],
}

#[derive(Clone, Copy)]
pub(super) struct Part<'a>(pub(super) &'a Totals, pub(super) &'a Allowance);

impl Part<'_> {
    #[inline(always)]
    fn spare(self, unit: usize) -> i64 {
        self.1.limit[unit].load(Relaxed) - self.0.live(unit)
    }

    #[inline(always)]
    fn is_over(self) -> bool {
        self.spare(0) < 0 || self.spare(1) < 0
    }

    fn allow(self, unit: usize, more: i64) {
        if more != 0 {
            let limit = &self.1.limit[unit];
            limit.store(limit.load(Relaxed) + more, Relaxed);
        }
    }
}

/// The methods take a function that lists all parts. A new part has counted nothing yet.
#[derive(Default)]
pub(super) struct Peak {
    state: AtomicU32,
    highest: [AtomicI64; 2],
}

impl Peak {
    /// Takes over from a single part, which has had this peak and has no allowance yet.
    pub(super) fn start(&self, peak: Amounts) {
        self.state.store(RISING, Relaxed);
        (self.highest.iter().zip(peak)).for_each(|(highest, peak)| highest.store(peak, Relaxed));
    }

    pub(super) fn get<'a, I: Iterator<Item = Part<'a>>>(&self, parts: impl Fn() -> I) -> Amounts {
        [0, 1].map(|unit| {
            self.measure(unit, &parts);
            self.highest[unit].load(Relaxed)
        })
    }

    /// The caller has added `step` to its part, and then passed a sequentially consistent fence.
    #[inline(always)]
    pub(super) fn after_rise<'a, I>(&self, own: Part<'a>, step: Amounts, parts: impl Fn() -> I)
    where
        I: Iterator<Item = Part<'a>>,
    {
        if own.is_over() && self.state.load(Relaxed) & RISING == 0 {
            self.balance(own, Some(step), parts);
        }
        for (unit, high) in own.1.high.iter().enumerate() {
            if own.0.live(unit) > high.load(Relaxed) {
                high.store(own.0.live(unit), Relaxed);
            }
        }
    }

    #[inline(always)]
    pub(super) fn before_fall<'a, I>(&self, own: Part<'a>, parts: impl Fn() -> I)
    where
        I: Iterator<Item = Part<'a>>,
    {
        if self.state.load(Acquire) != 0 {
            self.balance(own, None, parts);
        }
    }

    /// Raises the peak to the sum, and returns how far below the old peak that is. Frees are read
    /// last, so that the sum is never more than was live at one time.
    fn measure<'a, I: Iterator<Item = Part<'a>>>(&self, unit: usize, parts: impl Fn() -> I) -> i64 {
        let add = |sum: u64, counter: &AtomicU64| sum.wrapping_add(counter.load(Acquire));
        let allocated = parts().map(|it| &it.0.allocated[unit]).fold(0, add);
        let freed = parts().map(|it| &it.0.freed[unit]).fold(0, add);
        let sum = allocated.wrapping_sub(freed) as i64;
        let room = self.highest[unit].load(Relaxed) - sum;
        if room < 0 {
            self.highest[unit].fetch_max(sum, Relaxed);
        }
        room
    }

    #[cold]
    #[inline(never)]
    fn balance<'a, I>(&self, own: Part<'a>, rise: Option<Amounts>, parts: impl Fn() -> I)
    where
        I: Iterator<Item = Part<'a>>,
    {
        let idle = self.state.load(Relaxed) & !BALANCING;
        let is_ours = (self
            .state
            .compare_exchange(idle, BALANCING, AcqRel, Relaxed))
        .is_ok();
        if !is_ours && rise.is_some() {
            self.state.fetch_or(RISING, Release);
            return;
        }
        fence(SeqCst);
        let room = [0, 1].map(|unit| self.measure(unit, &parts));
        if !is_ours {
            return;
        }
        let is_new_peak = rise.is_some() && room.iter().any(|&room| room < 0);
        if !is_new_peak {
            for (unit, room) in room.into_iter().enumerate() {
                let spare = rise.map_or(0, |step| spare_for(own, unit, step[unit], room));
                self.share_out(own, unit, spare, &parts);
            }
            // A part that rose meanwhile either sees its new allowance, or is seen here.
            fence(SeqCst);
        }
        if is_new_peak || parts().any(Part::is_over) {
            self.state.fetch_or(RISING, Relaxed);
        }
        self.state.fetch_sub(BALANCING, Release);
    }

    /// Covers every part, and `own` with this much to spare, out of what the others are not using.
    fn share_out<'a, I>(&self, own: Part<'a>, unit: usize, spare: i64, parts: impl Fn() -> I)
    where
        I: Iterator<Item = Part<'a>>,
    {
        let mut excess = spare - self.highest[unit].load(Relaxed);
        for part in parts() {
            part.allow(unit, (-part.spare(unit)).max(0));
            excess += part.1.limit[unit].load(Relaxed);
        }
        for part in parts().filter(|part| !std::ptr::eq(part.1, own.1)) {
            let taken = excess.min(part.spare(unit)).max(0);
            part.allow(unit, -taken);
            excess -= taken;
        }
        own.allow(unit, spare - excess.max(0));
    }
}

/// Up to half of the room, but no more than the part has needed before.
fn spare_for(own: Part, unit: usize, step: i64, room: i64) -> i64 {
    match own.1.high[unit].load(Relaxed) - own.0.live(unit) {
        _ if own.spare(unit) >= 0 => 0,
        needed_before @ 0.. => needed_before.min(room / 2),
        _ if room / LEAST_SPARE_STEPS > step => room / 2,
        _ => 0,
    }
}
