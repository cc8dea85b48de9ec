//! Each frame's figures, in Bevy's diagnostics.

use bevy_app::App;
use bevy_diagnostic::{
    Diagnostic, DiagnosticMeasurement, DiagnosticPath, DiagnosticsStore, RegisterDiagnostic,
};
use bevy_ecs::world::World;
use bevy_platform::time::Instant;
use larder::track::{self, Level};

use crate::LarderPlugin;

impl LarderPlugin {
    /// The bytes that were live in the heap at the end of each frame.
    pub const LIVE_BYTES: DiagnosticPath = DiagnosticPath::const_new("larder/live_bytes");
    /// The allocations of all threads in each frame.
    pub const ALLOCATIONS_PER_FRAME: DiagnosticPath =
        DiagnosticPath::const_new("larder/allocations_per_frame");
    /// The most categories that were over their budgets at one time in each frame.
    pub const BROKEN_BUDGETS: DiagnosticPath = DiagnosticPath::const_new("larder/broken_budgets");
}

pub(crate) fn register(app: &mut App) {
    app.register_diagnostic(Diagnostic::new(LarderPlugin::LIVE_BYTES).with_suffix(" B"))
        .register_diagnostic(Diagnostic::new(LarderPlugin::ALLOCATIONS_PER_FRAME))
        .register_diagnostic(Diagnostic::new(LarderPlugin::BROKEN_BUDGETS));
}

pub(crate) fn measure(world: &mut World) {
    let frame = track::last_frame().filter(|_| track::level() != Level::Off);
    let (Some(frame), Some(mut store)) = (frame, world.get_resource_mut::<DiagnosticsStore>())
    else {
        return;
    };
    let time = Instant::now();
    for (path, value) in [
        (LarderPlugin::LIVE_BYTES, frame.live_bytes),
        (LarderPlugin::ALLOCATIONS_PER_FRAME, frame.allocations),
        (LarderPlugin::BROKEN_BUDGETS, frame.broken_budgets),
    ] {
        if let Some(diagnostic) = store.get_mut(&path).filter(|it| it.is_enabled) {
            let value = value as f64;
            diagnostic.add_measurement(DiagnosticMeasurement { time, value });
        }
    }
}
