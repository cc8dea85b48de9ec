//! A `tracing` subscriber that turns Bevy's spans into scopes, and passes the rest to the game's own.
//!
//! It is each thread's default and never the global one, which is left for `LogPlugin`.

mod spans;
mod subscriber;

use std::cell::Cell;
use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{OnceLock, RwLock};
use std::{mem, ptr, thread};

use tracing::dispatcher::{self, DefaultGuard, Dispatch};
use tracing::level_filters::{LevelFilter, STATIC_MAX_LEVEL};
use tracing::subscriber::NoSubscriber;

use crate::origin::Origin;
use spans::Work;
pub(crate) use spans::{sightings, systems_made, with_owner};
use subscriber::Listener;

thread_local! {
    static INSTALLED: Cell<*const Relay> = const { Cell::new(ptr::null()) };
    /// Kept while there is no subscriber to pass on to. Dropping it uncovers the global one.
    static COVER: Cell<Option<DefaultGuard>> = const { Cell::new(None) };
}

/// Whether the game's features of `tracing` have left Bevy's spans in the program.
pub(crate) fn has_spans() -> bool {
    STATIC_MAX_LEVEL >= LevelFilter::INFO
}

#[repr(align(64))] // As for an origin.
pub(crate) struct Relay {
    pub(crate) origin: &'static Origin,
    dispatch: OnceLock<Dispatch>,
    /// The game's subscriber, once it has one.
    next: OnceLock<Dispatch>,
    /// A subscriber has been made since the last look for a global one.
    may_have_next: AtomicBool,
    /// Bevy's spans that were passed on. They keep the IDs that the game's subscriber gave them.
    passed_on: RwLock<HashMap<u64, Work>>,
}

impl Relay {
    /// Makes a relay the default subscriber of the calling thread, which updates an app.
    pub(crate) fn start() -> &'static Self {
        let origin = Origin::of_this_thread();
        let mut next = Dispatch::default();
        if let Some(&Listener(relay)) = next.downcast_ref() {
            if ptr::eq(relay.origin, origin) {
                return relay;
            }
            next = relay.next().cloned().unwrap_or_else(Dispatch::none);
        }
        let relay: &Self = Box::leak(Box::new(Self {
            origin,
            dispatch: OnceLock::new(),
            next: OnceLock::new(),
            may_have_next: AtomicBool::new(false),
            passed_on: RwLock::default(),
        }));
        relay.offer_next(next);
        // With only one subscriber alive, `tracing` lets the default of whichever thread first
        // reaches a span decide for all threads whether that span is ever made.
        mem::forget(Dispatch::new(Listener(relay)));
        INSTALLED.set(relay);
        mem::forget(COVER.replace(Some(dispatcher::set_default(relay.dispatch()))));
        relay
    }

    fn dispatch(&'static self) -> &'static Dispatch {
        self.dispatch.get_or_init(|| Dispatch::new(Listener(self)))
    }

    /// Makes this the thread's default subscriber, at least until the result is dropped.
    #[inline]
    pub(crate) fn visit(&'static self) -> Option<Visit> {
        #[cold]
        fn install(relay: &'static Relay) -> Option<Visit> {
            let guard = dispatcher::set_default(relay.dispatch());
            let outer = INSTALLED.replace(relay);
            if outer.is_null() {
                // A worker keeps its first relay, since most programs have only one.
                mem::forget(guard);
                return None;
            }
            Some(Visit {
                _guard: guard,
                outer,
            })
        }

        if ptr::eq(INSTALLED.get(), self) {
            return None;
        }
        install(self)
    }

    fn offer_next(&self, dispatch: Dispatch) {
        if !dispatch.is::<NoSubscriber>() && !dispatch.is::<Listener>() {
            self.next.get_or_init(|| dispatch);
        }
    }

    /// The game's subscriber. `LogPlugin` may set it after the relay has started.
    fn next(&self) -> Option<&Dispatch> {
        if self.next.get().is_none() && self.may_have_next.swap(false, Relaxed) {
            // Inside a subscriber, `tracing` shows the global one only to a thread with no default.
            larder::track::uncounted(|| {
                let asking = thread::Builder::new().spawn(Dispatch::default);
                if let Ok(Ok(global)) = asking.map(thread::JoinHandle::join) {
                    self.offer_next(global);
                }
            });
        }
        self.next.get()
    }

    /// Finds a global subscriber that `next` has missed, as where there are no threads.
    pub(crate) fn look_for_next(&'static self) {
        let is_this = |it: &Dispatch| {
            it.downcast_ref()
                .is_some_and(|Listener(it)| ptr::eq(*it, self))
        };
        if self.next.get().is_none()
            && dispatcher::get_default(is_this)
            && let Some(cover) = COVER.take()
        {
            drop(cover);
            self.offer_next(Dispatch::default());
            COVER.set(Some(dispatcher::set_default(self.dispatch())));
        }
    }
}

pub(crate) struct Visit {
    _guard: DefaultGuard,
    outer: *const Relay,
}

impl Drop for Visit {
    fn drop(&mut self) {
        INSTALLED.set(self.outer);
    }
}
