//! How much free memory stays, and how fast the rest goes back.
//!
//! Handing a MiB back costs about 0.1 ms and faulting it in again about 0.6, so memory waits some
//! seconds, a headroom stays for good, and what proves to be needed again waits longer next time.

use crate::stats::Ledger;

/// How long memory lies free before it may go back.
const DELAY_MS: u64 = 5000;

/// What is due goes back evenly over this time, which with the delay keeps within ten seconds.
const SPREAD_MS: usize = 3000;
const LEAST_BYTES_PER_MS: usize = 4 << 10;

/// A share is saved up for this long, but no more than 16 MiB of it over a longer pause.
const PAUSE_MS: usize = 250;
const AFTER_PAUSE: usize = 16 << 20;

/// Less than this is not worth a system call yet.
const LEAST_ALLOWANCE: usize = 256 << 10;

/// The headroom, as a fraction of the memory in use. It is whole MiB: less would only pin a segment.
const HEADROOM: usize = 8;
const MIB: usize = 1 << 20;

/// With a reserve, idle memory up to this fraction of it is not worth a system call in a frame.
const RESERVE_SLACK: usize = 4;

/// Memory that is needed again after longer than this was right to go back.
const LONGEST_PERIOD_MS: u64 = 40_000;

/// What a program has asked to be kept, as it can with `mallopt`. `trim` does not heed it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct KeepPolicy {
    /// So much free memory never goes back by itself.
    pub free_bytes: usize,
    /// Whether the mappings of freed huge blocks never do.
    pub huge_mappings: bool,
}

pub(crate) struct Retention {
    pub(crate) policy: KeepPolicy,
    /// What has gone back for its age and not been needed since, and when the last of it was freed.
    released: usize,
    released_freed_at: u64,
    /// What was still idle then, and may have been about to go too.
    left_idle: usize,
    /// What has been needed again. It stays until it has gone unused for `hold_ms`.
    recurring: usize,
    hold_ms: u64,
    hold_until: u64,
    /// Zero unless memory is going back.
    bytes_per_ms: usize,
    allowance: usize,
    paced_at: u64,
}

impl Retention {
    pub(super) const fn new() -> Self {
        Self {
            policy: KeepPolicy {
                free_bytes: 0,
                huge_mappings: false,
            },
            released: 0,
            released_freed_at: 0,
            left_idle: 0,
            recurring: 0,
            hold_ms: 0,
            hold_until: 0,
            bytes_per_ms: 0,
            allowance: 0,
            paced_at: 0,
        }
    }

    pub(super) fn is_old(freed_at: u64, now: u64) -> bool {
        now >= freed_at.saturating_add(DELAY_MS)
    }

    fn headroom(&self, ledger: &Ledger) -> usize {
        let for_reserve = ledger.reserve_shortfall() + ledger.reserved / RESERVE_SLACK;
        (ledger.in_use() / HEADROOM / MIB * MIB + for_reserve)
            .saturating_add(self.policy.free_bytes)
    }

    /// Renews the hold on recurring memory while most of it is in use, and ends one that has run out.
    pub(crate) fn observe(&mut self, ledger: &Ledger, now: u64) {
        if self.recurring == 0 {
            return;
        }
        if ledger.idle().saturating_sub(self.headroom(ledger)) < self.recurring / 2 {
            self.hold_until = now + self.hold_ms;
        } else if now >= self.hold_until {
            (self.recurring, self.hold_ms) = (0, 0);
        }
    }

    /// The idle bytes that are not to stay.
    pub(crate) fn surplus(&mut self, ledger: &Ledger, now: u64) -> usize {
        self.observe(ledger, now);
        (ledger.idle().saturating_sub(self.headroom(ledger))).saturating_sub(self.recurring)
    }

    /// How much may go back now, if the surplus is to go evenly. Zero means not yet.
    pub(crate) fn allowance(&mut self, surplus: usize, now: u64) -> usize {
        let elapsed = now.saturating_sub(std::mem::replace(&mut self.paced_at, now));
        let elapsed = elapsed.try_into().unwrap_or(usize::MAX);
        let earned = self.bytes_per_ms.saturating_mul(elapsed);
        self.bytes_per_ms = (self.bytes_per_ms.max(surplus / SPREAD_MS)).max(LEAST_BYTES_PER_MS);
        let most = if elapsed > PAUSE_MS {
            AFTER_PAUSE
        } else {
            self.bytes_per_ms * PAUSE_MS
        };
        self.allowance = (self.allowance.saturating_add(earned).min(most)).max(self.allowance);
        if self.allowance < LEAST_ALLOWANCE {
            return 0;
        }
        self.allowance.min(surplus)
    }

    /// Notes that nothing is due.
    pub(crate) fn rest(&mut self) {
        (self.bytes_per_ms, self.allowance) = (0, 0);
    }

    pub(super) fn note_release(&mut self, bytes: usize, freed_at: u64, left_idle: usize) {
        self.left_idle = left_idle;
        self.allowance = self.allowance.saturating_sub(bytes);
        self.released = self.released.saturating_add(bytes);
        self.released_freed_at = freed_at;
    }

    /// Learns from memory that is faulted in soon after as much went back.
    pub(super) fn note_growth(&mut self, bytes: usize, idle: usize, now: u64) {
        let unused_ms = now.saturating_sub(self.released_freed_at);
        if unused_ms > LONGEST_PERIOD_MS {
            self.released = 0;
        }
        let again = bytes.min(self.released);
        if again > 0 {
            self.released -= again;
            let used_since = std::mem::take(&mut self.left_idle).saturating_sub(idle);
            self.recurring = self.recurring.max(used_since).saturating_add(again);
            self.hold_ms = self.hold_ms.max(unused_ms * 3 / 2);
            self.hold_until = now + self.hold_ms;
        }
    }

    /// A program that trims does not expect to need its free memory again.
    pub(crate) fn forget(&mut self) {
        (self.released, self.recurring, self.hold_ms) = (0, 0, 0);
    }
}
