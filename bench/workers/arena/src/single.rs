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
const STEPS: usize = 4 << 20;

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

/// An arena that can hold a vector.
pub trait Lists: Subject {
    /// Pushes `0..len` to an empty vector, lets its contents escape, and drops it.
    fn push(&self, len: u32);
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
    fn push<S: Lists>(len: u32, scale: usize) -> bench_kit::worker::Figures {
        let lists = 4 * BATCH / len as usize;
        let (arena, steps) = (S::create(), lists * len as usize);
        placement::time(Pushes { arena, lists, len }, scale * STEPS / steps, steps)
    }

    let mut cases = cases_without_lists::<S>();
    cases.extend([
        Case {
            name: "push-16",
            run: |scale| push::<S>(16, scale),
        },
        Case {
            name: "push-1000",
            run: |scale| push::<S>(1000, scale),
        },
    ]);
    cases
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
            let block = self.0.take(layout);
            // SAFETY: no layout is empty.
            unsafe { block.write(1) };
            escape(block.as_ptr());
        }
        self.0.free_all();
    }
}

struct Pushes<S> {
    arena: S,
    lists: usize,
    len: u32,
}

impl<S: Lists> Round for Pushes<S> {
    #[inline(always)]
    fn run(&mut self) {
        for _ in 0..self.lists {
            self.arena.push(self.len);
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

struct ThreadScopes<S>(std::marker::PhantomData<S>);

impl<S: Subject> Round for ThreadScopes<S> {
    #[inline(always)]
    fn run(&mut self) {
        for value in 0..BATCH as u64 {
            S::put_in_thread_scope(value);
        }
    }
}
