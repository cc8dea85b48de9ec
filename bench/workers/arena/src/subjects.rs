//! Each arena, with its default settings and its own vector and scopes where it has them.

use crate::single::{CAPACITY, Lists, Nesting, Subject, escape, touch};
use bump_scope::traits::BumpAllocatorTyped;
use larder::{Arena, Scratch, arena::BlockArena};
use std::alloc::Layout;
use std::cell::RefCell;
use std::ptr::NonNull;

/// The vectors share no trait.
macro_rules! fill {
    ($empty:expr, $len:expr) => {
        let mut list = $empty;
        for value in 0..$len {
            list.push(value);
        }
        escape(list.as_ptr());
    };
}

/// The cases that differ only in how a subject makes an empty vector.
macro_rules! pushes {
    (|$arena:ident| $empty:expr) => {
        #[inline(always)]
        fn push(&self, len: u32) {
            let $arena = self;
            fill!($empty, len);
        }

        #[inline(always)]
        fn push_in_turn(&self, len: u32) {
            let $arena = self;
            let mut lists = [$empty, $empty, $empty, $empty];
            for value in 0..len {
                lists[value as usize % 4].push(value);
            }
            lists.iter().for_each(|list| escape(list.as_ptr()));
        }
    };
}

/// Likewise, for the method that runs a closure in a scope.
macro_rules! nesting {
    ($subject:ty, $enter:ident) => {
        impl Nesting for $subject {
            #[inline(always)]
            fn put_in_nested_scopes(&mut self, value: u64) {
                // A closure of a program has one caller, and is inlined; this has one at each position.
                self.$enter(
                    #[inline(always)]
                    |outer| {
                        escape(&raw const *outer.alloc(value));
                        outer.$enter(|inner| escape(&raw const *inner.alloc(value)));
                        outer.$enter(|inner| escape(&raw const *inner.alloc(value)));
                    },
                );
            }
        }
    };
}

nesting!(BlockArena, scope);
nesting!(bump_scope::Bump, scoped);
nesting!(stumpalo::Arena, with_scope);

thread_local! {
    static BUMPALO: RefCell<bumpalo::Bump> = RefCell::new(Subject::create());
    static BUMP_SCOPE: RefCell<bump_scope::Bump> = RefCell::new(Subject::create());
    static BLINK: RefCell<blink_alloc::BlinkAlloc> =
        const { RefCell::new(blink_alloc::BlinkAlloc::with_chunk_size(CAPACITY)) };
    static STUMPALO: RefCell<stumpalo::Arena> = RefCell::new(Subject::create());
}

impl Subject for BlockArena {
    fn create() -> Self {
        Self::new().with_block_size(CAPACITY)
    }

    #[inline(always)]
    fn free_all(&mut self) {
        self.reset();
    }

    #[inline(always)]
    fn put_value(&self, value: u64) {
        escape(self.alloc(value));
    }

    #[inline(always)]
    fn take(&self, layout: Layout) -> NonNull<u8> {
        self.alloc_layout(layout)
    }

    #[inline(always)]
    fn put_in_scope(&mut self, value: u64) {
        self.scope(|scope| escape(scope.alloc(value)));
    }

    #[inline(always)]
    fn put_in_thread_scope(value: u64) {
        escape(Scratch::open().alloc(value));
    }
}

impl Lists for BlockArena {
    pushes!(|arena| arena.vec());

    fn with_defaults() -> Self {
        Self::new()
    }

    #[inline(always)]
    fn put_str(&self, text: &str) {
        escape(self.alloc_str(text).as_ptr());
    }

    #[inline(always)]
    fn push_in_thread_scope(len: u32) {
        let scratch = Scratch::open();
        fill!(scratch.vec(), len);
    }

    #[inline(always)]
    fn take_in_thread_scope(layouts: &[Layout]) {
        let scratch = Scratch::open();
        layouts
            .iter()
            .for_each(|&layout| touch(scratch.alloc_layout(layout)));
    }
}

impl Subject for bumpalo::Bump {
    fn create() -> Self {
        Self::with_capacity(CAPACITY)
    }

    #[inline(always)]
    fn free_all(&mut self) {
        self.reset();
    }

    #[inline(always)]
    fn put_value(&self, value: u64) {
        escape(self.alloc(value));
    }

    #[inline(always)]
    fn take(&self, layout: Layout) -> NonNull<u8> {
        self.alloc_layout(layout)
    }

    #[inline(always)]
    fn put_in_thread_scope(value: u64) {
        BUMPALO.with_borrow_mut(|arena| arena.put_in_scope(value));
    }
}

impl Lists for bumpalo::Bump {
    pushes!(|arena| bumpalo::collections::Vec::new_in(arena));

    fn with_defaults() -> Self {
        Self::new()
    }

    #[inline(always)]
    fn put_str(&self, text: &str) {
        escape(self.alloc_str(text).as_ptr());
    }

    #[inline(always)]
    fn push_in_thread_scope(len: u32) {
        BUMPALO.with_borrow_mut(|arena| {
            arena.push(len);
            arena.reset();
        });
    }

    #[inline(always)]
    fn take_in_thread_scope(layouts: &[Layout]) {
        BUMPALO.with_borrow_mut(|arena| {
            layouts.iter().for_each(|&layout| touch(arena.take(layout)));
            arena.reset();
        });
    }
}

