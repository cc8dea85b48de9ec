//! What must not compile. Each case follows a twin that differs only in the fault.

/// Makes a doctest that compiles, and one that does not, from code with a choice of two middles.
macro_rules! promise {
    ($name:ident, $before:literal, [$good:literal, $bad:literal], $after:literal) => {
        #[doc = promise!(@test "", $before, $good, $after)]
        #[doc = promise!(@test "compile_fail", $before, $bad, $after)]
        mod $name {}
    };
    (@test $kind:literal, $($code:literal),*) => {
        concat!(
            "```", $kind, "\n",
            "use larder_core::{arena::BlockArena, collections::Global, ptr::*};\n",
            "use std::{cell::Cell, fmt::Debug, rc::Rc, sync::MutexGuard};\n",
            "fn send<T: Send>() {}\n",
            "fn sync<T: Sync>() {}\n",
            $($code,)*
            "\n```",
        )
    };
}

promise!(
    a_pointer_cannot_outlive_a_reset,
    "let mut arena = BlockArena::new(); let pointer = Unique::new_in(1, &arena);",
    [
        "drop(pointer); arena.reset();",
        "arena.reset(); drop(pointer);"
    ],
    ""
);

promise!(
    a_weak_pointer_cannot_outlive_its_arena,
    "let arena = BlockArena::new(); let weak = Shared::downgrade(&Shared::new_in(1, &arena));",
    ["drop(weak); drop(arena);", "drop(arena); drop(weak);"],
    ""
);

promise!(
    an_object_cannot_outlive_its_arena,
    "let arena = BlockArena::new(); let object = Counted::new_in(1, &arena);",
    ["drop(object); drop(arena);", "drop(arena); drop(object);"],
    ""
);

promise!(
    a_queue_cannot_outlive_what_its_objects_borrow,
    "let text = String::new(); let queue = ReleaseQueue::new_in(Global);
     drop(Counted::deferred_in(&text, &queue, Global));",
    ["drop(queue); drop(text);", "drop(text);"],
    ""
);

promise!(
    a_batch_cannot_outlive_what_its_objects_borrow,
    "let text = String::new(); let queue = ReleaseQueue::new_in(Global);
     drop(Counted::deferred_in(&text, &queue, Global));
     let batch = queue.take(); drop(queue);",
    ["drop(batch); drop(text);", "drop(text);"],
    ""
);

promise!(
    a_queue_cannot_outlive_the_arena_of_its_objects,
    "let (long, short) = (BlockArena::new(), BlockArena::new());
     let queue = ReleaseQueue::new_in(&long);
     drop(Counted::deferred_in(1, &queue, &short));",
    ["drop(queue); drop(short);", "drop(short);"],
    ""
);

promise!(
    a_deferred_object_is_send,
    "let queue = ReleaseQueue::new_in(Global); Counted::deferred_in(",
    ["Cell::new(1)", "Rc::new(1)"],
    ", &queue, Global);"
);

promise!(
    unsizing_does_not_dereference,
    "unsize!(Unique::new_in(",
    ["[1]", "vec![1]"],
    ", Global), [i32]);"
);

promise!(
    unsizing_does_not_cast,
    "unsize!(Shared::new_in([1u8], Global), ",
    ["[u8]", "[u64]"],
    ");"
);

promise!(
    unsizing_does_not_lengthen_a_lifetime,
    "fn erase<'a>(pointer: Shared<dyn Debug + 'a, Global>) { unsize!(pointer, dyn Debug + ",
    ["'a", "'static"],
    "); }"
);

promise!(
    unsizing_does_not_add_send,
    "fn erase(pointer: Shared<dyn Debug, Global>) { unsize!(pointer, dyn Debug",
    ["", " + Send"],
    "); }"
);

promise!(
    unsizing_does_not_hide_unsafe_code,
    "unsafe fn risky() -> u8 { 1 } unsize!(Unique::new_in(",
    ["unsafe { risky() }", "risky()"],
    ", Global), dyn Debug);"
);

/// `$check` accepts `$good` and refuses `$bad`.
macro_rules! bounds {
    ($($name:ident: $check:literal, $good:literal, $bad:literal;)*) => {$(
        promise!($name, $check, [$good, $bad], ">();");
    )*};
}

// A `Cell` is only `Send`, a `MutexGuard` only `Sync`, and a `&BlockArena` neither.
bounds! {
    unique_send_value: "send::<", "Unique<Cell<u8>, Global>", "Unique<MutexGuard<u8>, Global>";
    unique_sync_value: "sync::<", "Unique<MutexGuard<u8>, Global>", "Unique<Cell<u8>, Global>";
    unique_send_allocator: "send::<", "Unique<u8, BlockArena>", "Unique<u8, &BlockArena>";
    unique_sync_allocator: "sync::<", "Unique<u8, Global>", "Unique<u8, BlockArena>";
    shared_send_cell: "send::<", "Shared<u8, Global>", "Shared<Cell<u8>, Global>";
    shared_send_guard: "send::<", "Shared<u8, Global>", "Shared<MutexGuard<u8>, Global>";
    shared_send_allocator: "send::<", "Shared<u8, Global>", "Shared<u8, &BlockArena>";
    shared_sync_cell: "sync::<", "Shared<u8, Global>", "Shared<Cell<u8>, Global>";
    shared_sync_guard: "sync::<", "Shared<u8, Global>", "Shared<MutexGuard<u8>, Global>";
    shared_sync_allocator: "sync::<", "Shared<u8, Global>", "Shared<u8, &BlockArena>";
    weak_send_cell: "send::<", "Weak<u8, Global>", "Weak<Cell<u8>, Global>";
    weak_send_guard: "send::<", "Weak<u8, Global>", "Weak<MutexGuard<u8>, Global>";
    weak_send_allocator: "send::<", "Weak<u8, Global>", "Weak<u8, &BlockArena>";
    weak_sync_cell: "sync::<", "Weak<u8, Global>", "Weak<Cell<u8>, Global>";
    weak_sync_guard: "sync::<", "Weak<u8, Global>", "Weak<MutexGuard<u8>, Global>";
    weak_sync_allocator: "sync::<", "Weak<u8, Global>", "Weak<u8, &BlockArena>";
    counted_send_cell: "send::<", "Counted<u8, Global>", "Counted<Cell<u8>, Global>";
    counted_send_guard: "send::<", "Counted<u8, Global>", "Counted<MutexGuard<u8>, Global>";
    counted_send_allocator: "send::<", "Counted<u8, Global>", "Counted<u8, &BlockArena>";
    counted_sync_cell: "sync::<", "Counted<u8, Global>", "Counted<Cell<u8>, Global>";
    counted_sync_guard: "sync::<", "Counted<u8, Global>", "Counted<MutexGuard<u8>, Global>";
    counted_sync_allocator: "sync::<", "Counted<u8, Global>", "Counted<u8, &BlockArena>";
    queue_send_allocator: "send::<", "ReleaseQueue<Global>", "ReleaseQueue<&BlockArena>";
    queue_sync_allocator: "sync::<", "ReleaseQueue<Global>", "ReleaseQueue<&BlockArena>";
    batch_send_allocator: "send::<", "Released<Global>", "Released<&BlockArena>";
    batch_sync_allocator: "sync::<", "Released<Global>", "Released<&BlockArena>";
}
