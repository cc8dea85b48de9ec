//! What a fiber keeps when it changes threads.

#[cfg(feature = "tracking")]
use crate::track::{Category, resume_measurement, swap_category, swap_measurement};

/// Evaluates an expression that reads the heap's thread-local word. Inlined, it could keep the word's
/// address while its fiber changes threads, unless the word is read through the thread's segment.
macro_rules! on_this_thread {
    ($work:expr) => {
        on_this_thread!($work, cfg!(feature = "initial-exec-tls"))
    };
    ($work:expr, $uses_segment:expr) => {
        match cfg!(all(target_os = "linux", target_arch = "x86_64")) && $uses_segment {
            true => $work,
            false => $crate::fiber::out_of_line(move || $work),
        }
    };
}

/// The same for the global allocator, which only link-time optimisation inlines. An executable then
/// reads the word through the segment.
macro_rules! as_global_allocator {
    ($work:expr) => {
        on_this_thread!($work, true)
    };
}

pub(crate) use {as_global_allocator, on_this_thread};

#[inline(never)]
pub(crate) fn out_of_line<R>(work: impl FnOnce() -> R) -> R {
    work()
}

/// One fiber's category, measurement and no-allocation scope. The scheduler keeps one for each fiber, and resumes
/// the fiber inside [`Self::run`], on any thread.
///
/// ```
/// let mut context = larder::FiberContext::new();
/// context.run(|| { /* Resume the fiber here. */ });
/// ```
///
/// A fiber that is in no measurement joins that of the thread which resumes it.
///
/// A [`Scratch`](crate::Scratch) scope owns its memory, so it needs no context to follow its fiber.
#[derive(Debug)]
pub struct FiberContext {
    #[cfg(feature = "tracking")]
    category: Category,
    #[cfg(feature = "tracking")]
    is_forbidding: bool,
    #[cfg(feature = "tracking")]
    measurement: larder_track::measure::Id,
    /// Whether the others are the thread's own, for the while.
    #[cfg(feature = "tracking")]
    is_running: bool,
}

impl FiberContext {
    /// Makes a context with no category, which allows allocation.
    pub const fn new() -> Self {
        Self {
            #[cfg(feature = "tracking")]
            category: Category::NONE,
            #[cfg(feature = "tracking")]
            is_forbidding: false,
            #[cfg(feature = "tracking")]
            measurement: larder_track::measure::NONE,
            #[cfg(feature = "tracking")]
            is_running: false,
        }
    }

    /// Gives this thread the fiber's context while `resume` runs, and then its own again.
    pub fn run<R>(&mut self, resume: impl FnOnce() -> R) -> R {
        struct SwapBack<'a>(&'a mut FiberContext);

        impl Drop for SwapBack<'_> {
            fn drop(&mut self) {
                self.0.swap();
            }
        }

        self.swap();
        let _swap_back = SwapBack(self);
        resume()
    }

    /// Exchanges this context with the thread's. It is for a scheduler whose fibers switch straight to
    /// one another: swap the context of the fiber that stops, and then that of the one that goes on.
    #[inline]
    pub fn swap(&mut self) {
        #[cfg(feature = "tracking")]
        {
            self.category = swap_category(self.category);
            self.is_forbidding = (larder_abi::tracker().swap_forbidding)(self.is_forbidding);
            self.measurement = match self.is_running {
                true => swap_measurement(self.measurement),
                false => resume_measurement(self.measurement),
            };
            self.is_running = !self.is_running;
        }
    }
}

impl Default for FiberContext {
    fn default() -> Self {
        Self::new()
    }
}
