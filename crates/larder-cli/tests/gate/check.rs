use std::fs;

use serde_json::{Value, json};

use crate::support::{Folder, assert_has, game};

const BROKEN: &str = "peak_bytes = '5K'\n[frames]\nallocations = 0\n[categories]\nassets = 3999";

#[test]
fn a_broken_budget_is_status_1_and_names_lines_and_callers() {
    let folder = Folder::plain();
    folder.write("ci.toml", BROKEN);
    let ran = folder.larder("check game.larder --budget ci.toml", 1);
    let parts = [
        "ok 4.2 KiB 5.0 KiB peak\n",
        "ci.toml:3: allocations in the worst frame: 3 over the limit",
        "60 Mesh::draw at game.rs:12 [Render]",
        "ci.toml:5: peak of category Assets: 1 B over the limit",
        "3.9 KiB libload.so+0x10 [Assets]",
        "Failed: 2 of 3 limits broken.",
    ];
    assert_has(&ran.out, &parts);
}

#[test]
fn the_json_has_the_same_verdict_and_status() {
    let folder = Folder::plain();
    folder.write("budget.toml", BROKEN);
    let verdict: Value =
        serde_json::from_str(&folder.larder("check game.larder --json", 1).out).unwrap();
    for (pointer, value) in [
        ("/passed", json!(false)),
        ("/frames", json!(20)),
        ("/kept/0/measure", json!("peak_bytes")),
        ("/kept/0/limit", json!(5120)),
        ("/breaches/0/measured", json!(3)),
        ("/breaches/0/origins/0/amount", json!(60)),
        ("/breaches/0/origins/0/stack/0/line", json!(12)),
        ("/breaches/1/category", json!("Assets")),
        ("/breaches/1/line", json!(5)),
    ] {
        assert_eq!(verdict.pointer(pointer), Some(&value), "{pointer}");
    }
}

#[test]
fn whatever_prevents_a_verdict_is_status_2() {
    let folder = Folder::plain();
    folder.write("good.toml", "peak_bytes = '1M'");
    folder.write("typo.toml", "[categories]\nRendr = 1");
    folder.write("empty.toml", "");
    folder.write("huge.toml", &"#".repeat(2 << 20));
    let capture = fs::read(folder.path("game.larder")).unwrap();
    fs::write(folder.path("cut.larder"), &capture[..capture.len() - 1]).unwrap();
    for (arguments, words) in [
        ("game.larder", "--init writes one"),
        (
            "game.larder --budget typo.toml",
            "typo.toml:2: the capture has no category \"Rendr\"; did you mean \"Render\"?",
        ),
        (
            "game.larder --budget empty.toml --json",
            "empty.toml: the budget sets no limit",
        ),
        ("game.larder --budget huge.toml", "at most 1.0 MiB"),
        ("game.larder --budget game.larder", "not text"),
        ("game.larder --budget .", "cannot read ."),
        ("game.larder --budget good.toml --from play", "--init"),
        (
            "missing.larder --budget good.toml",
            "cannot read missing.larder",
        ),
        ("good.toml --budget good.toml", "cannot read good.toml"),
        (
            "cut.larder --budget good.toml",
            "cut.larder: the capture is truncated",
        ),
    ] {
        let ran = folder.larder(&format!("check {arguments}"), 2);
        assert_has(&ran.errors, &[words]);
        assert_eq!(ran.out, "");
    }
}

#[test]
fn init_writes_a_budget_that_passes_and_replaces_only_by_force() {
    let folder = Folder::plain();
    folder.larder("check game.larder --init --from play --headroom 100%", 0);
    let first = folder.read("budget.toml");
    assert_has(
        &first,
        &[
            "\nfrom = \"play\"",
            "\nallocations = 6 # measured: 3",
            "\nRender = ",
        ],
    );
    assert_has(
        &folder.larder("check game.larder", 0).out,
        &["Passed: 7 limits kept."],
    );

    assert_has(
        &folder.larder("check game.larder --init", 2).errors,
        &["--force"],
    );
    folder.larder("check game.larder --init --force --from nowhere", 2);
    folder.larder("check game.larder --init --force --budget game.larder", 2);
    assert_eq!(folder.read("budget.toml"), first);
    folder.larder("check game.larder --init --force --headroom 0", 0);
    assert_has(&folder.read("budget.toml"), &["\nallocations = 3 "]);
    folder.larder("check game.larder", 0);
}

#[test]
fn names_do_not_steer_the_terminal() {
    let folder = Folder::with(game("evil\u{1b}[2J\u{202e}", "play"));
    folder.write("budget.toml", "categories.\"evil\\u001b[2J\\u202e\" = 1");
    folder.write("typo.toml", "evil\u{1b}[2J\u{202e}");
    for (flags, status) in [("", 1), (" --json", 1), (" --budget typo.toml", 2)] {
        let ran = folder.larder(&format!("check game.larder{flags}"), status);
        let shown = ran.out + &ran.errors;
        assert!(
            shown.contains("evil") && !shown.contains(['\u{1b}', '\u{202e}']),
            "{shown:?}"
        );
    }
}
