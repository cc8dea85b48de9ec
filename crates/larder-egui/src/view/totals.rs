//! The figures that stand above every tab.

use egui::{Align2, Label, Rect, RichText, Sense, TextStyle, Ui, vec2};
use larder::track::{self, Level};
use larder_capture::Resident;
use larder_capture::units::{Count, Size};

use super::{BANDS, describe, key, line_height};
use crate::model::history::COLOURS;
use crate::model::sampler::Live;
use crate::model::words;

pub(crate) fn show(ui: &mut Ui, live: &Live) {
    let (usage, rate) = (
        live.totals.usage,
        format!("Allocations a {}", live.interval.unit()),
    );
    ui.add_space(4.0);
    ui.horizontal_wrapped(|ui| {
        tile(ui, "Live", Size(usage.live_bytes).to_string());
        tile(ui, "Peak", Size(usage.peak_bytes).to_string());
        tile(ui, "Blocks", Count(usage.live_blocks).to_string());
        tile(
            ui,
            "Committed",
            Size(live.heap.committed as u64).to_string(),
        );
        if let bytes @ 1.. = live.resident.resident_bytes {
            tile(ui, "Resident", Size(bytes).to_string());
        }
        tile(ui, &rate, words::rate(live.allocation_rate));
    });
    resident(ui, &live.resident);
    if !live.alarms.is_empty() {
        let words = RichText::new(live.alarms.join(". ")).color(ui.visuals().error_fg_color);
        ui.add(Label::new(words).truncate());
    }
    if track::level() == Level::Off {
        ui.colored_label(
            ui.visuals().warn_fg_color,
            "Tracking is off, so new blocks are not counted.",
        );
    } else if live.heap.committed == 0 {
        let words = "Larder's heap is empty. Is larder::Heap the global allocator?";
        ui.colored_label(ui.visuals().warn_fg_color, words);
    }
}

/// Its width does not follow the figure, so nothing moves as that changes.
fn tile(ui: &mut Ui, name: &str, figure: String) {
    let (line, visuals) = (line_height(ui), ui.visuals());
    let (ink, strong) = (visuals.text_color(), visuals.strong_text_color());
    let title =
        (ui.painter()).layout_no_wrap(name.into(), TextStyle::Body.resolve(ui.style()), ink);
    let size = vec2(title.size().x.max(4.8 * line), 2.0 * line);
    let (rect, response) = ui.allocate_exact_size(size, Sense::hover());
    describe(&response, || format!("{name}: {figure}"));
    ui.painter().galley(rect.min, title, ink);
    let font = TextStyle::Heading.resolve(ui.style());
    ui.painter().text(
        rect.left_bottom(),
        Align2::LEFT_BOTTOM,
        figure,
        font,
        strong,
    );
}

fn resident(ui: &mut Ui, resident: &Resident) {
    let grey = BANDS[COLOURS];
    let parts = [
        (
            resident.live_bytes,
            ui.visuals().strong_text_color().gamma_multiply(0.85),
            "live",
            "The program's blocks",
        ),
        (
            resident.kept_bytes,
            grey,
            "kept",
            "The heap's free memory and records, and blocks from while tracking was off",
        ),
        (
            resident.tracker_bytes,
            grey.gamma_multiply(0.55),
            "tracker and panel",
            "Their records, and the debug information that names sites",
        ),
        (
            resident.outside_bytes,
            grey.gamma_multiply(0.25),
            "outside the heap",
            "Code, stacks, drivers, and what the program maps itself",
        ),
    ];
    let (_, bar) = ui.allocate_space(vec2(ui.available_width(), 6.0));
    let mut left = bar.left();
    for (bytes, colour, ..) in parts {
        let right = left + bar.width() * bytes as f32 / resident.resident_bytes.max(1) as f32;
        ui.painter().rect_filled(
            Rect::from_x_y_ranges(left..=right, bar.y_range()),
            0.0,
            colour,
        );
        left = right;
    }
    ui.horizontal_wrapped(|ui| {
        ui.label("Resident:");
        for (bytes, colour, name, meaning) in parts {
            key(ui, colour, &format!("{} {name}", Size(bytes))).on_hover_text(meaning);
        }
    });
}
