//! Judges seeded counters of many shapes. `LARDER_TEST_LONG=1` tries a hundred times as many.

use super::shapes::{Counter, LEAKING, STILL, Shape};

/// Chance now and then plays another shape, so one run in a hundred may be judged wrongly.
#[track_caller]
fn assert_right(shapes: &[Shape], is_right: impl Fn(&Counter) -> bool) {
    let runs = match std::env::var_os("LARDER_TEST_LONG") {
        Some(_) => 1200,
        None => 12,
    };
    let mut all = Vec::new();
    for (first, &(name, shape)) in (0..).step_by(runs).zip(shapes) {
        let seeds = (first..).take(runs);
        let wrong = Vec::from_iter(seeds.filter(|&seed| !is_right(&Counter::new(seed, shape))));
        assert!(wrong.len() <= 1 + runs / 16, "{name}: {wrong:?}");
        all.extend(wrong.into_iter().map(|seed| (name, seed)));
    }
    assert!(all.len() <= runs * shapes.len() / 100, "{all:?}");
}

#[test]
fn what_wanders_levels_off_or_comes_and_goes_is_no_growth() {
    let is_still = |counter: &Counter| {
        let (series, span) = counter.series();
        series.rise(&span)[0].is_none()
    };
    assert_right(STILL, is_still);
}

#[test]
fn leaks_of_every_shape_are_found_with_most_of_their_bytes() {
    let is_found = |counter: &Counter| {
        let (series, span) = counter.series();
        let mut rises = series.rise(&span).into_iter().flatten();
        rises.any(|it| it.by.bytes as f64 >= counter.leaked / 3.0)
    };
    assert_right(LEAKING, is_found);
}

#[test]
fn no_leak_passes_a_limit_well_below_it_or_breaks_one_well_above() {
    let is_even = |name: &str| {
        name.starts_with("steady") && !name.contains("many loads") || name.starts_with("slower")
    };
    let shapes = Vec::from_iter(LEAKING.iter().copied().filter(|it| is_even(it.0)));
    let is_bracketed = |counter: &Counter| {
        let (series, span) = counter.series();
        let [certain, doubtful] = (series.rise(&span)).map(|it| it.map_or(0, |it| it.by.bytes));
        certain as f64 <= counter.leaked * 1.5
            && certain.max(doubtful) as f64 >= counter.leaked / 2.0
    };
    assert_right(&shapes, is_bracketed);
}

#[test]
fn a_leak_of_twice_the_size_that_would_have_shown_is_found() {
    for (seed, &(name, shape)) in (0..).zip(STILL).step_by(3) {
        let mut counter = Counter::new(seed, shape);
        let (series, span) = counter.series();
        let least = series.least_visible_leak(&span).unwrap();
        let (series, span) = counter.steady(2.0 * least as f64).series();
        assert!(series.rise(&span)[0].is_some(), "{name}: {least}");
    }
}
