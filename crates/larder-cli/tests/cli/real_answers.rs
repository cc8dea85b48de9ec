//! What the analysis finds in the programs of `workloads/`.

use serde_json::Value;

use crate::support::{LARDER, Sandbox, repository, success};

const CAPTURE: &str = "game.larder";

fn recorded(name: &str, options: &[&str], variables: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command(repository().join("workloads/run"));
    command
        .args([name, LARDER, "run", "-o", CAPTURE])
        .args(options)
        .arg("--")
        .env("KEEP", sandbox.path(""))
        .envs(variables.iter().copied());
    success(command.output().unwrap());
    crate::resident::assert_parts_add_up(&sandbox.path(CAPTURE));
    sandbox
}

fn rows(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[test]
#[ignore = "needs the Debian packages in workloads/packages"]
fn godots_planted_sprites_are_growth() {
    for (leak, is_planted) in [("1", true), ("0", false)] {
        // How many time slices a level lasts would depend on the machine.
        let sandbox = recorded("godot", &["--frame-function=cosh"], &[("LEAK", leak)]);
        let report = sandbox.json(&["report", CAPTURE, "--top=1000"]);
        assert_eq!(report["complete"], true);
        let growth = rows(&report["growth"]).iter();
        let growth = Vec::from_iter(growth.map(|it| (number(&it["blocks"]), &it["caller"])));
        // Each level leaks 500, and start-up may take in the first.
        let is_sprites = |(blocks, _): &(f64, _)| (1500.0..=2500.0).contains(blocks);
        assert_eq!(growth.iter().any(is_sprites), is_planted, "{growth:?}");
        if is_planted {
            assert!(is_sprites(&growth[0]), "{growth:?}");
        }
    }
}

#[test]
#[ignore = "needs the Debian packages in workloads/packages"]
fn loves_frames_and_what_to_change_in_them() {
    let sandbox = recorded("love", &[], &[]);
    let report = sandbox.json(&["report", CAPTURE, "--top=100"]);
    assert_eq!(report["frames"], 600);
    let steady = &report["per_frame"];
    let from_script = |site: &Value| site["stack"].to_string().contains("libluajit");
    assert!(rows(&steady["sites"]).iter().any(from_script), "{steady:#}");

    // Some of the busiest callers of the whole run only start it up. Until Mesa has cached its
    // shaders, the first twenty are its compiler's, which also runs in the first frames.
    let with_start_up = sandbox.json(&["report", CAPTURE, "--from=0", "--top=60"]);
    let is_steady =
        |it: &Value| (rows(&steady["callers"]).iter()).any(|other| other["caller"] == it["caller"]);
    let busiest = rows(&with_start_up["per_frame"]["callers"]);
    assert!(busiest.iter().any(is_steady) && !busiest.iter().all(is_steady));
    assert_eq!(steady["frames"], 599);

    let plan = sandbox.json(&["advise", CAPTURE]);
    let is_within_a_frame = |it: &&Value| it["kind"] == "scratch" || it["frames_in_flight"] == 1;
    let moves = Vec::from_iter(rows(&plan["advice"]).iter().filter(is_within_a_frame));
    assert!(!moves.is_empty(), "{plan:#}");
    for advice in moves {
        let is_advised = |it: &&Value| it["caller"] == advice["origins"][0]["caller"];
        let caller = rows(&steady["callers"]).iter().find(is_advised).unwrap();
        let freed = number(&caller["allocations_per_frame"]) * number(&caller["freed_in_frame"]);
        let saved = number(&advice["saves_per_frame"]);
        assert!(
            saved >= 0.5 && freed >= saved * 0.97,
            "{advice:#}\n{caller:#}"
        );
    }
}

#[test]
#[ignore = "needs the Debian packages in workloads/packages"]
fn dooms_frames() {
    assert_eq!(recorded("doom", &[], &[]).report(CAPTURE)["frames"], 1455);
}
