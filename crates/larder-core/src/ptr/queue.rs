//! Where released objects wait to be destroyed.

use core::marker::PhantomData;
use core::ptr::{self, NonNull};
use core::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use core::{fmt, mem};

use super::error::{PointerError, granted};
use super::shared::Shared;
use super::sync::AtomicPtr;
use crate::Allocator;

/// The part of an object's header that lets it wait in a list, whatever its type.
pub(super) struct Link {
    next: *mut Link,
    destroy: unsafe fn(NonNull<Link>),
}

impl Link {
    pub(super) fn new(destroy: unsafe fn(NonNull<Link>)) -> Self {
        Self {
            next: ptr::null_mut(),
            destroy,
        }
    }

    /// # Safety
    ///
    /// The object has had its last release, and the caller gives it up.
    pub(super) unsafe fn destroy(link: NonNull<Self>) {
        // SAFETY: passed on to the caller.
        unsafe { ((*link.as_ptr()).destroy)(link) }
    }
}

/// The head of an inbox whose queue is gone. No link has an odd address.
const CLOSED: *mut Link = ptr::without_provenance_mut(1);

/// Released objects, newest first. The list is only ever taken whole, so a reused address is harmless.
pub(super) struct Inbox(AtomicPtr<Link>);

impl Inbox {
    /// Takes the object over, unless the queue is gone.
    ///
    /// # Safety
    ///
    /// The object was made for this queue, has had its last release, and is the caller's alone.
    pub(super) unsafe fn push(&self, link: NonNull<Link>) -> bool {
        let put_before = |head| {
            // SAFETY: nobody else sees the link until the exchange succeeds.
            unsafe { (*link.as_ptr()).next = head };
            (head != CLOSED).then_some(link.as_ptr())
        };
        // Acquiring `CLOSED` orders the destructor after whatever the queue's owner waited for.
        self.0.fetch_update(Release, Acquire, put_before).is_ok()
    }
}

/// Queues and batches drop objects that borrow for `'a` and hold an `A`, so neither may vary.
type Invariant<'a, A> = PhantomData<*mut (&'a (), A)>;

/// Collects [`Counted`](super::Counted) objects after their last release, so that its owner chooses
/// when and on which thread they are destroyed.
///
/// The objects may be of any `Send` types that outlive `'a`, in any allocators of type `A`. A release
/// takes no lock and allocates nothing. Dropping the queue destroys what is in it; objects that are
/// released later are destroyed there and then.
pub struct ReleaseQueue<'a, A: Allocator> {
    inbox: Shared<Inbox, A>,
    holds: Invariant<'a, A>,
}

// SAFETY: the objects are `Send`, and so are their allocators.
unsafe impl<A: Allocator + Send + Sync> Send for ReleaseQueue<'_, A> {}
// SAFETY: as above, and each object is taken by one atomic exchange.
unsafe impl<A: Allocator + Send + Sync> Sync for ReleaseQueue<'_, A> {}

impl<'a, A: Allocator> ReleaseQueue<'a, A> {
    /// Makes an empty queue, with one small allocation that it shares with its objects.
    #[track_caller]
    pub fn new_in(allocator: A) -> Self {
        granted(Self::try_new_in(allocator))
    }

    /// Makes an empty queue, with one small allocation that it shares with its objects.
    pub fn try_new_in(allocator: A) -> Result<Self, PointerError> {
        match Shared::try_new_in(Inbox(AtomicPtr::new(ptr::null_mut())), allocator) {
            Ok(inbox) => Ok(Self {
                inbox,
                holds: PhantomData,
            }),
            Err(error) => Err(PointerError::new(error.size(), error.align())),
        }
    }

    /// Destroys the objects released so far, oldest first, and says how many there were. Those that
    /// their destructors release wait for the next call.
    pub fn drain(&self) -> usize {
        self.take().len()
    }

    /// Takes the objects released so far, to be destroyed when the result is dropped: once a fence
    /// has passed, for example.
    #[must_use = "dropping the result destroys the objects at once, as `drain` does"]
    pub fn take(&self) -> Released<'a, A> {
        self.exchange(ptr::null_mut())
    }

    pub(super) fn inbox(&self) -> Shared<Inbox, A> {
        self.inbox.clone()
    }

    fn exchange(&self, head: *mut Link) -> Released<'a, A> {
        let mut newest = self.inbox.0.swap(head, AcqRel);
        let mut released = Released::empty();
        while let Some(link) = NonNull::new(newest) {
            // SAFETY: the exchange made the list ours. Only the queue's drop closes it, and last.
            newest = unsafe { mem::replace(&mut (*link.as_ptr()).next, released.oldest) };
            released.oldest = link.as_ptr();
            released.len += 1;
        }
        released
    }
}

impl<A: Allocator> Drop for ReleaseQueue<'_, A> {
    fn drop(&mut self) {
        struct Close<'q, 'a, A: Allocator>(&'q ReleaseQueue<'a, A>);

        impl<A: Allocator> Drop for Close<'_, '_, A> {
            fn drop(&mut self) {
                drop(self.0.exchange(CLOSED));
            }
        }

        let _close = Close(self);
        // While the queue is open, a long chain of objects is destroyed without recursion.
        while self.drain() != 0 {}
    }
}

impl<A: Allocator> fmt::Debug for ReleaseQueue<'_, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ReleaseQueue").finish_non_exhaustive()
    }
}

/// Objects taken from a [`ReleaseQueue`], which it may outlive. Dropping it destroys them, oldest
/// first, and goes on to the rest if a destructor panics.
pub struct Released<'a, A: Allocator> {
    oldest: *mut Link,
    len: usize,
    holds: Invariant<'a, A>,
}

// SAFETY: the objects are `Send`, and so are their allocators.
unsafe impl<A: Allocator + Send + Sync> Send for Released<'_, A> {}
// SAFETY: a reference gives only the length.
unsafe impl<A: Allocator + Send + Sync> Sync for Released<'_, A> {}

impl<A: Allocator> Released<'_, A> {
    /// The number of objects.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    fn empty() -> Self {
        Self {
            oldest: ptr::null_mut(),
            len: 0,
            holds: PhantomData,
        }
    }
}

impl<A: Allocator> Drop for Released<'_, A> {
    fn drop(&mut self) {
        while let Some(link) = NonNull::new(self.oldest) {
            // SAFETY: the list is ours.
            self.oldest = unsafe { (*link.as_ptr()).next };
            self.len -= 1;
            // Only dropped if the destructor panics.
            let rest = Self { ..*self };
            // SAFETY: the object is off the list, and what it borrows lasts as long as we do.
            unsafe { Link::destroy(link) };
            mem::forget(rest);
        }
    }
}

impl<A: Allocator> fmt::Debug for Released<'_, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Released").field("len", &self.len).finish()
    }
}
