//! Scopes: which category a thread allocates under, and whether it may allocate at all.

use std::future::poll_fn;
use std::marker::PhantomData;
use std::pin::{Pin, pin};
use std::task::{Context, Poll};

use larder_abi::tracker;
use larder_track::scope;

use super::Category;
use crate::fiber::on_this_thread;

/// Keeps a category current on this thread until it is dropped.
///
/// In `async` code, hold one across an `.await` only inside [`Category::carry`].
#[derive(Debug)]
#[must_use = "the scope ends when this is dropped"]
pub struct Scope {
    outer: Category,
    stays_on_thread: PhantomData<*const ()>,
}

impl Drop for Scope {
    #[inline]
    fn drop(&mut self) {
        swap_category(self.outer);
    }
}

/// Makes a category the thread's, and returns the one that was.
#[inline]
pub(crate) fn swap_category(new: Category) -> Category {
    #[cold]
    fn through_table(new: Category) -> Category {
        Category::at((tracker().swap_category)(new.number()))
    }

    on_this_thread!(scope::try_swap_category(new.0)).map_or_else(|| through_table(new), Category)
}

impl Category {
    /// The category that this thread allocates under.
    #[inline]
    pub fn current() -> Self {
        on_this_thread!(scope::current_category())
            .map_or_else(|| Self::at((tracker().current_category)()), Self)
    }

    /// Makes this the thread's category, until the result is dropped.
    #[inline]
    pub fn enter(self) -> Scope {
        Scope {
            outer: swap_category(self),
            stays_on_thread: PhantomData,
        }
    }

    /// Runs a job under this category, on whichever thread calls it.
    ///
    /// ```
    /// # use larder::track::Category;
    /// larder::scope!("Streaming");
    /// let category = Category::current();
    /// let worker = std::thread::spawn(move || category.run(Category::current));
    /// assert_eq!(worker.join().unwrap().name(), "Streaming");
    /// ```
    #[inline]
    pub fn run<R>(self, job: impl FnOnce() -> R) -> R {
        let _scope = self.enter();
        job()
    }

    /// Runs a future under this category, on whichever threads poll it. Other tasks on those threads
    /// are not affected, even by a scope that the future holds across an `.await`.
    pub async fn carry<F: Future>(self, future: F) -> F::Output {
        let mut carried = Carried {
            category: self,
            future: pin!(Some(future)),
        };
        poll_fn(|context| carried.poll(context)).await
    }
}

struct Carried<'a, F> {
    category: Category,
    /// It is `Some` until this is dropped.
    future: Pin<&'a mut Option<F>>,
}

impl<F: Future> Carried<'_, F> {
    fn poll(&mut self, context: &mut Context<'_>) -> Poll<F::Output> {
        let _scope = self.category.enter();
        let future = self.future.as_mut().as_pin_mut();
        let poll = future.map_or(Poll::Pending, |future| future.poll(context));
        self.category = Category::current();
        poll
    }
}

/// A cancelled future may still hold scopes, whose end must not reach the thread that drops it.
impl<F> Drop for Carried<'_, F> {
    fn drop(&mut self) {
        self.category.run(|| self.future.set(None));
    }
}

/// Makes every allocation on this thread a [`Fault`](super::Fault) until it is dropped.
#[derive(Debug)]
#[must_use = "the scope ends when this is dropped"]
pub struct NoAllocation {
    was_forbidding: bool,
    stays_on_thread: PhantomData<*const ()>,
}

/// Opens a no-allocation scope, for audio and render threads. It works at every level.
///
/// An allocation or reallocation inside it succeeds, and is reported with its stack; see
/// [`set_fault_handler`](super::set_fault_handler). Frees are allowed.
pub fn forbid_allocation() -> NoAllocation {
    NoAllocation {
        was_forbidding: (tracker().swap_forbidding)(true),
        stays_on_thread: PhantomData,
    }
}

impl Drop for NoAllocation {
    fn drop(&mut self) {
        (tracker().swap_forbidding)(self.was_forbidding);
    }
}
