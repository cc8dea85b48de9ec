//! The tabs that show a part of a capture's report.

use super::callers::{self, Chosen};
use super::table::Table;
use crate::model::sampler::Live;
use crate::model::sheets::Sheet;
use crate::view::{Style, View};

pub(crate) fn show(view: &mut dyn View, live: &Live, sheet: &Sheet, chosen: &mut Chosen) {
    view.label(&sheet.summary);
    if !sheet.warnings.is_empty() {
        view.text(Style::Line, &sheet.warnings, view.theme().warning);
        view.hint(&sheet.warnings);
    }
    let mut clicked = None;
    for (place, (columns, rows)) in sheet.tables.iter().enumerate() {
        let table = Table {
            columns,
            rows,
            coloured: &live.chart.coloured,
            chosen: chosen.among(rows),
        };
        let later = sheet.tables.len() - place + usize::from(chosen.is_some());
        if let Some(index) = table.show(view, 1.0 / later as f32) {
            clicked = Some(&rows[index]);
        }
    }
    callers::details(view, chosen, clicked);
}
