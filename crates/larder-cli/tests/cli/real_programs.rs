//! The programs in `workloads/` give their usual output.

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
    let (result, errors) = run("larder", &[LARDER, "run", "--"]);
    assert!(!usual.is_empty());
    assert_eq!(result, usual);
    assert!(
        errors.contains("\n  peak heap"),
        "it did not run on Larder:\n{errors}"
    );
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
