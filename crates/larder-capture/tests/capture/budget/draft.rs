//! The first budget, which is written from a capture.

use super::*;

/// Each frame posts three jobs. The worker is held up now and then, and then catches up at once.
fn threaded(seed: u64, jobs: u64) -> Capture {
    let (mut script, mut rng) = (Script::new(), fastrand::Rng::with_seed(seed));
    let [load, post, work] = ["load", "post", "work"].map(|name| script.site(&[name]));
    let (mut waiting, mut held_up, calm) = (0, 0u64, rng.u64(8..200));
    script.allocate(load, 1, 10_000);
    script.frame();
    script.play(300, |it, _| {
        it.allocate(post, jobs, 10_000);
        waiting += jobs;
        if held_up == 0 && rng.u64(..calm) == 0 {
            held_up = rng.u64(1..10);
        }
        held_up = held_up.saturating_sub(1);
        if held_up == 0 {
            it.allocate(work, std::mem::take(&mut waiting) * 4, 100);
            it.keep(work, 0);
            it.keep(post, 0);
        }
    });
    (script.stats(post).threads, script.stats(work).threads) = (1, 2);
    script.stats(post).freed_on_thread = 0;
    script.update.threads = threads(2, 0);
    script.capture()
}

#[test]
fn a_draft_passes_reruns_whatever_the_scheduler_does_and_catches_a_worse_build() {
    let runs = Vec::from_iter((0..8).map(|seed| threaded(seed, 3)));
    for first in &runs {
        let draft = Budget::draft(first, Some("2"), None, 20).unwrap();
        for rerun in &runs {
            let verdict = check(&draft, rerun).unwrap();
            assert!(verdict.passed, "{draft}\n{:#?}", verdict.breaches);
        }
        assert!(!check(&draft, &threaded(9, 6)).unwrap().passed, "{draft}");
    }
}

#[test]
fn a_draft_fits_its_capture_and_catches_a_worse_one() {
    let draft = Budget::draft(&steady().capture(), Some("play"), None, 50).unwrap();
    let expected = [
        (Measure::PeakBytes, None, 162 << 10),
        (Measure::GrowthBytes, None, 0),
        (Measure::FrameAllocations, None, 3),
        (Measure::FrameBytes, None, 150),
        (Measure::MedianAllocations, None, 3),
        (Measure::CategoryBytes, Some("Render".into()), 162 << 10),
    ];
    assert_eq!(limits(draft.as_bytes(), &steady().capture()), expected);
    let worse = game(|script, site, _| script.allocate(site, 2, 1000)).capture();
    assert_eq!(
        check(&draft, &worse).unwrap().breaches.len(),
        expected.len()
    );
    assert_refused(&draft, &changed(|it| it.frames.truncate(40)), "too short");
}

#[test]
fn a_draft_keeps_odd_names() {
    let names = [
        "",
        " ",
        "UI",
        "ui",
        "a.b",
        "a",
        "\"q\" 'r' \\",
        "two\nlines\r",
        "\0\u{1b}\u{7f}",
        "# = [x]",
        "Größe 音",
        "peak_bytes",
        "007",
        "\u{feff}\u{2028}",
    ];
    let capture = with_categories(&names);
    let draft = Budget::draft(&capture, None, None, 0).unwrap();
    let found = limits(draft.as_bytes(), &capture);
    for (name, count) in names.into_iter().zip(1..) {
        let limit = found.iter().find(|it| it.1.as_deref() == Some(name));
        assert!(
            (count * 1000..count * 1070).contains(&limit.unwrap().2),
            "{name:?}"
        );
    }
}

#[test]
fn a_draft_sets_only_what_its_capture_can_show() {
    for (capture, words) in [
        (
            changed(|it| it.frames.clear()),
            "# No limit is set on frames",
        ),
        (
            changed(|it| it.totals.untracked = 1),
            "# growth_bytes is not set",
        ),
        (
            changed(|it| it.totals.peak_bytes = u64::MAX),
            "\"18446744073709551615\"",
        ),
        (sum([steady().update]), "\nallow_truncated = true"),
    ] {
        let draft = Budget::draft(&capture, None, None, 25).unwrap();
        assert!(draft.contains(words), "{draft}");
        assert!(check(&draft, &capture).unwrap().passed);
    }
    let off = Budget::draft(&changed(|it| it.level = "off".into()), None, None, 25);
    assert!(off.unwrap_err().message().contains("turned off"));
}
