//! The plugin, and what it does at each end of a frame.

use bevy_app::{App, Main, Plugin};
use bevy_ecs::prelude::*;
use bevy_tasks::ComputeTaskPool;
use larder::frame::FrameArenas;
use larder::{Heap, track};

use crate::relay::{self, Relay};
use crate::states::States;
use crate::{FrameMemory, capture, diagnostics, schedules};

pub(crate) const NO_HEAP: &str = "because Larder's heap is not installed. Add this to the \
    program:\n    #[global_allocator]\n    static HEAP: larder::Heap = larder::Heap::new();";

/// Charges each system for its memory, marks frames and changes of state, reports to Bevy's
/// diagnostics, and provides [`FrameMemory`].
///
/// It needs [`larder::Heap`] as the global allocator, and says so if that is missing. With the
/// environment variable `LARDER_CAPTURE` set to a path, it records a capture there.
///
/// Add it before other plugins. It finds every scheduled system wherever it stands, but observers
/// and one-shot systems only if they are made after it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct LarderPlugin {}

#[derive(Resource)]
struct Tracked(&'static Relay);

impl Plugin for LarderPlugin {
    fn build(&self, app: &mut App) {
        if Heap::is_global() {
            track_systems(app);
        } else {
            eprintln!("larder: LarderPlugin counts nothing, {NO_HEAP}");
        }
        app.insert_resource(FrameMemory(FrameArenas::new("Frame")))
            .add_systems(Main, begin_frame.before(Main::run_main));
    }

    fn finish(&self, app: &mut App) {
        // Later plugins may have added sub-apps, and the pool has been set up by now.
        if let Some(&Tracked(relay)) = app.world().get_resource() {
            adopt_worlds(app, relay, true);
        }
    }
}

fn track_systems(app: &mut App) {
    if !relay::has_spans() {
        eprintln!(
            "larder: a `max_level` feature of the `tracing` crate has removed Bevy's spans, so \
             `par_iter`, observers and one-shot systems may be charged to the wrong system"
        );
    }
    capture::start(app.world_mut());
    let relay = Relay::start();
    adopt_worlds(app, relay, ComputeTaskPool::try_get().is_some());
    diagnostics::register(app);
    app.insert_resource(Tracked(relay))
        .add_systems(Main, end_frame.after(Main::run_main));
}

fn adopt_worlds(app: &mut App, relay: &'static Relay, may_use_pool: bool) {
    for sub_app in app.sub_apps_mut().iter_mut() {
        schedules::start(sub_app.world_mut(), relay);
        if may_use_pool {
            schedules::renew_older(sub_app.world_mut());
        }
    }
}

fn begin_frame(world: &mut World) {
    if let Some(mut memory) = world.get_resource_mut::<FrameMemory>() {
        memory.0.begin();
    }
    if let Some(&Tracked(relay)) = world.get_resource() {
        relay.look_for_next();
        schedules::adopt_if_changed(world);
        schedules::renew_older(world);
    }
}

fn end_frame(world: &mut World, mut states: Local<States>) {
    states.mark_unscheduled(world);
    track::frame();
    diagnostics::measure(world);
    capture::finish_at_exit(world);
}

#[cfg(test)]
mod tests {
    use std::{env, process::Command, thread};

    use super::*;

    /// This test program has the system's allocator.
    #[test]
    fn without_the_heap_it_says_so_and_the_game_runs() {
        if env::var_os("TEST_IS_ALONE").is_some() {
            let mut app = App::new();
            app.add_plugins(LarderPlugin::default())
                .add_systems(bevy_app::Update, |_: Res<FrameMemory>| println!("it ran"))
                .run();
            return;
        }
        let output = Command::new(env::current_exe().unwrap())
            .args([thread::current().name().unwrap(), "--nocapture"])
            .env("TEST_IS_ALONE", "1")
            .output()
            .unwrap();
        assert!(String::from_utf8_lossy(&output.stdout).contains("it ran"));
        assert!(String::from_utf8_lossy(&output.stderr).contains("heap is not installed"));
    }
}
