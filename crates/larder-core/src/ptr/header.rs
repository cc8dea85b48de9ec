//! Blocks that hold a header and then a value.
//!
//! The header ends where the value starts, and any padding comes before both. So a pointer to the
//! value finds the header at a fixed offset, whatever the value's type or alignment.

use core::alloc::Layout;
use core::ptr::NonNull;

use super::error::PointerError;
use crate::Allocator;

/// Comes before a counted value. `S` is what the kind of pointer keeps.
#[repr(C)]
pub(super) struct Header<S, A> {
    state: S,
    /// The block's size, plus half its alignment, which is then the lowest set bit. The value cannot
    /// be asked for its layout, as it may be gone before the block is.
    packed_layout: usize,
    allocator: A,
}

impl<S, A: Allocator> Header<S, A> {
    /// Allocates a block and writes its header. Returns the place for the value.
    #[inline]
    pub(super) fn allocate(
        value: Layout,
        state: S,
        allocator: A,
    ) -> Result<NonNull<u8>, PointerError> {
        const { assert!(align_of::<Self>() >= 2) };
        let align = value.align().max(align_of::<Self>());
        let offset = size_of::<Self>().next_multiple_of(align);
        let size = offset.saturating_add(value.size().next_multiple_of(align));
        let error = PointerError::new(size, align);
        let layout = Layout::from_size_align(size, align).map_err(|_| error)?;
        let block = allocator.allocate(layout).map_err(|_| error)?;
        // SAFETY: the block has room for the header before `offset`, which is aligned for it.
        unsafe {
            let place = block.cast::<u8>().add(offset);
            Self::of(place).write(Self {
                state,
                packed_layout: size | (align / 2),
                allocator,
            });
            Ok(place)
        }
    }

    /// # Safety
    ///
    /// `value` is from `allocate`, and has not been freed.
    #[inline(always)]
    unsafe fn of<T: ?Sized>(value: NonNull<T>) -> NonNull<Self> {
        // SAFETY: the header is just before the value, in the same block.
        unsafe { value.cast::<Self>().sub(1) }
    }

    /// # Safety
    ///
    /// `value` is from `allocate`, and has not been freed.
    #[inline(always)]
    pub(super) unsafe fn state<T: ?Sized>(value: NonNull<T>) -> NonNull<S> {
        // SAFETY: passed on to the caller. The state is the header's first field.
        unsafe { Self::of(value).cast() }
    }

    /// Returns a guard that frees the block. It drops neither the value nor the state.
    ///
    /// # Safety
    ///
    /// `value` is from `allocate`, and nobody uses the block once the guard is dropped.
    #[inline(always)]
    pub(super) unsafe fn free_on_drop<T: ?Sized>(value: NonNull<T>) -> FreeOnDrop<S, A> {
        // SAFETY: passed on to the caller.
        FreeOnDrop(unsafe { Self::of(value) })
    }
}

pub(super) struct FreeOnDrop<S, A: Allocator>(NonNull<Header<S, A>>);

impl<S, A: Allocator> Drop for FreeOnDrop<S, A> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the block is ours alone. The allocator is moved out before the block is freed, and
        // the layout and offset are those that `allocate` chose.
        unsafe {
            let packed = (*self.0.as_ptr()).packed_layout;
            let allocator = (&raw const (*self.0.as_ptr()).allocator).read();
            let align = 2 << packed.trailing_zeros();
            let layout = Layout::from_size_align_unchecked(packed - align / 2, align);
            let offset = (size_of::<Header<S, A>>() + align - 1) & !(align - 1);
            allocator.deallocate(self.0.add(1).cast::<u8>().sub(offset), layout);
        }
    }
}
