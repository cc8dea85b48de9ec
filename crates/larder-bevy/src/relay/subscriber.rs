//! The relay's side of `tracing`.

use std::sync::PoisonError;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use tracing::level_filters::LevelFilter;
use tracing::span::{Attributes, Id, Record};
use tracing::subscriber::Interest;
use tracing::{Dispatch, Event, Metadata, Subscriber};
use tracing_core::span::Current;

use super::Relay;
use super::spans::{Kind, Work};
use crate::names;

/// Whether the game has turned on Bevy's `trace`, which gives `bevy_app` spans too. If not, the
/// spans of `bevy_ecs` are there only for this crate, and a logger would allocate for them in
/// every frame.
static IS_TRACED: AtomicBool = AtomicBool::new(false);

fn is_span_of(metadata: &Metadata<'_>, prefix: &str) -> bool {
    metadata.is_span() && metadata.target().starts_with(prefix)
}

fn is_ecs_span(metadata: &Metadata<'_>) -> bool {
    is_span_of(metadata, "bevy_ecs::")
}

// It keeps off the cache line of its reference count, which changes with each span that is made.
#[repr(align(64))]
pub(super) struct Listener(pub(super) &'static Relay);

impl Listener {
    /// The game's subscriber, if it is to have this span of `bevy_ecs`.
    fn profiler(&self, span: &Metadata<'_>) -> Option<&Dispatch> {
        let next = IS_TRACED.load(Relaxed).then(|| self.0.next())?;
        next.filter(|next| next.enabled(span))
    }

    /// The game's subscriber, if the span is one of its.
    fn holder(&self, id: &Id) -> Option<&Dispatch> {
        // Its spans can be older than the relay, and it closes them through the thread's default.
        (!Work::is_own(id)).then(|| self.0.next())?
    }

    fn passed_on(&self, id: &Id) -> Option<Work> {
        let spans = IS_TRACED.load(Relaxed).then(|| self.0.passed_on.read())?;
        let spans = spans.unwrap_or_else(PoisonError::into_inner);
        spans.get(&id.into_u64()).copied()
    }

    fn note_passed_on(&self, id: &Id, work: Option<Work>) {
        if work.is_none() && self.passed_on(id).is_none() {
            return;
        }
        let mut spans = (self.0.passed_on.write()).unwrap_or_else(PoisonError::into_inner);
        larder::track::uncounted(|| match work {
            Some(work) => spans.insert(id.into_u64(), work),
            None => spans.remove(&id.into_u64()),
        });
    }

    #[inline(never)]
    fn enter_passed_on(&self, id: &Id) {
        let Some(next) = self.0.next() else { return };
        let Some(work) = self.passed_on(id) else {
            return next.enter(id);
        };
        names::schedules().run(|| next.enter(id));
        work.enter(self.0.origin);
    }

    #[inline(never)]
    fn exit_passed_on(&self, id: &Id) {
        let Some(next) = self.0.next() else { return };
        if self.passed_on(id).is_none() {
            return next.exit(id);
        }
        Work::exit();
        names::schedules().run(|| next.exit(id));
    }
}

impl Subscriber for Listener {
    fn register_callsite(&self, metadata: &'static Metadata<'static>) -> Interest {
        IS_TRACED.fetch_or(is_span_of(metadata, "bevy_app::"), Relaxed);
        if is_ecs_span(metadata) {
            return Interest::sometimes();
        }
        // `tracing` asks a subscriber that the relay has not found yet by itself.
        (self.0.next.get()).map_or_else(Interest::never, |next| next.register_callsite(metadata))
    }

    /// `tracing` calls this whenever a subscriber is made, and takes the highest of all answers.
    fn max_level_hint(&self) -> Option<LevelFilter> {
        self.0.may_have_next.store(true, Relaxed);
        Some(LevelFilter::INFO)
    }

    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        if is_ecs_span(metadata) {
            return Kind::of(metadata).is_some() || self.profiler(metadata).is_some();
        }
        self.0.next().is_some_and(|next| next.enabled(metadata))
    }

    fn new_span(&self, span: &Attributes<'_>) -> Id {
        let metadata = span.metadata();
        let kind = is_ecs_span(metadata).then(|| Kind::of(metadata)).flatten();
        let work = kind.map(|kind| Work::new(kind, span));
        let next = match work {
            Some(_) => self.profiler(metadata),
            None => self.0.next(),
        };
        let Some(next) = next else {
            return work.map_or(Id::from_u64(1), Work::id);
        };
        let scope = work.map(|_| names::schedules().enter());
        let id = next.new_span(span);
        drop(scope);
        // An ID can be used again, and its last span may have been closed past the relay.
        self.note_passed_on(&id, work);
        id
    }

    fn enter(&self, id: &Id) {
        match Work::is_own(id) {
            true => Work::from_own(id).enter(self.0.origin),
            false => self.enter_passed_on(id),
        }
    }

    fn exit(&self, id: &Id) {
        match Work::is_own(id) {
            true => Work::exit(),
            false => self.exit_passed_on(id),
        }
    }

    fn event(&self, event: &Event<'_>) {
        self.0.next().inspect(|next| next.event(event));
    }

    fn record(&self, id: &Id, values: &Record<'_>) {
        self.holder(id).inspect(|next| next.record(id, values));
    }

    fn record_follows_from(&self, id: &Id, follows: &Id) {
        (self.holder(id)).inspect(|next| next.record_follows_from(id, follows));
    }

    fn clone_span(&self, id: &Id) -> Id {
        (self.holder(id)).map_or_else(|| id.clone(), |next| next.clone_span(id))
    }

    fn try_close(&self, id: Id) -> bool {
        let is_closed = (self.holder(&id)).is_some_and(|next| next.try_close(id.clone()));
        if is_closed {
            self.note_passed_on(&id, None);
        }
        is_closed
    }

    fn current_span(&self) -> Current {
        (self.0.next()).map_or_else(Current::none, Dispatch::current_span)
    }
}
