//! The panel beside a toy game: `cargo run -p larder-egui --features window --example window`.

mod game;

use larder::track::{self, Level};

#[global_allocator]
static HEAP: larder::Heap = larder::Heap::new();

fn main() -> Result<(), Box<dyn std::error::Error>> {
    track::set_level(Level::Full)?;
    let mut game = game::Game::new();
    let options = eframe::NativeOptions {
        viewport: egui::ViewportBuilder::default().with_inner_size([1000.0, 760.0]),
        ..Default::default()
    };
    eframe::run_ui_native("Larder", options, move |ui, _| {
        game.play_frame();
        egui::CentralPanel::default().show(ui, |_| {});
        larder_egui::show(ui.ctx());
        ui.ctx().request_repaint();
    })?;
    Ok(())
}
