//! A live view of Larder's heap, for an editor made with [`egui`]: totals, categories against their
//! budgets, history, top sites, pool maps and a baseline to compare with.
//!
//! ```no_run
//! #[global_allocator]
//! static HEAP: larder::Heap = larder::Heap::new();
//!
//! fn editor(ui: &mut egui::Ui) {
//!     larder_egui::show(ui.ctx());
//!     larder::track::frame();
//! }
//! # fn main() {}
//! ```

#![forbid(unsafe_code)]

mod model;
mod panel;
mod view;
mod worker;

use std::sync::{Arc, Mutex, PoisonError};

pub use panel::Panel;

/// Shows a [`Panel`] in a window of its own. Call it in each frame in which it should be seen.
///
/// The context keeps the panel. A plugin that may be unloaded first must own one instead.
pub fn show(ctx: &egui::Context) {
    larder::track::uncounted(|| {
        let id = egui::Id::unique("larder-egui");
        let panel = ctx.data_mut(|data| {
            data.get_temp_mut_or_default::<Arc<Mutex<Panel>>>(id)
                .clone()
        });
        let window = egui::Window::new("Memory").id(id.with("window"));
        window.default_size([720.0, 640.0]).show(ctx, |ui| {
            panel.lock().unwrap_or_else(PoisonError::into_inner).ui(ui);
        });
    });
}

/// The manual's examples are tested here, so that its other pages need no egui.
#[cfg(doctest)]
#[doc = include_str!(concat!("../", env!("CARGO_PKG_README")))]
mod manual {}
