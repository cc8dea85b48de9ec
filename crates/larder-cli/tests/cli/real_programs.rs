//! The programs in `workloads/` give their usual output, and the `guard` level reports nothing.

use std::fs;

use crate::support::{LARDER, Sandbox, repository, stdout, success};

fn gives_its_usual_output(name: &str, usual_code: &str) {
    let sandbox = Sandbox::new();
    let run = |folder: &str, prefix: &[&str]| {
        let mut command = sandbox.command(repository().join("workloads/run"));
        command
            .arg(name)
            .args(prefix)
            .env("KEEP", sandbox.path(folder));
        let line = stdout(&success(command.output().unwrap()));
        let read = |file| {
            String::from_utf8_lossy(&fs::read(sandbox.path(folder).join(file)).unwrap())
                .into_owned()
        };
        assert_eq!(
            line.split(' ').nth(1),
            Some(usual_code),
            "{line}{}",
            read("stderr")
        );
        (read("result"), read("stderr"))
    };
    let (usual, _) = run("system", &[]);
    assert!(!usual.is_empty());
    for level in ["sampled", "guard"] {
        let (result, errors) = run(level, &[LARDER, "run", "--track", level, "--"]);
        assert_eq!(result, usual);
        assert!(
            errors.contains(&format!(" {level}, with ")),
            "it did not run on Larder:\n{errors}"
        );
        assert!(!errors.contains("\n  faults"), "{errors}");
    }
}

macro_rules! workloads {
    ($($name:ident exits with $code:literal,)*) => {$(
        #[test]
        #[ignore = "needs the Debian packages in workloads/packages"]
        fn $name() {
            gives_its_usual_output(stringify!($name), $code);
        }
    )*};
}

workloads! {
    doom exits with "255",
    godot exits with "0",
    love exits with "0",
    lua exits with "0",
    python exits with "0",
    sqlite exits with "0",
}

fn report_on(name: &str) -> serde_json::Value {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command(repository().join("workloads/run"));
    command
        .args([
            name,
            LARDER,
            "run",
            "--track=full",
            "-o",
            "game.larder",
            "--",
        ])
        .env("KEEP", sandbox.path("run"));
    success(command.output().unwrap());
    sandbox.report("run/game.larder")
}

#[test]
#[ignore = "needs the Debian packages in workloads/packages"]
fn loves_frames_and_what_allocates_in_them() {
    let report = report_on("love");
    assert_eq!(report["frames"], 600);
    let sites = report["per_frame"]["sites"].as_array().unwrap();
    let from_script = |site: &serde_json::Value| site["stack"].to_string().contains("libluajit");
    assert!(sites.iter().any(from_script), "{report:#}");
}

#[test]
#[ignore = "needs the Debian packages in workloads/packages"]
fn dooms_frames() {
    assert_eq!(report_on("doom")["frames"], 1455);
}
