//! Every tie to a version of the `Allocator` trait, in one place for when the standard one is stable.

use core::alloc::Layout;
use core::ptr::NonNull;

/// What the macros below expand to.
#[doc(hidden)]
pub mod for_macros {
    pub use core::alloc::Layout;
    pub use core::ptr::NonNull;

    pub use allocator_api2::alloc as v02;
    #[cfg(feature = "allocator-api2-04")]
    pub use allocator_api2_04::alloc as v04;

    use crate::Arena;

    pub type Granted<E = v02::AllocError> = Result<NonNull<[u8]>, E>;

    #[inline(always)]
    pub fn allocate<'a>(arena: impl Arena<'a>, layout: Layout) -> Granted {
        match arena.try_alloc_layout(layout) {
            Ok(block) => Ok(NonNull::slice_from_raw_parts(block, layout.size())),
            Err(_) => Err(v02::AllocError),
        }
    }

    /// # Safety
    ///
    /// As for `Allocator::grow` or `Allocator::shrink`.
    #[inline(always)]
    pub unsafe fn resize<'a>(
        arena: impl Arena<'a>,
        block: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Granted {
        // SAFETY: passed on to the caller.
        match unsafe { crate::arena::resize(arena, block, old, new) } {
            Ok(block) => Ok(NonNull::slice_from_raw_parts(block, new.size())),
            Err(_) => Err(v02::AllocError),
        }
    }
}

/// Implements `Allocator` for a type, given how to get an `Arena` from a reference to it.
/// For Larder's own crates.
#[doc(hidden)]
#[macro_export]
macro_rules! __arena_allocator {
    ([$($generics:tt)*] $type:ty, |$this:ident| $arena:expr) => {
        const _: () = {
            use $crate::__adapters::{Granted, Layout, NonNull, allocate, resize, v02};

            // SAFETY: an arena's blocks are disjoint, and stay until it is dropped or borrowed mutably.
            unsafe impl<$($generics)*> v02::Allocator for $type {
                #[inline(always)]
                fn allocate(&self, layout: Layout) -> Granted {
                    let $this = self;
                    allocate($arena, layout)
                }

                #[inline(always)]
                unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
                    let $this = self;
                    // SAFETY: the caller gives the block up.
                    unsafe { $crate::Arena::resize_newest($arena, block, layout, Layout::new::<()>()) };
                }

                #[inline(always)]
                unsafe fn grow(&self, block: NonNull<u8>, old: Layout, new: Layout) -> Granted {
                    let $this = self;
                    // SAFETY: passed on to the caller, who also promises that the block grows.
                    unsafe {
                        ::core::hint::assert_unchecked(new.size() >= old.size());
                        resize($arena, block, old, new)
                    }
                }

                $crate::__grow_zeroed!();

                #[inline(always)]
                unsafe fn shrink(&self, block: NonNull<u8>, old: Layout, new: Layout) -> Granted {
                    let $this = self;
                    // SAFETY: passed on to the caller.
                    unsafe { resize($arena, block, old, new) }
                }
            }
        };
        $crate::__forward_allocator!([$($generics)*] $type);
    };
}

/// Implements the other versions of `Allocator` through version 0.2. For Larder's own crates.
#[cfg(not(feature = "allocator-api2-04"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __forward_allocator {
    ($($unused:tt)*) => {};
}

/// Implements the other versions of `Allocator` through version 0.2. For Larder's own crates.
#[cfg(feature = "allocator-api2-04")]
#[doc(hidden)]
#[macro_export]
macro_rules! __forward_allocator {
    ([$($generics:tt)*] $type:ty) => {
        const _: () = {
            use $crate::__adapters::{Granted, Layout, NonNull, v02, v04};

            // SAFETY: the two traits have one contract.
            unsafe impl<$($generics)*> v04::Allocator for $type {
                #[inline(always)]
                unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
                    // SAFETY: passed on to the caller.
                    unsafe { v02::Allocator::deallocate(self, block, layout) }
                }

                $crate::__forward_allocator!(@safe allocate allocate_zeroed);
                $crate::__forward_allocator!(@resizing grow grow_zeroed shrink);
            }
        };
    };
    (@safe $($method:ident)*) => {$(
        #[inline(always)]
        fn $method(&self, layout: Layout) -> Granted<v04::AllocError> {
            v02::Allocator::$method(self, layout).map_err(|_| v04::AllocError)
        }
    )*};
    (@resizing $($method:ident)*) => {$(
        #[inline(always)]
        unsafe fn $method(&self, block: NonNull<u8>, old: Layout, new: Layout) -> Granted<v04::AllocError> {
            // SAFETY: passed on to the caller.
            unsafe { v02::Allocator::$method(self, block, old, new) }.map_err(|_| v04::AllocError)
        }
    )*};
}

