//! The tracking level, and the recording that `LARDER_CAPTURE` asks for.

use std::env;
use std::path::PathBuf;

use bevy_app::AppExit;
use bevy_ecs::prelude::*;
use larder::track::{self, Level, Recording};

#[derive(Resource)]
struct Capture {
    recording: Recording,
    path: PathBuf,
}

pub(crate) fn start(world: &mut World) {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
    let path = variable("LARDER_CAPTURE").map(PathBuf::from);

    // A level that the user has chosen stands, even `off`.
    let is_kept_off = variable("LARDER_TRACK")
        .is_some_and(|value| value.to_str().and_then(|it| it.parse().ok()) == Some(Level::Off));
    if track::level() == Level::Off && !is_kept_off {
        let level = path.as_ref().map_or(Level::Categories, |_| Level::Full);
        if let Err(error) = track::set_level(level) {
            eprintln!("larder: cannot turn tracking on: {error}");
        }
    }

    let Some(path) = path else { return };
    match Recording::start(&path) {
        Ok(recording) => world.insert_resource(Capture { recording, path }),
        Err(error) => eprintln!("larder: cannot record to {}: {error}", path.display()),
    }
}

/// Ends the recording while the world still holds its memory.
pub(crate) fn finish_at_exit(world: &mut World) {
    if world.contains_resource::<Capture>()
        && (world.get_resource::<Messages<AppExit>>()).is_some_and(|exits| !exits.is_empty())
        && let Some(Capture { recording, path }) = world.remove_resource()
        && let Err(error) = recording.finish()
    {
        eprintln!("larder: cannot finish {}: {error}", path.display());
    }
}
