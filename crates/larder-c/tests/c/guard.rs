//! Misuse of the heap, at the `guard` level.

use crate::support::{Link, PLUGIN, command, compile, succeed};

#[test]
fn each_misuse_is_named_to_the_handler() {
    let program = compile("guard_misuse.c", Link::Shared, &[]);
    succeed(command(&program).env("LARDER_TRACK", "guard"));
}

#[test]
#[ignore = "needs several seconds"]
fn a_guest_module_is_told_as_much_as_the_host() {
    let plugin = compile("guard_misuse.c", Link::Shared, &PLUGIN);
    let host = compile("guard_host.c", Link::Static, &[]);
    succeed(command(&host).arg(plugin));
}
