//! An installed `larder` needs nothing that it was built from.
//!
//! With `LARDER_TEST_LONG` set, the builds are those of a plain `cargo install`, and every package
//! is verified. Otherwise they are unoptimised, and share their dependencies.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::library;
use crate::support::{Sandbox, assert_says, repository, stdout, success};

const VERSION: &str = env!("CARGO_PKG_VERSION");

const QUICK: &str = "
[profile.dev]
debug = false
incremental = false
package.crc32fast.opt-level = 0
[profile.preload]
inherits = 'release'
opt-level = 0
";

pub fn is_long() -> bool {
    env::var_os("LARDER_TEST_LONG").is_some_and(|value| !value.is_empty())
}

fn command_in(folder: &Path, program: &str) -> Command {
    let mut command = Command::new(program);
    command.current_dir(folder).env_remove("CARGO_TARGET_DIR");
    command
}

#[track_caller]
fn run(command: &mut Command) -> String {
    stdout(&success(command.output().unwrap()))
}

/// A user's machine. All that builds read and write, Cargo's home included, is under `build`.
struct Machine {
    sandbox: Sandbox,
    build: PathBuf,
    source: PathBuf,
    /// A folder that Cargo takes for the registry.
    registry: PathBuf,
}

impl Machine {
    fn new() -> Self {
        let sandbox = Sandbox::with_subject();
        let build = sandbox.path("build");
        let machine = Self {
            source: build.join("the source"),
            registry: build.join("the registry"),
            sandbox,
            build,
        };
        machine.copy_repository();
        machine.fill_registry();
        machine
    }

    /// Makes a new repository of the working tree.
    fn copy_repository(&self) {
        fs::create_dir_all(&self.source).unwrap();
        let script = r#"
            git ls-files -z --cached --others --exclude-standard | tar -c --null -T - | tar -xC "$0" &&
            cd "$0" && git init -q && git add -A &&
            git -c user.name=test -c user.email=test@localhost -c commit.gpgsign=false commit -qm copy"#;
        let mut shell = command_in(&repository(), "sh");
        run(shell.args(["-c", script]).arg(&self.source));
    }

    fn fill_registry(&self) {
        run(command_in(&self.source, env!("CARGO"))
            .args(["vendor", "--locked", "--versioned-dirs"])
            .arg("--respect-source-config")
            .arg(&self.registry));
        let config = format!(
            "source.crates-io.replace-with = 'folder'\nsource.folder.directory = '{}'\n{}",
            self.registry.display(),
            if is_long() { "" } else { QUICK }
        );
        fs::create_dir(self.build.join("home")).unwrap();
        fs::write(self.build.join("home/config.toml"), config).unwrap();
    }

    /// Packages the published crates, puts them in the registry, and removes their source.
    fn publish(&self) {
        let cargo = || command_in(&self.source, env!("CARGO"));
        let metadata = run(cargo().args(["metadata", "--no-deps", "--format-version=1"]));
        let metadata: serde_json::Value = serde_json::from_str(&metadata).unwrap();
        let names: Vec<_> = (metadata["packages"].as_array().unwrap().iter())
            .filter(|package| package["publish"].is_null())
            .map(|package| package["name"].as_str().unwrap())
            .collect();
        run(cargo()
            .arg("package")
            .args(names.iter().map(|name| format!("--package={name}")))
            .args((!is_long()).then_some("--no-verify")));

        for name in names {
            let stem = format!("{name}-{VERSION}");
            let package = self.source.join(format!("target/package/{stem}.crate"));
            run(command_in(&self.registry, "tar").arg("-xf").arg(&package));
            let folder = self.registry.join(stem);
            assert_is_complete(&folder);
            let checksum = &run(Command::new("sha256sum").arg(package))[..64];
            let record = format!(r#"{{"files":{{}},"package":"{checksum}"}}"#);
            fs::write(folder.join(".cargo-checksum.json"), record).unwrap();
        }
        fs::remove_dir_all(&self.source).unwrap();
        fs::remove_dir_all(self.build.join("home/git")).unwrap();
    }

    fn install(&self, root: &str, source: &[&str]) {
        let mut cargo = command_in(&self.build, env!("CARGO"));
        cargo.env("CARGO_HOME", self.build.join("home"));
        cargo.args(["install", "--root"]);
        cargo.arg(self.sandbox.path(root)).args(source);
        if !is_long() {
            cargo.args(["--debug", "--target-dir=target"]);
            cargo.env("LARDER_PRELOAD_BUILD_DIR", self.build.join("preload"));
        }
        run(&mut cargo);
    }
}

fn assert_is_complete(package: &Path) {
    let read = |path: PathBuf| fs::read_to_string(&path).unwrap_or_else(|_| panic!("no {path:?}"));
    for licence in ["LICENSE-MIT", "LICENSE-APACHE"] {
        assert_eq!(
            read(package.join(licence)),
            read(repository().join(licence))
        );
    }
    let manifest = read(package.join("Cargo.toml"));
    for key in ["description", "license", "readme", "keywords", "categories"] {
        let has_key = manifest.contains(&format!("\n{key} = "));
        assert!(has_key, "{package:?} has no {key}");
    }
}

fn assert_records_and_reports(sandbox: &Sandbox, root: &str) {
    let larder = sandbox.path(root).join("bin/larder");
    let capture = format!("{root}.larder");
    let mut record = sandbox.command(&larder);
    record.args(["run", "--track=full", "-o", &capture, "./subject"]);
    assert_says(&success(record.output().unwrap()), "\n  peak heap");

    let report = run(sandbox
        .command(&larder)
        .args(["report", &capture, "--json"]));
    let report: serde_json::Value = serde_json::from_str(&report).unwrap();
    let mut sites = report["sites"].as_array().unwrap().iter();
    let site = sites.find(|site| site["max_size"] == 32 << 20);
    let caller = site.map(|site| &site["stack"][0]["function"]);
    assert!(caller.is_some_and(|name| name == "main"), "{report:#}");

    let library = library::extract(sandbox, &larder);
    library::assert_interface(&library);
    assert_eq!(library::is_optimised(&library), is_long());
}

#[test]
#[ignore = "needs git, binutils, the crate registry and over a minute"]
fn from_git_and_from_packages() {
    let machine = Machine::new();
    let url = format!("file://{}", machine.source.display()).replace(' ', "%20");
    machine.install("from git", &["--git", &url, "larder-cli"]);
    machine.publish();
    machine.install("from packages", &[&format!("larder-cli@{VERSION}")]);

    fs::remove_dir_all(&machine.build).unwrap();
    assert_records_and_reports(&machine.sandbox, "from git");
    assert_records_and_reports(&machine.sandbox, "from packages");
}
