//! Levels and knobs, by call and by environment.

use larder::track::{self, Category, Level};
use larder_testkit::isolated;

use crate::sites::deep;
use crate::support::*;

#[test]
fn levels_have_names() {
    for (level, name) in LEVELS
        .into_iter()
        .zip(["off", "categories", "sampled", "full"])
    {
        assert_eq!(
            (level.to_string().as_str(), name.parse()),
            (name, Ok(level))
        );
    }
    let error = "all".parse::<Level>().unwrap_err().to_string();
    assert_eq!(
        error,
        "the levels are off, categories, sampled, full and guard"
    );
}

#[test]
fn larder_track_sets_the_level_before_the_first_allocation() {
    if is_rerun() {
        let has_counted = track::totals().usage.allocations > 0;
        return eprint!("{} {has_counted}", track::level());
    }
    for (value, expected) in [
        ("", "off false"),
        ("off", "off false"),
        ("categories", "categories true"),
        ("sampled", "sampled true"),
        (" FULL ", "full true"),
    ] {
        assert_eq!(rerun(&[("LARDER_TRACK", value)]), expected);
    }
}

#[test]
fn a_bad_variable_is_named_and_ignored() {
    if is_rerun() {
        return assert_eq!(track::level(), Level::Off);
    }
    for (name, value, cause) in [
        (
            "LARDER_TRACK",
            "on",
            "off, categories, sampled, full and guard",
        ),
        ("LARDER_TRACK", &"x".repeat(5000), "the levels are"),
        ("LARDER_STACK_DEPTH", "11", "from 12 to 64"),
        ("LARDER_STACK_DEPTH", "-1", "from 12 to 64"),
        ("LARDER_SAMPLE_BYTES", "2 parsecs", "unknown unit"),
        ("LARDER_SAMPLE_BYTES", "1.5 GiB", "from 1 to 1073741824"),
        ("LARDER_SAMPLE_BYTES", "0", "from 1 to 1073741824"),
        ("LARDER_SAMPLE_BYTES", "99999999999999999999999", "from 1"),
    ] {
        let errors = rerun(&[(name, value)]);
        assert!(errors.starts_with(&format!("larder: ignoring {name}={value:?}: ")));
        assert!(errors.contains(cause) && errors.lines().count() == 1);
    }
}

#[test]
fn the_knobs_are_read_from_the_environment() {
    if is_rerun() {
        let category = Category::named("Deep");
        category.run(|| deep(100, 64));
        return eprint!("{}", sites_of(category)[0].stack.len());
    }
    let frames = |depth| -> usize {
        let sampling = [("LARDER_TRACK", "sampled"), ("LARDER_SAMPLE_BYTES", "1 B")];
        let variables = [sampling[0], sampling[1], ("LARDER_STACK_DEPTH", depth)];
        rerun(&variables).parse().unwrap()
    };
    assert_eq!(frames("40") - frames("12"), 28);
}

#[test]
fn a_knob_out_of_range_is_refused_and_the_old_value_stands() {
    isolated(|| {
        set_level(Level::Full);
        let [before, after] = ["Before", "After"].map(Category::named);
        before.run(|| deep(100, 64));
        for depth in [0, 11, 65, usize::MAX] {
            let error = track::set_stack_depth(depth).unwrap_err().to_string();
            assert_eq!(error, "the stack depth is a whole number from 12 to 64");
        }
        assert!(track::set_sample_interval(0).is_err());
        assert!(track::set_sample_interval((1 << 30) + 1).is_err());
        after.run(|| deep(100, 64));
        assert_eq!(
            sites_of(before)[0].stack.len(),
            sites_of(after)[0].stack.len()
        );
    });
}
