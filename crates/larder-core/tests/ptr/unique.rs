//! `Unique`.

use std::collections::{BTreeSet, HashSet};

use larder_core::arena::BlockArena;
use larder_core::ptr::{Unique, unsize};
use larder_core::{Allocator, Arena};
use larder_testkit::Counting;

use crate::support::Drops;

#[test]
fn the_value_is_dropped_once_wherever_it_goes() {
    let (backing, drops) = (Counting::new(), Drops::default());
    let mut unique = Unique::new_in(drops.probe(0), &backing);
    unique.number = 1;
    drop(unique);
    assert_eq!((drops.take(), backing.live_blocks()), (vec![1], 0));

    let (raw, allocator) = Unique::into_raw(Unique::new_in(drops.probe(2), &backing));
    assert_eq!((drops.take(), backing.live_blocks()), (vec![], 1));
    // SAFETY: they are from `into_raw`.
    let probe = Unique::into_inner(unsafe { Unique::from_raw_in(raw, allocator) });
    assert_eq!((drops.take(), backing.live_blocks()), (vec![], 0));
    drop(probe);
    assert_eq!(drops.take(), [2]);
}

#[test]
fn slices_and_strings_hold_their_contents() {
    let (backing, drops) = (Counting::new(), Drops::default());
    let made = Unique::from_fn_in(3, |index| drops.probe(index), &backing);
    drop(Unique::from_slice_in(&made[1..], &backing));
    drop(made);
    assert_eq!(drops.take(), [1, 2, 0, 1, 2]);

    let mut text = Unique::from_str_in("größe", &backing as &dyn Allocator);
    text.make_ascii_uppercase();
    assert_eq!(&*text, "GRößE");
}

#[test]
fn it_compares_hashes_and_prints_as_its_value() {
    let backing = Counting::new();
    let words = || ["b", "a", "b"].map(|word| Unique::from_str_in(word, &backing));
    assert!(HashSet::from(words()).contains("a"));
    assert_eq!(format!("{:?}", BTreeSet::from(words())), r#"{"a", "b"}"#);
    let [b, a, _] = words();
    assert!(a < b);
    assert_eq!(format!("{a:>2} {a:p}"), format!(" a {:p}", &*a));
}

#[test]
fn an_arena_box_holds_a_closure() {
    let (arena, drops) = (BlockArena::new(), Drops::default());
    let mut probe = drops.probe(0);
    let count = move || {
        let probe = &mut probe;
        probe.number += 1;
        probe.number
    };
    let mut count = unsize!(arena.boxed(count), dyn FnMut() -> usize);
    assert_eq!([count(), count()], [1, 2]);
    drop(count);
    assert_eq!(drops.take(), [2]);
}
