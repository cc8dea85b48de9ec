//! Where the library goes.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Stdio;

use crate::support::{LARDER, Sandbox, assert_says, stdout, success};

const PROBE: &str = "./subject && printf %s \"$LD_PRELOAD\"";

/// Runs a program with this cache folder, and returns the library that it ran on.
fn library_used(sandbox: &Sandbox, cache: &str) -> PathBuf {
    let mut command = sandbox.larder(&["sh", "-c", PROBE]);
    stdout(&success(
        command
            .env("XDG_CACHE_HOME", sandbox.path(cache))
            .output()
            .unwrap(),
    ))
    .into()
}

fn folder(sandbox: &Sandbox, name: &str, mode: u32) {
    fs::create_dir_all(sandbox.path(name)).unwrap();
    sandbox.chmod(name, mode);
}

#[test]
fn a_changed_copy_is_replaced() {
    let sandbox = Sandbox::with_subject();
    folder(&sandbox, "cache", 0o700);
    let library = library_used(&sandbox, "cache");
    assert!(library.starts_with(sandbox.path("cache/larder")));
    let original = fs::read(&library).unwrap();
    sandbox.write(library.to_str().unwrap(), vec![0; original.len()], 0o444);
    assert_eq!(library_used(&sandbox, "cache"), library);
    assert!(fs::read(&library).unwrap() == original);
}

#[test]
fn unsafe_and_unusable_folders_are_passed_over() {
    let sandbox = Sandbox::with_subject();
    for name in [
        "a space",
        "a:colon",
        "$LIB",
        "linked",
        "file",
        "open/inner",
        "sticky",
        "elsewhere",
    ] {
        folder(&sandbox, name, 0o700);
    }
    sandbox.chmod("open", 0o777);
    folder(&sandbox, "sticky/larder", 0o1777);
    symlink(sandbox.path("elsewhere"), sandbox.path("linked/larder")).unwrap();
    sandbox.write("file/larder", "", 0o644);
    for cache in [
        "a space",
        "a:colon",
        "$LIB",
        "linked",
        "file",
        "open/inner",
        "sticky",
        "absent",
    ] {
        let library = library_used(&sandbox, cache);
        assert!(
            library.starts_with(sandbox.path(".cache/larder")),
            "{cache}: {library:?}"
        );
    }
    assert_eq!(fs::read_dir(sandbox.path("elsewhere")).unwrap().count(), 0);
}

#[test]
fn first_runs_can_race() {
    let sandbox = Sandbox::with_subject();
    let start = |_| {
        sandbox
            .larder(&["./subject"])
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    };
    for run in (0..8).map(start).collect::<Vec<_>>() {
        success(run.wait_with_output().unwrap());
    }
    assert_eq!(
        fs::read_dir(sandbox.path(".cache/larder")).unwrap().count(),
        1
    );
}

#[test]
#[ignore = "needs root, to give a folder away and to mount in a private namespace"]
fn foreign_noexec_and_read_only_folders_are_passed_over() {
    let sandbox = Sandbox::with_subject();
    folder(&sandbox, "theirs/larder", 0o755);
    std::os::unix::fs::chown(sandbox.path("theirs/larder"), Some(54321), None).unwrap();
    assert!(library_used(&sandbox, "theirs").starts_with(sandbox.path(".cache")));

    // The copy is reached through the working folder, whatever the mounts come to hide.
    success(
        sandbox
            .command("cp")
            .args([LARDER, "larder"])
            .output()
            .unwrap(),
    );
    let with_mounts = |options: &str, folders: &str| {
        let script = format!(
            "for folder in {folders}; do mount -t tmpfs -o {options},mode=755 none $folder || exit; done
             XDG_CACHE_HOME=$PWD/cache ./larder run sh -c '{PROBE}'"
        );
        success(
            sandbox
                .command("unshare")
                .args(["-m", "sh", "-c", &script])
                .output()
                .unwrap(),
        )
    };
    folder(&sandbox, "cache", 0o700);
    for options in ["noexec", "ro", "size=4k"] {
        assert!(stdout(&with_mounts(options, "cache")).contains("/.cache/larder/"));
        let output = with_mounts(options, "/tmp /var/tmp /dev/shm");
        assert!(stdout(&output).starts_with("/proc/self/fd/"));
        assert_says(&output, "no folder can hold the library");
    }
}
