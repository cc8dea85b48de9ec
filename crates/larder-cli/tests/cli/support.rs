use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use tempfile::TempDir;

pub const LARDER: &str = env!("CARGO_BIN_EXE_larder");
/// In seconds, far above any run's time on a loaded machine: it only turns a deadlock into a failure.
const PATIENCE: &str = "600";

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../..")
        .canonicalize()
        .unwrap()
}

/// One test's folder, which also stands in for the user's home.
pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn new() -> Self {
        let private = fs::Permissions::from_mode(0o700);
        Self(
            tempfile::Builder::new()
                .permissions(private)
                .tempdir()
                .unwrap(),
        )
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.0.path())
            .env("HOME", self.0.path())
            .env("TMPDIR", self.0.path())
            // For `workloads/run`.
            .env("LIMIT", PATIENCE);
        command
            .env_remove("XDG_CACHE_HOME")
            .env_remove("XDG_RUNTIME_DIR")
            .env_remove("DEBUGINFOD_URLS")
            .env_remove("LARDER_MODULE_CACHE")
            .env_remove("LARDER_TRACK")
            .env_remove("LD_PRELOAD");
        command
    }

    /// `larder run` with these arguments.
    pub fn larder(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(LARDER);
        command.arg("run").args(arguments);
        command
    }

    /// Runs `larder run` to its end. A deadlock becomes a failure.
    pub fn run(&self, arguments: &[&str]) -> Output {
        let mut command = self.command("timeout");
        command
            .args(["-s", "KILL", PATIENCE, LARDER, "run"])
            .args(arguments)
            .output()
            .unwrap()
    }

    /// What `larder report --json` says of a capture.
    pub fn report(&self, capture: &str) -> serde_json::Value {
        self.json(&["report", capture])
    }

    /// What `larder` prints for these arguments and `--json`.
    pub fn json(&self, arguments: &[&str]) -> serde_json::Value {
        let output = self.command(LARDER).args(arguments).arg("--json").output();
        serde_json::from_slice(&success(output.unwrap()).stdout).unwrap()
    }

    /// Runs a shell script in which `$LARDER` is the binary.
    pub fn shell(&self, script: &str) -> Output {
        self.command("sh")
            .args(["-c", script])
            .env("LARDER", LARDER)
            .output()
            .unwrap()
    }

    /// Compiles a file of `tests/programs` to `./{output}`.
    pub fn compile(&self, source: &str, output: &str, flags: &[&str]) {
        let (compiler, language) = if source.ends_with(".cpp") {
            ("c++", "-std=c++17")
        } else {
            ("cc", "-D_GNU_SOURCE")
        };
        let source = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("tests/programs")
            .join(source);
        // Unoptimised and without built-ins, so that every call is really made.
        let common = [
            language,
            "-O0",
            "-fno-builtin",
            "-w",
            "-pthread",
            "-o",
            output,
        ];
        success(
            self.command(compiler)
                .args(common)
                .arg(source)
                .args(flags)
                .output()
                .unwrap(),
        );
    }

    /// A sandbox that holds `./subject`.
    pub fn with_subject() -> Self {
        let sandbox = Self::new();
        sandbox.compile("subject.c", "subject", &[]);
        sandbox
    }

    /// Writes through a child, since a file that another test's fork holds open cannot be run.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>, mode: u32) {
        fs::write(self.path("draft"), contents).unwrap();
        success(
            self.command("cp")
                .args(["-f", "draft", name])
                .output()
                .unwrap(),
        );
        self.chmod(name, mode);
    }

    pub fn chmod(&self, name: &str, mode: u32) {
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(mode)).unwrap();
    }
}

pub fn stdout(output: &Output) -> String {
    String::from_utf8_lossy(&output.stdout).into_owned()
}

pub fn stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into_owned()
}

#[track_caller]
pub fn success(output: Output) -> Output {
    assert!(
        output.status.success(),
        "{}\n{}{}",
        output.status,
        stdout(&output),
        stderr(&output)
    );
    output
}

#[track_caller]
pub fn assert_says(output: &Output, text: &str) {
    assert!(
        stderr(output).contains(text),
        "expected {text:?} in:\n{}",
        stderr(output)
    );
}

/// The count that starts a row of the summary.
pub fn figure(output: &Output, label: &str) -> Option<u64> {
    let text = stderr(output);
    let (_, row) = text.split_once(&format!("\n  {label} "))?;
    let first = row.split_whitespace().next()?;
    Some(first.replace([',', ';'], "").parse().unwrap())
}
