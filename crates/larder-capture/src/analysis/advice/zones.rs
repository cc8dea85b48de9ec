//! A zone should have the capacity that it estimates it needs.

use super::{Change, Draft};
use crate::units::{Count, Size};
use crate::{Capture, Pool};

const GRAIN: u64 = 64 << 10;

fn draft(pool: &Pool, evidence: String) -> Draft {
    let wanted = pool.enough.saturating_add(pool.enough / 8);
    let bytes = wanted.checked_next_multiple_of(GRAIN).unwrap_or(wanted);
    Draft {
        action: format!(
            "Give the zone \"{}\" a budget of {}",
            pool.name,
            Size(bytes)
        ),
        change: Change::ZoneBudget {
            zone: pool.name.clone(),
            bytes,
        },
        evidence,
        size_error: 0,
        saves: Default::default(),
        callers: Vec::new(),
    }
}

/// For the zones that are too small, and for those that are more than twice what they need.
pub(super) fn advise(capture: &Capture) -> (Vec<Draft>, Vec<Draft>) {
    let (mut short, mut roomy) = (Vec::new(), Vec::new());
    for pool in capture.pools().iter().filter(|pool| pool.enough > 0) {
        let (has, needs) = (Size(pool.capacity), Size(pool.enough));
        if pool.enough > pool.capacity {
            let evidence = format!(
                "it has {has}, and estimates that {needs} would have kept what was in use; {} \
                 requests had to purge or move blocks, and {} were refused",
                Count(pool.overflows),
                Count(pool.failures),
            );
            short.push(draft(pool, evidence));
        } else if pool.enough.saturating_add(GRAIN) <= pool.capacity / 2 {
            roomy.push(draft(
                pool,
                format!("it has {has}, and never held more than {needs}"),
            ));
        }
    }
    (short, roomy)
}
