//! Replaces a multi-threaded executor from before the plugin with a new one like it.
//!
//! A thread that waits in a `par_iter` runs other systems, and after each the executor starts the
//! next ones there. That allocates, and only the executor's span keeps it from the waiting system.
//! A schedule does not tell what executor it has, so a trial finds out.

use std::{iter, mem};

use bevy_ecs::prelude::*;
use bevy_ecs::schedule::graph::DiGraph;
use bevy_ecs::schedule::{
    FlattenedDependencies, MultiThreadedExecutor, NodeId, ScheduleBuildError, ScheduleBuildPass,
    ScheduleGraph, SystemKey, SystemSetKey,
};
use bevy_platform::hash::FixedHasher;
use indexmap::IndexSet;

use crate::relay;

/// The schedule must not be built.
pub(crate) fn renew(schedule: &mut Schedule) {
    #[derive(Resource)]
    struct Applied;

    fn trial(mut commands: Commands) {
        commands.insert_resource(Applied);
    }

    let graph = mem::take(schedule.graph_mut());
    let mut world = World::new();
    schedule.add_systems(IntoSystem::into_system(trial).with_name("larder_bevy"));
    let is_multi_threaded =
        relay::sightings(|| drop(schedule.initialize(&mut world))).was_initialized;
    let is_older = is_multi_threaded && !relay::sightings(|| schedule.run(&mut world)).has_run;
    unbuild(schedule, &mut world);
    *schedule.graph_mut() = graph;
    if is_older {
        schedule.set_executor(MultiThreadedExecutor::new());
        schedule.set_apply_final_deferred(world.contains_resource::<Applied>());
    }
}

/// Moves a built schedule's systems back to its graph, as a build that fails does.
pub(crate) fn unbuild(schedule: &mut Schedule, world: &mut World) {
    #[derive(SystemSet, Clone, Debug, PartialEq, Eq, Hash)]
    struct Changed;

    let systems = &schedule.graph().systems;
    if systems.iter().count() < systems.len() {
        schedule.configure_sets(Changed).add_build_pass(Refusal);
        drop(schedule.initialize(world));
        schedule.remove_build_pass::<Refusal>();
    }
}

#[derive(Debug)]
struct Refusal;

impl ScheduleBuildPass for Refusal {
    type EdgeOptions = Self;

    fn add_dependency(&mut self, _: NodeId, _: NodeId, _: Option<&Self>) {}

    fn collapse_set(
        &mut self,
        _: SystemSetKey,
        _: &IndexSet<SystemKey, FixedHasher>,
        _: &DiGraph<NodeId>,
    ) -> impl Iterator<Item = (NodeId, NodeId)> {
        iter::empty()
    }

    fn build(
        &mut self,
        _: &mut World,
        _: &mut ScheduleGraph,
        _: FlattenedDependencies<'_>,
    ) -> Result<(), ScheduleBuildError> {
        Err(ScheduleBuildError::Uninitialized)
    }
}
