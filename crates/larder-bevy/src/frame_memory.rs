//! The frame arena as a resource.

use std::ops::Deref;

use bevy_ecs::resource::Resource;
use larder::frame::FrameArenas;

/// Memory that lasts until the next frame begins, when the plugin frees it all at once.
///
/// Any number of systems can fill it at the same time, through `Res`. A handle takes its data to
/// a later system of the same frame.
///
/// ```
/// use bevy_ecs::prelude::*;
/// use larder::{ArenaHandle, Handles};
/// use larder_bevy::FrameMemory;
///
/// #[derive(Resource, Default)]
/// struct Visible(ArenaHandle<[Entity]>);
///
/// fn cull(frame: Res<FrameMemory>, all: Query<Entity>, mut visible: ResMut<Visible>) {
///     visible.0 = frame.store_iter(all.iter());
/// }
///
/// fn draw(frame: Res<FrameMemory>, visible: Res<Visible>) -> Result {
///     println!("{} to draw", frame.get(&visible.0)?.len());
///     Ok(())
/// }
///
/// bevy_app::App::new()
///     .add_plugins(larder_bevy::LarderPlugin::default())
///     .init_resource::<Visible>()
///     .add_systems(bevy_app::Update, (cull, draw).chain())
///     .update();
/// ```
#[derive(Resource, Debug)]
pub struct FrameMemory(pub(crate) FrameArenas);

impl Deref for FrameMemory {
    type Target = FrameArenas;

    #[inline]
    fn deref(&self) -> &FrameArenas {
        &self.0
    }
}
