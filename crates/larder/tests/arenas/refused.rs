//! Programs that must not compile. Each is checked for its error, and compiles without the blamed line.

use std::path::Path;
use std::sync::LazyLock;

use larder_testkit::Compiler;

const PRELUDE: &str = "
    use larder::{arena::*, collections::*, frame::*, ptr::*, Arena, ArenaHandle, Handles, Scratch};
    use std::{cell::Cell, mem::MaybeUninit, rc::Rc};
    fn send(_: impl Send) {}
    fn keep<T>(_: T) {}
    struct Bytes;
    impl Contents for Bytes { type Of<'f> = &'f [u8]; }
    struct Counter;
    impl Contents for Counter { type Of<'f> = &'f Cell<u8>; }
    fn ring<C: Contents>() -> FrameRing<C> { FrameRing::new([FrameArenas::new(\"\")]) }
";
const ARENA: &str = "let mut arena = BlockArena::new();";
const LINEAR: &str = "let mut arena = LinearArena::with_capacity(64).unwrap();";
const FRAMES: &str = "let mut arenas = FrameArenas::new(\"\"); let frame = arenas.begin();";
const SCRATCH: &str = "let scratch = Scratch::open();";

#[track_caller]
fn refused(before: &str, blamed: &str, error: &str) {
    static COMPILER: LazyLock<Compiler> = LazyLock::new(|| {
        Compiler::new(
            "larder",
            &Path::new(env!("CARGO_TARGET_TMPDIR")).join("refused"),
        )
    });
    let source = format!("{PRELUDE} fn main() {{\n{before}\n{blamed} // refused\n}}");
    COMPILER.assert_refuses(&source, error);
}

#[test]
fn a_value_collection_or_iterator_outlives_its_scope() {
    for made in [
        "alloc(1)",
        "boxed(1)",
        "vec::<u8>()",
        "vec::<u8>().into_iter()",
    ] {
        let before = format!("{SCRATCH} let made = scratch.{made};");
        refused(&before, "drop(scratch); keep(made);", "E0505");
    }
    refused(
        ARENA,
        "arena.scope(|arena| arena.alloc(1));",
        "lifetime may not live long enough",
    );
}

#[test]
fn a_value_collection_or_iterator_outlives_its_frame() {
    for made in [
        "local().alloc(1)",
        "boxed(1)",
        "vec::<u8>().into_iter()",
        "clone()",
    ] {
        let before = format!("{FRAMES} let made = frame.{made};");
        refused(&before, "arenas.begin(); keep(made);", "E0499");
    }
    refused(FRAMES, "arenas.reserve(1, 1); keep(frame);", "E0499");
    refused(FRAMES, "drop(arenas); keep(frame);", "E0505");
    refused(FRAMES, "std::thread::spawn(move || keep(frame));", "E0597");
}

#[test]
fn a_reset_while_a_value_lives() {
    for arena in [ARENA, LINEAR] {
        let before = format!("{arena} let mark = arena.mark(); let value = arena.alloc(1);");
        refused(&before, "arena.reset(); keep(value);", "E0502");
        refused(&before, "arena.restore(mark); keep(value);", "E0502");
    }
    let ends =
        format!("{LINEAR} let (mut front, back) = arena.ends(); let value = front.alloc(1);");
    refused(&ends, "front.reset(); keep(value);", "E0502");
    refused(&ends, "arena.reset(); keep(value);", "E0499");
}

#[test]
fn an_arena_outlives_its_memory() {
    let before =
        "let mut block = [MaybeUninit::uninit(); 8]; let arena = LinearArena::new(&mut block);";
    refused(
        before,
        "block.fill(MaybeUninit::new(0)); keep(arena);",
        "E0499",
    );
    let before = format!("{ARENA} let inner = BlockArena::new_in(&arena);");
    refused(&before, "arena.reset();", "E0502");
}

#[test]
fn an_owned_frames_contents_escape_or_mix_with_anothers() {
    let two = "let ring = ring::<Bytes>(); let mut out: &[u8] = &[];
        let [mut a, b] = [1, 2].map(|it| ring.begin(|frame| frame.alloc_slice(&[it])));";
    refused(two, "a.with(|bytes| out = *bytes);", "E0521");
    refused(
        two,
        "a.with_mut(|_, frame| out = frame.alloc_slice(&[1]));",
        "E0521",
    );
    refused(
        two,
        "ring.begin(|frame| { out = frame.alloc_slice(&[1]); &[] });",
        "E0521",
    );
    refused(
        two,
        "a.with_mut(|mine, _| b.with(|theirs| *mine = *theirs));",
        "E0521",
    );
    refused(two, "let local = [1]; ring.begin(|_| &local);", "E0597");
}

#[test]
fn the_backing_allocator_is_not_send() {
    let before = format!("{ARENA} send(BlockArena::new()); send(LinearArena::with_capacity(1));");
    for made in [
        "BlockArena::new_in(&arena)",
        "LinearArena::with_capacity_in(1, &arena)",
    ] {
        refused(
            &before,
            &format!("send({made});"),
            "cannot be shared between threads",
        );
    }
    for pointer in ["Unique", "Shared"] {
        let before = format!("{ARENA} send({pointer}::new_in(1, Global));");
        refused(
            &before,
            &format!("send({pointer}::new_in(1, &arena));"),
            "between threads",
        );
    }
}

#[test]
fn what_belongs_to_one_thread_is_sent() {
    let frames = format!("{FRAMES} send(frame); send(frame.vec::<u8>()); send(frame.boxed(1));");
    let rings = "send(ring::<Bytes>().begin(|_| &[]));";
    for (before, sent) in [
        (SCRATCH, "scratch"),
        (SCRATCH, "scratch.vec::<u8>()"),
        (LINEAR, "arena.ends().0"),
        (&frames, "frame.local()"),
        (&frames, "frame.boxed(Rc::new(1))"),
        (
            rings,
            "ring::<Counter>().begin(|frame| frame.alloc(Cell::new(1)))",
        ),
    ] {
        refused(before, &format!("send({sent});"), "between threads safely");
    }
}

#[test]
fn plain_allocation_of_a_type_that_needs_drop() {
    let before = format!("{SCRATCH} scratch.boxed(String::new());");
    for call in [
        "alloc(String::new())",
        "alloc_slice_with(1, |_| String::new())",
        "alloc_iter([String::new()])",
    ] {
        refused(
            &before,
            &format!("scratch.{call};"),
            "would never run this type's destructor",
        );
    }
}

#[test]
fn a_handle_is_misused() {
    let before = format!("{FRAMES} let shared = frame.store(1).share(); send(shared);");
    for (blamed, error) in [
        ("frame.get_mut(&mut { shared });", "E0308"),
        ("let one = frame.store(1); keep([one, one]);", "E0382"),
        (
            "send(frame.store(Cell::new(1)).share());",
            "between threads",
        ),
        (
            "let _: ArenaHandle<&'static u8> = frame.store(&*frame.alloc(1));",
            "E0597",
        ),
        (
            "keep(ArenaHandle::from(frame.vec::<String>()));",
            "would never run this type's destructor",
        ),
    ] {
        refused(&before, blamed, error);
    }
}
