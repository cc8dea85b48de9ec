//! Plugins that cannot be served.

use std::fs;

use std::path::{Path, PathBuf};

use larder::module::{self, AbiVersion};
use larder_testkit::isolated;

use crate::library::{Library, guest_path};

/// A copy of the guest whose stamp names another version.
fn built_for(version: u32, folder: &Path) -> PathBuf {
    let words = |words: &[u32]| Vec::from_iter(words.iter().flat_map(|word| word.to_ne_bytes()));
    let stamp = match cfg!(windows) {
        true => [b"Larder\0\0", &words(&[1])[..]].concat(),
        false => [&words(&[7, 8, 1])[..], b"Larder\0\0"].concat(),
    };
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
