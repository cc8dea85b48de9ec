//! The traits that a pointer takes from its value.

macro_rules! forward_to_value {
    ($pointer:ident) => {
        const _: () = {
            use core::borrow::Borrow;
            use core::cmp::Ordering;
            use core::fmt::{self, Debug, Display, Formatter};
            use core::hash::{Hash, Hasher};

            impl<T: ?Sized + Debug, A: Allocator> Debug for $pointer<T, A> {
                fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
                    T::fmt(self, f)
                }
            }

            impl<T: ?Sized + Display, A: Allocator> Display for $pointer<T, A> {
                fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
                    T::fmt(self, f)
                }
            }

            impl<T: ?Sized, A: Allocator> fmt::Pointer for $pointer<T, A> {
                fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
                    fmt::Pointer::fmt(&self.value, f)
                }
            }

            impl<T: ?Sized + PartialEq, A: Allocator> PartialEq for $pointer<T, A> {
                fn eq(&self, other: &Self) -> bool {
                    T::eq(self, other)
                }
            }

            impl<T: ?Sized + Eq, A: Allocator> Eq for $pointer<T, A> {}

            impl<T: ?Sized + PartialOrd, A: Allocator> PartialOrd for $pointer<T, A> {
                fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                    T::partial_cmp(self, other)
                }
            }

            impl<T: ?Sized + Ord, A: Allocator> Ord for $pointer<T, A> {
                fn cmp(&self, other: &Self) -> Ordering {
                    T::cmp(self, other)
                }
            }

            impl<T: ?Sized + Hash, A: Allocator> Hash for $pointer<T, A> {
                fn hash<H: Hasher>(&self, state: &mut H) {
                    T::hash(self, state)
                }
            }

            impl<T: ?Sized, A: Allocator> AsRef<T> for $pointer<T, A> {
                fn as_ref(&self) -> &T {
                    self
                }
            }

            impl<T: ?Sized, A: Allocator> Borrow<T> for $pointer<T, A> {
                fn borrow(&self) -> &T {
                    self
                }
            }

            impl<T: ?Sized, A: Allocator> Unpin for $pointer<T, A> {}
        };
    };
}

pub(super) use forward_to_value;
