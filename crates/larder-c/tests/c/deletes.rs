//! C++'s `delete`, given a wrong size or a block of the system's heap.

use crate::support::{Link, command, compile, succeed};

fn passes_at(levels: &[&str], flags: &[&str]) {
    let program = compile("deletes.cpp", Link::Shared, flags);
    for level in levels {
        succeed(command(&program).env("LARDER_TRACK", level));
    }
}

#[test]
fn neither_harms_the_heap_and_guard_names_both() {
    passes_at(
        &["off", "categories", "full", "guard"],
        &["-fsized-deallocation"],
    );
}

#[test]
fn trusting_sizes_still_hands_the_systems_blocks_back() {
    let flags = ["-fsized-deallocation", "-DLARDER_TRUST_DELETE_SIZES"];
    passes_at(&["off", "guard"], &flags);
}
