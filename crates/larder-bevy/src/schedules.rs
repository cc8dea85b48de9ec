//! Finds the systems and conditions of a world's schedules, and wraps each once.

use std::any::TypeId;
use std::mem;

use bevy_ecs::prelude::*;
use bevy_ecs::schedule::{
    ConditionWithAccess, InternedScheduleLabel, SystemKey, SystemWithAccess, Systems,
};

use crate::charged::{Charged, is_charged};
use crate::executor;
use crate::relay::{self, Relay};
use crate::states::Marks;

#[derive(Resource)]
struct Adopted {
    relay: &'static Relay,
    systems_made: u64,
    /// The schedules from before the plugin, until they have been renewed.
    older: Vec<InternedScheduleLabel>,
    marks: Marks,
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
            marks: Marks::default(),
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
    let (labels, relay) = (mem::take(&mut older.older), older.relay);
    let _visit = relay.visit();
    for label in labels {
        // A schedule that is running, as `Main` is, is not there to take.
        if !world.resource::<Schedules>().contains(label) {
            continue;
        }
        world.schedule_scope(label, |world, schedule| {
            executor::unbuild(schedule, world);
            let has_run = schedule.graph().systems.is_initialized();
            for (key, is_exclusive) in wrap(schedule, relay) {
                // An exclusive system would lose its locals, and runs alone anyway.
                if has_run && !is_exclusive {
                    initialize_again(&mut schedule.graph_mut().systems[key], world);
                }
            }
            executor::renew(schedule);
        });
    }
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
    let Some(mut adopted) = world.get_resource_mut::<Adopted>() else {
        return;
    };
    adopted.systems_made = relay::systems_made();
    let (relay, mut marks) = (adopted.relay, mem::take(&mut adopted.marks));
    if let Some(mut schedules) = world.get_resource_mut::<Schedules>() {
        for (_, schedule) in schedules.iter_mut() {
            marks.add_if_entering(schedule);
            if !schedule.graph().systems.is_initialized() {
                wrap(schedule, relay);
            }
        }
    }
    world.resource_mut::<Adopted>().marks = marks;
}

/// Wraps what is in the schedule's graph, and returns each new system and if it is exclusive.
fn wrap(schedule: &mut Schedule, relay: &'static Relay) -> Vec<(SystemKey, bool)> {
    let graph = schedule.graph_mut();
    let systems: Vec<_> = (graph.systems.iter())
        // The executor never runs a sync point, but knows it by its type.
        .filter(|(_, system, _)| system.system_type() != TypeId::of::<ApplyDeferred>())
        .filter(|(_, system, _)| !is_charged(&***system))
        .map(|(key, system, _)| (key, system.is_exclusive()))
        .collect();
    let sets: Vec<_> = (graph.system_sets.iter())
        .filter(|(.., conditions)| !conditions.iter().all(is_charged))
        .map(|(key, ..)| key)
        .collect();

    let wrap_condition = |condition: ConditionWithAccess| match is_charged(&condition) {
        true => condition,
        false => ConditionWithAccess {
            access: condition.access.clone(),
            condition: Box::new(Charged::new(condition, relay)),
        },
    };
    let wrap_conditions = |conditions: Option<&mut Vec<_>>| {
        if let Some(all) = conditions {
            *all = mem::take(all).into_iter().map(wrap_condition).collect();
        }
    };
    for &(key, _) in &systems {
        let system = take(&mut graph.systems[key]);
        graph.systems[key] = SystemWithAccess::new(Box::new(Charged::new(system, relay)));
        wrap_conditions(graph.systems.get_conditions_mut(key));
    }
    for key in sets {
        wrap_conditions(graph.system_sets.get_conditions_mut(key));
    }
    systems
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
