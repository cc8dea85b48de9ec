//! What the tracker aims for.

use super::{AFTERWARDS, CATEGORIES, FULL, GLIBC, GUARD, HEAPTRACK, MIMALLOC, OFF, PAIRS};
use super::{PROGRAMS, SAMPLED, category_cases};
use crate::results::Bound::{AtLeast, AtMost};
use crate::results::{Row, Target, geometric_mean};

#[derive(Clone, Copy)]
struct Medians<'a>(&'a [Row]);

impl Medians<'_> {
    fn of(self, case: &str, metric: &str, subject: &str) -> Option<f64> {
        let row = self.0.iter().find(|row| row.is(case, metric))?;
        row.median(subject)
    }

    fn ratio(self, case: &str, metric: &str, subject: &str, base: &str) -> Option<f64> {
        Some(self.of(case, metric, subject)? / self.of(case, metric, base)?)
    }
}

/// The figure of each case that has one.
fn each(
    cases: impl IntoIterator<Item = &'static str>,
    figure: impl Fn(&str) -> Option<f64>,
) -> impl Iterator<Item = (&'static str, f64)> {
    (cases.into_iter()).filter_map(move |case| Some((case, figure(case)?)))
}

pub fn all(rows: &[Row]) -> Vec<Target> {
    [categories, sampled, full]
        .iter()
        .flat_map(|level| level(Medians(rows)))
        .collect()
}

fn categories(medians: Medians) -> Vec<Target> {
    let speed = |case: &str| medians.ratio(case, "ns", MIMALLOC, CATEGORIES);
    let speeds = || each(heap_cases::CASES.iter().map(|case| case.name), speed);
    let peaks = |large| {
        let cases = category_cases().into_iter();
        let cases = cases.filter(move |case| case.starts_with("churn") == large);
        each(cases, move |case| {
            medians.ratio(case, "rss_mib", CATEGORIES, OFF)
        })
    };
    let afterwards = each(AFTERWARDS, |case| {
        Some(medians.of(case, "ns", OFF)? / medians.of("hot-runtime", "ns", CATEGORIES)?)
    });
    vec![
        Target::new(
            "`categories`: speed over untracked mimalloc's, geometric mean",
            AtLeast(1.2),
            geometric_mean(speeds().map(|(_, speed)| speed)),
        ),
        Target::for_each("The same, worst case", AtLeast(0.85), speeds()),
        Target::for_each(
            "The same, changing between categories",
            AtLeast(0.9),
            each(category_cases(), speed),
        ),
        Target::for_each(
            "Their peak memory over `off`, with 100 MiB live",
            AtMost(1.1),
            peaks(true),
        ),
        Target::for_each("The same with 3 MiB live", AtMost(1.1), peaks(false)),
        Target::for_each(
            "`off` afterwards: time over `categories`",
            AtMost(1.0),
            afterwards,
        ),
    ]
}

fn sampled(medians: Medians) -> Vec<Target> {
    let slowdowns = |metric| {
        each(PROGRAMS, move |case| {
            Some(medians.of(case, metric, SAMPLED)? / medians.of(case, "ns", OFF)?)
        })
    };
    vec![
        Target::for_each("`sampled`: time over `off`", AtMost(1.05), slowdowns("ns")),
        Target::for_each(
            "The same with a capture",
            AtMost(1.05),
            slowdowns("capture_ns"),
        ),
        Target::for_each(
            "`sampled`: a large site's distance from `full`, as a share of it",
            AtMost(0.1),
            each(PROGRAMS, |case| medians.of(case, "site_error", SAMPLED)),
        ),
    ]
}

fn full(medians: Medians) -> Vec<Target> {
    let scaling =
        |level| Some(2.0 * medians.of(PAIRS[0], "ns", level)? / medians.of(PAIRS[1], "ns", level)?);
    let share_of_heaptrack = each(PROGRAMS, |case| {
        let added = |subject, base| {
            Some(medians.of(case, "capture_ns", subject)? - medians.of(case, "ns", base)?)
        };
        Some(added(FULL, OFF)? / added(HEAPTRACK, GLIBC)?)
    });
    let python = |metric, subject| medians.of("python", metric, subject);
    let added_mib = || Some(python("rss_mib", FULL)? - python("rss_mib", OFF)?);
    vec![
        Target::new(
            "`full`: two threads' work over one's",
            AtLeast(1.6),
            scaling(FULL),
        ),
        Target::new("`guard`: the same", AtLeast(1.0), scaling(GUARD)),
        Target::for_each(
            "`full` with a capture: time added over what heaptrack adds",
            AtMost(0.25),
            share_of_heaptrack,
        ),
        Target::new(
            "`full` with a capture: the tracker's memory on Python",
            AtMost(150.0),
            python("tracker_mib", FULL),
        )
        .in_unit(" MiB"),
        Target::new(
            "`full`: what Python's peak gains over `off`",
            AtMost(150.0),
            added_mib(),
        )
        .in_unit(" MiB"),
        Target::for_each(
            "`full`: count's distance from heaptrack's, as a share of it",
            AtMost(0.001),
            each(PROGRAMS, |case| {
                Some((medians.ratio(case, "allocations", FULL, HEAPTRACK)? - 1.0).abs())
            }),
        ),
        Target::for_each(
            "`larder report` on the `full` capture",
            AtMost(3.0),
            each(PROGRAMS, |case| {
                Some(medians.of(case, "report_ns", FULL)? / 1e9)
            }),
        )
        .in_unit(" s"),
    ]
}
