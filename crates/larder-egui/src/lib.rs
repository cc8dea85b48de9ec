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

mod view;

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use larder::track;

/// The live view, for an editor that places it itself. Nothing that it allocates is counted.
///
/// It has two threads, and keeps its history from when it is made, whether it is shown or not.
/// Dropping it waits for them to end.
pub struct Panel(larder_panel::Panel);

impl Panel {
    /// Starts watching the heap. The tracking level stays as it is.
    pub fn new() -> Self {
        Self(track::uncounted(larder_panel::Panel::new))
    }

    /// Draws the panel in all the room that `ui` has left.
    pub fn ui(&mut self, ui: &mut egui::Ui) {
        let draw = |ui: &mut egui::Ui| {
            if let Some(delay) = self.0.show(&mut view::EguiView::new(ui)) {
                ui.ctx().request_repaint_after(delay);
            }
            // A window would otherwise change its size with the tab.
            let rest = ui.available_size() - ui.spacing().item_spacing;
            if rest.is_finite() && rest.min_elem() > 0.0 {
                ui.allocate_space(rest);
            }
        };
        track::uncounted(|| _ = ui.push_id("larder-egui", |ui| ui.vertical(draw)));
    }
}

impl Default for Panel {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Panel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Panel").finish_non_exhaustive()
    }
}

/// Shows a [`Panel`] in a window of its own. Call it in each frame in which it should be seen.
///
/// The context keeps the panel. A plugin that may be unloaded first must own one instead.
pub fn show(ctx: &egui::Context) {
    track::uncounted(|| {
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
