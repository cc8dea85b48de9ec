//! A system that runs under the category of its name.

use std::any::TypeId;
use std::borrow::Cow;
use std::cell::Cell;

use bevy_ecs::change_detection::{CheckChangeTicks, Tick};
use bevy_ecs::query::FilteredAccessSet;
use bevy_ecs::schedule::{ConditionWithAccess, InternedSystemSet};
use bevy_ecs::system::{ReadOnlySystem, RunSystemError, System, SystemStateFlags};
use bevy_ecs::world::unsafe_world_cell::UnsafeWorldCell;
use bevy_ecs::world::{DeferredWorld, World};
use bevy_utils::prelude::DebugName;
use larder::track::Category;

use crate::names::{self, Handed};
use crate::origin::Origin;
use crate::relay::{self, Relay};
use crate::schedules;

thread_local! {
    static WAS_ASKED: Cell<bool> = const { Cell::new(false) };
}

/// Whether a system is wrapped. A wrapper gives the type of what it holds, but notes the question.
pub(crate) fn is_charged<S: System + ?Sized>(system: &S) -> bool {
    WAS_ASKED.set(false);
    system.system_type();
    WAS_ASKED.get()
}

// In this order, all that a frame reads is in one cache line.
#[repr(C, align(64))]
pub(crate) struct Charged<S> {
    /// With `trace`, the single-threaded executor asks for it in each frame, and a pipe would copy its own.
    name: &'static str,
    systems_made: u64,
    system: S,
    relay: &'static Relay,
    origin: &'static Origin,
    category: Category,
    /// Who owns the queries that it makes as it runs. Without the whole world those are lenses,
    /// which end with the run. With it, they may be an observer's, or be kept for others.
    lens_owner: Option<Category>,
    /// Whether the schedule has asked this wrapper what the system accesses.
    is_initialized: bool,
    has_commands: bool,
}

impl<S: System<In = ()>> Charged<S> {
    pub(crate) fn new(system: S, relay: &'static Relay) -> Self {
        let name = match Cow::from(system.name()) {
            Cow::Borrowed(name) => name,
            Cow::Owned(name) => names::intern(name),
        };
        Self {
            name,
            category: names::of_system(name),
            lens_owner: None,
            has_commands: system.has_deferred(),
            system,
            relay,
            origin: relay.origin,
            is_initialized: false,
            systems_made: relay::systems_made(),
        }
    }

    /// With the whole world in hand, the system may have added others.
    fn adopt_new_systems(&mut self, world: &mut World) {
        let made = relay::systems_made();
        if self.systems_made != made {
            self.systems_made = made;
            schedules::adopt_if_changed(world);
        }
    }
}

impl<S: System<In = ()>> System for Charged<S> {
    type In = ();
    type Out = S::Out;

    fn flags(&self) -> SystemStateFlags {
        if self.is_initialized {
            return self.system.flags();
        }
        // The executor takes it to access nothing, so it must run alone.
        self.system.flags() | SystemStateFlags::EXCLUSIVE | SystemStateFlags::NON_SEND
    }

    fn initialize(&mut self, world: &mut World) -> FilteredAccessSet {
        let _visit = self.relay.visit();
        let access = relay::with_owner(Some(self.category), || self.system.initialize(world));
        self.is_initialized = true;
        self.lens_owner = (!self.system.is_exclusive()).then_some(self.category);
        self.has_commands = self.system.has_deferred();
        access
    }

    unsafe fn run_unsafe(
        &mut self,
        (): (),
        world: UnsafeWorldCell,
    ) -> Result<S::Out, RunSystemError> {
        let _visit = self.relay.visit();
        let _scope = self.origin.enter(self.category);
        relay::with_owner(self.lens_owner, || {
            // SAFETY: the caller grants the access that `initialize` and `flags` ask for, which is
            // at least the system's own.
            unsafe { self.system.run_unsafe((), world) }
        })
    }

    fn run_without_applying_deferred(
        &mut self,
        (): (),
        world: &mut World,
    ) -> Result<S::Out, RunSystemError> {
        let result = {
            let _visit = self.relay.visit();
            let _scope = self.origin.enter(self.category);
            relay::with_owner(self.lens_owner, || {
                self.system.run_without_applying_deferred((), world)
            })
        };
        if self.system.is_exclusive() {
            self.adopt_new_systems(world);
        }
        result
    }

    fn apply_deferred(&mut self, world: &mut World) {
        if !self.has_commands {
            return self.system.apply_deferred(world);
        }
        let scope = self.origin.enter(Handed::Commands.of(self.category));
        self.system.apply_deferred(world);
        drop(scope);
        self.adopt_new_systems(world);
    }

    fn queue_deferred(&mut self, world: DeferredWorld) {
        self.system.queue_deferred(world);
    }

    fn name(&self) -> DebugName {
        DebugName::borrowed(self.name)
    }

    fn system_type(&self) -> TypeId {
        WAS_ASKED.set(true);
        self.system.system_type()
    }

    #[cfg(feature = "hotpatching")]
    fn refresh_hotpatch(&mut self) {
        self.system.refresh_hotpatch();
    }

    fn check_change_tick(&mut self, check: CheckChangeTicks) {
        self.system.check_change_tick(check);
    }

    fn default_system_sets(&self) -> Vec<InternedSystemSet> {
        self.system.default_system_sets()
    }

    fn get_last_run(&self) -> Tick {
        self.system.get_last_run()
    }

    fn set_last_run(&mut self, last_run: Tick) {
        self.system.set_last_run(last_run);
    }
}

// SAFETY: a condition is a read-only system, and the wrapper's `run_unsafe` only calls it.
unsafe impl ReadOnlySystem for Charged<ConditionWithAccess> {}
