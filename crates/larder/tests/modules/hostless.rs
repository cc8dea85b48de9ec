//! A plugin in a program that has no Larder.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};

use larder_testkit::{c_compiler, launcher};

use crate::library::guest_path;

/// Has a C program with no Larder of its own load `libraries`, and call the last.
fn abort_message(folder: &Path, libraries: &[PathBuf]) -> String {
    let source = "#include <dlfcn.h>
        int main(int count, char **paths) {
            void *library = 0;
            for (int i = 1; i < count; i++) library = dlopen(paths[i], RTLD_NOW);
            ((void (*)(void))dlsym(library, \"guest_uses_scratch\"))();
        }";
    fs::write(folder.join("bare.c"), source).unwrap();
    let built = (c_compiler("CC", "cc")
        .args(["bare.c", "-obare", "-ldl"])
        .current_dir(folder))
    .status();
    assert!(built.unwrap().success());
    let output = (launcher(&folder.join("bare")).args(libraries).output()).unwrap();
    assert_eq!(output.status.signal(), Some(libc::SIGABRT));
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn a_plugin_with_no_host_aborts_rather_than_mix_heaps() {
    let folder = tempfile::tempdir().unwrap();
    // This one has a heap, but has not asked to take part.
    let private = guest_path().with_file_name("liblarder_test_plugin.so");
    let message = abort_message(folder.path(), &[private, guest_path()]);
    let words = "libtest_guest.so is a plugin, but the process has no Larder to share";
    assert!(message.contains(words), "{message}");
}
