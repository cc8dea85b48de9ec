//! An installed binary carries an optimised library, and needs nothing it was built from.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{Sandbox, assert_says, repository, stdout, success};

const VERSION: &str = env!("CARGO_PKG_VERSION");

fn run_in(folder: &Path, program: &str, arguments: &[&str]) -> String {
    let mut command = Command::new(program);
    command
        .current_dir(folder)
        .args(arguments)
        .env("CARGO_PROFILE_DEV_DEBUG", "false")
        .env_remove("CARGO_TARGET_DIR");
    stdout(&success(command.output().unwrap()))
}

/// The working tree as a new repository, under a name with a space.
fn copy_of_repository(sandbox: &Sandbox) -> PathBuf {
    let copy = sandbox.path("build/the source");
    fs::create_dir_all(&copy).unwrap();
    let script = r#"
        git ls-files -z --cached --others --exclude-standard | tar -c --null -T - | tar -xC "$0" &&
        cd "$0" && git init -q && git add -A &&
        git -c user.name=test -c user.email=test@localhost -c commit.gpgsign=false commit -qm copy"#;
    run_in(&repository(), "sh", &["-c", script, copy.to_str().unwrap()]);
    copy
}

/// `--debug` is quicker, and shows that the library's profile does not follow the binary's.
fn install_and_run(sandbox: &Sandbox, source: &[&str]) {
    let root = sandbox.path("installed here");
    let install = ["install", "--debug", "--root", root.to_str().unwrap()];
    run_in(
        &sandbox.path("build"),
        env!("CARGO"),
        &[&install, source].concat(),
    );
    fs::remove_dir_all(sandbox.path("build")).unwrap();

    let mut larder = sandbox.command(root.join("bin/larder"));
    let output = larder
        .args(["run", "sh", "-c", "cp $LD_PRELOAD used.so; exec ./subject"])
        .output();
    assert_says(&success(output.unwrap()), "\n  peak heap");
}

#[test]
#[ignore = "needs git, the crate registry and a minute"]
fn from_git() {
    let sandbox = Sandbox::with_subject();
    let url = format!("file://{}", copy_of_repository(&sandbox).display()).replace(' ', "%20");
    install_and_run(&sandbox, &["--locked", "--git", &url, "larder-cli"]);
    // An unoptimised build keeps even the smallest functions of `core` apart.
    let symbols = run_in(&sandbox.path(""), "nm", &["-C", "used.so"]);
    assert!(symbols.contains(" T malloc\n") && !symbols.contains("Layout::from_size_align"));
}

/// Packages the crates, then serves them and their dependencies as a registry would.
#[test]
#[ignore = "needs git, the crate registry and a few minutes"]
fn from_packaged_crates() {
    let sandbox = Sandbox::with_subject();
    let source = copy_of_repository(&sandbox);
    let vendor = sandbox.path("build/the registry");
    run_in(
        &source,
        env!("CARGO"),
        &["package", "--workspace", "--no-verify"],
    );
    run_in(
        &source,
        env!("CARGO"),
        &[
            "vendor",
            "--versioned-dirs",
            "--respect-source-config",
            vendor.to_str().unwrap(),
        ],
    );
    for entry in fs::read_dir(source.join("target/package")).unwrap() {
        let package = entry.unwrap().path();
        if package
            .extension()
            .is_some_and(|extension| extension == "crate")
        {
            let path = package.to_str().unwrap();
            run_in(&vendor, "tar", &["-xf", path]);
            let checksum = &run_in(&vendor, "sha256sum", &[path])[..64];
            let record = vendor
                .join(package.file_stem().unwrap())
                .join(".cargo-checksum.json");
            fs::write(
                record,
                format!(r#"{{"files":{{}},"package":"{checksum}"}}"#),
            )
            .unwrap();
        }
    }
    fs::remove_dir_all(source).unwrap();

    // The other test shows that the library is optimised, which takes minutes.
    fs::create_dir(sandbox.path("build/.cargo")).unwrap();
    let quick = "[profile.preload]\ninherits = 'release'\nopt-level = 0\nlto = false\n";
    fs::write(sandbox.path("build/.cargo/config.toml"), quick).unwrap();

    let replace = "source.crates-io.replace-with='packaged'";
    let folder = format!("source.packaged.directory='{}'", vendor.display());
    let package = format!("larder-cli@{VERSION}");
    install_and_run(
        &sandbox,
        &[
            "--offline",
            "--config",
            replace,
            "--config",
            &folder,
            &package,
        ],
    );
}
