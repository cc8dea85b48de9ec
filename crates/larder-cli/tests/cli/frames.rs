//! The frame hooks, on libraries that stand in for SDL, GLX, EGL and Vulkan.

use crate::support::{Sandbox, figure, stderr, stdout, success};

const LIBRARY: &[&str] = &["-shared", "-fPIC"];

/// A sandbox with two copies of the stand-in, `one.so` and `two.so`.
fn with_graphics(flags: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    for (name, id) in [("one.so", "-DID=1"), ("two.so", "-DID=2")] {
        sandbox.compile("graphics.c", name, &[LIBRARY, flags, &[id]].concat());
    }
    sandbox
}

/// The program must do the same with and without Larder, which must count what the program does.
#[track_caller]
fn counts_frames(sandbox: &Sandbox, command: &[&str]) -> u64 {
    let alone = sandbox.command(command[0]).args(&command[1..]).output();
    let alone = success(alone.unwrap());
    let output = success(sandbox.run(command));
    assert_eq!(stdout(&output), stdout(&alone));
    assert!(stderr(&output).starts_with(&stderr(&alone)));
    let frames = figure(&output, "frames").unwrap_or(0);
    assert_eq!(frames.to_string(), stdout(&output), "{command:?}");
    frames
}

fn linked(flags: &[&str]) -> Sandbox {
    let sandbox = with_graphics(flags);
    let flags = [flags, &["-DLINKED", "./one.so"]].concat();
    sandbox.compile("presents.cpp", "program", &flags);
    sandbox
}

/// Nine calls: directly, through each of seven getters, and through a getter that each of those gave.
const EVERY_WAY: u64 = 9 * 15;

#[test]
#[ignore = "needs several seconds"]
fn each_call_is_a_frame_whether_linked_or_looked_up() {
    for sdl in ["-DSDL=2", "-DSDL=3"] {
        let sandbox = linked(&[sdl]);
        assert_eq!(
            counts_frames(&sandbox, &["./program", "linked"]),
            EVERY_WAY + 9
        );
        assert_eq!(
            counts_frames(&sandbox, &["./program", "dlsym"]),
            4 * EVERY_WAY
        );
    }
}

#[test]
#[ignore = "needs several seconds"]
fn nested_presents_count_once_and_exceptions_pass() {
    let sandbox = linked(&[]);
    assert_eq!(counts_frames(&sandbox, &["./program", "nested"]), 2);
    assert_eq!(counts_frames(&sandbox, &["./program", "throw"]), 2);
}

#[test]
#[ignore = "needs several seconds"]
fn libraries_opened_at_run_time_are_told_apart_and_absent_ones_stay_absent() {
    // Without the flag, a library's pointer to its own function is to Larder's export.
    for binding in [&[][..], &["-Wl,-Bsymbolic"]] {
        let sandbox = with_graphics(binding);
        sandbox.compile("presents.cpp", "program", &[]);
        for (way, frames) in [("probe", 0), ("local", 2), ("reload", 4)] {
            assert_eq!(
                counts_frames(&sandbox, &["./program", way]),
                frames * EVERY_WAY
            );
        }
    }
}

#[test]
#[ignore = "needs several seconds"]
fn local_plugins_reach_their_own_libraries() {
    let sandbox = with_graphics(&[]);
    sandbox.compile("presents.cpp", "program", &[]);
    for name in ["one", "two"] {
        let library = format!("./{name}.so");
        let flags = [LIBRARY, &["-DLINKED", &library]].concat();
        sandbox.compile("presents.cpp", &format!("plugin_{name}.so"), &flags);
    }
    assert_eq!(
        counts_frames(&sandbox, &["./program", "plugins"]),
        6 * EVERY_WAY
    );
}

#[test]
fn another_wrapper_of_the_call_still_runs() {
    let sandbox = with_graphics(&[]);
    for scope in [
        "-DSCOPE=RTLD_NEXT",
        "-DSCOPE=dlopen(\"./one.so\", RTLD_NOW)",
    ] {
        let flags = [scope, "-Wl,--no-as-needed", "./one.so"];
        sandbox.compile("overlay.c", "ahead", &flags);
        assert_eq!(counts_frames(&sandbox, &["./ahead"]), 4);

        // The library's `main` serves a program that has nothing of its own.
        sandbox.compile("overlay.c", "overlay.so", &[LIBRARY, &flags].concat());
        let link = sandbox
            .command("cc")
            .args(["-o", "behind", "./overlay.so"])
            .output();
        success(link.unwrap());
        assert_eq!(counts_frames(&sandbox, &["./behind"]), 4);
    }
}
