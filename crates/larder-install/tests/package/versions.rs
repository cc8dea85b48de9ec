//! Plugins that were built for another version of the ABI.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;

use crate::support::{
    Compiler, PACKAGES, assert_says, compile, copy_of, engine, prefix, program, succeed,
};

const OTHERS: [(u32, &str); 2] = [(0x2_0000, "2.0"), (0x1_0063, "1.99")];
const SIGABRT: i32 = 6;

fn refusal(version: &str) -> String {
    format!("./other.so was built for Larder's ABI {version}, but this process has ABI 1.4")
}

#[track_caller]
fn assert_refuses(folder: &Path, version: &str) {
    let output = program(folder, "loader").arg("./other.so").output();
    let output = output.unwrap();
    assert_says(&output, &refusal(version));
    assert_eq!(output.status.code(), Some(3));
}

#[test]
#[ignore = "needs pkg-config"]
fn a_c_plugin_is_refused() {
    let header = fs::read_to_string(prefix().join("include/larder.h")).unwrap();
    let definition = "#define LARDER_ABI_VERSION ";
    let line = header.lines().find(|it| it.starts_with(definition));
    for package in PACKAGES {
        let copy = copy_of("programs");
        let folder = copy.path();
        compile(folder, "loader.c -o loader -ldl", package);
        compile(folder, "plugin.c -shared -fPIC -o same.so", "larder");
        succeed(program(folder, "loader").arg("./same.so"));

        for (bits, version) in OTHERS {
            let header = header.replace(line.unwrap(), &format!("{definition}{bits}"));
            fs::write(folder.join("larder.h"), header).unwrap();
            compile(folder, "-I. plugin.c -shared -fPIC -o other.so", "larder");
            assert_refuses(folder, version);
        }
    }
}

/// A copy of Larder takes its version from its ELF note, so this is as good as another release.
fn restamp(plugin: &mut [u8], version: u32) {
    let note = [
        &[7, 8, 1].map(u32::to_ne_bytes).concat(),
        &b"Larder\0\0"[..],
    ]
    .concat();
    let start = plugin.windows(note.len()).position(|it| it == note);
    plugin[start.unwrap() + note.len()..][..4].copy_from_slice(&version.to_ne_bytes());
}

#[test]
#[ignore = "needs cmake and pkg-config"]
fn a_rust_plugin_is_refused_and_aborts_if_it_is_used_all_the_same() {
    let built = engine(Compiler::Gcc).join("librust_plugin_1.so");
    let mut plugin = fs::read(&built).unwrap();
    for package in PACKAGES {
        let copy = copy_of("programs");
        let folder = copy.path();
        compile(folder, "loader.c -o loader -ldl", package);
        succeed(program(folder, "loader").arg(&built));

        for (bits, version) in OTHERS {
            restamp(&mut plugin, bits);
            fs::write(folder.join("other.so"), &plugin).unwrap();
            assert_refuses(folder, version);

            let mut careless = program(folder, "loader");
            let output = careless.args(["./other.so", "unchecked"]).output().unwrap();
            assert_says(&output, &refusal(version));
            assert_eq!(output.status.signal(), Some(SIGABRT));
        }
    }
}
