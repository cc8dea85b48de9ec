//! Plugins that cannot be served.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use larder::module::{self, AbiVersion};
use larder_testkit::isolated;

use crate::library::{Library, guest_path};

/// A copy of the guest whose stamp names another version.
fn built_for(version: u32, folder: &Path) -> PathBuf {
    let words = |words: &[u32]| Vec::from_iter(words.iter().flat_map(|word| word.to_ne_bytes()));
    let stamp = [&words(&[7, 8, 1])[..], b"Larder\0\0"].concat();
    let mut bytes = fs::read(guest_path()).unwrap();
    let at = bytes
        .windows(stamp.len())
        .position(|it| it == stamp)
        .unwrap()
        + stamp.len();
    bytes[at..at + 4].copy_from_slice(&version.to_ne_bytes());
    let path = folder.join("other.so");
    fs::write(&path, bytes).unwrap();
    path
}

#[test]
fn another_abi_is_refused_with_both_versions_named() {
    isolated(|| {
        let folder = tempfile::tempdir().unwrap();
        for (bits, name) in [(2 << 16, "2.0"), (1 << 16 | 999, "1.999")] {
            let plugin = Library::load(&built_for(bits, folder.path()));
            let error = module::check().unwrap_err();
            let ours = AbiVersion::CURRENT;
            let words = format!(
                "other.so was built for Larder's ABI {name}, but this process has ABI {ours}"
            );
            assert!(error.to_string().ends_with(&words), "{error}");
            assert_eq!(error.built_for().to_bits(), bits);
            plugin.unload();
            assert_eq!(module::check(), Ok(()));
        }
    });
}

/// Has a C program with no Larder of its own load `libraries`, and call the last.
fn abort_message(folder: &Path, libraries: &[PathBuf]) -> String {
    let source = "#include <dlfcn.h>
        int main(int count, char **paths) {
            void *library = 0;
            for (int i = 1; i < count; i++) library = dlopen(paths[i], RTLD_NOW);
            ((void (*)(void))dlsym(library, \"guest_uses_scratch\"))();
        }";
    fs::write(folder.join("bare.c"), source).unwrap();
    let built = (Command::new("cc")
        .args(["bare.c", "-obare", "-ldl"])
        .current_dir(folder))
    .status();
    assert!(built.unwrap().success());
    let output = (Command::new(folder.join("bare")).args(libraries).output()).unwrap();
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
