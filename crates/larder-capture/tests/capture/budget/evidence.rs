//! When a capture cannot show that a limit was kept.

use super::*;

#[test]
fn what_was_not_measured_does_not_pass() {
    let (peak, growth) = ("peak_bytes = '1G'", "growth_bytes = 0");
    let frames = "frames.allocations = 1000";
    assert_refused(peak, &Capture::default(), "before its first figures");
    assert_refused(peak, &Script::new().capture(), "counts no allocation");
    let mut off = Script::new();
    off.update.level = "off".into();
    assert_refused(peak, &off.capture(), "tracking was off");
    assert_refused(peak, &changed(|it| it.level = "off".into()), "turned off");

    let slices = changed(|it| it.frames.iter_mut().for_each(|it| it.is_slice = true));
    assert_refused(frames, &slices, "line 1: the capture has no frames");
    assert!(check(growth, &slices).unwrap().passed);
    assert_refused(
        frames,
        &changed(|it| it.frames.truncate(1)),
        "only start-up",
    );
    assert_refused(
        growth,
        &changed(|it| it.frames.truncate(9)),
        "the selection has 8",
    );
    assert_refused(growth, &changed(|it| it.totals.untracked = 1), "untracked");

    let sampled = changed(|it| (it.estimated, it.sample_interval) = (true, 64 << 10));
    assert!(
        check(growth, &sampled).unwrap().passed,
        "counters are exact"
    );

    let with = |line| format!("{frames}\nframes.{line}");
    assert_refused(
        &with("at_least = 102"),
        &steady().capture(),
        "line 2: the run is too short",
    );
    assert!(check(&with("at_least = 101"), &steady().capture()).is_ok());
    assert_refused(
        &with("from = 'play'"),
        &changed(|it| it.dropped.marks = 1),
        "marks were left out",
    );
}

#[test]
fn lost_marks_break_no_limit_either() {
    let capture = changed(|it| it.dropped.marks = 1);
    assert_refused(
        "[frames]\nfrom = 'play'\nallocations = 0",
        &capture,
        "marks",
    );
    assert!(
        check("peak_bytes = '1G'\nframes.from = 'play'", &capture)
            .unwrap()
            .passed
    );
}

#[test]
fn a_peak_within_its_error_of_the_limit_has_no_verdict() {
    let capture = changed(|it| it.threads = threads(4, 1000));
    for key in ["peak_bytes", "categories.Render"] {
        let budget = |limit| format!("{key} = {limit}");
        assert!(check(&budget(101_100), &capture).unwrap().passed);
        assert_refused(&budget(101_099), &capture, "either side");
        assert_refused(&budget(99_100), &capture, "either side");
        assert_eq!(breach(&budget(99_099), &capture).0, 100_100);
    }
}

#[test]
fn a_truncated_capture_can_fail_but_passes_only_by_leave() {
    let capture = sum([steady().update]);
    assert_refused("peak_bytes = '1G'", &capture, "truncated");
    let allowed = check("peak_bytes = '1G'\nallow_truncated = true", &capture).unwrap();
    assert!(allowed.passed && allowed.warnings[0].contains("truncated"));
    let broken = check("peak_bytes = 1\ngrowth_bytes = 0", &capture).unwrap();
    let counts = [broken.breaches, broken.kept, broken.undecided].map(|it| it.len());
    assert_eq!(counts, [1, 0, 1]);
}

#[test]
fn a_mean_of_merged_frames_hides_no_hitch() {
    let mut update = opening(1);
    add_frame(&mut update, 0, [(0, 1)]);
    add_frame(&mut update, 1, [(0, 40)]);
    (update.frames[1].merged, update.totals.counts.allocations) = (3, 41);
    update.finished = true;
    let capture = sum([update]);
    assert!(!check("frames.allocations = 9", &capture).unwrap().passed);
    assert_refused("frames.allocations = 39", &capture, "merged");
    assert!(check("frames.allocations = 40", &capture).unwrap().passed);
    let draft = Budget::draft(&capture, None, None, 0).unwrap();
    assert!(draft.contains("\nallocations = 40 "), "{draft}");
}

#[test]
fn a_stretch_with_tracking_off_does_not_pass() {
    let at = |level: &str| {
        make!(Update {
            level: level.into()
        })
    };
    let whole = || {
        let mut update = steady().update;
        update.finished = true;
        update
    };
    let budget = "peak_bytes = '1G'";
    // A recording may start before the tracker does.
    assert!(check(budget, &sum([at("off"), whole()])).unwrap().passed);

    let noted = make!(Update { interrupted: true });
    for updates in [vec![at("full"), at("off"), whole()], vec![noted, whole()]] {
        let appended = Capture::read(&file_bytes(updates)[..]).unwrap();
        let mut rewritten = Vec::new();
        appended.clone().write(&mut rewritten).unwrap();
        for capture in [appended, Capture::read(&rewritten[..]).unwrap()] {
            assert_refused(budget, &capture, "turned off for a while");
            let breach = check("peak_bytes = 1", &capture).unwrap();
            assert!(breach.warnings[0].contains("off for a while"));
        }
    }
}

#[test]
fn a_few_unlike_steps_are_growth_unless_levels_may_have_been_swapped() {
    let play = |kept| {
        let sizes = [30_000, 40_000, 70_000, 85_000];
        let step = |script: &mut Script, site, frame: u64| {
            if frame.is_multiple_of(25) {
                script.keep(site, kept);
                script.allocate(site, 1, sizes[frame as usize / 25]);
            }
        };
        game(step).capture()
    };
    assert!(breach("growth_bytes = 0", &play(4)).0 >= 195_000);

    let swapped = play(0);
    assert_refused("growth_bytes = 0", &swapped, "may be growth");
    assert!(check("growth_bytes = '1M'", &swapped).unwrap().passed);
    let report = Report::new(&swapped, Rank::LiveBytes, 5);
    assert_eq!(report.growth_bytes, 0);
    assert_eq!(function(&report.possible_growth[0].origin), "extra");
}
