//! A user's function that the allocator calls.

use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

pub struct Callback<A, R>(AtomicPtr<()>, PhantomData<fn(&A) -> R>);

impl<A, R> Callback<A, R> {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()), PhantomData)
    }

    pub fn set(&self, function: Option<fn(&A) -> R>) {
        self.0.store(
            function.map_or(ptr::null_mut(), |function| function as *mut ()),
            Release,
        );
    }

    pub fn get(&self) -> Option<fn(&A) -> R> {
        // SAFETY: the pointer is null or such a function, which is how the option is laid out.
        unsafe { std::mem::transmute::<*mut (), Option<fn(&A) -> R>>(self.0.load(Acquire)) }
    }
}

/// Runs `call`, and gives `None` if it panics: an allocator must not unwind.
pub fn contain<R>(call: impl FnOnce() -> R) -> Option<R> {
    // Dropping the payload could panic again.
    catch_unwind(AssertUnwindSafe(call))
        .map_err(std::mem::forget)
        .ok()
}
