//! Each arena, with its default settings and its own vector and scopes where it has them.

use crate::single::{CAPACITY, Lists, Subject, escape};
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
    #[inline(always)]
    fn push(&self, len: u32) {
        fill!(self.vec(), len);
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
        thread_local!(static ARENA: RefCell<bumpalo::Bump> = RefCell::new(Subject::create()));
        ARENA.with_borrow_mut(|arena| arena.put_in_scope(value));
    }
}

impl Lists for bumpalo::Bump {
    #[inline(always)]
    fn push(&self, len: u32) {
        fill!(bumpalo::collections::Vec::new_in(self), len);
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
        thread_local!(static ARENA: RefCell<bump_scope::Bump> = RefCell::new(Subject::create()));
        ARENA.with_borrow_mut(|arena| arena.put_in_scope(value));
    }
}

impl Lists for bump_scope::Bump {
    #[inline(always)]
    fn push(&self, len: u32) {
        fill!(bump_scope::BumpVec::new_in(self), len);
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
        thread_local!(static ARENA: RefCell<blink_alloc::BlinkAlloc> = const { RefCell::new(blink_alloc::BlinkAlloc::with_chunk_size(CAPACITY)) });
        ARENA.with_borrow_mut(|arena| arena.put_in_scope(value));
    }
}

impl Lists for blink_alloc::BlinkAlloc {
    #[inline(always)]
    fn push(&self, len: u32) {
        fill!(allocator_api2::vec::Vec::new_in(self), len);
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
        thread_local!(static ARENA: RefCell<stumpalo::Arena> = RefCell::new(Subject::create()));
        ARENA.with_borrow_mut(|arena| arena.put_in_scope(value));
    }
}

impl Lists for stumpalo::Arena {
    #[inline(always)]
    fn push(&self, len: u32) {
        fill!(allocator_api2::vec::Vec::new_in(self), len);
    }
}
