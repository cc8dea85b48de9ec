//! Budgets: what they catch, whom they blame, and when they refuse to judge.

use larder_capture::*;

use crate::script::{Script, function};
use crate::support::{add_frame, file_bytes, make, opening, sum};

/// Loading holds 100,000 bytes. From frame 2 each of 100 frames allocates twice, and `step` adds to it.
fn game(mut step: impl FnMut(&mut Script, u32, u64)) -> Script {
    let mut script = Script::new();
    let [load, draw, extra] = ["load", "draw", "extra"].map(|name| script.site(&[name, "main"]));
    script.allocate(load, 100, 1000);
    script.mark("play");
    script.frame();
    script.play(100, |script, frame| {
        script.allocate(draw, 2, 50);
        step(script, extra, frame);
        script.keep(draw, 0);
    });
    script.keep(extra, 0);
    script.keep(load, 0);
    script
}

fn steady() -> Script {
    game(|_, _, _| {})
}

fn with_categories(names: &[&str]) -> Capture {
    let mut script = steady();
    (script.update.category_totals).extend(names.iter().zip(1..).map(|(&name, count)| {
        make!(Category {
            name: name.into(),
            peak_bytes: count * 1000
        })
    }));
    script.capture()
}

fn check(budget: &str, capture: &Capture) -> Result<Verdict, BudgetError> {
    Budget::parse(budget.as_bytes())?.check(capture, 5)
}

#[track_caller]
fn refusal(budget: &str, capture: &Capture) -> String {
    check(budget, capture).unwrap_err().to_string()
}

#[track_caller]
fn assert_refused(budget: &str, capture: &Capture, words: &str) {
    let message = refusal(budget, capture);
    assert!(message.contains(words), "{budget}: {message}");
}

/// The figure of the only breach, and its origins.
#[track_caller]
fn breach(budget: &str, capture: &Capture) -> (u64, Vec<(String, u64)>) {
    let verdict = check(budget, capture).unwrap();
    assert!(
        !verdict.passed && verdict.breaches.len() == 1,
        "{verdict:?}"
    );
    let origins = verdict.breaches[0].origins.iter();
    let origins = origins.map(|it| (function(&it.origin), it.amount));
    (verdict.breaches[0].measured, origins.collect())
}

fn limits(file: &[u8], capture: &Capture) -> Vec<(Measure, Option<String>, u64)> {
    let verdict = Budget::parse(file).unwrap().check(capture, 0).unwrap();
    assert!(verdict.passed, "{verdict:?}");
    Vec::from_iter((verdict.kept.into_iter()).map(|it| (it.measure, it.category, it.limit)))
}

const FIRST: &str = include_str!("budgets/first.toml");

#[test]
fn a_file_of_the_first_format_means_what_it_did() {
    let capture = with_categories(&["Audio / Music"]);
    let category = |name: &str, bytes| (Measure::CategoryBytes, Some(name.to_owned()), bytes);
    let expected = [
        (Measure::PeakBytes, None, 3 << 19),
        (Measure::GrowthBytes, None, 0),
        (Measure::FrameAllocations, None, 3),
        (Measure::MedianAllocations, None, 2),
        (Measure::FrameBytes, None, 4096),
        category("Render", 1 << 20),
        category("Audio / Music", 512 << 10),
    ];
    assert_eq!(limits(FIRST.as_bytes(), &capture), expected);
    assert_eq!(check(FIRST, &capture).unwrap().frames, 89);
}

#[test]
fn a_file_reads_the_same_however_it_is_typed_or_saved() {
    let capture = with_categories(&["Audio / Music"]);
    let text = FIRST.replace("\r\n", "\n");
    let utf16 = |order: fn(u16) -> [u8; 2]| {
        Vec::from_iter(format!("\u{feff}{text}").encode_utf16().flat_map(order))
    };
    let retyped = [
        format!("\u{feff}{text}"),
        text.replace('\n', "\r\n"),
        text.replace('\n', "\r"),
        text.replace("peak_bytes", "Peak-Bytes")
            .replace("[frames]", "[FRAMES]"),
        text.replace("growth_bytes", "growthBytes"),
        text.replace("Render", "RENDER")
            .replace("Audio / Music", "audio / music"),
        text.replace("1.5 MiB", "1536kb").replace("4_096", "'4 K'"),
        text.replace("4_096", "0x1000").replace("= 3", "= \"3\""),
        text.replace("false", "\"False\"")
            .replace("= 90", "= \"90\""),
    ];
    let saved = [
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        [b"# Gr\xf6\xdfe\n", text.as_bytes()].concat(),
    ];
    for file in retyped.map(String::into_bytes).into_iter().chain(saved) {
        assert_eq!(limits(&file, &capture), limits(text.as_bytes(), &capture));
    }
}

