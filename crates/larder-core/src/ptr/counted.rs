//! The intrusive pointer, whose last release can be deferred.

use core::alloc::Layout;
use core::marker::PhantomData;
use core::mem::ManuallyDrop;
use core::ops::Deref;
use core::ptr::{self, NonNull};

use super::counts::Count;
use super::error::{PointerError, granted};
use super::forward::forward_to_value;
use super::queue::{Inbox, Link, ReleaseQueue};
use super::shared::Shared;
use crate::Allocator;

type Header<A> = super::header::Header<State<A>, A>;

#[repr(C)]
struct State<A: Allocator> {
    /// First, so that its address is the header's.
    link: Link,
    /// Taken by the last release.
    inbox: Option<Shared<Inbox, A>>,
    count: Count,
}

/// One of the owners of an object that carries its own count, allocator and way of release.
///
/// It is just the object's address, so it is one word for a sized object, and can be a handle in C.
/// The last release destroys the object, or leaves that to a [`ReleaseQueue`]. There are no weak
/// pointers, and a `&T` cannot be made into an owner. An object can have 2³¹ owners; one more
/// aborts the program.
#[repr(transparent)]
pub struct Counted<T: ?Sized, A: Allocator> {
    // Covariance is sound only because no `&mut T` is offered: a queue drops the original type.
    pub(super) value: NonNull<T>,
    owns: PhantomData<(A, T)>,
}

// SAFETY: any owner's thread may read the object, drop it, and use and drop the allocator.
unsafe impl<T: ?Sized + Send + Sync, A: Allocator + Send + Sync> Send for Counted<T, A> {}
// SAFETY: a reference can be cloned into an owner, so the same holds.
unsafe impl<T: ?Sized + Send + Sync, A: Allocator + Send + Sync> Sync for Counted<T, A> {}

impl<T, A: Allocator> Counted<T, A> {
    /// Moves an object into the allocator. Its last release destroys it.
    #[track_caller]
    pub fn new_in(value: T, allocator: A) -> Self {
        granted(Self::try_new_in(value, allocator))
    }

    /// As [`new_in`](Self::new_in), but gives the object back in the error.
    pub fn try_new_in(value: T, allocator: A) -> Result<Self, PointerError<T>> {
        Self::create(value, allocator, None)
    }

    /// Moves an object into the allocator. Its last release puts it in `queue` or, if that has been
    /// dropped, destroys it.
    #[track_caller]
    pub fn deferred_in<'a>(value: T, queue: &ReleaseQueue<'a, A>, allocator: A) -> Self
    where
        T: Send + 'a,
    {
        granted(Self::try_deferred_in(value, queue, allocator))
    }

    /// As [`deferred_in`](Self::deferred_in), but gives the object back in the error.
    pub fn try_deferred_in<'a>(
        value: T,
        queue: &ReleaseQueue<'a, A>,
        allocator: A,
    ) -> Result<Self, PointerError<T>>
    where
        T: Send + 'a,
    {
        Self::create(value, allocator, Some(queue.inbox()))
    }

    fn create(
        value: T,
        allocator: A,
        inbox: Option<Shared<Inbox, A>>,
    ) -> Result<Self, PointerError<T>> {
        let state = State {
            link: Link::new(Self::destroy),
            inbox,
            count: Count::new(1),
        };
        match Header::allocate(Layout::new::<T>(), state, allocator) {
            // SAFETY: the place fits a `T`, and its one reference is ours.
            Ok(place) => unsafe {
                place.cast().write(value);
                Ok(Self::from_raw(place.cast()))
            },
            Err(error) => Err(error.holding(value)),
        }
    }

    /// # Safety
    ///
    /// `link` is from `create` on this type, and its object has had its last release.
    unsafe fn destroy(link: NonNull<Link>) {
        // SAFETY: the object follows the header, which starts with the link. Both are the caller's.
        unsafe {
            let value = link.cast::<Header<A>>().add(1).cast::<T>();
            let _block = Header::<A>::free_on_drop(value);
            value.drop_in_place();
        }
    }
}

impl<T: ?Sized, A: Allocator> Counted<T, A> {
    /// The number of owners, which other threads may be changing.
    pub fn count(this: &Self) -> usize {
        this.counter().get()
    }

    /// Whether the two own the same object.
    pub fn ptr_eq(this: &Self, other: &Self) -> bool {
        ptr::addr_eq(this.value.as_ptr(), other.value.as_ptr())
    }

    /// The object's handle, which is its address. It is valid while the object has an owner.
    #[inline(always)]
    pub fn as_raw(this: &Self) -> NonNull<T> {
        this.value
    }

    /// Turns this owner into a handle, until [`from_raw`](Self::from_raw) turns it back.
    #[inline(always)]
    #[must_use = "the object leaks unless it is taken over again"]
    pub fn into_raw(this: Self) -> NonNull<T> {
        ManuallyDrop::new(this).value
    }

    /// Turns a handle back into the owner that it was.
    ///
    /// # Safety
    ///
    /// `handle` is from [`into_raw`](Self::into_raw) on this same type, and is turned back once.
    #[inline(always)]
    pub unsafe fn from_raw(handle: NonNull<T>) -> Self {
        Self {
            value: handle,
            owns: PhantomData,
        }
    }

    /// Makes a new owner from a handle.
    ///
    /// # Safety
    ///
    /// `handle` is from [`as_raw`](Self::as_raw) or [`into_raw`](Self::into_raw) on this same type,
    /// not from a `&T`, and the object has an owner throughout the call.
    #[inline(always)]
    pub unsafe fn clone_from_raw(handle: NonNull<T>) -> Self {
        // SAFETY: this stands for the owner that the caller vouches for, and is never dropped.
        let owner = ManuallyDrop::new(unsafe { Self::from_raw(handle) });
        Self::clone(&owner)
    }

    #[inline(always)]
    fn counter(&self) -> &Count {
        // SAFETY: this pointer keeps the block.
        unsafe { &(*Header::<A>::state(self.value).as_ptr()).count }
    }
}

/// # Safety
///
/// The caller has released the object's last reference.
#[inline(never)]
unsafe fn retire<A: Allocator>(state: NonNull<State<A>>) {
    // SAFETY: the object is the caller's alone. The inbox is moved out so that it outlasts the push,
    // after which another thread may free the header.
    unsafe {
        let inbox = (*state.as_ptr()).inbox.take();
        if !inbox.is_some_and(|inbox| inbox.push(state.cast())) {
            Link::destroy(state.cast());
        }
    }
}

impl<T: ?Sized, A: Allocator> Clone for Counted<T, A> {
    #[inline(always)]
    fn clone(&self) -> Self {
        self.counter().retain();
        // SAFETY: the reference just added is ours.
        unsafe { Self::from_raw(self.value) }
    }
}

impl<T: ?Sized, A: Allocator> Deref for Counted<T, A> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: this pointer keeps the object.
        unsafe { self.value.as_ref() }
    }
}

impl<T: ?Sized, A: Allocator> Drop for Counted<T, A> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.counter().release() {
            // SAFETY: that was the last reference.
            unsafe { retire(Header::<A>::state(self.value)) }
        }
    }
}

forward_to_value!(Counted);
