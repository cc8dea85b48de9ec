//! Drawing. Its cost depends on what is in sight, and not on how much there is.

pub(crate) mod callers;
mod chart;
pub(crate) mod overview;
pub(crate) mod pools;
mod table;
pub(crate) mod totals;

use egui::text::{LayoutJob, TextWrapping};
use egui::{Align, Color32, Rect, Sense, TextStyle, Ui, vec2};

use crate::model::history::COLOURS;

/// They stand out on both light and dark. The last is for all other categories.
const BANDS: [Color32; COLOURS + 1] = [
    Color32::from_rgb(66, 135, 214),
    Color32::from_rgb(232, 150, 48),
    Color32::from_rgb(58, 168, 130),
    Color32::from_rgb(160, 116, 212),
    Color32::from_rgb(216, 112, 160),
    Color32::from_rgb(98, 192, 218),
    Color32::from_rgb(184, 180, 62),
    Color32::from_rgb(160, 112, 78),
    Color32::from_rgb(134, 140, 148),
];
const SWATCH: f32 = 10.0;

/// Paints one line at the left or right of `rect`, cut to fit. Says whether it was cut.
fn paint_text(ui: &Ui, rect: Rect, align: Align, text: &str, colour: Color32) -> bool {
    if text.is_empty() {
        return false;
    }
    let font = TextStyle::Body.resolve(ui.style());
    let mut job = LayoutJob::simple_singleline(text.into(), font, colour);
    job.wrap = TextWrapping::truncate_at_width(rect.width());
    let galley = ui.painter().layout_job(job);
    let place = egui::Align2([align, Align::Center]).align_size_within_rect(galley.size(), rect);
    let is_cut = galley.elided;
    ui.painter().galley(place.min, galley, colour);
    is_cut
}

fn line_height(ui: &Ui) -> f32 {
    ui.text_style_height(&TextStyle::Body) + 5.0
}

/// An entry of a legend. Its two parts wrap together.
fn key(ui: &mut Ui, colour: Color32, text: &str) -> egui::Response {
    let (font, ink) = (
        TextStyle::Body.resolve(ui.style()),
        ui.visuals().text_color(),
    );
    let galley = ui.painter().layout_no_wrap(text.into(), font, ink);
    let indent = vec2(SWATCH + 4.0, 0.0);
    let (rect, response) = ui.allocate_exact_size(galley.size() + indent, Sense::hover());
    paint_swatch(ui, rect, colour);
    ui.painter().galley(rect.min + indent, galley, ink);
    describe(&response, || text.into());
    response
}

fn paint_swatch(ui: &Ui, line: Rect, colour: Color32) {
    let centre = line.left_center() + vec2(SWATCH / 2.0, 0.0);
    ui.painter().rect_filled(
        Rect::from_center_size(centre, vec2(SWATCH, SWATCH)),
        0.0,
        colour,
    );
}

/// Tells a screen reader what something painted says.
fn describe(response: &egui::Response, words: impl Fn() -> String) {
    response.widget_info(|| egui::WidgetInfo::labeled(egui::Role::Label, true, words()));
}