#[test]
fn mistakes_are_told_with_their_line_and_their_cure() {
    let capture = with_categories(&["Audio", "UI", "ui"]);
    for (budget, line, words) in [
        ("peek_bytes = 1", 1, "did you mean \"peak_bytes\"?"),
        ("\r\n\r\n[catagories]", 3, "did you mean \"categories\"?"),
        (
            "[frames]\nalocations = 1",
            2,
            "did you mean \"allocations\"?",
        ),
        ("zzz = 1", 1, "the keys here are peak_bytes, growth_bytes"),
        ("allocations = 1", 1, "it belongs under [frames]"),
        ("[frames]\npeak_bytes = 1", 2, "it belongs at the top"),
        ("[categories]\npeak_bytes = 1", 2, "belongs at the top"),
        ("[categories]\nAudo = 1", 2, "did you mean \"Audio\"?"),
        ("[categories]\nzzz = 1", 2, "it has [\"Render\", \"Audio\""),
        ("[categories]\nUi = 1", 2, "\"UI\" or \"ui\""),
        ("[categories]\nAudio = 1\naudio = 2", 3, "limit on line 2"),
        ("[categories]\n[categories.Audio]", 2, "not a table"),
        ("peak_bytes = 1\nPEAK_BYTES = 2", 2, "already set on line 1"),
        ("peak_bytes = 1\npeak_bytes = 2", 2, "duplicate key"),
        (
            "\npeak_bytes = 64 MiB # all",
            2,
            "write `peak_bytes = \"64 MiB\"`",
        ),
        ("peak_bytes = 64M", 1, "write `peak_bytes = \"64M\"`"),
        ("peak_bytes = “64M”", 1, "write `peak_bytes = \"64M\"`"),
        ("peak_bytes: 64", 1, "write `peak_bytes = 64`"),
        ("peak_bytes\u{a0}= 64", 1, "U+00A0"),
        ("[categories]\nMy UI = 1", 2, "write `\"My UI\" = 1`"),
        ("peak_bytes = '1,5 GB'", 1, "a comma is ambiguous"),
        ("peak_bytes = '64 Mbit'", 1, "unknown unit"),
        ("peak_bytes = -1", 1, "not -1"),
        ("peak_bytes = 1.500", 1, "not 1.500"),
        ("peak_bytes = inf", 1, "not inf"),
        ("frames = 0", 1, "begun by [frames]"),
        ("[frames]\nallocations = '1K'", 2, "a whole number"),
        (
            "[frames]\nbytes = 0\nfrom = 'Play'",
            3,
            "did you mean \"play\"?",
        ),
        (
            "[frames]\nbytes = 0\nfrom = 'play'\nto = 900",
            4,
            "no frame 900",
        ),
    ] {
        let error = check(budget, &capture).unwrap_err();
        assert_eq!(error.line(), Some(line), "{budget}: {error}");
        assert!(error.message().contains(words), "{budget}: {error}");
    }
}

#[test]
fn files_that_are_no_budget_are_refused() {
    let capture = steady().capture();
    for empty in [
        "",
        "# peak_bytes = 1",
        "[frames]\nfrom = 'play'\n[categories]",
    ] {
        assert_refused(empty, &capture, "sets no limit");
    }
    assert_refused("p\0e\0a\0k\0", &capture, "not text");
    let padded = |length| format!("peak_bytes = '1G'{}", "\n".repeat(length - 17));
    assert!(check(&padded(Budget::MAX_FILE_BYTES), &capture).is_ok());
    assert_refused(&padded(Budget::MAX_FILE_BYTES + 1), &capture, "1.0 MiB");
    for deep in [
        format!("peak_bytes = {}", "[".repeat(100_000)),
        format!("categories{} = 1", ".a".repeat(100_000)),
    ] {
        assert!(refusal(&deep, &capture).len() < 300);
    }
    let many = String::from_iter((0..2000).map(|it| format!("categories.c{it} = 1\n")));
    assert_refused(&many, &capture, "more limits");
}

