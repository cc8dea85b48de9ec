//! Arenas, scratch and frame memory.

use crate::support::passes;

#[test]
fn arenas_keep_to_their_shadow() {
    passes("arenas_shadow.c");
}
