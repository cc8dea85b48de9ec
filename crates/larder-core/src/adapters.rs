//! Every tie to a version of the `Allocator` trait, in one place for when the standard one is stable.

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

                #[inline(always)]
                unsafe fn grow_zeroed(&self, block: NonNull<u8>, old: Layout, new: Layout) -> Granted {
                    // SAFETY: passed on to the caller, and the new part lies in the result.
                    unsafe {
                        let grown = v02::Allocator::grow(self, block, old, new)?;
                        (grown.cast::<u8>().add(old.size())).write_bytes(0, new.size() - old.size());
                        Ok(grown)
                    }
                }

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
