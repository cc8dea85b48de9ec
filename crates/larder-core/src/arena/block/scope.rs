//! Scopes in a block arena.

use core::alloc::Layout;
use core::ptr::NonNull;
use core::{fmt, mem};

use super::BlockArena;
use crate::Allocator;
use crate::arena::cursor::Origin;
use crate::arena::{Arena, ArenaError};
#[cfg(feature = "alloc")]
use crate::collections::Global;

/// The part of a [`BlockArena`] that is freed when [`BlockArena::scope`] returns. What it has handed
/// out stays usable while a scope inside it runs.
pub struct Scope<
    's,
    #[cfg(feature = "alloc")] A: Allocator = Global,
    #[cfg(not(feature = "alloc"))] A: Allocator,
>(&'s mut BlockArena<A>);

/// For unwinding alone. Its destructor is one call, so the position can stay in a register.
struct Leave<'a, A: Allocator>(&'a mut BlockArena<A>, [Origin; 2]);

impl<A: Allocator> Drop for Leave<'_, A> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.leave_scope(self.1[0], self.1[1]);
    }
}

impl<A: Allocator> BlockArena<A> {
    /// Runs `work`, and then frees what it allocated.
    ///
    /// ```
    /// use larder_core::arena::{Arena, BlockArena};
    ///
    /// BlockArena::new().scope(|level| {
    ///     let name = level.alloc_str("E1M1");
    ///     let len = level.scope(|line| line.alloc_fmt(format_args!("{name}: Hangar")).len());
    ///     assert_eq!((&*name, len), ("E1M1", 12));
    /// });
    /// ```
    #[inline(always)]
    pub fn scope<R>(&mut self, work: impl FnOnce(&mut Scope<'_, A>) -> R) -> R {
        let (turns, entry) = (self.turns.get(), self.cursor.here());
        let origin = self.origin.get();
        let guard = Leave(self, [origin, entry]);
        let result = work(&mut Scope(guard.0));
        mem::forget(guard);
        if self.turns.get() == turns && self.cursor.starts_by(self.peak_limit.get()) {
            // SAFETY: the cursor has stayed in its block, and a scope frees only what it allocated.
            unsafe { self.cursor.rewind_unchecked(entry) };
        } else {
            self.leave_scope(origin, entry);
        }
        result
    }

    #[cold]
    #[inline(never)]
    fn leave_scope(&mut self, origin: Origin, entry: Origin) {
        self.rewind_slowly(entry.offset(origin));
    }
}

impl<A: Allocator> Scope<'_, A> {
    /// Runs `work` in a scope inside this one.
    #[inline(always)]
    pub fn scope<R>(&mut self, work: impl FnOnce(&mut Scope<'_, A>) -> R) -> R {
        self.0.scope(work)
    }
}

// SAFETY: until the scope ends, the arena is rewound only by inner scopes, to where they began.
unsafe impl<'s, A: Allocator> Arena<'s> for &Scope<'s, A> {
    #[inline(always)]
    fn try_alloc_layout(self, layout: Layout) -> Result<NonNull<u8>, ArenaError> {
        self.0.try_alloc_layout(layout)
    }

    #[inline(always)]
    #[track_caller]
    fn alloc_layout(self, layout: Layout) -> NonNull<u8> {
        self.0.alloc_layout(layout)
    }

    #[inline(always)]
    unsafe fn resize_newest(
        self,
        block: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Option<NonNull<u8>> {
        // SAFETY: passed on to the caller.
        unsafe { self.0.resize_newest(block, old, new) }
    }

    #[inline]
    fn room(self) -> usize {
        self.0.room()
    }
}

crate::__arena_allocator!([A: Allocator] Scope<'_, A>, |scope| scope);

impl<A: Allocator> fmt::Debug for Scope<'_, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Scope").field(&self.0.stats()).finish()
    }
}
