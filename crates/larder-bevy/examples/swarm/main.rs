//! A game with no window, for the manual's Bevy page: 3,000 ships fly between beacons.
//!
//! It plays 600 frames with the systems of `draft`, or with `--tuned` those of `tuned`.

mod draft;
mod game;
mod tuned;

use bevy_app::{App, AppExit, Last, ScheduleRunnerPlugin, TaskPoolPlugin};
use bevy_ecs::prelude::*;
use larder_bevy::LarderPlugin;

#[global_allocator]
static HEAP: larder::Heap = larder::Heap::new();

const FRAMES: u32 = 600;

fn main() -> AppExit {
    let mut app = App::new();
    app.add_plugins(LarderPlugin::default())
        .add_plugins((TaskPoolPlugin::default(), ScheduleRunnerPlugin::default()))
        .add_plugins(game::plugin)
        .add_systems(Last, quit);
    if std::env::args().any(|argument| argument == "--tuned") {
        app.add_plugins(tuned::plugin);
    } else {
        app.add_plugins(draft::plugin);
    }
    app.run()
}

fn quit(mut frames: Local<u32>, score: Res<game::Score>, mut exit: MessageWriter<AppExit>) {
    *frames += 1;
    if *frames == FRAMES {
        println!("{FRAMES} frames, score {}", score.0);
        exit.write(AppExit::Success);
    }
}
