//! The history, and the categories against their budgets.

use super::chart;
use super::table::{Kind, Table};
use crate::model::history::Span;
use crate::model::sampler::Live;
use crate::view::View;

pub(crate) fn show(view: &mut dyn View, live: &Live, span: &mut Span) {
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
    table.show(view, 1.0);
}
