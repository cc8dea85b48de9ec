//! The cases on one thread.

use crate::placement::{self, Round};
use bench_kit::requests::{Rng, Sizes};
use bench_kit::worker::Case;
use std::alloc::Layout;
use std::hint::black_box;
use std::ptr::NonNull;

/// More than any round needs, so that every subject works in one block.
pub const CAPACITY: usize = 60 << 10;
/// Allocations between resets.
const BATCH: usize = 1024;
/// Steps timed at each position.
const STEPS: usize = 2 << 20;

/// An arena. Whatever it allocates is written, and passed to [`escape`].
pub trait Subject {
    fn create() -> Self;
    fn free_all(&mut self);
    fn put_value(&self, value: u64);
    fn take(&self, layout: Layout) -> NonNull<u8>;

    /// Enters a scope, puts a value and leaves. An arena with no scopes is reset instead.
    #[inline(always)]
    fn put_in_scope(&mut self, value: u64) {
        self.put_value(value);
        self.free_all();
    }

    /// The same, in this thread's own arena.
    fn put_in_thread_scope(value: u64);
}

/// A whole arena: one that grows, and can hold vectors and strings.
pub trait Lists: Subject {
    fn with_defaults() -> Self;
    fn put_str(&self, text: &str);

    /// Pushes `0..len` to an empty vector, lets its contents escape, and drops it.
    fn push(&self, len: u32);

    /// Deals `0..len` out to four such vectors, so that none stays the newest allocation.
    fn push_in_turn(&self, len: u32);

    fn push_in_thread_scope(len: u32);
    fn take_in_thread_scope(layouts: &[Layout]);
}

/// An arena whose scopes nest.
pub trait Nesting: Subject {
    /// Puts a value in a scope, and one in each of two scopes inside it.
    fn put_in_nested_scopes(&mut self, value: u64);
}

/// Writes the first byte of a block that is not empty.
#[inline(always)]
pub fn touch(block: NonNull<u8>) {
    // SAFETY: no case has an empty layout.
    unsafe { block.write(1) };
    escape(block.as_ptr());
}

#[inline(always)]
pub fn escape<T>(memory: *const T) {
    black_box(memory);
}

pub fn cases_without_lists<S: Subject>() -> Vec<Case> {
    vec![
        Case {
            name: "u64",
            run: |scale| placement::time(Values(S::create()), scale * STEPS / BATCH, BATCH),
        },
        Case {
            name: "layouts",
            run: |scale| {
                placement::time(
                    Layouts(S::create(), layouts()),
                    scale * STEPS / BATCH,
                    BATCH,
                )
            },
        },
        Case {
            name: "scope",
            run: |scale| placement::time(Scopes(S::create()), scale * STEPS / BATCH, BATCH),
        },
        Case {
            name: "thread-scope",
            run: |scale| {
                placement::time(
                    ThreadScopes::<S>(Default::default()),
                    scale * STEPS / BATCH,
                    BATCH,
                )
            },
        },
    ]
}

pub fn cases<S: Lists>() -> Vec<Case> {
    fn push<S: Lists, const HOW: u8>(len: u32, scale: usize) -> bench_kit::worker::Figures {
        let lists = 4 * BATCH / len as usize;
        let (arena, steps) = (S::create(), lists * len as usize);
        placement::time(
            Pushes::<S, HOW> { arena, lists, len },
            scale * STEPS / steps,
            steps,
        )
    }

    let mut cases = cases_without_lists::<S>();
    cases.extend([
        Case {
            name: "push-16",
            run: |scale| push::<S, ALONE>(16, scale),
        },
        Case {
            name: "push-1000",
            run: |scale| push::<S, ALONE>(1000, scale),
        },
        Case {
            name: "push-in-turn",
            run: |scale| push::<S, IN_TURN>(200, scale),
        },
        Case {
            name: "thread-list",
            run: |scale| push::<S, IN_THREAD_SCOPE>(16, scale),
        },
    ]);
    cases.extend(crate::loads::cases::<S>());
    cases
}

pub fn cases_with_nesting<S: Lists + Nesting>() -> Vec<Case> {
    let nested = Case {
        name: "nested-scopes",
        run: |scale| placement::time(Nested(S::create()), scale * STEPS / 4 / BATCH, 3 * BATCH),
    };
    [cases::<S>(), vec![nested]].concat()
}

fn layouts() -> Vec<Layout> {
    let mut rng = Rng::with_seed(1);
    let layout = |_| {
        let size = Sizes(&[(1.0, 1, 128)]).draw(&mut rng) as usize;
        Layout::from_size_align(size, 1 << rng.u32(0..=4)).expect("a power of two")
    };
    (0..BATCH).map(layout).collect()
}

struct Values<S>(S);

impl<S: Subject> Round for Values<S> {
    #[inline(always)]
    fn run(&mut self) {
        for value in 0..BATCH as u64 {
            self.0.put_value(value);
        }
        self.0.free_all();
    }
}

struct Layouts<S>(S, Vec<Layout>);

impl<S: Subject> Round for Layouts<S> {
    #[inline(always)]
    fn run(&mut self) {
        for &layout in &self.1 {
            touch(self.0.take(layout));
        }
        self.0.free_all();
    }
}

const ALONE: u8 = 0;
const IN_TURN: u8 = 1;
const IN_THREAD_SCOPE: u8 = 2;

struct Pushes<S, const HOW: u8> {
    arena: S,
    lists: usize,
    len: u32,
}

impl<S: Lists, const HOW: u8> Round for Pushes<S, HOW> {
    #[inline(always)]
    fn run(&mut self) {
        for _ in 0..self.lists {
            match HOW {
                ALONE => self.arena.push(self.len),
                IN_TURN => self.arena.push_in_turn(self.len),
                _ => S::push_in_thread_scope(self.len),
            }
        }
        self.arena.free_all();
    }
}

struct Scopes<S>(S);

impl<S: Subject> Round for Scopes<S> {
    #[inline(always)]
    fn run(&mut self) {
        for value in 0..BATCH as u64 {
            self.0.put_in_scope(value);
        }
    }
}

struct Nested<S>(S);

impl<S: Nesting> Round for Nested<S> {
    #[inline(always)]
    fn run(&mut self) {
        for value in 0..BATCH as u64 {
            self.0.put_in_nested_scopes(value);
        }
    }
}

struct ThreadScopes<S>(std::marker::PhantomData<S>);

impl<S: Subject> Round for ThreadScopes<S> {
    #[inline(always)]
    fn run(&mut self) {
        for value in 0..BATCH as u64 {
            S::put_in_thread_scope(value);
        }
    }
}