/// An allocator that frees and resizes by address. None of its blocks is empty.
///
/// # Safety
///
/// Blocks are disjoint and fit their layouts, and stay until they are freed or the allocator is dropped.
pub(crate) unsafe trait ByAddress {
    fn take(&self, layout: Layout) -> Option<NonNull<u8>>;

    /// # Safety
    ///
    /// The caller gives up `block`, which is live.
    unsafe fn give_back(&self, block: NonNull<u8>);

    /// # Safety
    ///
    /// `block` is live, and the caller gives it up on success.
    unsafe fn resize(&self, block: NonNull<u8>, new: Layout) -> Option<NonNull<u8>>;
}

/// Any change of a block's size, from or to zero too. An empty block takes no memory, because `Box`
/// frees empty blocks that it never asked for, and `Vec` keeps some that it did.
///
/// # Safety
///
/// Unless `old_size` is zero, `block` is live, and the caller gives it up on success.
#[inline(always)]
pub(crate) unsafe fn change(
    allocator: &impl ByAddress,
    (block, old_size): (NonNull<u8>, usize),
    new: Layout,
) -> for_macros::Granted {
    // SAFETY: passed on to the caller.
    let changed = unsafe {
        match (old_size, new.size()) {
            (0, 0) => Some(new.dangling_ptr()),
            (0, _) => allocator.take(new),
            (_, 0) => {
                allocator.give_back(block);
                Some(new.dangling_ptr())
            }
            _ => allocator.resize(block, new),
        }
    };
    let changed = changed.ok_or(crate::AllocError)?;
    Ok(NonNull::slice_from_raw_parts(changed, new.size()))
}

/// Implements `Allocator` for a type that is [`ByAddress`].
macro_rules! by_address_allocator {
    ([$($generics:tt)*] $type:ty) => {
        const _: () = {
            use $crate::__adapters::{Granted, Layout, NonNull, v02};
            use $crate::adapters::change;

            // SAFETY: `ByAddress` promises the same.
            unsafe impl<$($generics)*> v02::Allocator for $type {
                #[inline(always)]
                fn allocate(&self, layout: Layout) -> Granted {
                    // SAFETY: there is no old block.
                    unsafe { change(self, (NonNull::dangling(), 0), layout) }
                }

                #[inline(always)]
                unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
                    // SAFETY: passed on to the caller.
                    let _ = unsafe { change(self, (block, layout.size()), Layout::new::<()>()) };
                }

                #[inline]
                unsafe fn grow(&self, block: NonNull<u8>, old: Layout, new: Layout) -> Granted {
                    // SAFETY: passed on to the caller.
                    unsafe { change(self, (block, old.size()), new) }
                }

                #[inline]
                unsafe fn shrink(&self, block: NonNull<u8>, old: Layout, new: Layout) -> Granted {
                    // SAFETY: passed on to the caller.
                    unsafe { change(self, (block, old.size()), new) }
                }

                $crate::__grow_zeroed!();
            }
        };
        $crate::__forward_allocator!([$($generics)*] $type);
    };
}

pub(crate) use by_address_allocator;

/// `grow_zeroed` through `grow`, so that it too works in place. For Larder's own crates.
#[doc(hidden)]
#[macro_export]
macro_rules! __grow_zeroed {
    () => {
        #[inline(always)]
        unsafe fn grow_zeroed(&self, block: NonNull<u8>, old: Layout, new: Layout) -> Granted {
            // SAFETY: passed on to the caller, and the new part lies in the result.
            unsafe {
                let grown = v02::Allocator::grow(self, block, old, new)?;
                (grown.cast::<u8>().add(old.size())).write_bytes(0, new.size() - old.size());
                Ok(grown)
            }
        }
    };
}
