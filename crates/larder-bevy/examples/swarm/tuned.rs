//! The same systems after Larder's advice. They allocate nothing in a steady frame.

use std::collections::VecDeque;

use bevy_app::{App, Update};
use bevy_ecs::prelude::*;
use larder::collections::CollectIn;
use larder::{Arena, ArenaHandle, Handles, OwnedScratch};
use larder_bevy::FrameMemory;

use crate::game::{BEACONS, LABELS, REPLAY, Score, Ship, Snapshot, Step};

#[derive(Resource, Default)]
pub struct Visible(ArenaHandle<[Ship]>);

#[derive(Resource)]
pub struct Replay(VecDeque<Snapshot>);

pub fn plugin(app: &mut App) {
    let show = ((cull, label).chain(), record.before(label));
    app.init_resource::<Visible>()
        .insert_resource(Replay(VecDeque::with_capacity(REPLAY)))
        .add_systems(Update, (steer.in_set(Step::Steer), show.in_set(Step::Show)));
}

/// Bevy allocates a task for each batch of a `par_iter`, so this is a plain loop.
pub fn steer(mut ships: Query<&mut Ship>, mut scratch: Local<OwnedScratch>) {
    for mut ship in &mut ships {
        let scratch = scratch.open();
        ship.steer(&mut BEACONS.into_iter().collect_in(scratch));
    }
}

pub fn cull(frame: Res<FrameMemory>, ships: Query<&Ship>, mut visible: ResMut<Visible>) {
    visible.0 = frame.store_iter(ships.iter().copied().filter(Ship::is_visible));
}

pub fn label(
    frame: Res<FrameMemory>,
    visible: Res<Visible>,
    replay: Res<Replay>,
    mut score: ResMut<Score>,
) -> Result {
    let visible = frame.get(&visible.0)?;
    for ship in &visible[..LABELS] {
        let text = frame.alloc_fmt(format_args!("ship {:04}", ship.number));
        score.0 += text.len();
    }
    score.0 += visible.len() + replay.0.iter().filter(|it| it.0[0][0] > 200.).count();
    Ok(())
}

pub fn record(ships: Query<&Ship>, mut replay: ResMut<Replay>) {
    if replay.0.len() == REPLAY {
        replay.0.pop_front();
    }
    replay.0.push_back(Snapshot::of(&ships));
}
