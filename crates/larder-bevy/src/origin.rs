//! Takes the measurement of the thread that updates an app to the threads that work for it.

use std::cell::Cell;
use std::ptr;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};

use larder::track::{Category, Context, ContextScope};

use crate::turns::{TURNS, Turn};

thread_local! {
    static OWN: Cell<Option<&'static Origin>> = const { Cell::new(None) };
    /// Whose work this thread is doing. Apps share their workers, and help each other while they wait.
    static SERVED: Cell<Served> = const { Cell::new((ptr::null(), None)) };
}

/// An origin, and the number of the category that was last entered for it.
type Served = (*const Origin, Option<u32>);

/// A thread that updates apps. An `App` is not `Send`, so it stays with one.
#[derive(Default)]
// Every worker reads it, so it shares its cache line with nothing that is written.
#[repr(align(64))]
pub(crate) struct Origin {
    /// Spares workers the lock when nothing is measured. Handing out a task orders it.
    is_measured: AtomicBool,
    context: Mutex<Context>,
}

impl Origin {
    pub(crate) fn of_this_thread() -> &'static Self {
        OWN.get().unwrap_or_else(|| {
            let origin: &Self = Box::leak(Box::default());
            OWN.set(Some(origin));
            SERVED.set((origin, None));
            origin
        })
    }

    /// Works for this origin under a category, until the result is dropped.
    #[inline(always)]
    pub(crate) fn enter(&'static self, category: Category) -> Entered {
        let served = SERVED.replace((self, Some(category.number())));
        let is_own = ptr::eq(served.0, self) && OWN.get().is_some_and(|own| ptr::eq(own, self));
        let context = if is_own {
            self.publish()
        } else if self.is_measured.load(Relaxed) {
            self.published()
        } else {
            Context::NONE
        };
        let is_outermost = is_own && served.1.is_none();
        Entered {
            _turn: is_outermost.then(|| TURNS.take(context.is_measured())),
            _scope: context.with_category(category).enter(),
            served,
        }
    }

    /// Whether the thread's innermost scope for this origin has the category of this number.
    #[inline]
    pub(crate) fn is_in(&self, category: u32) -> bool {
        SERVED.get() == (self, Some(category))
    }

    #[inline(never)]
    fn publish(&self) -> Context {
        let context = Context::current();
        if context.is_measured() || self.is_measured.load(Relaxed) {
            *self.context.lock().unwrap_or_else(PoisonError::into_inner) = context;
            self.is_measured.store(context.is_measured(), Relaxed);
        }
        context
    }

    #[cold]
    fn published(&self) -> Context {
        *self.context.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(crate) struct Entered {
    _scope: ContextScope,
    _turn: Option<Turn>,
    served: Served,
}

impl Drop for Entered {
    #[inline]
    fn drop(&mut self) {
        SERVED.set(self.served);
    }
}
