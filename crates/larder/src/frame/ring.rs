//! Frames in flight: each owns its memory and its contents, and can go to another thread.

use std::collections::VecDeque;
use std::fmt;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use super::{Frame, FrameArenas};

/// Names the type that an [`OwnedFrame`] carries, for whichever lifetime the frame has.
pub trait Contents: 'static {
    /// The contents, borrowing from frame `'f`.
    type Of<'f>;
}

/// A fixed number of frames that are filled on one thread and used on another, in turn.
///
/// ```
/// use larder::Arena;
/// use larder::frame::{Contents, FrameArenas, FrameRing, OwnedFrame};
///
/// struct DrawList;
///
/// impl Contents for DrawList {
///     type Of<'f> = &'f [u32];
/// }
///
/// let ring = FrameRing::<DrawList>::new(["Render"; 3].map(FrameArenas::new));
/// let (send, receive) = std::sync::mpsc::channel::<OwnedFrame<DrawList>>();
/// let renderer = std::thread::spawn(move || {
///     receive.iter().map(|frame| frame.with(|draws| draws.len())).sum::<usize>()
/// });
/// for _ in 0..100 {
///     // Waits while all three are in flight.
///     send.send(ring.begin(|frame| frame.alloc_iter(0..10))).unwrap();
/// }
/// drop(send);
/// assert_eq!(renderer.join().unwrap(), 1000);
/// ```
pub struct FrameRing<C: Contents> {
    queue: Arc<Queue>,
    contents: PhantomData<fn() -> C>,
}

struct Queue {
    /// Has room for them all. They are boxed because a frame's handle points into its arenas.
    idle: Mutex<VecDeque<Box<FrameArenas>>>,
    returned: Condvar,
}

impl Queue {
    fn idle(&self) -> MutexGuard<'_, VecDeque<Box<FrameArenas>>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Arenas that are out of the ring, and return when this is dropped.
struct InFlight {
    /// From a box. Moving the box itself would invalidate the contents' references into it.
    arenas: NonNull<FrameArenas>,
    queue: Arc<Queue>,
}

impl Drop for InFlight {
    fn drop(&mut self) {
        // SAFETY: it came from a box, and the contents that borrowed it are gone.
        let arenas = unsafe { Box::from_raw(self.arenas.as_ptr()) };
        self.queue.idle().push_back(arenas);
        self.queue.returned.notify_one();
    }
}

impl<C: Contents> FrameRing<C> {
    /// A ring with one frame for each set of arenas, which keep their reserves and settings.
    pub fn new<const FRAMES: usize>(arenas: [FrameArenas; FRAMES]) -> Self {
        const { assert!(FRAMES > 0, "a ring needs at least one frame") };
        let queue = Queue {
            idle: Mutex::new(arenas.map(Box::new).into()),
            returned: Condvar::new(),
        };
        Self {
            queue: Arc::new(queue),
            contents: PhantomData,
        }
    }

    /// Begins a frame, and has `fill` make its contents. If all are in flight, it first waits for one
    /// to be dropped: for ever, if this thread holds them all.
    pub fn begin(&self, fill: impl for<'f> FnOnce(Frame<'f>) -> C::Of<'f>) -> OwnedFrame<C> {
        let mut idle = self.queue.idle();
        let arenas = loop {
            match idle.pop_front() {
                Some(arenas) => break arenas,
                None => {
                    idle = (self.queue.returned.wait(idle)).unwrap_or_else(PoisonError::into_inner)
                }
            }
        };
        drop(idle);
        self.fill(arenas, fill)
    }

    /// Like [`Self::begin`], but gives `None` if all frames are in flight.
    pub fn try_begin(
        &self,
        fill: impl for<'f> FnOnce(Frame<'f>) -> C::Of<'f>,
    ) -> Option<OwnedFrame<C>> {
        let arenas = self.queue.idle().pop_front()?;
        Some(self.fill(arenas, fill))
    }

    fn fill(
        &self,
        arenas: Box<FrameArenas>,
        fill: impl for<'f> FnOnce(Frame<'f>) -> C::Of<'f>,
    ) -> OwnedFrame<C> {
        let memory = InFlight {
            arenas: NonNull::from(Box::leak(arenas)),
            queue: Arc::clone(&self.queue),
        };
        // SAFETY: the memory outlives the contents. `fill` works for any lifetime, so it can keep
        // nothing of the frame but what it returns.
        let frame = unsafe {
            (*memory.arenas.as_ptr()).begin();
            memory.arenas.as_ref().current()
        };
        OwnedFrame {
            contents: MaybeUninit::new(fill(frame)),
            memory,
        }
    }
}

impl<C: Contents> fmt::Debug for FrameRing<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let idle = self.queue.idle().len();
        f.debug_struct("FrameRing").field("idle", &idle).finish()
    }
}

/// A frame's memory with its contents. Dropping it drops those, and returns the memory to the ring.
pub struct OwnedFrame<C: Contents> {
    /// Initialised, and never seen with this lifetime. The wrapper keeps the compiler from taking
    /// its references to be valid for the whole of a call that drops the frame.
    contents: MaybeUninit<C::Of<'static>>,
    memory: InFlight,
}

// SAFETY: the arenas are `Send`, and the frame owns them.
unsafe impl<C: Contents> Send for OwnedFrame<C> where for<'f> C::Of<'f>: Send {}

// SAFETY: a shared frame gives only shared access to its contents, and the arenas are `Sync`.
unsafe impl<C: Contents> Sync for OwnedFrame<C> where for<'f> C::Of<'f>: Sync {}

impl<C: Contents> OwnedFrame<C> {
    /// Reads the contents.
    pub fn with<R>(&self, read: impl for<'f> FnOnce(&C::Of<'f>) -> R) -> R {
        // SAFETY: they are initialised, and `read` cannot know or keep their lifetime.
        read(unsafe { self.contents.assume_init_ref() })
    }

    /// The frame's memory, for reading its [handles](crate::Handles) or allocating more.
    pub fn frame(&self) -> Frame<'_> {
        // SAFETY: the arenas are reset only after this has been dropped.
        unsafe { self.memory.arenas.as_ref() }.current()
    }

    /// Changes the contents, and perhaps allocates more in the frame.
    pub fn with_mut<R>(
        &mut self,
        change: impl for<'f> FnOnce(&mut C::Of<'f>, Frame<'f>) -> R,
    ) -> R {
        // SAFETY: as in `with`; and the memory outlives the contents.
        let (contents, arenas) =
            unsafe { (self.contents.assume_init_mut(), self.memory.arenas.as_ref()) };
        change(contents, arenas.current())
    }
}

impl<C: Contents> Drop for OwnedFrame<C> {
    fn drop(&mut self) {
        // SAFETY: they are initialised, and the memory returns only afterwards.
        unsafe { self.contents.assume_init_drop() };
    }
}

impl<C: Contents> fmt::Debug for OwnedFrame<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OwnedFrame").finish_non_exhaustive()
    }
}
