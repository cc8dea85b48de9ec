//! Whose line a caller is, in programs that are built in the ways that engines are.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;

use crate::support::{Sandbox, assert_says, stdout, success};

const CONTAINERS: &str = include_str!("../programs/containers.cpp");
const CLOSURES: &str = include_str!("../programs/closures.rs");

fn rows(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

fn marked_lines(source: &str) -> BTreeSet<u64> {
    let lines = (1..).zip(source.lines());
    (lines
        .filter(|(_, it)| it.ends_with("; // caller"))
        .map(|(number, _)| number))
    .collect()
}

/// The lines of `file` that are real callers.
fn caller_lines(sandbox: &Sandbox, file: &str, options: &[&str]) -> BTreeSet<u64> {
    let report = sandbox.json(&[&["report", "game.larder", "--top=100"], options].concat());
    let tops = rows(&report["callers"]).iter().map(|it| &it["stack"][0]);
    let own = tops.filter(|it| it["file"].as_str().is_some_and(|it| it.ends_with(file)));
    own.map(|it| it["line"].as_u64().unwrap()).collect()
}

fn record(sandbox: &Sandbox, capture: &str) {
    success(sandbox.run(&["--track=full", "--stack-depth=48", "-o", capture, "./game"]));
}

fn with_containers(flags: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.compile("graphics.c", "sdl.so", &["-shared", "-fPIC", "-DID=1"]);
    sandbox.compile("containers.cpp", "game", &[flags, &["./sdl.so"]].concat());
    record(&sandbox, "game.larder");
    sandbox
}

#[test]
#[ignore = "needs several seconds"]
fn an_engines_own_containers_are_passed_whatever_they_are_called() {
    for flags in [["-g", "-O0"], ["-g", "-O2"]] {
        let lines = caller_lines(&with_containers(&flags), "containers.cpp", &[]);
        assert_eq!(lines, marked_lines(CONTAINERS), "{flags:?}");
    }
}

#[test]
#[ignore = "needs several seconds"]
fn users_name_wrappers_and_get_advice_in_their_language() {
    let sandbox = with_containers(&["-g", "-O1"]);
    let line_of = |text| CONTAINERS.lines().position(|it| it.contains(text)).unwrap() as u64 + 1;
    let options = ["--wrapper=make_*,!Tape", "--wrapper=show_label"];
    let lines = caller_lines(&sandbox, "containers.cpp", &options);
    let is_caller = [
        "new Bullet",
        "std::string label",
        "tape.feed(20)",
        "read_file(100)",
        "bytes.push_back",
    ]
    .map(|it| lines.contains(&line_of(it)));
    assert_eq!(is_caller, [false, false, false, true, true]);
    let mistyped = sandbox.shell("LARDER_WRAPPERS=Tap $LARDER report game.larder");
    assert_says(&success(mistyped), "`Tap` names nothing");

    let plan = sandbox.json(&["advise", "game.larder", "--top=100"]);
    let reserves = rows(&plan["advice"])
        .iter()
        .filter(|it| it["kind"] == "reserve");
    let reserves = Vec::from_iter(reserves.map(|it| &it["origins"][0]["stack"][0]["line"]));
    assert!(
        reserves.contains(&&line_of("visible.tack").into()),
        "{plan:#}"
    );
    assert_eq!(plan["language"], "c");
}

fn build_rust(sandbox: &Sandbox, source: &str, flags: &str) {
    fs::write(sandbox.path("game.rs"), source).unwrap();
    let mut rustc = std::process::Command::new("rustc");
    rustc
        .arg(sandbox.path("game.rs"))
        .arg("--out-dir")
        .arg(sandbox.path(""));
    success(
        rustc
            .args(["--edition=2024", "-O"])
            .args(flags.split(' '))
            .output()
            .unwrap(),
    );
}

#[test]
#[ignore = "needs several seconds"]
fn rusts_split_debug_information_is_read() {
    let sandbox = Sandbox::new();
    build_rust(&sandbox, CLOSURES, "-g -Csplit-debuginfo=packed");
    record(&sandbox, "game.larder");
    assert_eq!(
        caller_lines(&sandbox, "game.rs", &[]),
        marked_lines(CLOSURES)
    );
    let report = sandbox.report("game.larder");
    let caller = report["callers"][0]["caller"].as_str().unwrap();
    assert!(caller.starts_with("game::particles::"), "{caller}");
}

#[test]
#[ignore = "needs several seconds"]
fn closures_that_have_only_lines_stay_apart_between_builds() {
    let sandbox = Sandbox::new();
    build_rust(&sandbox, CLOSURES, "-Cdebuginfo=line-tables-only");
    record(&sandbox, "game.larder");
    assert_eq!(
        caller_lines(&sandbox, "game.rs", &[]),
        marked_lines(CLOSURES)
    );
    // The one gains what the other loses, and moves to the other's line.
    let later = (CLOSURES.replace("black_box(30)", "black_box(35)"))
        .replace("black_box(10)", "black_box(5)");
    build_rust(
        &sandbox,
        &format!("\n\n\n\n{later}"),
        "-Cdebuginfo=line-tables-only",
    );
    record(&sandbox, "new.larder");
    let diff = sandbox.json(&["diff", "game.larder", "new.larder"]);
    let change =
        |it: &Value| ["before", "after"].map(|side| it[side]["allocations"].as_u64().unwrap());
    let changes = BTreeSet::from_iter(rows(&diff["allocations"]).iter().map(change));
    assert_eq!(changes, [[100, 50], [300, 350]].into(), "{diff:#}");
}

#[test]
fn a_dependency_is_shown_with_its_folder_and_the_users_line() {
    let sandbox = Sandbox::new();
    let script = "mkdir -p third_party/json/src game && cd game
        echo 'void *malloc(); void *parse(void) { return malloc(900000); }' > ../third_party/json/src/lib.c
        echo 'void *parse(); int main(void) { return !parse(); }' > main.c
        cc -g -w main.c $PWD/../third_party/json/src/lib.c -o game
        $LARDER run -q --track=full -o game.larder ./game && cd /usr && $LARDER report $OLDPWD/game.larder";
    let text = stdout(&success(sandbox.shell(script)));
    assert!(text.contains(" parse at json/src/lib.c:1"), "{text}");
    assert!(text.contains("from main at game/main.c:1"), "{text}");
}

#[test]
fn a_plugins_names_outlive_its_file() {
    let sandbox = Sandbox::new();
    sandbox.compile("reload.c", "game", &["-ldl"]);
    let entries = ["overwritten", "replaced", "removed", "unlinked"];
    for entry in entries {
        let flags = ["-g", "-shared", "-fPIC", &format!("-DENTRY={entry}")];
        sandbox.compile("reload.c", &format!("{entry}.so"), &flags);
    }
    success(sandbox.shell(
        "mv overwritten.so live.so && $LARDER run -q --track=full -o game.larder ./game \
         ./live.so 'cp replaced.so live.so' ./live.so 'mv removed.so live.so' \
         ./live.so 'rm live.so' ./unlinked.so unlink && rm -r .cache/larder-modules",
    ));
    let report = sandbox.json(&["report", "game.larder", "--top=4"]);
    let function = |it: &Value| it["stack"][0]["function"].as_str().map(str::to_owned);
    let found = BTreeSet::from_iter(rows(&report["callers"]).iter().filter_map(function));
    assert_eq!(found, entries.map(str::to_owned).into());

    // A copy would break this limit, which ends a process.
    success(sandbox.shell(
        "head -c 3000000 /dev/zero >> replaced.so && ulimit -f 2000 \
         && $LARDER run -q -o limited.larder ./game ./replaced.so unlink",
    ));
}

#[test]
#[ignore = "needs several seconds"]
fn an_unoptimised_build_needs_no_flag_to_reach_the_users_line() {
    let sandbox = Sandbox::new();
    sandbox.compile(
        "debug_build.cpp",
        "game.so",
        &["-g", "-shared", "-fPIC", "-DPLUGIN"],
    );
    sandbox.compile("reload.c", "host", &["-ldl"]);
    sandbox.compile("debug_build.cpp", "game", &["-g"]);
    // How many allocations are shown under the user's lines.
    let reached = |command: &[&str]| {
        success(sandbox.run(&[&["-o", "game.larder"], command].concat()));
        let report = sandbox.json(&["report", "game.larder", "--top=100"]);
        let is_own = |it: &&Value| it["stack"][0]["function"] == "update";
        let own = Vec::from_iter(rows(&report["callers"]).iter().filter(is_own));
        let via = |it: &&Value| it["via"].as_str().unwrap().to_owned();
        let wrappers = Vec::from_iter(own.iter().map(via));
        assert!(
            wrappers.iter().all(|it| it.contains("std::")),
            "{wrappers:?}"
        );
        let counts = own.iter().map(|it| it["allocations"].as_u64().unwrap());
        counts.sum::<u64>()
    };
    let all = reached(&["--stack-depth=64", "./game"]);
    assert!(reached(&["--stack-depth=12", "./game"]) < all);
    assert_eq!(reached(&["sh", "-c", "exec ./game"]), all);
    assert_eq!(reached(&["./host", "./game.so", "true"]), all);
}

#[test]
#[ignore = "needs lld"]
fn folded_functions_are_told_apart_by_their_callers() {
    let sandbox = Sandbox::new();
    let flags = ["-g", "-ffunction-sections", "-fuse-ld=lld", "-Wl,--icf=all"];
    sandbox.compile("folded.c", "game", &flags);
    success(sandbox.run(&["-o", "game.larder", "./game"]));
    let report = sandbox.report("game.larder");
    for (row, (line, count)) in rows(&report["callers"])[..2]
        .iter()
        .zip([(12, 300), (11, 10)])
    {
        assert_eq!(row["stack"][0]["line"], line);
        assert_eq!(row["allocations"], count);
        assert_eq!(row["via"], "one of spawn_bullet, spawn_enemy");
    }
}
