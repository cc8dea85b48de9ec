//! Scratch and frame memory with fibers, with containers that cross marks, and under checkers.

use std::process::Command;

use crate::cpp::{build, clang, default_compiler};
use crate::platform::is_windows;
use crate::support::{command, succeed, text};

fn runs_quietly(command: &mut Command) {
    assert_eq!(text(&succeed(command).stderr), "");
}

#[test]
fn no_container_dangles_between_marks() {
    let program = build(default_compiler, "marks.cpp", "marks", &[]);
    runs_quietly(&mut command(&program));
    runs_quietly(command(&program).env("LARDER_TRACK", "guard"));
}

#[test]
#[ignore = "needs several seconds"]
fn fibers_may_change_threads() {
    // It has no ucontext.
    if !is_windows() {
        let program = build(default_compiler, "fibers.cpp", "fibers", &["-O2 -fPIC"]);
        runs_quietly(command(&program).arg("with faults"));
        runs_quietly(command(&program).env("LARDER_TRACK", "guard"));
    }
}

#[test]
#[ignore = "needs clang and Boost.Context"]
fn boosts_fibers_may_change_threads() {
    let boost = "-O2 -DWITH_BOOST -lboost_context";
    for (name, flags) in [("boost-pic", "-fPIC"), ("boost-pie", "-fPIE")] {
        runs_quietly(&mut command(&build(
            clang,
            "fibers.cpp",
            name,
            &[boost, flags],
        )));
    }
}

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod checked {
    use super::*;
    use crate::checkers::launcher;

    #[test]
    #[ignore = "needs clang, its sanitizers and libc++"]
    fn containers_between_marks_are_clean_with_libcxx() {
        let flags = ["-stdlib=libc++ -fsanitize=address"];
        runs_quietly(&mut launcher(&build(
            clang,
            "marks.cpp",
            "marks-asan",
            &flags,
        )));
    }

    #[test]
    #[ignore = "needs clang and its sanitizers"]
    fn stale_scratch_and_frame_memory_is_found() {
        let program = build(clang, "stale.cpp", "stale", &["-O1 -fsanitize=address"]);
        runs_quietly(&mut launcher(&program));
        for misuse in ["scratch", "frame", "overflow", "regrown"] {
            let mut launcher = launcher(&program);
            launcher.env("ASAN_OPTIONS", "symbolize=0").arg(misuse);
            let report = text(&launcher.output().unwrap().stderr);
            assert!(report.contains("use-after-poison"), "{misuse}: {report}");
        }
    }
}
