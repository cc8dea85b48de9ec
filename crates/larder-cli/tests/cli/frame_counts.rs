//! Frames are counted once, and numbered as the game does, whatever presents them.

use crate::support::{Sandbox, success};

const LIBRARY: &[&str] = &["-shared", "-fPIC"];

#[test]
#[ignore = "needs several seconds"]
fn further_windows_and_drivers_threads_add_no_frames() {
    let sandbox = Sandbox::new();
    sandbox.compile("windows.c", "driver.so", &[LIBRARY, &["-DDRIVER"]].concat());
    sandbox.compile("windows.c", "game", &["./driver.so"]);
    for way in [
        "driver",
        "lagging-driver",
        "two",
        "two-swapchains",
        "two-interfaces",
        "two-threads",
        "tooltips",
        "first-closes",
        "splash",
        "resizing",
        "escape",
        "escape-afar",
        "escape-other",
    ] {
        success(sandbox.run(&["-o", "game.larder", "--slice=1ms", "./game", way]));
        let report = sandbox.report("game.larder");
        let found = (&report["frames"], &report["per_frame"]["worst_frame"]);
        assert_eq!(found, (&100.into(), &40.into()), "{way}");
    }
}

#[cfg(target_arch = "x86_64")]
#[test]
#[ignore = "needs several seconds"]
fn a_named_function_ends_frames_and_still_works() {
    use crate::support::{assert_says, figure, stdout};

    let sandbox = Sandbox::new();
    sandbox.compile("ticks.cpp", "plugin.so", &[LIBRARY, &["-DPLUGIN"]].concat());
    for flags in [&["-O0", "-no-pie", "-fno-pie"][..], &["-O2"]] {
        sandbox.compile("ticks.cpp", "server", flags);
        let run = |name| sandbox.run(&["--frame-function", name, "./server"]);
        for name in [
            "game::Server::tick",
            "game::overloaded(long)",
            "local",
            "relative",
            "branching",
            "jumping",
            "calling",
            "calling_through",
            "tiny",
            "plugin_tick",
            "usleep",
        ] {
            let output = success(run(name));
            let found = (figure(&output, "frames"), stdout(&output));
            assert_eq!(found, (Some(20), "done\n".into()), "{name}");
        }
        for (name, code, text) in [
            ("tick", 0, "was not found"),
            ("uncalled", 0, "was never called"),
            ("game::overloaded", 125, "game::overloaded(long)"),
            ("crowded", 125, "too short"),
            ("looping", 125, "loops back"),
        ] {
            let output = run(name);
            assert_says(&output, text);
            assert_eq!(output.status.code(), Some(code), "{name}");
        }
    }
    success(sandbox.shell("$LARDER run --frame-function local -o a.larder sh -c 'exec ./server'"));
    assert_eq!(sandbox.report("a.larder")["per_frame"]["worst_frame"], 7);
}
