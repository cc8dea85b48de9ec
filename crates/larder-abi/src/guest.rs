//! The events that the host announces to every copy, itself included, and what a copy asks of it.

use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use larder_heap::HeapError;
use larder_sys::callback::{Callback, contain};
#[cfg(feature = "tracking")]
use larder_track::{Fault, OverBudget};

use crate::bind::{self, table};
use crate::table::{BlockLink, Event, Guest, Refusal, Table};
#[cfg(feature = "tracking")]
use crate::tracker::{FaultForm, OverBudgetForm};

/// Is called just before each frame mark, on the thread that makes it.
pub static ON_FRAME_END: Callback<(), ()> = Callback::new();
/// Is called at the end of each thread for which any copy has called [`watch_thread`].
pub static ON_THREAD_END: Callback<(), ()> = Callback::new();
/// Are called on a thread that is about to change its category, once for each [`watch_scope`] in any
/// copy. One is for Rust's frame arenas, and the other for C's.
pub static ON_SCOPE_CHANGE: [Callback<(), ()>; 2] = [const { Callback::new() }; 2];
/// Is called in a guest in a library, when that is unloaded or the process ends.
pub static ON_UNLOAD: Callback<(), ()> = Callback::new();

pub static LOW_MEMORY: Handler<HeapError, bool> = Handler(Event::LOW_MEMORY, Callback::new());
#[cfg(feature = "tracking")]
pub static OVER_BUDGET: Handler<OverBudget, ()> = Handler(Event::OVER_BUDGET, Callback::new());
#[cfg(feature = "tracking")]
pub static FAULT: Handler<Fault, ()> = Handler(Event::FAULT, Callback::new());

/// This copy's function for an event that has one handler in the process.
pub struct Handler<A, R>(Event, Callback<A, R>);

impl<A, R> Handler<A, R> {
    /// Makes `handler` the process's, or leaves the process with none.
    pub fn set(&self, handler: Option<fn(&A) -> R>) {
        self.1.set(handler);
        (table().listen)(self.0, handler.map_or(Guest::NOBODY, |_| number()));
    }

    fn call(&self, argument: &A) -> Option<R> {
        self.1.get().map(|handler| handler(argument))
    }
}

/// This copy's number, for which a guest registers with the host on first use.
pub(crate) fn number() -> Guest {
    static NUMBER: AtomicU32 = AtomicU32::new(Guest::NOBODY.0);

    let Some(host) = bind::host() else {
        return Guest::HOST;
    };
    if NUMBER.load(Relaxed) == Guest::NOBODY.0 {
        NUMBER.store((host.attach)(bind::identity(), receive).0, Relaxed);
    }
    Guest(NUMBER.load(Relaxed))
}

pub(crate) fn leave(host: &Table) {
    (host.detach)(number());
    ON_UNLOAD.get().inspect(|clean_up| clean_up(&()));
}

/// # Safety
///
/// `payload` is what the event carries.
pub(crate) unsafe extern "C" fn receive(event: Event, payload: *const c_void) -> bool {
    let call = |callback: &Callback<(), ()>| callback.get().map(|it| it(&())).is_some();
    // SAFETY: passed on to the caller.
    let answer = || unsafe {
        match event {
            Event::LOW_MEMORY => {
                LOW_MEMORY.call(&(*payload.cast::<Refusal>()).into()) == Some(true)
            }
            #[cfg(feature = "tracking")]
            Event::OVER_BUDGET => OVER_BUDGET
                .call(&(*payload.cast::<OverBudgetForm>()).get())
                .is_some(),
            #[cfg(feature = "tracking")]
            Event::FAULT => ((*payload.cast::<FaultForm<'_>>()).get())
                .and_then(|fault| FAULT.call(&fault))
                .is_some(),
            Event::FRAME_ENDS => call(&ON_FRAME_END),
            Event::THREAD_ENDS => call(&ON_THREAD_END),
            Event::SCOPE_CHANGES => ON_SCOPE_CHANGE.each_ref().map(call).contains(&true),
            _ => false,
        }
    };
    let answer = contain(answer);
    #[cfg(feature = "tracking")]
    if answer.is_none() && event == Event::OVER_BUDGET {
        let cause = crate::wire::Text::new("the budget handler panicked");
        (crate::tracker().fail_measurement)(cause);
    }
    // A handler that panics has heard of the event, but has freed nothing.
    answer.unwrap_or(event != Event::LOW_MEMORY)
}

/// Never zero, and never the same twice in any of the modules that share a heap.
pub fn unique_number() -> u64 {
    (table().unique_number)()
}

/// Has [`ON_THREAD_END`] called on this thread, unless it is too late.
pub fn watch_thread() -> bool {
    number();
    (table().watch_thread)()
}

/// The number of this thread's category, unless tracking is off. [`ON_SCOPE_CHANGE`] hears of its end.
#[cfg(feature = "tracking")]
pub fn watch_scope() -> Option<u32> {
    number();
    Some((crate::tracker().watch_scope)()).filter(|&it| it != crate::tracker::NO_CATEGORY)
}

/// Has the host free a block if this module is unloaded before [`unregister_block`].
///
/// # Safety
///
/// This copy [is transient](crate::is_transient). `link` starts a live block that only this module's
/// code uses, and is left to the host.
pub unsafe fn register_block(link: NonNull<BlockLink>) {
    // SAFETY: passed on to the caller.
    unsafe { (table().register_block)(number(), link) }
}

/// # Safety
///
/// `link` is registered.
pub unsafe fn unregister_block(link: NonNull<BlockLink>) {
    // SAFETY: passed on to the caller.
    unsafe { (table().unregister_block)(number(), link) }
}
