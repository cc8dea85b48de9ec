//! The panel, drawn and used with no window, over the real tracker.

mod answers;
mod controls;
mod editor;
mod figures;
#[path = "../../examples/window/game.rs"]
mod game;
mod pictures;
mod raster;
