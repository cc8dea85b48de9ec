//! The heap and the tracker: in a process's only copy of Larder, and in a guest of another copy.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use larder_capture::Capture;

use crate::support::{Link, PLUGIN, command, compile, package_flags, succeed, text};

/// Runs a program by itself, and then as a library that a host loads. `inspect` gets each run's
/// folder and standard error.
fn passes_alone_and_as_guest(source: &str, link: Link, inspect: fn(&Path, &str)) {
    static HOST: OnceLock<PathBuf> = OnceLock::new();

    let program = compile(source, link, &[]);
    let folder = program.parent().unwrap();
    inspect(folder, &text(&succeed(&mut command(&program)).stderr));

    let library = compile(source, link, &PLUGIN);
    let host = HOST.get_or_init(|| compile("core/host.c", Link::Static, &[]));
    let output = succeed(command(host).arg(library).current_dir(folder));
    inspect(folder, &text(&output.stderr));
}

fn is_silent(_: &Path, errors: &str) {
    assert_eq!(errors, "");
}

#[test]
fn random_calls_match_the_model() {
    passes_alone_and_as_guest("core/shadow.c", Link::Shared, is_silent);
}

#[test]
fn the_heap_refuses_clearly_and_goes_on() {
    passes_alone_and_as_guest("core/heap.c", Link::Shared, is_silent);
}

#[test]
fn the_tracker_counts_and_captures() {
    passes_alone_and_as_guest("core/tracker.c", Link::Shared, |folder, _| {
        let [recorded, saved] = ["recorded.larder", "saved.larder"].map(|name| {
            let capture = Capture::open(folder.join(name)).unwrap();
            fs::remove_file(folder.join(name)).unwrap();
            capture
        });
        for capture in [&recorded, &saved] {
            let levels = capture.categories().iter().find(|it| it.name == "Levels");
            assert_eq!(levels.unwrap().counts.live_bytes(), 3 * 4096);
            assert!(capture.is_complete());
        }
        assert_eq!(recorded.marks()[0].name, "level loaded");
        assert!(recorded.frames().len() >= 3 && saved.frames().is_empty());
    });
}

#[test]
#[ignore = "needs several seconds"]
fn callbacks_feed_a_tracy_client_in_order() {
    passes_alone_and_as_guest("core/callbacks.c", Link::Shared, is_silent);
}

/// Statically linked, only their names tell Larder's frames from the program's.
#[test]
#[ignore = "needs several seconds"]
fn stacks_start_at_the_programs_own_call() {
    passes_alone_and_as_guest("core/stacks.c", Link::Static, |_, errors| {
        assert!(
            errors.contains("(100000 bytes) at\n    load_mesh at "),
            "{errors}"
        );
    });
}

#[test]
#[ignore = "needs pkg-config, and the development files of zlib, Lua 5.4 and SDL2"]
fn zlib_lua_and_sdl_have_their_own_categories_and_end_at_zero() {
    let flags = ["zlib", "lua5.4", "sdl2"].map(package_flags).concat();
    let flags: Vec<_> = flags.iter().map(String::as_str).collect();
    let program = compile("core/libraries.c", Link::Shared, &flags);
    succeed(&mut command(&program));
}
