//! Values, slices, strings, iterators and formatting.

use std::cell::RefCell;
use std::fmt;

use larder_core::Arena;
use larder_core::arena::{ArenaErrorKind, LinearArena};
use larder_testkit::Counting;

use crate::*;

/// Hides the length.
fn unknown<T>(values: impl Iterator<Item = T>) -> impl Iterator<Item = T> {
    values.filter(|_| true)
}

fn every_form<'a>(arena: impl Arena<'a>) {
    #[repr(align(64))]
    struct Line(u8);

    let value = arena.alloc(7u8);
    let line = arena.alloc(Line(9));
    let slice = arena.alloc_slice(&[1u16, 2, 3]);
    let squares = arena.alloc_slice_with(4, |index| index * index);
    let text = arena.alloc_str("größe");
    let formatted = arena.alloc_fmt(format_args!("{text} {:>300}", value));
    let lists = Vec::from_iter((0..40).map(|len| arena.alloc_iter(unknown(0..len))));
    let units = arena.alloc_iter(unknown((0..1000).map(|_| ())));
    let boxed = arena.boxed(String::from("owned"));

    assert!(std::ptr::from_ref(line).is_aligned());
    assert_eq!((*value, line.0, units.len()), (7, 9, 1000));
    assert_eq!((&*slice, &*squares), (&[1, 2, 3][..], &[0, 1, 4, 9][..]));
    assert_eq!((&*text, boxed.as_str()), ("größe", "owned"));
    assert_eq!(*formatted, format!("größe {:>300}", 7));
    for (list, len) in lists.iter().zip(0..) {
        assert!(list.iter().copied().eq(0..len));
    }
}

fn reentrant_forms<'a>(arena: impl Arena<'a>) {
    let rows = arena.alloc_iter(unknown(0..30).map(|len| &*arena.alloc_iter(unknown(0..len))));
    let names = arena.alloc_slice_with(30, |index| &*arena.alloc_fmt(format_args!("#{index}")));
    let notes = RefCell::new(Vec::new());
    let noted = fmt::from_fn(|f| {
        names.iter().try_for_each(|name| {
            notes.borrow_mut().push(&*arena.alloc_str(name));
            f.write_str(name)
        })
    });
    assert_eq!(*arena.alloc_fmt(format_args!("{noted}")), names.concat());
    assert_eq!(*notes.borrow(), names);
    for (index, row) in rows.iter().enumerate() {
        assert!(row.iter().copied().eq(0..index));
        assert_eq!(names[index], format!("#{index}"));
    }
}

#[test]
fn every_form_works_in_every_arena() {
    let mut linear = LinearArena::with_capacity(1 << 16).unwrap();
    every_form(&small_blocks(&Counting::new()));
    every_form(&linear);
    every_form(&linear.ends().1);
}

#[test]
fn an_iterator_or_a_display_may_use_the_arena_itself() {
    let mut linear = LinearArena::with_capacity(1 << 16).unwrap();
    reentrant_forms(&small_blocks(&Counting::new()));
    reentrant_forms(&linear);
    reentrant_forms(&linear.ends().1);
}

#[test]
fn an_iterator_of_unknown_length_can_fill_an_arena_exactly() {
    let mut arena = LinearArena::with_capacity(400).unwrap();
    for end in <[_; 2]>::from(arena.ends()).iter_mut() {
        let error = end.try_alloc_iter(unknown(0..101u32)).unwrap_err();
        assert_eq!((error.kind(), end.room()), (ArenaErrorKind::Full, 400));
        assert!(
            end.alloc_iter(unknown(0..100u32))
                .iter()
                .copied()
                .eq(0..100)
        );
        end.reset();
    }
}

#[test]
fn an_iterator_may_lie_about_its_length() {
    struct Liar(std::ops::Range<u32>);

    impl Iterator for Liar {
        type Item = u32;

        fn next(&mut self) -> Option<u32> {
            self.0.next()
        }

        fn size_hint(&self) -> (usize, Option<usize>) {
            (10, Some(10))
        }
    }

    for len in [0, 9, 10, 11, 100] {
        let arena = LinearArena::with_capacity(1000).unwrap();
        assert!(arena.alloc_iter(Liar(0..len)).iter().copied().eq(0..len));
        assert_eq!(arena.stats().used, u64::from(len) * 4);
    }
}

#[test]
fn failed_formatting_is_an_error_and_takes_nothing() {
    let arena = LinearArena::with_capacity(8).unwrap();
    let failing = fmt::from_fn(|f| f.write_str("abc").and(Err(fmt::Error)));
    let error = arena.try_alloc_fmt(format_args!("{failing}")).unwrap_err();
    assert_eq!(error.to_string(), "formatting failed after 3 bytes");
    let careless = fmt::from_fn(|f| f.write_str("much too long").or(f.write_str("!")));
    let error = arena.try_alloc_fmt(format_args!("{careless}")).unwrap_err();
    assert_eq!((error.kind(), arena.room()), (ArenaErrorKind::Full, 8));
}

#[test]
fn the_newest_allocation_grows_and_shrinks_in_place() {
    let backing = Counting::new();
    let arena = small_blocks(&backing);
    let mut list = arena.vec::<u8>();
    list.push(1);
    let start = list.as_ptr();
    list.resize(BLOCK, 2);
    list.truncate(3);
    list.shrink_to_fit();
    assert_eq!((list.as_ptr(), &list[..]), (start, &[1, 2, 2][..]));
    assert_eq!((arena.stats().used, arena.stats().peak), (3, BLOCK as u64));
    drop(list);
    assert_eq!(arena.stats().used, 0);
}
