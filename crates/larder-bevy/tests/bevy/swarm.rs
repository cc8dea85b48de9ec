//! The example game.

use bevy_app::App;
use larder::track::{self, Category};
use larder_bevy::category_of;

use crate::game::{self, LABELS, SHIPS, Score};
use crate::support::{alone, app, assert_each_frame, nested};
use crate::{draft, tuned};

fn swarm(version: fn(&mut App)) -> App {
    let mut app = app();
    app.add_plugins((game::plugin, version));
    app
}

#[test]
fn each_systems_count_equals_its_known_truth() {
    let truth = [
        (nested(category_of(draft::steer), "par_iter"), SHIPS as u64),
        (category_of(draft::cull), 1),
        (category_of(draft::label), LABELS as u64),
        (category_of(draft::record), 1),
        (category_of(game::fly), 0),
    ];
    alone(|| assert_each_frame(&mut swarm(draft::plugin), &truth));
}

#[test]
fn after_the_advice_its_systems_allocate_nothing() {
    alone(|| {
        let mut app = swarm(tuned::plugin);
        (0..100).for_each(|_| app.update());
        // Every category but the executor's, so that nothing can hide under an arena's name.
        let mut categories = track::categories();
        categories.retain(|&it| it != Category::NONE && it.name() != "bevy_ecs/schedules");
        assert!(categories.contains(&category_of(tuned::steer)));
        let truth: Vec<_> = categories.into_iter().map(|it| (it, 0)).collect();
        assert_each_frame(&mut app, &truth);
    });
}

#[test]
fn both_versions_play_the_same_game() {
    let [draft, tuned] = [draft::plugin, tuned::plugin].map(|version| {
        let mut app = swarm(version);
        (0..100).for_each(|_| app.update());
        app.world().resource::<Score>().0
    });
    assert!(draft > 100 * LABELS);
    assert_eq!(draft, tuned);
}
