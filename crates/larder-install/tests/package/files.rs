//! What the installed libraries define.

use std::collections::BTreeSet;

use crate::support::{command, prefix, stdout};

fn defined(library: &str, table: &str) -> BTreeSet<String> {
    let mut nm = command("nm");
    nm.args([table, "--defined-only", "--format=just-symbols"]);
    let symbols = stdout(nm.arg(prefix().join("lib").join(library)));
    symbols.lines().map(str::to_owned).collect()
}

#[test]
#[ignore = "needs binutils"]
fn both_libraries_define_the_api_and_nothing_else() {
    let shared = defined("liblarder.so", "--dynamic");
    assert!(shared.contains("larder_alloc"));
    let strangers = Vec::from_iter(shared.iter().filter(|it| !it.starts_with("larder_")));
    assert!(strangers.is_empty(), "{strangers:?}");
    assert_eq!(defined("liblarder.a", "--extern-only"), shared);
}