impl Subject for bump_scope::Bump {
    fn create() -> Self {
        Self::with_size(CAPACITY)
    }

    #[inline(always)]
    fn free_all(&mut self) {
        self.reset();
    }

    #[inline(always)]
    fn put_value(&self, value: u64) {
        escape(self.alloc(value).into_mut());
    }

    #[inline(always)]
    fn take(&self, layout: Layout) -> NonNull<u8> {
        self.allocate_layout(layout)
    }

    #[inline(always)]
    fn put_in_scope(&mut self, value: u64) {
        self.scoped(|scope| escape(scope.alloc(value).into_mut()));
    }

    #[inline(always)]
    fn put_in_thread_scope(value: u64) {
        BUMP_SCOPE.with_borrow_mut(|arena| arena.put_in_scope(value));
    }
}

impl Lists for bump_scope::Bump {
    pushes!(|arena| bump_scope::BumpVec::new_in(arena));

    fn with_defaults() -> Self {
        Self::new()
    }

    #[inline(always)]
    fn put_str(&self, text: &str) {
        escape(self.alloc_str(text).as_ptr());
    }

    #[inline(always)]
    fn push_in_thread_scope(len: u32) {
        BUMP_SCOPE.with_borrow_mut(|arena| {
            arena.scoped(|scope| {
                fill!(bump_scope::BumpVec::new_in(&*scope), len);
            })
        });
    }

    #[inline(always)]
    fn take_in_thread_scope(layouts: &[Layout]) {
        BUMP_SCOPE.with_borrow_mut(|arena| {
            arena.scoped(|scope| {
                layouts
                    .iter()
                    .for_each(|&layout| touch(scope.allocate_layout(layout)));
            })
        });
    }
}

impl Subject for blink_alloc::BlinkAlloc {
    fn create() -> Self {
        Self::with_chunk_size(CAPACITY)
    }

    #[inline(always)]
    fn free_all(&mut self) {
        self.reset();
    }

    #[inline(always)]
    fn put_value(&self, value: u64) {
        // `Blink::put` would add a list of destructors to each reset.
        let place = self.take(Layout::new::<u64>()).cast();
        // SAFETY: the place fits the value.
        unsafe { place.write(value) };
        escape(place.as_ptr());
    }

    #[inline(always)]
    fn take(&self, layout: Layout) -> NonNull<u8> {
        self.allocate(layout).expect("memory").cast()
    }

    #[inline(always)]
    fn put_in_thread_scope(value: u64) {
        BLINK.with_borrow_mut(|arena| arena.put_in_scope(value));
    }
}

impl Lists for blink_alloc::BlinkAlloc {
    pushes!(|arena| allocator_api2::vec::Vec::new_in(arena));

    fn with_defaults() -> Self {
        Self::new()
    }

    #[inline(always)]
    fn put_str(&self, text: &str) {
        let copy = self.take(Layout::for_value(text)).as_ptr();
        // SAFETY: the block fits the text.
        unsafe { copy.copy_from_nonoverlapping(text.as_ptr(), text.len()) };
        escape(copy);
    }

    #[inline(always)]
    fn push_in_thread_scope(len: u32) {
        BLINK.with_borrow_mut(|arena| {
            arena.push(len);
            arena.reset();
        });
    }

    #[inline(always)]
    fn take_in_thread_scope(layouts: &[Layout]) {
        BLINK.with_borrow_mut(|arena| {
            layouts.iter().for_each(|&layout| touch(arena.take(layout)));
            arena.reset();
        });
    }
}

impl Subject for stumpalo::Arena {
    fn create() -> Self {
        Self::with_capacity(CAPACITY)
    }

    #[inline(always)]
    fn free_all(&mut self) {
        self.clear();
    }

    #[inline(always)]
    fn put_value(&self, value: u64) {
        escape(self.alloc(value));
    }

    #[inline(always)]
    fn take(&self, layout: Layout) -> NonNull<u8> {
        self.alloc_layout(layout)
    }

    #[inline(always)]
    fn put_in_scope(&mut self, value: u64) {
        self.with_scope(|scope| escape(scope.alloc(value)));
    }

    #[inline(always)]
    fn put_in_thread_scope(value: u64) {
        STUMPALO.with_borrow_mut(|arena| arena.put_in_scope(value));
    }
}

impl Lists for stumpalo::Arena {
    pushes!(|arena| allocator_api2::vec::Vec::new_in(arena));

    fn with_defaults() -> Self {
        Self::new()
    }

    #[inline(always)]
    fn put_str(&self, text: &str) {
        escape(self.alloc_str(text).as_ptr());
    }

    #[inline(always)]
    fn push_in_thread_scope(len: u32) {
        STUMPALO.with_borrow_mut(|arena| {
            arena.with_scope(|scope| {
                fill!(allocator_api2::vec::Vec::new_in(&*scope), len);
            })
        });
    }

    #[inline(always)]
    fn take_in_thread_scope(layouts: &[Layout]) {
        STUMPALO.with_borrow_mut(|arena| {
            arena.with_scope(|scope| {
                layouts
                    .iter()
                    .for_each(|&layout| touch(scope.alloc_layout(layout)));
            })
        });
    }
}
