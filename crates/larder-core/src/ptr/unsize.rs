//! Unsizing, which stable Rust only does for its own pointers.

use core::mem;
use core::ptr::NonNull;

use super::{Counted, Shared, Unique, Weak};
use crate::Allocator;

/// Turns a pointer to a value into a pointer to a trait object, or one to an array into one to a
/// slice. It also turns a trait object into one of a supertrait. Nothing is allocated or moved.
///
/// It takes a `Unique`, `ArenaBox`, `Shared`, `Weak` or `Counted`, and then the new target type.
///
/// ```
/// use core::fmt::Display;
/// use larder_core::collections::Global;
/// use larder_core::ptr::{Shared, unsize};
///
/// let number = unsize!(Shared::new_in(7, Global), dyn Display);
/// assert_eq!(number.to_string(), "7");
/// ```
#[doc(hidden)]
#[macro_export]
macro_rules! __unsize {
    ($pointer:expr, $target:ty $(,)?) => {
        // Neither argument is inside the `unsafe` block.
        match $pointer {
            pointer => {
                let value = $crate::ptr::__Unsize::value(&pointer);
                let value: *const $target = value;
                // SAFETY: unsizing is the only coercion that changes a raw pointer's target.
                unsafe { $crate::ptr::__Unsize::with_value(pointer, value) }
            }
        }
    };
}

mod sealed {
    pub trait Sealed {}
}

/// What `unsize!` expands to.
pub trait Unsize: sealed::Sealed {
    /// The type that is pointed to.
    type Value: ?Sized;
    /// The same kind of pointer, to a `U`.
    type To<U: ?Sized>;

    /// The value's address.
    fn value(this: &Self) -> *const Self::Value;

    /// # Safety
    ///
    /// `value` is the result of [`Self::value`] for `this`, coerced.
    unsafe fn with_value<U: ?Sized>(this: Self, value: *const U) -> Self::To<U>;
}

macro_rules! unsizable {
    ($pointer:ident, |$this:ident, $value:ident| $rebuild:expr) => {
        impl<T: ?Sized, A: Allocator> sealed::Sealed for $pointer<T, A> {}

        impl<T: ?Sized, A: Allocator> Unsize for $pointer<T, A> {
            type Value = T;
            type To<U: ?Sized> = $pointer<U, A>;

            #[inline(always)]
            fn value(this: &Self) -> *const T {
                this.value.as_ptr()
            }

            #[inline(always)]
            unsafe fn with_value<U: ?Sized>($this: Self, value: *const U) -> $pointer<U, A> {
                // SAFETY: it is the same value with the same layout, and the old pointer is given up.
                unsafe {
                    let $value = NonNull::new_unchecked(value.cast_mut());
                    $rebuild
                }
            }
        }
    };
    ($($pointer:ident)*) => {$(
        unsizable!($pointer, |this, value| {
            mem::forget(this);
            $pointer::from_raw(value)
        });
    )*};
}

unsizable!(Unique, |this, value| Unique::from_raw_in(
    value,
    Unique::into_raw(this).1
));
unsizable!(Shared Weak Counted);
