//! The page: its data, and with tests/browser what a user sees and does.

use std::io;
use std::path::Path;
use std::process::Command;

use larder_capture::*;
use serde_json::{Value, json};

use crate::estimates::sampled_game;
use crate::page_games::*;
use crate::script::Script;
use crate::support::*;

const HOSTILE: &str = "</script><!--<script><img src=x onerror=alert(1)>\u{202e}&amp;\"'";

fn page(analysis: &Analysis) -> String {
    let mut page = Vec::new();
    analysis.write_page(&mut page).unwrap();
    String::from_utf8(page).unwrap()
}

fn data(capture: &Capture) -> Value {
    let page = page(&Analysis::new(capture));
    let (_, rest) = page.split_once(r#"id="data">"#).unwrap();
    serde_json::from_str(rest.split_once("</script>").unwrap().0).unwrap()
}

fn numbers(list: &Value) -> impl Iterator<Item = u64> {
    (list.as_array().unwrap().iter()).map(|it| it.as_u64().unwrap())
}

/// Four levels: `path` is busiest in the first, `cull` in all others, and `spawn` leaks.
fn game() -> Capture {
    let mut script = Script::new();
    let push = "alloc::vec::Vec<T>::push";
    let path = script.site(&[push, "path@10", "think@3", "main@1"]);
    let cull = script.site(&[push, "cull@20", "draw@4", "main@2"]);
    let shadows = script.site(&[push, "cull@20", "shadows@5", "main@2"]);
    let spawn = script.site(&["spawn@30", "think@3", "main@1"]);
    let load = script.site(&["load@40", "main@6"]);
    for level in 1..=4 {
        script.mark(&format!("loading {level}"));
        script.keep(load, 0);
        script.allocate(load, 200, 4096);
        script.mark(&format!("level {level}"));
        script.frame();
        script.play(50, |script, frame| {
            let paths = if level == 1 { 30 + frame % 7 } else { 1 };
            for (site, blocks) in [(path, paths), (cull, 12), (shadows, 8)] {
                script.allocate(site, blocks, 64);
                script.keep(site, 0);
            }
            script.allocate(spawn, 1, 1000);
        });
    }
    script.update.category_totals[0].budget = Some(512 << 10);
    let states = [
        BlockState::Used,
        BlockState::Free,
        BlockState::Purgeable,
        BlockState::Pinned,
    ];
    let run = |(index, state): (u64, _)| {
        make!(Run {
            start: index * 1024,
            len: 1024,
            state: state
        })
    };
    script.update.pools = vec![make!(Pool {
        name: "assets".into(),
        capacity: 4096,
        used: 3072,
        map: (0..).zip(states).map(run).collect(),
    })];
    script.update.samples = vec![make!(Sample {
        time_us: FRAME_US,
        resident_bytes: 10 << 20,
        heap_bytes: 3 << 20,
        live_bytes: 1 << 20,
    })];
    script.capture()
}

/// Every text that a capture has is [`HOSTILE`].
fn hostile() -> Capture {
    let mut script = Script::new();
    let site = script.site(&["leak@1"]);
    script.mark(HOSTILE);
    script.play(64, |script, _| script.allocate(site, 1, 100));
    let (update, text) = (&mut script.update, || HOSTILE.to_owned());
    let location = &mut update.symbols[0].locations[0];
    (location.function, location.file) = (Some(text()), Some(text()));
    (update.level, update.modules[0].path) = (text(), text());
    (
        update.category_totals[0].name,
        update.category_totals[0].budget,
    ) = (text(), Some(1));
    update.process = Some(make!(Process {
        command: vec![text(), text()]
    }));
    update.pools = vec![make!(Pool {
        name: text(),
        failures: 1
    })];
    update.faults = vec![make!(Fault {
        kind: text(),
        detail: text(),
        address: u64::MAX,
        stack: vec![update.symbols[0].address],
    })];
    script.capture()
}

/// Each site is a caller of its own, and allocates its id and one in the last frame.
fn many_callers(sites: u32) -> Capture {
    let mut update = opening(0);
    update.sites = sites_of((0..sites).map(|id| vec![Address::new(Some(0), id.into())]));
    add_frame(&mut update, 0, []);
    add_frame(&mut update, 1, (0..sites).map(|id| (id, u64::from(id) + 1)));
    let stats = |row: &Row| (row.id, make!(SiteStats { counts: row.counts }));
    update.site_stats = update.windows[1].sites.iter().map(stats).collect();
    update.totals.counts = update.frames[1].counts;
    sum([update])
}

#[test]
fn names_cannot_end_the_data() {
    let capture = hostile();
    let page = page(&Analysis::new(&capture));
    assert_eq!(page.matches("</script").count(), 2);
    assert!(!page.contains("<!--") && !page.contains("<img"));
    assert_eq!(data(&capture)["report"]["marks"][0]["name"], HOSTILE);
}

#[test]
#[ignore = "needs several seconds"]
fn sites_past_the_caps_still_count() {
    let data = data(&many_callers(70_100));
    let (sites, all) = (&data["sites"], 70_100 * 70_101 / 2);
    assert_eq!(
        (&sites["listed"], &sites["unnamed"]),
        (&json!(50_000), &json!(100))
    );
    assert_eq!(sites["allocations"][0], 70_100);
    assert_eq!(numbers(&sites["allocations"]).sum::<u64>(), all);
    let allocations = numbers(&data["windows"]["sites"]["allocations"]);
    assert_eq!(allocations.sum::<u64>(), all);
}

#[test]
fn every_frame_and_window_reaches_the_page() {
    let data = data(&long_game());
    let allocations = Vec::from_iter(numbers(&data["frames"]["allocations"]));
    assert_eq!((allocations.len(), allocations[3_456]), (5_001, 922));
    let windows = &data["windows"];
    assert!(numbers(&windows["frame_count"]).all(|count| count == 1));
    let changes = windows["sites"]["live_bytes_change"].as_array().unwrap();
    let live: i64 = changes.iter().map(|it| it.as_i64().unwrap()).sum();
    assert_eq!(live, data["report"]["live_bytes"]);
}

#[test]
fn frames_whose_windows_were_cut_off_cannot_be_chosen() {
    let mut update = opening(1);
    (0..10).for_each(|frame| add_frame(&mut update, frame, [(0, 3)]));
    update.windows.truncate(7);
    assert_eq!(data(&sum([update]))["frames"]["count"], 7);
}

#[test]
fn a_failed_write_is_an_error() {
    let capture = game();
    let analysis = Analysis::new(&capture);
    let mut short = vec![0; page(&analysis).len() - 1];
    let error = analysis.write_page(&mut short[..]).unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::WriteZero);
}

