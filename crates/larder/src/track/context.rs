//! What follows a job to the thread that runs it.

use std::future::poll_fn;
use std::marker::PhantomData;
use std::pin::{Pin, pin};
use std::task::{self, Poll};

use larder_abi::tracker;
use larder_track::measure::{self, Id, NONE};
use larder_track::scope::try_swap_category;

use super::{Category, swap_category};
use crate::fiber::on_this_thread;

/// A category, and the [measurement](crate::measure) that the work is in, if any. A job system takes
/// the current one where it hands a job out, and runs the job in it.
///
/// ```
/// # use larder::track::{Category, Context};
/// larder::scope!("Streaming");
/// let context = Context::current();
/// let worker = std::thread::spawn(move || context.run(Category::current));
/// assert_eq!(worker.join().unwrap().name(), "Streaming");
/// ```
///
/// Run every job in its context, measured or not. A thread that takes up someone else's job while it
/// waits then leaves its own category and measurement for that while. A context may outlast its
/// measurement: its work then counts for the measurements around that one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Context {
    category: Category,
    measurement: Id,
}

/// Keeps a [`Context`] current on this thread until it is dropped.
#[derive(Debug)]
#[must_use = "the scope ends when this is dropped"]
pub struct ContextScope {
    outer: Context,
    stays_on_thread: PhantomData<*const ()>,
}

impl Drop for ContextScope {
    #[inline]
    fn drop(&mut self) {
        #[cold]
        fn leave(outer: Context) {
            swap_measurement(outer.measurement);
            swap_category(outer.category);
        }

        if self.outer.try_swap_unmeasured().is_none() {
            leave(self.outer);
        }
    }
}

#[inline]
fn is_thread_in(measurement: Id) -> bool {
    on_this_thread!(measure::try_current()) == Some(measurement)
}

/// Makes a measurement the thread's, and returns the one that was.
#[inline]
pub(crate) fn swap_measurement(new: Id) -> Id {
    match is_thread_in(new) {
        true => new,
        false => (tracker().swap_measurement)(new),
    }
}

/// The same for work that has not asked to leave the thread's measurement, and so must not escape it.
#[inline]
pub(crate) fn resume_measurement(own: Id) -> Id {
    match own == NONE && is_thread_in(NONE) {
        true => NONE,
        false => (tracker().resume_measurement)(own),
    }
}

impl Context {
    /// No category and no measurement.
    pub const NONE: Self = Self {
        category: Category::NONE,
        measurement: NONE,
    };

    /// This thread's context.
    #[inline]
    pub fn current() -> Self {
        Self {
            category: Category::current(),
            measurement: match is_thread_in(NONE) {
                true => NONE,
                false => (tracker().share_measurement)(),
            },
        }
    }

    /// Its category.
    #[inline]
    pub fn category(self) -> Category {
        self.category
    }

    /// The same measurement, with another category.
    #[inline]
    #[must_use]
    pub fn with_category(self, category: Category) -> Self {
        Self { category, ..self }
    }

    /// Whether it was taken inside a measurement.
    #[inline]
    pub fn is_measured(self) -> bool {
        self.measurement != NONE
    }

    /// Makes this the thread's context, until the result is dropped.
    #[inline]
    pub fn enter(self) -> ContextScope {
        self.enter_by(swap_measurement)
    }

    #[inline(always)]
    fn enter_by(self, enter: fn(Id) -> Id) -> ContextScope {
        #[cold]
        fn swap(new: Context, enter: fn(Id) -> Id) -> Context {
            Context {
                category: swap_category(new.category),
                measurement: enter(new.measurement),
            }
        }

        ContextScope {
            outer: (self.try_swap_unmeasured()).unwrap_or_else(|| swap(self, enter)),
            stays_on_thread: PhantomData,
        }
    }

    /// The usual case in one call: neither this nor the thread is in a measurement.
    #[inline(always)]
    fn try_swap_unmeasured(self) -> Option<Self> {
        let category = Some(self.category.0).filter(|_| !self.is_measured())?;
        let outer = on_this_thread!(match measure::try_current() {
            Some(NONE) => try_swap_category(category),
            _ => None,
        })?;
        Some(Self::NONE.with_category(Category(outer)))
    }

    /// Runs a job in this context, on whichever thread calls it.
    #[inline]
    pub fn run<R>(self, job: impl FnOnce() -> R) -> R {
        let _scope = self.enter();
        job()
    }

    /// Runs a future in this context, on whichever threads poll it. Other tasks on those threads are
    /// not affected, even by a scope that the future holds across an `.await`.
    pub fn carry<F: Future>(self, future: F) -> impl Future<Output = F::Output> {
        self.carry_by(swap_measurement, future)
    }

    pub(super) async fn carry_by<F: Future>(self, enter: fn(Id) -> Id, future: F) -> F::Output {
        let mut carried = Carried {
            context: self,
            enter,
            future: pin!(Some(future)),
        };
        poll_fn(|task| carried.poll(task)).await
    }
}

impl Default for Context {
    fn default() -> Self {
        Self::NONE
    }
}

struct Carried<'a, F> {
    context: Context,
    enter: fn(Id) -> Id,
    /// It is `Some` until this is dropped.
    future: Pin<&'a mut Option<F>>,
}

impl<F: Future> Carried<'_, F> {
    fn poll(&mut self, task: &mut task::Context<'_>) -> Poll<F::Output> {
        let _scope = self.context.enter_by(self.enter);
        let future = self.future.as_mut().as_pin_mut();
        let poll = future.map_or(Poll::Pending, |future| future.poll(task));
        self.context = Context::current();
        poll
    }
}

/// A cancelled future may still hold scopes, whose end must not reach the thread that drops it.
impl<F> Drop for Carried<'_, F> {
    fn drop(&mut self) {
        let _scope = self.context.enter_by(self.enter);
        self.future.set(None);
    }
}
