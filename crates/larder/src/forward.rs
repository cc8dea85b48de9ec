//! Arenas that pass their calls on to another.

/// Makes a reference to a type an `Arena`, given how to get from it to the arena that does the work.
/// The caller vouches that those allocations last for as long as the reference.
macro_rules! forward_arena {
    ([$($generics:tt)*] $type:ty, |$this:ident| $arena:expr) => {
        const _: () = {
            use std::alloc::Layout;
            use std::ptr::NonNull;

            use larder_core::arena::{Arena, ArenaError};

            // SAFETY: passed on to the macro's caller.
            unsafe impl<'a, $($generics)*> Arena<'a> for &'a $type {
                #[inline(always)]
                fn try_alloc_layout(self, layout: Layout) -> Result<NonNull<u8>, ArenaError> {
                    let $this = self;
                    $arena.try_alloc_layout(layout)
                }

                #[inline(always)]
                unsafe fn resize_newest(
                    self,
                    block: NonNull<u8>,
                    old: Layout,
                    new: Layout,
                ) -> Option<NonNull<u8>> {
                    let $this = self;
                    // SAFETY: passed on to the caller.
                    unsafe { $arena.resize_newest(block, old, new) }
                }

                #[inline]
                fn room(self) -> usize {
                    let $this = self;
                    $arena.room()
                }
            }
        };
        larder_core::__arena_allocator!([$($generics)*] $type, |owner| owner);
    };
}

pub(crate) use forward_arena;
