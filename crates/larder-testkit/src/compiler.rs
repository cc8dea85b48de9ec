//! Compiles small programs against one of the workspace's libraries.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, thread};

use crate::nested;

/// Ends the lines that [`Compiler::assert_refuses`] blames.
const BLAMED: &str = "// refused";

/// A library that has been built, and the way to build programs that use it.
#[derive(Debug)]
pub struct Compiler {
    library: String,
    /// Where cargo put it.
    folder: PathBuf,
    flags: Vec<String>,
}

impl Compiler {
    /// Builds a package into a folder within `CARGO_TARGET_TMPDIR`, unless the workspace's own
    /// build can serve.
    pub fn new(package: &str, folder: &Path) -> Self {
        let tmp = folder.parent().expect("a folder within another");
        match nested::reuse_workspace(tmp) {
            Some(folder) => Self {
                library: package.replace('-', "_"),
                folder,
                flags: Vec::new(),
            },
            None => Self::with_flags(package, folder, &[]),
        }
    }

    /// Builds a package into a folder of its own, with flags for every compilation. Unstable ones
    /// are allowed.
    pub fn with_flags(package: &str, folder: &Path, flags: &[&str]) -> Self {
        let host = rustc(&[]).arg("--print=host-tuple").output();
        let host = String::from_utf8(host.expect("rustc starts").stdout).expect("a target's name");
        let flags = Vec::from_iter(flags.iter().map(|&flag| flag.to_owned()));
        // Naming the target keeps the flags away from build scripts.
        let mut cargo = command(env!("CARGO"), &flags);
        cargo
            .args(["build", "--offline", "-p", package, "--target", host.trim()])
            .arg(format!(
                "--config=profile.dev.package.{package}.opt-level=0"
            ))
            .arg("--target-dir")
            .arg(folder)
            .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"));
        nested::succeed(&mut cargo);
        Self {
            library: package.replace('-', "_"),
            folder: folder.join(host.trim()).join("debug"),
            flags,
        }
    }

    /// Builds a program, and returns its path.
    pub fn program(&self, source: &str) -> PathBuf {
        (self.compile(source, "link")).unwrap_or_else(|errors| panic!("{errors}"))
    }

    /// Asserts that a program is refused with a message that holds `error`, and that it compiles
    /// without the lines that end in `// refused`.
    #[track_caller]
    pub fn assert_refuses(&self, source: &str, error: &str) {
        // Some errors come only with code generation.
        let Err(errors) = self.compile(source, "llvm-bc") else {
            panic!("this compiles:\n{source}");
        };
        assert!(errors.contains(error), "no {error:?} in:\n{errors}");
        let innocent = Vec::from_iter(source.lines().filter(|line| !line.ends_with(BLAMED)));
        if let Err(errors) = self.compile(&innocent.join("\n"), "llvm-bc") {
            panic!("other lines are at fault:\n{errors}");
        }
    }

    fn compile(&self, source: &str, emit: &str) -> Result<PathBuf, String> {
        let Self { library, .. } = self;
        let folder = self.folder.display();
        let test = thread::current().name().unwrap_or("main").replace(':', "_");
        let output = self.folder.join("programs").join(test);
        fs::create_dir_all(&output).expect("a folder for the program");
        let mut child = rustc(&self.flags)
            .args(["-", "--edition=2024", "--crate-name=program", "-Awarnings"])
            .arg(format!("--emit={emit}"))
            .arg(format!("--extern={library}={folder}/lib{library}.rlib"))
            .arg(format!("-Ldependency={folder}/deps"))
            .arg("--out-dir")
            .arg(&output)
            .stdin(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .expect("rustc starts");
        let written = (child.stdin.take().expect("a pipe")).write_all(source.as_bytes());
        let result = child.wait_with_output().expect("rustc's status");
        if written.is_ok() && result.status.success() {
            Ok(output.join("program"))
        } else {
            Err(String::from_utf8_lossy(&result.stderr).into_owned())
        }
    }
}

fn rustc(flags: &[String]) -> Command {
    let mut rustc = command(&env::var("RUSTC").unwrap_or("rustc".into()), flags);
    rustc.args(flags);
    rustc
}

fn command(program: &str, flags: &[String]) -> Command {
    let mut command = Command::new(program);
    if flags.iter().any(|flag| flag.starts_with("-Z")) {
        command.env("RUSTC_BOOTSTRAP", "1");
    }
    command
}