/// What the analysis finds between two points, for the page to agree with.
fn figures(capture: &Capture, from: &str, to: &str) -> Value {
    let mut analysis = Analysis::new(capture);
    analysis.select(Some(from), Some(to)).unwrap();
    json!(analysis.report(Rank::default(), 10).per_frame)
}

/// What the analysis finds at a moment, in the command's words.
fn moment(capture: &Capture, at: &str) -> Value {
    let moment = Analysis::new(capture).at(at, 10).unwrap();
    let size = |bytes| units::Size(bytes).to_string();
    let callers = moment.callers.iter();
    json!({
        "total": size(moment.live_bytes),
        "callers": Vec::from_iter(callers.clone().map(|it| it.origin.stack[0].name())),
        "sizes": Vec::from_iter(callers.map(|it| size(it.holding.live_bytes as u64))),
    })
}

#[test]
#[ignore = "needs Chromium, Firefox, Node.js and puppeteer-core"]
fn the_page_works_in_a_browser() {
    let directory = tempfile::tempdir().unwrap();
    let save =
        |name: &str, text: String| std::fs::write(directory.path().join(name), text).unwrap();
    let (game, long) = (game(), long_game());

    let mut categories_only = opening(0);
    (0..10).for_each(|frame| add_frame(&mut categories_only, frame, [(0, 3)]));
    (categories_only.windows.iter_mut()).for_each(|window| window.sites.clear());
    categories_only.totals.counts = Counts::new(30, 30, 3000, 3000);
    categories_only.category_totals[0].counts = categories_only.totals.counts;
    let mut frameless = opening(1);
    frameless.totals.counts = Counts::new(5, 0, 500, 0);
    frameless.site_stats = vec![(
        0,
        make!(SiteStats {
            counts: frameless.totals.counts
        }),
    )];
    for (name, capture) in [
        ("game", &game),
        ("long", &long),
        ("merged", &merged_game()),
        ("engine", &engine()),
        ("hostile", &hostile()),
        ("empty", &Capture::default()),
        ("categories", &sum([categories_only])),
        ("frameless", &sum([frameless])),
        ("sampled", &sampled_game()),
        ("capped", &many_callers(70_100)),
    ] {
        save(&format!("{name}.html"), page(&Analysis::new(capture)));
    }
    let mut levels = Analysis::new(&game);
    levels.select(Some("level *"), Some("loading *")).unwrap();
    save("levels.html", page(&levels));
    let expected = json!({
        "hostile": HOSTILE,
        "roundings": roundings(),
        "moments": Value::from_iter(["peak", "2500", "level#4"].map(|at| (at, moment(&long, at)))),
        "levels": figures(&game, "level *", "loading *"),
        "firstLevel": figures(&game, "level 1", "loading 2"),
        "sampled": figures(&sampled_game(), "1", "200"),
        "firstFrames": figures(&game, "0", "9"),
    });
    save("expected.json", expected.to_string());

    let tests = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/browser/page.test.mjs");
    for browser in ["chromium", "firefox"] {
        let mut node = Command::new("node");
        node.arg(&tests).env("PAGES", directory.path());
        let output = node.env("BROWSER_UNDER_TEST", browser).output();
        let output = output.expect("node is not installed");
        let [said, errors] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
        assert!(output.status.success(), "in {browser}: {said}{errors}");
    }
}
