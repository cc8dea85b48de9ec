//! Comparing captures, and moments.

use larder_capture::*;

use crate::script::{Script, function};

fn build(id: u8, sites: &[(&str, u64)]) -> Capture {
    let mut script = Script::new();
    script.update.modules[0].build_id = vec![id];
    let sites = Vec::from_iter(
        sites
            .iter()
            .map(|&(call, blocks)| (script.site(&[call]), blocks)),
    );
    script.play(10, |it, _| {
        sites
            .iter()
            .for_each(|&(site, blocks)| it.allocate(site, blocks, 8))
    });
    script.capture()
}

fn per_frame(before: &Capture, after: &Capture) -> (Diff, Vec<(String, f64, f64)>) {
    let diff = Analysis::new(before).diff(&Analysis::new(after), 10);
    let row = |it: &CallerChange| {
        (
            function(&it.origin),
            it.before.allocations_per_frame,
            it.after.allocations_per_frame,
        )
    };
    let rows = diff.allocations_per_frame.iter().map(row).collect();
    (diff, rows)
}

#[test]
fn builds_are_matched_by_function_though_lines_and_addresses_move() {
    let before = build(1, &[("same@1", 5), ("worse@10", 1), ("gone@20", 2)]);
    let after = build(2, &[("new@3", 3), ("worse@14", 9), ("same@2", 5)]);
    let (diff, rows) = per_frame(&before, &after);
    let expected = [("worse", 1.0, 9.0), ("new", 0.0, 3.0), ("gone", 2.0, 0.0)];
    assert_eq!(rows, expected.map(|(name, a, b)| (name.to_owned(), a, b)));
    assert_eq!(
        (diff.before.peak_bytes, diff.categories[0].after.live_bytes),
        (640, 1360)
    );
    assert_eq!(diff.warnings, [""; 0]);
}

#[test]
fn unnamed_code_is_matched_only_within_one_build() {
    let before = build(1, &[("?a", 1), ("?b", 2)]);
    let (diff, rows) = per_frame(&before, &build(1, &[("?a", 1), ("?b", 4)]));
    assert_eq!((rows[0].1, rows[0].2, diff.warnings.len()), (2.0, 4.0, 0));
    let (diff, rows) = per_frame(&before, &build(2, &[("?b", 4), ("?a", 1)]));
    assert_eq!((rows.len(), rows[0].1, rows[0].2), (1, 3.0, 5.0));
    assert!(diff.warnings[0].contains("cannot be matched"));
}

#[test]
fn two_marks_show_what_stayed_between_them() {
    let mut script = Script::new();
    let (kept, freed) = (script.site(&["kept@1"]), script.site(&["freed@2"]));
    for _ in 0..3 {
        script.mark("menu");
        script.allocate(kept, 2, 100);
        script.allocate(freed, 50, 100);
        script.frame();
        script.keep(freed, 0);
    }
    let capture = script.capture();
    let analysis = Analysis::new(&capture);
    let diff = analysis.diff_between("menu", "menu", 10).unwrap();
    let [only] = &diff.live_bytes[..] else {
        panic!("{diff:?}")
    };
    assert_eq!(
        (function(&only.origin), only.after.live_bytes),
        ("kept".into(), 400)
    );
    assert_eq!(function(&diff.allocations[0].origin), "freed");
    let diff = analysis.diff_between("menu#2", "3", 10).unwrap();
    assert_eq!((diff.before.live_bytes, diff.after.live_bytes), (200, 5600));
    assert!(analysis.diff_between("menu", "end", 10).is_err());
}

#[test]
fn memory_from_before_the_recording_is_no_change() {
    let mut script = Script::new();
    let site = script.site(&["old@1"]);
    script.stats(site).counts = Counts::new(10, 0, 1000, 0);
    script.mark("first");
    script.allocate(site, 1, 100);
    script.mark("second");
    let capture = script.capture();
    let diff = Analysis::new(&capture)
        .diff_between("first", "second", 1)
        .unwrap();
    let change = &diff.live_bytes[0];
    assert_eq!(
        (change.before.live_bytes, change.after.live_bytes),
        (1000, 1100)
    );
}
