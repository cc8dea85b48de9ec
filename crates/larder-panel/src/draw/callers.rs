//! The two tabs that list callers: the top sites, and the changes since the baseline.

use larder::track::{self, Level};
use larder_capture::Rank;

use super::table::Table;
use crate::model::sampler::Live;
use crate::model::sites::{Comparison, Order, Ranking};
use crate::model::{Kind, Row};
use crate::view::{Style, View};

pub(crate) const READING: &str = "Reading the program's names...";
const NO_STACKS: &str = "Choose Sampled or Full above to record where new blocks come from.";

/// The row whose details are shown. It stays when it moves, or leaves the ranking.
#[derive(Default)]
pub(crate) struct Chosen(Option<Row>);

impl Chosen {
    fn is(&self, row: &Row) -> bool {
        // A caller's name, place and category. Other rows have their figures there.
        let key = |row: &'_ Row| {
            if row.cells.len() > 4 {
                &[0, 2, 3][..]
            } else {
                &[0]
            }
        };
        let is_same = |it: &Row| {
            key(row)
                .iter()
                .all(|&cell| it.cells.get(cell) == row.cells.get(cell))
        };
        self.0.as_ref().is_some_and(is_same)
    }

    /// Of rows that look alike, the one with the same details.
    pub(super) fn among(&self, rows: &[Row]) -> Option<usize> {
        let chosen = self.0.as_ref()?;
        let alike = rows.iter().enumerate().filter(|(_, row)| self.is(row));
        Some(
            alike
                .min_by_key(|(_, row)| row.details != chosen.details)?
                .0,
        )
    }

    pub(super) fn is_some(&self) -> bool {
        self.0.is_some()
    }
}

/// Shows the chosen row's details, and then takes a click on a row into account.
pub(super) fn details(view: &mut dyn View, chosen: &mut Chosen, clicked: Option<&Row>) {
    if let Some(row) = &chosen.0
        && !stack(view, row)
    {
        chosen.0 = None;
    }
    if let Some(row) = clicked {
        let is_shown = chosen.is(row)
            && chosen
                .0
                .as_ref()
                .is_some_and(|it| it.details == row.details);
        chosen.0 = (!is_shown).then(|| row.clone());
    }
}

fn callers(view: &mut dyn View, live: &Live, rows: &[Row], titles: [&str; 2], chosen: &mut Chosen) {
    let table = Table {
        columns: &[
            ("Caller", Kind::Text, 0.0),
            (titles[0], Kind::Bar, 5.2),
            ("Line", Kind::Text, 6.0),
            ("Category", Kind::Text, 4.8),
            (titles[1], Kind::Figure, 3.8),
        ],
        rows,
        coloured: &live.chart.coloured,
        chosen: chosen.among(rows),
    };
    let share = if chosen.0.is_some() { 0.55 } else { 1.0 };
    let clicked = table.show(view, share);
    details(view, chosen, clicked.map(|index| &rows[index]));
}

/// Whole paths would push the line numbers out of sight. They are kept in what is copied.
fn without_folders(calls: &str) -> String {
    let shorten = |call: &str| match call.rsplit_once(" at ") {
        Some((name, path)) => format!(
            "{name} at {}",
            path.rsplit(['/', '\\']).next().unwrap_or(path)
        ),
        None => call.into(),
    };
    Vec::from_iter(calls.lines().map(shorten)).join("\n")
}

/// Returns whether it stays open.
fn stack(view: &mut dyn View, row: &Row) -> bool {
    let (about, calls) = row.details.split_once('\n').unwrap_or((&row.details, ""));
    let mut is_open = true;
    view.separator();
    view.row(|view| {
        is_open = !view.button("Close");
        if !calls.is_empty() && view.button("Copy stack") {
            view.copy(calls);
        }
    });
    view.label(about);
    view.text(Style::Code, &without_folders(calls), view.theme().text);
    is_open
}

pub(crate) fn ranking(
    view: &mut dyn View,
    live: &Live,
    ranking: Option<&Ranking>,
    order: &mut Order,
    chosen: &mut Chosen,
) {
    let rate = format!("Allocs/{}", live.interval.unit());
    // Each with the titles of its two figures.
    let orders = [
        (Order::Total(Rank::LiveBytes), ["Live bytes", "Blocks"]),
        (Order::Total(Rank::LiveBlocks), ["Live blocks", "Live"]),
        (Order::Total(Rank::PeakBytes), ["Peak bytes", "Live"]),
        (Order::Total(Rank::Allocations), ["Allocations", "Live"]),
        (Order::Rate, [&rate, "Live"]),
    ];
    view.row(|view| {
        view.label("Rank by");
        for (choice, [name, _]) in orders {
            view.choice(order, choice, name);
        }
    });
    if track::level() < Level::Sampled {
        view.warn(NO_STACKS);
    }
    let Some(ranking) = ranking else {
        view.label(READING);
        return;
    };
    if !ranking.has_sites {
        view.label("No call stack has been recorded yet.");
    } else if let Some((_, titles)) = orders.iter().find(|(it, _)| *it == ranking.order) {
        view.label(&ranking.note);
        callers(view, live, &ranking.rows, *titles, chosen);
    }
}

pub(crate) fn comparison(
    view: &mut dyn View,
    live: &Live,
    comparison: &Comparison,
    chosen: &mut Chosen,
) {
    if !comparison.warnings.is_empty() {
        view.text(
            Style::Line,
            &comparison.warnings.join("; "),
            view.theme().warning,
        );
    }
    if comparison.categories.is_empty() {
        view.label("Nothing has changed since the baseline.");
        return;
    }
    let table = Table {
        columns: &[
            ("Category", Kind::Text, 0.0),
            ("Change", Kind::Bar, 5.2),
            ("Blocks", Kind::Figure, 6.0),
            ("Allocations", Kind::Figure, 4.8),
            ("Live", Kind::Figure, 3.8),
        ],
        rows: &comparison.categories,
        coloured: &live.chart.coloured,
        chosen: None,
    };
    table.show(view, 0.3);
    view.separator();
    if !comparison.callers.is_empty() {
        callers(
            view,
            live,
            &comparison.callers,
            ["Change", "Blocks"],
            chosen,
        );
    } else if track::level() < Level::Sampled {
        view.label(NO_STACKS);
    } else {
        view.label("No caller's live bytes have changed.");
    }
}
