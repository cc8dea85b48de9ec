//! Choosing frames.

use std::ops::Range;

use larder_capture::*;

use crate::script::{Script, function};

/// Three levels, each with two frames of loading and ten of play.
fn levels() -> Capture {
    let mut script = Script::new();
    let (load, play) = (script.site(&["load@1"]), script.site(&["play@2"]));
    for level in 1..=3 {
        script.mark(&format!("loading {level}"));
        script.play(2, |it, _| it.allocate(load, 500, 8));
        script.mark("play");
        script.play(10, |it, _| it.allocate(play, 3, 8));
    }
    script.capture()
}

fn select(from: Option<&str>, to: Option<&str>) -> Result<PerFrame, String> {
    let capture = levels();
    let mut analysis = Analysis::new(&capture);
    analysis.select(from, to).map_err(|it| it.to_string())?;
    Ok(analysis.report(Rank::Allocations, 5).per_frame.unwrap())
}

fn ranges(from: Option<&str>, to: Option<&str>) -> Vec<(u64, u64)> {
    let ends = |range: Range<u64>| (range.start, range.end);
    select(from, to)
        .unwrap()
        .ranges
        .into_iter()
        .map(ends)
        .collect()
}

#[test]
fn loading_stays_out_of_the_ranking() {
    assert_eq!(
        function(&select(None, None).unwrap().callers[0].origin),
        "load"
    );
    let per_frame = select(Some("play"), Some("loading *")).unwrap();
    assert_eq!(per_frame.ranges, [4..13, 16..25, 28..37]);
    assert_eq!(
        (per_frame.worst_allocations, per_frame.mean_allocations),
        (3, 3.0)
    );
    let [only] = &per_frame.callers[..] else {
        panic!("{per_frame:?}")
    };
    assert_eq!(
        (function(&only.origin), only.allocations_per_frame),
        ("play".into(), 3.0)
    );
}

#[test]
fn points_are_numbers_names_or_numbered_names() {
    assert_eq!(ranges(Some("0"), Some("0")), [(0, 1)]);
    assert_eq!(ranges(Some("5"), None), [(5, 37)]);
    assert_eq!(ranges(None, Some("loading 2")), [(1, 13)]);
    assert_eq!(ranges(Some("play#2"), Some("20")), [(16, 21)]);
    assert_eq!(ranges(Some("play"), Some("20")), [(4, 21)]);
    assert_eq!(ranges(Some("play"), Some("loading 2")), [(4, 13)]);
    assert_eq!(ranges(Some("l*g 3"), None), [(26, 37)]);
}

#[test]
fn a_bad_point_is_named() {
    let error = |from, to| select(Some(from), to).unwrap_err();
    assert_eq!(
        error("Playy", None),
        r#"the capture has no mark "Playy"; did you mean "play"?"#
    );
    assert!(error("play#4", None).contains("from #1 to #3"));
    assert!(error("37", None).contains("the capture has 37"));
    assert!(error("9", Some("8")).contains("no whole frame"));
    assert!(error("loading 3", Some("loading 1")).contains("no whole frame"));
}

#[test]
fn merged_frames_count_in_proportion_with_a_warning() {
    let mut script = Script::new();
    let site = script.site(&["play@1"]);
    script.play(10, |it, frame| {
        it.allocate(site, 70 * u64::from(frame == 9), 8)
    });
    script.update.windows.drain(1..10);
    script.update.windows[1].frames = 1..11;
    let capture = script.capture();
    let mut analysis = Analysis::new(&capture);
    analysis.select(Some("2"), Some("3")).unwrap();
    let report = analysis.report(Rank::Allocations, 1);
    assert_eq!(
        report.per_frame.unwrap().callers[0].allocations_per_frame,
        7.0
    );
    assert!(report.warnings[0].contains("in proportion"));
}
