//! A C function and its context, behind one of Larder's handlers, which have no context.

use std::ffi::c_void;
use std::sync::{Mutex, PoisonError};

pub(crate) struct Handler<F>(Mutex<Option<(F, Context)>>);

#[derive(Clone, Copy)]
struct Context(*mut c_void);

// SAFETY: the pointer is only handed back to its owner, who is told that any thread may call.
unsafe impl Send for Context {}

impl<F: Copy> Handler<F> {
    pub(crate) const fn new() -> Self {
        Self(Mutex::new(None))
    }

    /// `install` learns whether there is a function, in step with the change.
    pub(crate) fn set(&self, function: Option<F>, context: *mut c_void, install: fn(bool)) {
        let mut pair = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        *pair = function.map(|function| (function, Context(context)));
        install(pair.is_some());
    }

    /// A copy, so that the function runs with no lock held and may replace itself.
    pub(crate) fn get(&self) -> Option<(F, *mut c_void)> {
        let pair = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        pair.map(|(function, context)| (function, context.0))
    }
}
