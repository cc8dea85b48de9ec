//! The programs in `workloads/` give their usual output, and the `guard` level reports nothing.

use std::{env, fs};

use crate::resident::{RECORD, assert_parts_add_up};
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
    if env::var_os("LARDER_TEST_LONG").is_some() {
        assert_eq!(run("recorded", &RECORD).0, usual);
        assert_parts_add_up(&sandbox.path("recorded/game.larder"));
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
    clang exits with "0",
    doom exits with "255",
    godot exits with "0",
    love exits with "0",
    lua exits with "0",
    openttd exits with "0",
    python exits with "0",
    sqlite exits with "0",
}
