//! Scopes: which category a thread allocates under, and whether it may allocate at all.

use std::marker::PhantomData;

use larder_abi::tracker;
use larder_abi::tracker::Measuring;
use larder_track::measure::Purpose;
use larder_track::scope;

use super::{Category, Context, resume_measurement};
use crate::fiber::on_this_thread;
use crate::measure;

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
    ///
    /// The future counts for the [measurement](crate::measure) that this call is in, or else for
    /// that of a thread which polls it.
    pub fn carry<F: Future>(self, future: F) -> impl Future<Output = F::Output> {
        (Context::current().with_category(self)).carry_by(resume_measurement, future)
    }
}

/// Makes every allocation on this thread a [`Fault`](super::Fault) until it is dropped.
#[derive(Debug)]
#[must_use = "the scope ends when this is dropped"]
pub struct NoAllocation {
    was_forbidding: bool,
    /// In a test, this hears of the faults that must fail it.
    measuring: Option<Measuring>,
    stays_on_thread: PhantomData<*const ()>,
}

/// Opens a no-allocation scope, for audio and render threads. It works at every level.
///
/// An allocation or reallocation inside it succeeds, and is reported with its stack; see
/// [`set_fault_handler`](super::set_fault_handler). Frees are allowed.
///
/// # Panics
///
/// Only in a program that Cargo has built as a test or a benchmark. There this call panics if
/// [`Heap`](crate::Heap) is not the global allocator, and the scope's end panics after a fault for
/// which there was no handler, or whose handler panicked.
#[track_caller]
pub fn forbid_allocation() -> NoAllocation {
    let measuring = match measure::is_test_program() {
        true => Some(measure::begin(Purpose::Faults)),
        false => None,
    };
    NoAllocation {
        was_forbidding: (tracker().swap_forbidding)(true),
        measuring,
        stays_on_thread: PhantomData,
    }
}

impl Drop for NoAllocation {
    fn drop(&mut self) {
        (tracker().swap_forbidding)(self.was_forbidding);
        if let Some(measuring) = self.measuring.take().filter(|_| !std::thread::panicking()) {
            measure::end(measuring);
        }
    }
}
