//! The history, and the categories against their budgets.

use super::chart;
use super::table::Table;
use crate::model::Kind;
use crate::model::history::Span;
use crate::model::sampler::Live;
use crate::view::View;

/// Returns the category whose row was clicked.
pub(crate) fn show(view: &mut dyn View, live: &Live, span: &mut Span) -> Option<usize> {
    view.row(|view| {
        view.label("Live bytes in the last");
        for (choice, name) in Span::ALL {
            view.choice(span, choice, name);
        }
    });
    let line = view.theme().line();
    let height = (view.room()[1] * 0.5).min(14.0 * line).max(7.0 * line);
    chart::show(view, live, height);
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
    live.categories[table.show(view, 1.0)?].branch
}