#[test]
fn a_dot_in_a_category_needs_no_quotes() {
    let capture = with_categories(&["Render.Meshes"]);
    let found = limits(b"[categories]\nrender.meshes = 1000", &capture);
    assert_eq!(found[0].1.as_deref(), Some("Render.Meshes"));
}

#[test]
fn each_limit_holds_at_its_figure_and_breaks_below_it() {
    let capture = game(|script, site, _| script.allocate(site, 1, 10)).capture();
    let growth = Report::new(&capture, Rank::LiveBytes, 1).growth_bytes;
    assert!(growth > 800);
    for (key, figure) in [
        ("peak_bytes", 101_100),
        ("categories.Render", 101_100),
        ("growth_bytes", growth),
        ("frames.allocations", 3),
        ("frames.median_allocations", 3),
        ("frames.bytes", 110),
    ] {
        let from = if key.starts_with("growth") {
            ""
        } else {
            "frames.from = 'play'"
        };
        let budget = |limit| format!("{key} = {limit}\n{from}");
        assert!(check(&budget(figure), &capture).unwrap().passed, "{key}");
        assert_eq!(breach(&budget(figure - 1), &capture).0, figure, "{key}");
    }
    assert_eq!(
        breach("growth_bytes = 0", &capture).1,
        [("extra".into(), growth)]
    );
}

#[test]
fn a_hitch_is_blamed_on_its_own_frame() {
    let hitch =
        |script: &mut Script, site, frame| script.allocate(site, 9 * u64::from(frame == 40), 8);
    let capture = game(hitch).capture();
    let budget = "[frames]\nfrom = 'play'\nallocations = 2";
    let blamed = vec![("extra".into(), 9), ("draw".into(), 2)];
    assert_eq!(breach(budget, &capture), (11, blamed));
    let evidence = check(budget, &capture).unwrap().breaches.remove(0).evidence;
    assert!(evidence.unwrap().contains("frame 42, the only one"));
    assert!(
        check(&format!("{budget}\nto = 41"), &capture)
            .unwrap()
            .passed
    );
    assert_eq!(breach("frames.allocations = 11", &capture).0, 100);
}

#[test]
fn a_peak_is_blamed_on_what_was_live_then_though_all_is_freed() {
    let spike = |frames: u64| {
        let script = game(|script, site, frame| {
            script.allocate(site, u64::from(frame == 40), 500_000);
            script.keep(site, usize::from(frame < 40 + frames));
        });
        breach("peak_bytes = '200K'", &script.capture()).1
    };
    let held = [("extra".into(), 500_000), ("load".into(), 100_000)];
    assert_eq!(spike(3), held);
    // No frame ends with this one live.
    assert_eq!(spike(0)[..2], held);
}

#[test]
fn without_stacks_categories_are_blamed() {
    let mut update = steady().update;
    (update.sites, update.symbols, update.finished) = (Sites::default(), Vec::new(), true);
    update.windows.iter_mut().for_each(|it| it.sites.clear());
    let verdict = check(
        "frames.from = 'play'\nframes.allocations = 0",
        &sum([update]),
    )
    .unwrap();
    let share = &verdict.breaches[0].origins[0];
    assert_eq!(
        (share.origin.category.as_str(), share.amount),
        ("Render", 200)
    );
}

fn changed(change: impl FnOnce(&mut Update)) -> Capture {
    let mut script = steady();
    change(&mut script.update);
    script.capture()
}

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

fn threads(count: u64, peak_error: u64) -> Vec<Threads> {
    vec![
        make!(Threads {
            count: count,
            peak_error: peak_error
        });
        2
    ]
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
fn a_limit_may_be_more_than_this_machine_can_address() {
    let large = changed(|it| it.totals.peak_bytes = 6 << 30);
    assert!(check("peak_bytes = '8 GiB'", &large).unwrap().passed);
    assert_eq!(
        check("peak_bytes = '5 GiB'", &large).unwrap().breaches[0].limit,
        5 << 30
    );
}
