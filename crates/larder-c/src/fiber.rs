//! Fiber contexts: what a job keeps when it yields, and resumes on another thread.

use std::cell::UnsafeCell;
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use larder::FiberContext;
use larder_track::FaultKind;

use crate::object::{self, Object};
use crate::status::{Failed, LARDER_BUSY, Outcome, fail, larder_status, or_null, status_of};
use crate::temporary::FiberScratch;
use crate::track::{NoAllocationScopes, report_misuse};

/// One fiber's category, no-allocation scopes and scratch memory.
pub struct larder_fiber {
    /// Whoever sets this has `state`.
    is_taken: AtomicBool,
    /// The fiber's while it is suspended, and the thread's own while it runs.
    state: UnsafeCell<State>,
}

impl Object for larder_fiber {
    const NAME: &str = "larder_fiber";
}

struct State {
    scratch: FiberScratch,
    tracking: FiberContext,
    no_allocation: NoAllocationScopes,
}

larder_sys::lasting_local! {
    static CURRENT: Cell<*mut larder_fiber> = ptr::null_mut();
}

impl larder_fiber {
    fn take(&self, handle: *mut Self) -> Outcome {
        match self.is_taken.swap(true, Acquire) {
            true => Err(still_current(handle)),
            false => Ok(()),
        }
    }

    /// Exchanges the state with the thread's. Only a thread's first exchange can fail.
    ///
    /// # Safety
    ///
    /// This thread has taken the context.
    unsafe fn swap(&self) -> Outcome {
        // SAFETY: passed on to the caller.
        let state = unsafe { &mut *self.state.get() };
        state.scratch.swap()?;
        state.tracking.swap();
        state.no_allocation.swap();
        Ok(())
    }
}

#[cold]
fn still_current(handle: *mut larder_fiber) -> Failed {
    const CAUSE: &str = "a thread has not switched away from this fiber context";
    report_misuse(
        FaultKind::MissedFiberSwitch,
        handle.addr(),
        CAUSE,
        (None, None),
    );
    fail(LARDER_BUSY, CAUSE)
}

/// Makes a context for one fiber. It starts with no category and with empty scratch memory.
#[unsafe(no_mangle)]
pub extern "C" fn larder_fiber_create() -> *mut larder_fiber {
    or_null(|| {
        let state = State {
            scratch: FiberScratch::new()?,
            tracking: FiberContext::new(),
            no_allocation: NoAllocationScopes::default(),
        };
        larder::scope!("Arenas");
        object::create(larder_fiber {
            is_taken: AtomicBool::new(false),
            state: UnsafeCell::new(state),
        })
    })
}

/// Makes `next` this thread's context or, with null, returns to the thread's own. Call it whenever
/// the thread changes fibers. A context that is current on another thread is a fault, and gives
/// `LARDER_BUSY`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_fiber_switch(next: *mut larder_fiber) -> larder_status {
    // SAFETY: the caller vouches for `next`. The current context is taken, and so is not destroyed.
    status_of(|| unsafe {
        if next == CURRENT.get() {
            return Ok(());
        }
        let open = |handle: *mut larder_fiber| {
            let context = NonNull::new(handle).map(|_| object::open(handle));
            context.transpose().map(|it| it.map(|it| it.as_ref()))
        };
        let (leaving, entering) = (open(CURRENT.get())?, open(next)?);
        entering.map_or(Ok(()), |context| context.take(next))?;
        if let Some(context) = leaving {
            context.swap()?;
            context.is_taken.store(false, Release);
        }
        if let Some(context) = entering {
            (context.swap()).inspect_err(|_| context.is_taken.store(false, Release))?;
        }
        CURRENT.set(next);
        Ok(())
    })
}

/// This thread's context, or null if it has its own.
#[unsafe(no_mangle)]
pub extern "C" fn larder_fiber_current() -> *mut larder_fiber {
    CURRENT.get()
}

/// Frees a context and its scratch memory. One that is current on any thread is a fault, and gives
/// `LARDER_BUSY`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_fiber_destroy(context: *mut larder_fiber) -> larder_status {
    // SAFETY: the caller vouches for the context, and nobody else can have it once it is taken.
    object::unless_null(context, || unsafe {
        object::open(context)?.as_ref().take(context)?;
        object::destroy(context).map(drop)
    })
}
