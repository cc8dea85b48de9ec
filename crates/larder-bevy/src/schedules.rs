//! Finds the systems and conditions of a world's schedules, and wraps each once.

use std::any::TypeId;
use std::collections::{HashMap, HashSet};
use std::mem;

use bevy_ecs::prelude::*;
use bevy_ecs::schedule::{
    ConditionWithAccess, InternedScheduleLabel, NodeId, SystemKey, SystemWithAccess, Systems,
};

use crate::charged::Charged;
use crate::relay::{self, Relay};
use crate::{executor, states};

#[derive(Resource)]
struct Adopted {
    relay: &'static Relay,
    systems_made: u64,
    /// The schedules from before the plugin, until they have been renewed.
    older: Vec<InternedScheduleLabel>,
    known: Known,
}

#[derive(Default)]
struct Known {
    schedules: HashSet<InternedScheduleLabel>,
    /// The wrapped systems, and how many conditions of each system or set are wrapped.
    nodes: HashMap<(InternedScheduleLabel, NodeId), usize>,
}

/// Takes on a world, unless that has been done, and wraps the systems that it has now.
pub(crate) fn start(world: &mut World, relay: &'static Relay) {
    if !world.contains_resource::<Adopted>() {
        let schedules = world.get_resource::<Schedules>().into_iter();
        let older = schedules
            .flat_map(Schedules::iter)
            .map(|(_, it)| it.label());
        let older = older.collect();
        world.insert_resource(Adopted {
            relay,
            systems_made: 0,
            older,
            known: Known::default(),
        });
    }
    adopt(world);
}

/// Takes apart each schedule from before the plugin, to wrap systems that have already run and to
/// renew its executor. It starts Bevy's compute pool, so call it once the game has set that up.
pub(crate) fn renew_older(world: &mut World) {
    let older = world.get_resource_mut::<Adopted>();
    let Some(mut older) = older.filter(|it| !it.older.is_empty()) else {
        return;
    };
    larder::scope!("larder_bevy");
    let labels = mem::take(&mut older.older);
    with_known(world, |world, known, relay| {
        let _visit = relay.visit();
        for label in labels {
            // A schedule that is running, as `Main` is, is not there to take.
            if !world.resource::<Schedules>().contains(label) {
                continue;
            }
            world.schedule_scope(label, |world, schedule| {
                executor::unbuild(schedule, world);
                let has_run = schedule.graph().systems.is_initialized();
                for (key, is_exclusive) in known.wrap(schedule, relay) {
                    // An exclusive system would lose its locals, and runs alone anyway.
                    if has_run && !is_exclusive {
                        initialize_again(&mut schedule.graph_mut().systems[key], world);
                    }
                }
                executor::renew(schedule);
            });
        }
    });
}

pub(crate) fn adopt_if_changed(world: &mut World) {
    let is_stale = |it: &Adopted| it.systems_made != relay::systems_made() || !relay::has_spans();
    if world.get_resource().is_some_and(is_stale) {
        adopt(world);
    }
}

/// Wraps the systems that are yet to run. If there are none, it allocates nothing.
pub(crate) fn adopt(world: &mut World) {
    larder::scope!("larder_bevy");
    with_known(world, |world, known, relay| {
        let Some(mut schedules) = world.get_resource_mut::<Schedules>() else {
            return;
        };
        for (_, schedule) in schedules.iter_mut() {
            if !known.schedules.contains(&schedule.label()) {
                known.schedules.insert(schedule.label());
                states::mark_if_entering(schedule);
            }
            if !schedule.graph().systems.is_initialized() {
                known.wrap(schedule, relay);
            }
        }
    });
}

fn with_known(world: &mut World, work: impl FnOnce(&mut World, &mut Known, &'static Relay)) {
    let Some(mut adopted) = world.get_resource_mut::<Adopted>() else {
        return;
    };
    adopted.systems_made = relay::systems_made();
    let (relay, mut known) = (adopted.relay, mem::take(&mut adopted.known));
    work(world, &mut known, relay);
    world.resource_mut::<Adopted>().known = known;
}

impl Known {
    /// Wraps what is in the schedule's graph, and returns each new system and if it is exclusive.
    fn wrap(&mut self, schedule: &mut Schedule, relay: &'static Relay) -> Vec<(SystemKey, bool)> {
        let label = schedule.label();
        let graph = schedule.graph_mut();
        let wrapped = |node| self.nodes.get(&(label, node)).copied();

        let systems: Vec<_> = (graph.systems.iter())
            // The executor never runs a sync point, but knows it by its type.
            .filter(|(_, system, _)| system.system_type() != TypeId::of::<ApplyDeferred>())
            .map(|(key, system, _)| (key, system.is_exclusive()))
            .filter(|&(key, _)| wrapped(NodeId::System(key)).is_none())
            .collect();
        let sets: Vec<_> = (graph.system_sets.iter())
            .filter(|&(key, _, all)| all.len() > wrapped(NodeId::Set(key)).unwrap_or(0))
            .map(|(key, ..)| key)
            .collect();

        let mut wrap_conditions = |node, conditions: Option<&mut Vec<ConditionWithAccess>>| {
            let done = self.nodes.entry((label, node)).or_default();
            let Some(conditions) = conditions else { return };
            let new = conditions.split_off((*done).min(conditions.len()));
            conditions.extend(new.into_iter().map(|condition| ConditionWithAccess {
                access: condition.access.clone(),
                condition: Box::new(Charged::new(condition, relay)),
            }));
            *done = conditions.len();
        };
        for &(key, _) in &systems {
            let system = take(&mut graph.systems[key]);
            graph.systems[key] = SystemWithAccess::new(Box::new(Charged::new(system, relay)));
            wrap_conditions(NodeId::System(key), graph.systems.get_conditions_mut(key));
        }
        for key in sets {
            wrap_conditions(NodeId::Set(key), graph.system_sets.get_conditions_mut(key));
        }
        systems
    }
}

fn take(slot: &mut SystemWithAccess) -> SystemWithAccess {
    mem::replace(slot, SystemWithAccess::new(Box::new(ApplyDeferred)))
}

/// Wrapping loses the schedule's note of what a system accesses, which only `Systems` can write.
fn initialize_again(slot: &mut SystemWithAccess, world: &mut World) {
    let last_run = slot.get_last_run();
    let mut systems = Systems::default();
    let key = systems.insert(Box::new(take(slot)), Vec::new());
    systems.initialize(world);
    *slot = take(&mut systems[key]);
    slot.set_last_run(last_run);
}
