//! Nothing that `sampled` says contradicts `full`.

use serde_json::Value;

use crate::contradictions::{Answers, contradictions};
use crate::support::{LARDER, Sandbox, repository, stdout, success};

/// `record` is given the arguments for `larder run`.
fn answers(sandbox: &Sandbox, level: &str, has_frames: bool, record: impl Fn(&[&str])) -> Answers {
    let capture = format!("{level}.larder");
    record(&["--track", level, "-o", &capture, "--"]);
    let top = if level == "full" {
        "--top=500"
    } else {
        "--top=20"
    };
    // Without frames, start-up ends at a time slice that differs from run to run.
    let from = if has_frames { "--from=1" } else { "--from=0" };
    Answers {
        report: sandbox.json(&["report", &capture, top, from]),
        plan: sandbox.json(&["advise", &capture, top, from]),
    }
}

/// Gives the answers of `sampled`.
fn assert_agreement(sandbox: &Sandbox, has_frames: bool, record: impl Fn(&[&str])) -> Answers {
    let [sampled, full] =
        ["sampled", "full"].map(|level| answers(sandbox, level, has_frames, &record));
    let found = contradictions(&sampled, &full);
    assert!(found.is_empty(), "{found:#?}");
    sampled
}

fn rows(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

fn function(origin: &Value) -> &str {
    origin["stack"][0]["function"].as_str().unwrap()
}

#[test]
fn small_blocks_are_ranked_and_advised_on_as_under_full_tracking() {
    let sandbox = Sandbox::new();
    sandbox.compile("graphics.c", "sdl.so", &["-shared", "-fPIC", "-DID=1"]);
    sandbox.compile("habits.c", "habits", &["-g", "./sdl.so"]);
    for times in ["1", "20"] {
        let record = |run: &[&str]| _ = success(sandbox.run(&[run, &["./habits", times]].concat()));
        let Answers { report, plan } = assert_agreement(&sandbox, true, record);

        let callers = rows(&report["per_frame"]["callers"]);
        assert_eq!((function(&callers[0]), callers.len()), ("label", 7));
        let error = callers[0]["allocations_per_frame_error"].as_f64().unwrap();
        let share = error / callers[0]["allocations_per_frame"].as_f64().unwrap();
        assert!(0.0 < share && share < 0.3, "{share}");

        let first = &plan["advice"][0];
        let advised = (function(&first["origins"][0]), first["kind"].as_str());
        assert_eq!(advised, ("label", Some("scratch")), "{plan:#}");
    }
    for command in ["report", "advise"] {
        let text = stdout(&success(
            sandbox.shell(&format!("$LARDER {command} sampled.larder")),
        ));
        assert!(text.contains(" ±"), "{text}");
        let text = stdout(&success(
            sandbox.shell(&format!("$LARDER {command} full.larder")),
        ));
        assert!(!text.contains('±') && !text.contains("sample "), "{text}");
    }
}

fn assert_agreement_on(workload: &str, has_frames: bool) {
    let sandbox = Sandbox::new();
    let record = |run: &[&str]| {
        let mut command = sandbox.command(repository().join("workloads/run"));
        command.args([workload, LARDER, "run"]).args(run);
        command.env("KEEP", sandbox.path("")).env("LEAK", "1");
        // Otherwise the second run would find its shaders compiled.
        command.env("MESA_SHADER_CACHE_DISABLE", "true");
        success(command.output().unwrap());
    };
    let sampled = assert_agreement(&sandbox, has_frames, record);
    assert!(rows(&sampled.report["per_frame"]["callers"]).len() >= 3);
}

#[test]
#[ignore = "needs the Debian packages in workloads/packages"]
fn love() {
    assert_agreement_on("love", true);
}

#[test]
#[ignore = "needs the Debian packages in workloads/packages"]
fn godot() {
    assert_agreement_on("godot", false);
}
