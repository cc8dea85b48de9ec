//! The installer refuses before it builds, and leaves nothing behind.

use std::fs;

use crate::support::{assert_says, installer};

#[test]
fn bad_options_are_named() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("file"), "").unwrap();
    for (options, words) in [
        ("--prefix=~/larder", "did not expand `~/larder`"),
        ("--prefix=file/larder", "cannot write to"),
        ("--prefix=p --libdir=../lib", "must lie within the prefix"),
        ("--prefix=p --libdir=/lib", "must lie within the prefix"),
        ("--prefix=p --target=toaster", "the target `toaster`"),
        ("--prefix=p --target=wasm32-wasip1", "Linux with glibc"),
    ] {
        let mut installer = installer();
        installer.args(options.split(' ')).current_dir(&folder);
        let output = installer.output().unwrap();
        assert_says(&output, words);
        assert_eq!(output.status.code(), Some(1));
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1, "{options}");
    }
}
