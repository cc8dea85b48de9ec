//! The limit on the resident memory of the whole process.

use std::cmp::Reverse;

use super::Share;
use crate::{Analysis, Capture, Origin, Resident};

/// Beside its share of the figure, a rerun may have this much more. The system maps a file's
/// neighbouring pages if they are cached, and the heap gives memory back by the clock.
const LEAST_LEEWAY: u64 = 16 << 20;

/// Why the capture has no such figure.
pub(super) fn lack(capture: &Capture) -> Option<String> {
    (Resident::own_peak_bytes(capture)[1] == 0)
        .then(|| "the capture has no samples of resident memory".into())
}

/// The figure, and its error.
pub(super) fn measure(capture: &Capture) -> (u64, u64) {
    let [least, most] = Resident::own_peak_bytes(capture);
    (least.midpoint(most), (most - least).div_ceil(2))
}

/// Why a figure within the limit would not prove that it was kept.
pub(super) fn doubt(capture: &Capture) -> Option<String> {
    let last = capture.samples().last()?;
    if last.peak_resident_bytes == 0 {
        Some("the capture lacks the system's own peak of resident memory, which may lie between two samples".into())
    } else if capture.is_complete() && last.time_us > 0 && last.time_us < capture.totals().time_us {
        Some("resident memory could not be read until the end, as under a seccomp filter".into())
    } else {
        None
    }
}

/// What a rerun may reach, if its live bytes may be `more_live` higher.
pub(super) fn in_rerun(figure: u64, more_live: u64) -> u64 {
    (figure.saturating_add(more_live)).saturating_add(LEAST_LEEWAY.max(figure / 4))
}

/// The parts of the peak, the largest first.
pub(super) fn blame(analysis: &Analysis, top: usize) -> (String, Vec<Share>) {
    let moment = Resident::highest(analysis.capture).unwrap_or_default();
    let named = |name: &str| Origin {
        caller: format!("({name})"),
        ..Origin::of_category(name)
    };
    let mut parts = vec![
        (moment.live_bytes, named("live in the heap")),
        (moment.kept_bytes, named("kept by the allocator")),
    ];
    let mut is_estimate = moment.estimated;
    match analysis.process_memory(&moment, top) {
        Some(process) => {
            let mappings = analysis.mappings(Some(&moment), top).into_iter();
            parts.extend(mappings.map(|it| (it.resident_bytes, it.origin)));
            is_estimate |= process.estimated;
            let unexplained = u64::try_from(process.unexplained_bytes).ok();
            let notable = unexplained.filter(|&it| it > process.resident_bytes / 64);
            parts.extend(notable.map(|it| (it, named("unexplained"))));
            parts.push((process.stack_bytes, named("thread stacks")));
            let modules = process.modules.iter();
            parts.extend(
                modules.map(|it| (it.code_bytes.saturating_add(it.data_bytes), named(&it.path))),
            );
            parts.extend(
                process
                    .files
                    .iter()
                    .map(|it| (it.resident_bytes, named(&it.path))),
            );
        }
        None => parts.push((moment.outside_bytes, named("outside the heap"))),
    }
    parts.sort_by_key(|it| Reverse(it.0));
    let share = |(amount, origin)| Share {
        amount,
        amount_error: 0,
        origin,
    };
    let shares = parts.into_iter().filter(|it| it.0 > 0).take(top).map(share);
    let how = if is_estimate { ", estimated" } else { "" };
    (
        format!("what was resident at the peak{how}"),
        shares.collect(),
    )
}
