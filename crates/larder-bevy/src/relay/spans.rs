//! What each of Bevy's spans stands for, and the scopes of those that a thread is in.

use std::cell::Cell;
use std::fmt;
use std::mem::ManuallyDrop;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use larder::track::Category;
use tracing::Metadata;
use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id};

use crate::names::{self, Handed};
use crate::origin::{Entered, Origin};

/// Spans that nest deeper stay under the category of this one.
const MAX_DEPTH: usize = 64;

/// The high half of the relay's own IDs. Other subscribers count up from one, or pack an index
/// into the low bits, and would need billions of live spans to get here.
const OWN_IDS: u64 = u64::MAX << 32;

static SYSTEMS_MADE: AtomicU64 = AtomicU64::new(0);

thread_local! {
    /// The system whose queries are being made.
    static OWNER: Cell<Option<Category>> = const { Cell::new(None) };
    static SIGHTINGS: Cell<Sightings> = const { Cell::new(Sightings::NONE) };
    static DEPTH: Cell<usize> = const { Cell::new(0) };
    /// With no destructor, this is there for as long as its thread.
    static SCOPES: [Cell<Option<ManuallyDrop<Entered>>>; MAX_DEPTH] =
        const { [const { Cell::new(None) }; _] };
}

/// How many systems have been made under a relay. A change means that schedules may have new ones.
pub(crate) fn systems_made() -> u64 {
    SYSTEMS_MADE.load(Relaxed)
}

/// Gives `system` the batches of the queries that `work` makes.
#[inline]
pub(crate) fn with_owner<R>(system: Option<Category>, work: impl FnOnce() -> R) -> R {
    struct Restore(Option<Category>);
    impl Drop for Restore {
        #[inline]
        fn drop(&mut self) {
            OWNER.set(self.0);
        }
    }

    let _restore = Restore(OWNER.replace(system));
    work()
}

/// What a multi-threaded executor has shown of itself.
#[derive(Clone, Copy)]
pub(crate) struct Sightings {
    pub(crate) was_initialized: bool,
    /// Only one that was made under a relay shows this.
    pub(crate) has_run: bool,
}

impl Sightings {
    const NONE: Self = Self {
        was_initialized: false,
        has_run: false,
    };
}

pub(crate) fn sightings(watched: impl FnOnce()) -> Sightings {
    SIGHTINGS.set(Sightings::NONE);
    watched();
    SIGHTINGS.get()
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    System,
    Commands,
    Batch,
    Schedule,
    Executor,
    ExecutorSetup,
}

impl Kind {
    const ALL: [Self; 6] = [
        Self::System,
        Self::Commands,
        Self::Batch,
        Self::Schedule,
        Self::Executor,
        Self::ExecutorSetup,
    ];

    /// The kind of a span of `bevy_ecs`, if it has a category.
    pub(super) fn of(span: &Metadata<'_>) -> Option<Self> {
        Some(match span.name() {
            "system" => Self::System,
            "system_commands" => Self::Commands,
            "par_for_each" => Self::Batch,
            "schedule" => Self::Schedule,
            "multithreaded executor" => Self::Executor,
            "calculate conflicting systems" => Self::ExecutorSetup,
            _ => return None,
        })
    }
}

/// All that the relay keeps of a span. It fits in the span's ID.
#[derive(Clone, Copy)]
pub(super) struct Work {
    kind: Kind,
    /// The number of its system's category.
    category: u32,
}

impl Work {
    pub(super) fn new(kind: Kind, span: &Attributes<'_>) -> Self {
        if kind == Kind::System {
            SYSTEMS_MADE.fetch_add(1, Relaxed);
        }
        let category = match kind {
            Kind::System | Kind::Commands => {
                let mut name = SystemName(Category::NONE);
                span.record(&mut name);
                name.0
            }
            Kind::Batch => OWNER.get().unwrap_or_else(|| Category::named("bevy_ecs")),
            Kind::Schedule | Kind::Executor | Kind::ExecutorSetup => Category::NONE,
        };
        let category = category.number();
        Self { kind, category }
    }

    pub(super) fn id(self) -> Id {
        Id::from_u64(OWN_IDS | (self.kind as u64) << 24 | u64::from(self.category))
    }

    #[inline]
    pub(super) fn is_own(id: &Id) -> bool {
        id.into_u64() & OWN_IDS == OWN_IDS
    }

    #[inline]
    pub(super) fn from_own(id: &Id) -> Self {
        let bits = id.into_u64() as u32;
        Self {
            kind: Kind::ALL[(bits >> 24) as usize],
            category: bits & 0xff_ffff,
        }
    }

    #[inline]
    pub(super) fn enter(self, origin: &'static Origin) {
        let depth = DEPTH.replace(DEPTH.get() + 1);
        // Most often the system's wrapper has just done it.
        if !(self.kind == Kind::System && origin.is_in(self.category)) {
            self.open_scope(origin, depth);
        }
    }

    #[inline(never)]
    fn open_scope(self, origin: &'static Origin, depth: usize) {
        let mut seen = SIGHTINGS.get();
        seen.was_initialized |= self.kind == Kind::ExecutorSetup;
        seen.has_run |= self.kind == Kind::Executor;
        SIGHTINGS.set(seen);

        let own = || Category::from_number(self.category).unwrap_or(Category::OVERFLOW);
        let category = match self.kind {
            Kind::System => own(),
            Kind::Commands => Handed::Commands.of(own()),
            Kind::Batch => Handed::Batches.of(own()),
            Kind::Schedule | Kind::Executor | Kind::ExecutorSetup => names::schedules(),
        };
        if depth < MAX_DEPTH {
            let scope = ManuallyDrop::new(origin.enter(category));
            SCOPES.with(|scopes| scopes[depth].set(Some(scope)));
        }
    }

    /// Bevy leaves its spans in the reverse of the order in which it entered them.
    #[inline]
    pub(super) fn exit() {
        let depth = DEPTH.get().saturating_sub(1);
        DEPTH.set(depth);
        let scope = SCOPES.with(|scopes| scopes.get(depth).and_then(Cell::take));
        drop(scope.map(ManuallyDrop::into_inner));
    }
}

struct SystemName(Category);

impl Visit for SystemName {
    fn record_str(&mut self, field: &Field, value: &str) {
        if field.name() == "name" {
            self.0 = names::of_system(value);
        }
    }

    fn record_debug(&mut self, _: &Field, _: &dyn fmt::Debug) {}
}
