//! What both versions of the game share.

use bevy_app::{App, Startup, Update};
use bevy_ecs::prelude::*;
use bevy_state::app::StatesPlugin;
use bevy_state::prelude::*;

pub const SHIPS: usize = 3000;
/// How many ships have a label on the screen.
pub const LABELS: usize = 100;
/// How many frames a replay shows.
pub const REPLAY: usize = 60;

pub const BEACONS: [[f32; 2]; 4] = [[0., 0.], [400., 50.], [150., 300.], [500., 450.]];

#[derive(States, Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Phase {
    #[default]
    Loading,
    Playing,
}

#[derive(SystemSet, Clone, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    Steer,
    Show,
}

#[derive(Component, Clone, Copy, Default)]
pub struct Ship {
    pub number: usize,
    pub position: [f32; 2],
    pub velocity: [f32; 2],
}

/// A sum over all that was shown. Both versions reach the same.
#[derive(Resource, Default)]
pub struct Score(pub usize);

/// Where the first ships were in one frame.
pub struct Snapshot(pub [[f32; 2]; 128]);

impl Ship {
    pub fn distance(&self, to: &[f32; 2]) -> f32 {
        (to[0] - self.position[0]).hypot(to[1] - self.position[1])
    }

    /// Turns towards the second nearest beacon, and so never settles.
    pub fn steer(&mut self, beacons: &mut [[f32; 2]]) {
        beacons.sort_unstable_by(|a, b| self.distance(a).total_cmp(&self.distance(b)));
        self.velocity = [0, 1].map(|axis| {
            0.99 * self.velocity[axis] + 0.001 * (beacons[1][axis] - self.position[axis])
        });
    }

    pub fn is_visible(&self) -> bool {
        self.number < LABELS || self.position[0] < 300.
    }
}

impl Snapshot {
    pub fn of(ships: &Query<&Ship>) -> Self {
        let mut positions = ships.iter().map(|ship| ship.position);
        Self(std::array::from_fn(|_| {
            positions.next().unwrap_or_default()
        }))
    }
}

pub fn plugin(app: &mut App) {
    let steps = (Step::Steer, Step::Show).chain();
    app.add_plugins(StatesPlugin)
        .init_state::<Phase>()
        .init_resource::<Score>()
        .configure_sets(Update, steps.run_if(in_state(Phase::Playing)))
        .add_systems(Startup, launch)
        .add_systems(Update, fly.after(Step::Steer).before(Step::Show));
}

fn launch(mut commands: Commands, mut phase: ResMut<NextState<Phase>>) {
    commands.spawn_batch((0..SHIPS).map(|number| Ship {
        number,
        position: [(number % 60) as f32 * 10., (number / 60) as f32 * 10.],
        velocity: [0.; 2],
    }));
    phase.set(Phase::Playing);
}

pub fn fly(mut ships: Query<&mut Ship>) {
    for mut ship in &mut ships {
        ship.position = [0, 1].map(|axis| ship.position[axis] + ship.velocity[axis]);
    }
}
