//! The threads of a program that nobody recompiled, in the report and in a budget.

use std::fs;

use serde_json::Value;

use crate::support::{LARDER, Sandbox, stderr, stdout, success};

fn thread<'a>(report: &'a Value, name: &str) -> &'a Value {
    let mut threads = report["threads"].as_array().unwrap().iter();
    threads.find(|it| it["name"] == name).expect(name)
}

#[test]
#[cfg(target_arch = "x86_64")]
fn the_report_and_a_budget_say_whether_the_audio_thread_allocates() {
    let sandbox = Sandbox::new();
    sandbox.compile("named_threads.c", "game", &[]);
    success(sandbox.run(&[
        "--frame-function",
        "end_frame",
        "-o",
        "game.larder",
        "./game",
    ]));
    let report = sandbox.report("game.larder");
    let mixer = thread(&report, "mixer");
    assert_eq!(
        [
            &mixer["allocations"],
            &mixer["allocating_frames"],
            &mixer["worst_frame"]
        ],
        [1, 1, 6]
    );
    assert_eq!(thread(&report, "music")["allocations"], 0);
    assert_eq!(thread(&report, "loader")["allocations"], 5);

    let larder = |arguments: &[&str]| sandbox.command(LARDER).args(arguments).output().unwrap();
    let text = stdout(&success(larder(&["report", "game.larder"])));
    for words in [
        "1 in frame 6",
        "1 from grow_voices",
        "Never allocated: music",
        "Frame time",
    ] {
        assert!(text.contains(words), "{words:?} in {text}");
    }

    let files = fs::read_dir(sandbox.path("")).unwrap();
    let mut names = files.map(|file| file.unwrap().file_name().into_string().unwrap());
    let child = names.find(|name| name.matches('.').count() == 2 && name.ends_with(".larder"));
    // A child's totals start from its parent's.
    assert_eq!(
        thread(&sandbox.report(&child.unwrap()), "child")["allocations"],
        5 + 1 + 7
    );

    for (limits, status, words) in [
        ("music = 0\nloader = 0\nmixer = 1", 0, "thread mixer"),
        ("'m*' = 0", 1, "grow_voices"),
        ("mixer = 0\n[frames]\nfrom = 7", 0, "thread mixer"),
        ("mixr = 0", 2, "did you mean \"mixer\"?"),
    ] {
        fs::write(sandbox.path("budget.toml"), format!("[threads]\n{limits}")).unwrap();
        let output = larder(&["check", "game.larder"]);
        let said = stdout(&output) + &stderr(&output);
        assert!(
            output.status.code() == Some(status) && said.contains(words),
            "{limits}: {said}"
        );
    }
}
