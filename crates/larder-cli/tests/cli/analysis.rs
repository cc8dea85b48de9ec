//! `report`, `advise` and `diff`, on captures of programs whose habits are known.

use serde_json::Value;

use crate::support::{Sandbox, stderr, stdout, success};

/// Builds a program as `./{name}`, and records `{name}.larder`.
fn record(sandbox: &Sandbox, source: &str, name: &str, flags: &[&str]) {
    sandbox.compile("graphics.c", "sdl.so", &["-shared", "-fPIC", "-DID=1"]);
    sandbox.compile(source, name, &[flags, &["./sdl.so"]].concat());
    let (program, capture) = (format!("./{name}"), format!("{name}.larder"));
    success(sandbox.run(&["--track=full", "--stack-depth=24", "-o", &capture, &program]));
}

fn text(sandbox: &Sandbox, arguments: &str) -> String {
    let output = success(sandbox.shell(&format!("$LARDER {arguments}")));
    assert_eq!(stderr(&output), "", "progress is for terminals");
    stdout(&output)
}

fn rows(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

fn function(origin: &Value) -> &str {
    let caller = origin["caller"].as_str().unwrap();
    caller.split(['(', ' ']).next().unwrap()
}

#[track_caller]
fn assert_has_line(text: &str, parts: &[&str]) {
    let has_all = |line: &str| parts.iter().all(|part| line.contains(part));
    assert!(text.lines().any(has_all), "no {parts:?} in:\n{text}");
}

fn the_report_names_the_games_own_lines(sandbox: &Sandbox) {
    let report = sandbox.report("game.larder");
    let callers = rows(&report["per_frame"]["callers"]).iter();
    let found = callers.map(|it| (function(it), it["allocations_per_frame"].as_f64().unwrap()));
    let expected = [
        ("draw_label", 20.0),
        ("cull", 11.0),
        ("fire", 4.0),
        ("record_input", 1.0),
    ];
    assert_eq!(Vec::from_iter(found), expected);
    let growth = rows(&report["growth"]);
    assert_eq!(
        Vec::from_iter(growth.iter().map(function)),
        ["record_input"]
    );
    assert_eq!(
        growth[0]["bytes"],
        growth[0]["blocks"].as_u64().unwrap() * 200
    );

    let short = text(sandbox, "report game.larder");
    assert_has_line(&short, &["11.0", "100%", " cull at programs/game.cpp:43"]);
    assert_has_line(&short, &["via std::vector::push_back; from main"]);
    assert_has_line(&short, &["▁", "█", "record_input at"]);
    assert_has_line(&short, &["kept by the allocator"]);
    assert!(!short.contains("_M_realloc"), "{short}");
    let stacks = text(sandbox, "report game.larder --stacks");
    assert_has_line(&stacks, &["from main at /", "game.cpp:55"]);
    let sites = text(sandbox, "report game.larder --sites");
    assert_has_line(&sites, &["_M_realloc"]);
    assert_has_line(&sites, &["> cull() at"]);
}

fn frames_can_be_selected(sandbox: &Sandbox) {
    let per_frame = |flags: &[&str]| {
        sandbox.json(&[&["report", "game.larder"], flags].concat())["per_frame"].take()
    };
    let with_loading = per_frame(&["--from", "0"]);
    assert_eq!(function(&with_loading["callers"][0]), "load_assets");
    let ten = per_frame(&["--from", "150", "--to", "159", "--top", "2"]);
    assert_eq!(ten["frames"], 10);
    assert_eq!(rows(&ten["callers"]).len(), 2);
}

fn the_advice_fits_each_habit(sandbox: &Sandbox) {
    let plan = sandbox.json(&["advise", "game.larder"]);
    let kinds = rows(&plan["advice"]).iter();
    let kinds = kinds.map(|it| (function(&it["origins"][0]), it["kind"].as_str().unwrap()));
    let expected = [
        ("draw_label", "scratch"),
        ("cull", "scratch"),
        ("cull", "reserve"),
        ("fire", "pool"),
    ];
    assert_eq!(Vec::from_iter(kinds), expected, "{plan:#}");

    let advice = text(sandbox, "advise game.larder");
    assert_has_line(&advice, &["1. Move to scratch", "saves 20.0", "(56%)"]);
    assert_has_line(&advice, &["Reserve 4.0 KiB"]);
    assert_has_line(&advice, &["larder_region_pool pools[] = {{72, 74}};"]);
}

#[test]
#[ignore = "needs several seconds"]
fn a_cpp_game_is_explained_whether_optimised_or_not() {
    for optimisation in ["-O0", "-O2"] {
        let sandbox = Sandbox::new();
        record(&sandbox, "game.cpp", "game", &["-g", optimisation]);
        the_report_names_the_games_own_lines(&sandbox);
        frames_can_be_selected(&sandbox);
        the_advice_fits_each_habit(&sandbox);
    }
}

#[test]
fn a_stripped_engines_wrappers_are_passed() {
    let sandbox = Sandbox::new();
    record(&sandbox, "engine.c", "engine", &["-s"]);
    let report = sandbox.report("engine.larder");
    let callers = rows(&report["per_frame"]["callers"]);
    let counts = callers.iter().map(|it| &it["allocations_per_frame"]);
    assert_eq!(
        Vec::from_iter(counts),
        [8.0, 7.0, 6.0, 5.0, 4.0, 3.0, 2.0, 1.0].each_ref()
    );
    assert!(
        callers
            .iter()
            .all(|it| function(it).starts_with("engine+0x"))
    );
}

#[test]
#[ignore = "needs several seconds"]
fn a_diff_shows_what_a_commit_did_and_what_passed_between_two_frames() {
    let sandbox = Sandbox::new();
    record(&sandbox, "game.cpp", "old", &["-g"]);
    record(&sandbox, "game.cpp", "new", &["-g", "-DLATER"]);
    let diff = sandbox.json(&["diff", "old.larder", "new.larder"]);
    let changed = rows(&diff["allocations_per_frame"]).iter().map(function);
    assert_eq!(Vec::from_iter(changed), ["draw_tooltip", "record_input"]);
    let shown = text(&sandbox, "diff old.larder new.larder --from 100 --to 150");
    assert_has_line(&shown, &["+6.0", "36.0", "42.0", "allocations per frame"]);
    assert_has_line(&shown, &["+7.0", "draw_tooltip at"]);
    assert_has_line(&shown, &["-39.1 KiB", "record_input at"]);

    let diff = sandbox.json(&["diff", "old.larder", "--from", "100", "--to", "150"]);
    let changed = rows(&diff["live_bytes"]).iter().map(function);
    assert_eq!(Vec::from_iter(changed), ["record_input"]);
    let shown = text(&sandbox, "diff old.larder --from 100 --to 150");
    assert_has_line(&shown, &["+9.8 KiB", "record_input at"]);
}
