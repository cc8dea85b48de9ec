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
fn a_caller_shows_its_stack_that_changed_most_in_each_figure() {
    // The lines move from build to build. The font is the largest, and never changes.
    let game = |id: u8, leaked: u64, churned: u64| {
        let mut script = Script::new();
        script.update.modules[0].build_id = vec![id];
        let [font, chat, blur] = [("font", 10), ("chat", 20), ("blur", 30)]
            .map(|(name, line)| script.site(&["texture@1", &format!("{name}@{}", line + id)]));
        script.allocate(font, 2048, 1024);
        script.mark("first");
        script.play(10, |it, _| {
            it.allocate(chat, leaked, 1024);
            for _ in 0..churned {
                it.allocate(blur, 1, 1024);
                it.keep(blur, 0);
            }
        });
        script.mark("last");
        script.capture()
    };
    let outer = |ranking: &[CallerChange]| {
        let mut calls = ranking[0].origin.stack.iter();
        calls.next_back().unwrap().function.clone().unwrap()
    };
    let (small, large) = (game(1, 1, 5), game(2, 2, 50));
    let [small, large] = [&small, &large].map(Analysis::new);
    let moments = large.diff_between("first", "last", 1).unwrap();
    assert_eq!(moments.live_bytes[0].origin.site_count, 3);
    for diff in [small.diff(&large, 1), large.diff(&small, 1), moments] {
        assert_eq!(outer(&diff.live_bytes), "chat");
        assert_eq!(outer(&diff.allocations), "blur");
        if diff.after.peak_bytes > 0 {
            assert_eq!(outer(&diff.peak_bytes), "chat");
            assert_eq!(outer(&diff.allocations_per_frame), "blur");
        }
    }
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

#[test]
fn namesakes_in_two_files_stay_apart() {
    let with_files = |id, blocks: [u64; 2]| {
        let mut script = Script::new();
        script.update.modules[0].build_id = vec![id];
        let sites = [script.site(&["init@1"]), script.site(&["init@2"])];
        script.update.symbols[0].locations[0].file = Some(format!("/build-{id}/src/audio.c"));
        script.update.symbols[1].locations[0].file = Some(format!("/build-{id}/src/video.c"));
        script.play(10, |it, _| {
            (0..2).for_each(|n| it.allocate(sites[n], blocks[n], 8))
        });
        script.capture()
    };
    let (_, rows) = per_frame(&with_files(1, [5, 1]), &with_files(2, [1, 5]));
    assert_eq!(rows, [("init".into(), 5.0, 1.0), ("init".into(), 1.0, 5.0)]);
}

#[test]
fn a_container_that_one_capture_shows_is_passed_in_both() {
    let with_users = |id, users: &[&str]| {
        let mut script = Script::new();
        script.update.modules[0].build_id = vec![id];
        let sites = Vec::from_iter(users.iter().map(|it| script.site(&["Words::glue@1", it])));
        script.play(10, |it, _| {
            sites
                .iter()
                .for_each(|&site| it.allocate(site, 1, 8 << site))
        });
        script.capture()
    };
    let (_, rows) = per_frame(
        &with_users(1, &["hud@2"]),
        &with_users(2, &["hud@2", "chat@3"]),
    );
    assert_eq!(rows, [("chat".into(), 0.0, 1.0)]);
}

#[test]
fn a_change_within_the_error_of_sampling_is_not_claimed() {
    // A block of 64 bytes is sampled once in 64, so each of these counts is of samples.
    let sampled = |samples: &[(&str, u64)]| {
        let mut script = Script::new();
        (script.update.level, script.update.sample_interval) = ("sampled".into(), 4096);
        for &(call, samples) in samples {
            let site = script.site(&[call]);
            script.allocate(site, samples * 64, 64);
        }
        script.frame();
        script.capture()
    };
    let before = sampled(&[("noisy@1", 400), ("doubled@2", 100), ("missed@3", 2)]);
    let after = sampled(&[("noisy@1", 430), ("doubled@2", 200), ("glimpsed@4", 3)]);
    let (diff, _) = per_frame(&before, &after);
    for ranking in [
        &diff.allocations_per_frame,
        &diff.allocations,
        &diff.live_bytes,
        &diff.peak_bytes,
    ] {
        assert_eq!(
            Vec::from_iter(ranking.iter().map(|it| function(&it.origin))),
            ["doubled"]
        );
    }
    assert!((1000..6400).contains(&diff.allocations[0].change_error.allocations));

    // What only the exact capture has may have been there all along.
    let (_, rows) = per_frame(
        &sampled(&[("noisy@1", 400)]),
        &build(1, &[("noisy@1", 25_600), ("rare@5", 1)]),
    );
    assert!(rows.iter().all(|(name, ..)| name != "rare"), "{rows:?}");
}
