//! Programs that cannot run on Larder get a message that names the cause.

use std::fs;

use crate::support::{Sandbox, assert_says, stdout, success};

#[track_caller]
fn assert_refused(sandbox: &Sandbox, program: &str, code: i32, cause: &str) {
    let output = sandbox.run(&["--", program]);
    assert_says(&output, program);
    assert_says(&output, cause);
    assert_eq!(output.status.code(), Some(code));
}

/// Checks `./program` itself, and as the interpreter of scripts.
#[track_caller]
fn assert_refused_everywhere(sandbox: &Sandbox, cause: &str) {
    assert_refused(sandbox, "./program", 126, cause);
    sandbox.write("direct", "#! ./program -x\n", 0o755);
    sandbox.write("by-env", "#!/usr/bin/env ./program\n", 0o755);
    sandbox.write("nested", "#!./direct\n", 0o755);
    for script in ["./direct", "./by-env", "./nested"] {
        assert_refused(sandbox, script, 126, "its interpreter \"./program\"");
        assert_refused(sandbox, script, 126, cause);
    }
}

fn altered(change: impl FnOnce(&mut Vec<u8>), mode: u32) -> Sandbox {
    let sandbox = Sandbox::new();
    let mut program = fs::read("/bin/sh").unwrap();
    change(&mut program);
    sandbox.write("program", program, mode);
    sandbox
}

#[test]
fn missing() {
    let sandbox = Sandbox::new();
    assert_refused(&sandbox, "./absent", 127, "no such file");
    assert_refused(&sandbox, "larder-absent", 127, "not found on PATH");
    assert_refused(&sandbox, "", 127, "not found");
    sandbox.write("script", "#!/bin/sh\r\n", 0o755);
    assert_refused(
        &sandbox,
        "./script",
        126,
        r#"interpreter "/bin/sh\r": no such file"#,
    );
}

#[test]
fn not_executable() {
    let sandbox = altered(|_| {}, 0o644);
    assert_refused_everywhere(&sandbox, "not executable");
    assert_refused(&sandbox, "./", 126, "directory");
}

#[test]
fn statically_linked() {
    for flag in ["-static", "-static-pie"] {
        let sandbox = Sandbox::new();
        sandbox.compile("subject.c", "program", &["-fPIE", flag]);
        assert_refused_everywhere(&sandbox, "statically linked");
    }
}

#[test]
fn setuid_and_setgid() {
    assert_refused_everywhere(&altered(|_| {}, 0o4700), "setuid");
    assert_refused_everywhere(&altered(|_| {}, 0o2710), "setgid");
}

#[test]
fn wrong_architecture() {
    let other_machine = altered(|elf| elf[18..20].copy_from_slice(&[20, 0]), 0o755);
    assert_refused_everywhere(&other_machine, "wrong architecture");
    assert_refused_everywhere(&other_machine, "PowerPC");
    assert_refused_everywhere(&altered(|elf| elf[4] ^= 3, 0o755), "wrong architecture");
}

#[test]
fn damaged_or_foreign() {
    for length in [4, 30, 100] {
        assert_refused(
            &altered(|elf| elf.truncate(length), 0o755),
            "./program",
            126,
            "damaged",
        );
    }
    let windows = altered(|file| *file = b"MZ\x90\0".into(), 0o755);
    assert_refused(&windows, "./program", 126, "a Windows program");
}

#[test]
fn missing_or_foreign_loader() {
    let sandbox = Sandbox::new();
    for (loader, cause) in [
        ("/absent/ld-linux.so", "is missing"),
        ("/lib/ld-musl.so.1", "needs glibc"),
    ] {
        sandbox.compile(
            "subject.c",
            "program",
            &[&format!("-Wl,--dynamic-linker={loader}")],
        );
        assert_refused(&sandbox, "./program", 126, cause);
    }
}

#[test]
fn a_script_that_is_its_own_interpreter() {
    let sandbox = Sandbox::new();
    sandbox.write("loop", "#!./loop\n", 0o755);
    assert_refused(&sandbox, "./loop", 126, "nested more than 5 deep");
}

#[test]
fn ordinary_scripts_run() {
    let sandbox = Sandbox::with_subject();
    for first_line in [
        "#!/bin/sh",
        "#!/usr/bin/env sh",
        "#!/usr/bin/env -S A=1 sh -e",
        "",
    ] {
        sandbox.write(
            "a script",
            format!("{first_line}\n./subject && echo $1\n"),
            0o755,
        );
        assert_eq!(
            stdout(&success(sandbox.run(&["./a script", "ran"]))),
            "ran\n"
        );
    }
}
