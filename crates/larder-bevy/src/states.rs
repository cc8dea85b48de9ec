//! Marks each change of state in the capture, whatever the state's type.
//!
//! Bevy runs the schedule `OnEnter(state)` for each, so a system there makes the mark. If the game
//! has no such schedule, Bevy notes the label that it missed, and the plugin then adds one.

use std::collections::HashMap;

use bevy_ecs::change_detection::Tick;
use bevy_ecs::component::ComponentId;
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::InternedScheduleLabel;
use larder::track;

fn mark_of(label: InternedScheduleLabel) -> Option<String> {
    Some(format!("{label:?}")).filter(|name| name.starts_with("OnEnter("))
}

/// The mark of each label that has been seen, if it has one.
#[derive(Default)]
pub(crate) struct Marks(HashMap<InternedScheduleLabel, Option<String>>);

impl Marks {
    /// A game may replace a schedule, so the schedule itself shows whether it has its mark.
    pub(crate) fn add_if_entering(&mut self, schedule: &mut Schedule) {
        #[derive(SystemSet, Clone, Debug, PartialEq, Eq, Hash)]
        struct LarderMark;

        let label = schedule.label();
        if let Some(name) = self.0.entry(label).or_insert_with(|| mark_of(label))
            && !schedule.graph().system_sets.contains(LarderMark)
        {
            let name = name.clone();
            let mark = move || track::mark(&name);
            schedule.add_systems(mark.in_set(LarderMark).ambiguous_with_all());
        }
    }
}

#[derive(Default)]
pub(crate) struct States {
    components_seen: usize,
    /// Each `State<S>`, and when it last changed.
    resources: Vec<(ComponentId, Option<Tick>)>,
}

impl States {
    /// Marks the states that were entered for the first time, and have no schedule.
    pub(crate) fn mark_unscheduled(&mut self, world: &mut World) {
        larder::scope!("larder_bevy");
        if !self.have_changed(world) {
            return;
        }
        let mut schedules = world.resource_mut::<Schedules>();
        let missed = schedules.get_empty_labels().into_iter();
        let mut entered: Vec<_> = (missed.filter(|&label| !schedules.contains(label)))
            .filter_map(|label| Some((mark_of(label)?, label)))
            .collect();
        entered.sort_by(|a, b| a.0.cmp(&b.0));
        for (name, label) in entered {
            track::mark(&name);
            schedules.entry(label);
        }
        crate::schedules::adopt(world);
    }

    fn have_changed(&mut self, world: &World) -> bool {
        let components = world.components();
        if self.components_seen != components.num_registered() {
            self.components_seen = components.num_registered();
            for component in components.iter_registered() {
                if component
                    .name()
                    .starts_with("bevy_state::state::resources::State<")
                    && self.resources.iter().all(|&(id, _)| id != component.id())
                {
                    self.resources.push((component.id(), None));
                }
            }
        }
        let mut have_changed = false;
        for (id, last) in &mut self.resources {
            let now = world
                .get_resource_change_ticks_by_id(*id)
                .map(|it| it.changed);
            have_changed |= *last != now;
            *last = now;
        }
        have_changed
    }
}
