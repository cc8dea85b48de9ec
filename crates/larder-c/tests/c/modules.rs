//! One heap for a C program and its plugins.

use std::path::PathBuf;

use crate::platform;
use crate::support::{Link, PLUGIN, command, compile, libraries, succeed, text};

fn rust_plugin() -> PathBuf {
    libraries().join(match platform::is_windows() {
        true => "test_guest.dll",
        false => "libtest_guest.so",
    })
}

fn reloads_plugins(link: Link) {
    let host = compile("modules_host.c", link, &[]);
    let plugin = compile("modules_plugin.c", Link::Shared, &PLUGIN);
    succeed(command(&host).args([plugin, rust_plugin()]));
}

#[test]
fn a_host_with_the_static_library_shares_its_blocks() {
    reloads_plugins(Link::Static);
}

#[test]
fn a_host_with_the_shared_library_shares_its_blocks() {
    reloads_plugins(Link::Shared);
}

#[test]
fn a_plugin_for_another_abi_is_named() {
    let host = compile("modules_host.c", Link::Shared, &[]);
    let flags = [PLUGIN[0], PLUGIN[1], "-O2", "-DFROM_THE_FUTURE"];
    let plugin = compile("modules_plugin.c", Link::Shared, &flags);
    let errors = text(&command(&host).arg(plugin).output().unwrap().stderr);
    let refusal = "was built for Larder's ABI 2.0";
    assert!(
        errors.contains("modules_plugin") && errors.contains(refusal),
        "{errors}"
    );
}

#[test]
fn a_rust_plugin_with_no_host_aborts_with_the_reason() {
    // It names nothing in the archive, so it gets none of it.
    let host = compile("modules_bare_host.c", Link::Static, &[]);
    let output = command(&host).arg(rust_plugin()).output().unwrap();
    assert!(!output.status.success());
    assert!(
        text(&output.stderr).contains("has no Larder to share"),
        "{output:?}"
    );
}
