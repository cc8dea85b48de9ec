//! Handles: references to frame and level data that are checked at run time, and so borrow nothing.

mod epoch;
mod store;

use std::fmt;
use std::ptr::NonNull;

use larder_core::arena::forbid_destructor;
use larder_core::collections::Vec;

pub(crate) use epoch::{Epoch, HasEpoch};
pub use store::Handles;

/// Names a value, slice or string in a frame or a level. It borrows nothing, so it can sit in a
/// resource or a component, and go to any thread. [`Handles`] makes one and reads it.
///
/// ```
/// use larder::frame::FrameArenas;
/// use larder::{ArenaHandle, HandleError, Handles};
///
/// let mut frame = FrameArenas::new("Frame");
/// let mut visible: ArenaHandle<[u32]> = frame.store_iter([7, 3, 5]);
/// frame.get_mut(&mut visible)?.sort();
/// assert_eq!(frame.get(&visible)?, [3, 5, 7]);
///
/// frame.begin();
/// assert_eq!(frame.get(&visible), Err(HandleError::Stale));
/// # Ok::<(), HandleError>(())
/// ```
///
/// It is the only way to its data, as a box is, until [`Self::share`] makes it `Copy` and read-only.
/// Dropping or forgetting it does nothing.
///
/// What it gives cannot be kept past the frame:
///
/// ```compile_fail,E0502
/// # use larder::{Handles, frame::FrameArenas};
/// let mut frame = FrameArenas::new("Frame");
/// let handle = frame.store(1);
/// let value = frame.get(&handle).unwrap();
/// frame.begin();
/// assert_eq!(*value, 1);
/// ```
///
/// Nor can it be read while it is being changed:
///
/// ```compile_fail,E0502
/// # use larder::{Handles, frame::FrameArenas};
/// let frame = FrameArenas::new("Frame");
/// let mut handle = frame.store(1);
/// let value = frame.get_mut(&mut handle).unwrap();
/// *value += frame.get(&handle).unwrap();
/// ```
pub struct ArenaHandle<T: ?Sized, const IS_SHARED: bool = false> {
    /// Valid for as long as an arena admits the epoch.
    data: NonNull<T>,
    epoch: Epoch,
}

/// A handle that can be copied, and can only read.
pub type SharedHandle<T> = ArenaHandle<T, true>;

// SAFETY: it gives what a `&mut T` does.
unsafe impl<T: ?Sized + Send> Send for ArenaHandle<T> {}
// SAFETY: it gives what a `&T` does.
unsafe impl<T: ?Sized + Sync> Send for SharedHandle<T> {}
// SAFETY: a reference to either kind gives what a `&T` does.
unsafe impl<T: ?Sized + Sync, const IS_SHARED: bool> Sync for ArenaHandle<T, IS_SHARED> {}

impl<T: ?Sized> ArenaHandle<T> {
    /// # Safety
    ///
    /// `data` is a whole allocation of the arena, which nothing else refers to.
    #[inline(always)]
    unsafe fn new(arena: impl HasEpoch, data: &mut T) -> Self {
        Self {
            data: data.into(),
            epoch: arena.epoch(),
        }
    }

    /// Gives up the right to change the data, for a handle that can be copied.
    #[inline(always)]
    pub fn share(self) -> SharedHandle<T> {
        let Self { data, epoch } = self;
        ArenaHandle { data, epoch }
    }
}

/// Ends a vector's growth, with no copy. If it is the newest allocation, it gives back spare capacity
/// that is worth the time.
impl<'a, T, A: Handles<'a>> From<Vec<T, A>> for ArenaHandle<[T]> {
    #[inline(always)]
    fn from(mut vec: Vec<T, A>) -> Self {
        const { forbid_destructor::<T>() };
        if (vec.capacity() - vec.len()) * size_of::<T>() > 64 {
            vec.shrink_to_fit();
        }
        let (start, len, _, arena) = vec.into_raw_parts_with_alloc();
        // SAFETY: the vector alone had these values, in memory of that arena.
        unsafe { Self::new(arena, std::slice::from_raw_parts_mut(start, len)) }
    }
}

impl<T: ?Sized> Clone for SharedHandle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for SharedHandle<T> {}

macro_rules! unset_by_default {
    ($([$($generics:tt)*] $data:ty = $nowhere:expr;)*) => {$(
        /// A handle that every arena refuses.
        impl<$($generics)* const IS_SHARED: bool> Default for ArenaHandle<$data, IS_SHARED> {
            fn default() -> Self {
                Self { data: $nowhere, epoch: Epoch::UNSET }
            }
        }
    )*};
}

unset_by_default! {
    [T,] T = NonNull::dangling();
    [T,] [T] = NonNull::slice_from_raw_parts(NonNull::dangling(), 0);
    [] str = NonNull::from("");
}

impl<T: ?Sized, const IS_SHARED: bool> fmt::Debug for ArenaHandle<T, IS_SHARED> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ArenaHandle").field(&self.epoch).finish()
    }
}
