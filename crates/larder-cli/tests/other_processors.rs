//! The preloaded library on processors other than x86-64, where the tests in `cli` cannot build or
//! start their programs. `.ci/cross` names the compiler and the emulator.
#![cfg(all(larder_run, not(target_arch = "x86_64")))]

use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use larder_capture::{Capture, FrameKind, Rank, Report};

const LIBRARY: &str = concat!(env!("OUT_DIR"), "/liblarder_malloc.so");

/// Returns the process's id.
fn succeed(command: &mut Command) -> u32 {
    let child = command.stderr(Stdio::piped()).spawn().unwrap();
    let (id, output) = (child.id(), child.wait_with_output().unwrap());
    assert!(output.status.success(), "{command:?}: {output:?}");
    id
}

fn compile(folder: &Path, source: &str, arguments: &str) {
    let programs = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/programs");
    succeed(
        larder_testkit::c_compiler("CC", "cc")
            .args(["-g", "-w", "-fno-builtin", "-D_GNU_SOURCE", "-DID=1"])
            .arg(programs.join(source))
            .args(arguments.split(' '))
            .current_dir(folder),
    );
}

/// Does what `larder run --limit 512M --track LEVEL -o game.larder` does.
fn run(folder: &Path, level: &str, program: &[&str]) {
    let Ok(runner) = env::var("LARDER_TEST_RUNNER") else {
        let mut larder = Command::new(env!("CARGO_BIN_EXE_larder"));
        larder.args(["run", "--limit=512M", "--track", level, "-o", "game.larder"]);
        larder.env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
        succeed(larder.args(program).current_dir(folder));
        return;
    };
    // An emulated `larder` could not start the program. QEMU's own flag would split at the commas.
    let capture = folder.join("game.larder");
    let settings = format!(
        "{},,,0,0,0,0,{level},,,1,\n{}",
        512 << 20,
        capture.display()
    );
    let mut words = runner.split(' ');
    let id = succeed(
        Command::new(words.next().unwrap())
            .args(words)
            .args(["-E", &format!("LD_PRELOAD={LIBRARY}")])
            .args(program)
            .env("LARDER_RUN", settings)
            .current_dir(folder),
    );
    // With no `larder` for a parent, the library names its capture as a child's.
    fs::rename(larder_capture::child_path(&capture, id), capture).unwrap();
}

#[test]
fn malloc_keeps_its_contract() {
    let folder = tempfile::tempdir().unwrap();
    compile(folder.path(), "contract.c", "-o program");
    let parts = "exports alignment zero_sizes refusals errno_kept wrong_sizes";
    for part in parts.split(' ') {
        run(folder.path(), "sampled", &["./program", part]);
    }
}

#[test]
fn frames_and_stacks_are_recorded_where_they_can_be() {
    let folder = tempfile::tempdir().unwrap();
    compile(folder.path(), "graphics.c", "-shared -fPIC -o graphics.so");
    compile(folder.path(), "hooked.c", "./graphics.so -o program");
    run(folder.path(), "full", &["./program"]);

    let mut capture = Capture::open(folder.path().join("game.larder")).unwrap();
    capture.symbolize().unwrap();
    let report = Report::new(&capture, Rank::AllocatedBytes, 100);
    assert!(report.complete && report.allocated_bytes >= 4 * 1234);
    if cfg!(target_arch = "aarch64") {
        assert_eq!((report.frame_kind, report.frames), (FrameKind::Marks, 4));
        let mut callers = report.callers.iter();
        let play = callers.find(|it| it.origin.caller.starts_with("play at "));
        assert_eq!(play.unwrap().usage.allocated_bytes, 4 * 1234);
    }
}
