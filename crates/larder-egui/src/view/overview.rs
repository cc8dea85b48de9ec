//! The history, and the categories against their budgets.

use egui::Ui;

use super::table::{Kind, Table};
use super::{chart, line_height};
use crate::model::history::Span;
use crate::model::sampler::Live;

pub(crate) fn show(ui: &mut Ui, live: &Live, span: &mut Span) {
    ui.horizontal_wrapped(|ui| {
        ui.label("Live bytes in the last");
        for (choice, name) in Span::ALL {
            ui.selectable_value(span, choice, name);
        }
    });
    let line = line_height(ui);
    chart::show(
        ui,
        live,
        (ui.available_height() * 0.5).clamp(7.0 * line, 14.0 * line),
    );
    let rate = format!("Allocs/{}", live.interval.unit());
    let table = Table {
        columns: &[
            ("Category", Kind::Text, 0.0),
            ("Live", Kind::Figure, 3.8),
            ("Budget", Kind::Bar, 8.0),
            (&rate, Kind::Figure, 4.8),
            ("Peak", Kind::Figure, 3.8),
            ("Blocks", Kind::Figure, 3.8),
        ],
        rows: &live.categories,
        coloured: &live.chart.coloured,
        chosen: None,
    };
    table.show(ui, ui.available_height());
}
