//! The systems as first written. They allocate in every frame, and one leaks.

use std::collections::LinkedList;

use bevy_app::{App, Update};
use bevy_ecs::prelude::*;

use crate::game::{BEACONS, LABELS, REPLAY, SHIPS, Score, Ship, Snapshot, Step};

#[derive(Resource, Default)]
pub struct Visible(Vec<Ship>);

#[derive(Resource, Default)]
pub struct Replay(LinkedList<Snapshot>);

pub fn plugin(app: &mut App) {
    let show = ((cull, label).chain(), record.before(label));
    app.init_resource::<Visible>()
        .init_resource::<Replay>()
        .add_systems(Update, (steer.in_set(Step::Steer), show.in_set(Step::Show)));
}

pub fn steer(mut ships: Query<&mut Ship>) {
    ships.par_iter_mut().for_each(|mut ship| {
        let mut beacons = BEACONS.to_vec();
        ship.steer(std::hint::black_box(&mut beacons));
    });
}

pub fn cull(ships: Query<&Ship>, mut visible: ResMut<Visible>) {
    visible.0 = Vec::with_capacity(SHIPS);
    visible.0.extend(ships.iter().filter(|it| it.is_visible()));
}

pub fn label(visible: Res<Visible>, replay: Res<Replay>, mut score: ResMut<Score>) {
    for ship in &visible.0[..LABELS] {
        let text = format!("ship {:04}", ship.number);
        score.0 += text.len();
    }
    let shown = replay.0.iter().rev().take(REPLAY);
    score.0 += visible.0.len() + shown.filter(|it| it.0[0][0] > 200.).count();
}

pub fn record(ships: Query<&Ship>, mut replay: ResMut<Replay>) {
    replay.0.push_back(Snapshot::of(&ships)); // The leak: old snapshots are never dropped.
}
