//! A table that lays out only the rows in sight, and drops its last columns when it is narrow.

use super::{BANDS, SWATCH, swatch};
use crate::model::history::{self, Colours};
use crate::model::{Column, Kind, Row};
use crate::view::{Align, List, Rect, View};

/// Widths are in units that follow the editor's font.
const NARROWEST_NAME: f32 = 6.0;
const PADDING: f32 = 5.0;

pub(super) struct Table<'a> {
    pub(super) columns: &'a [Column<'a>],
    pub(super) rows: &'a [Row],
    pub(super) coloured: &'a Colours,
    pub(super) chosen: Option<usize>,
}

impl Table<'_> {
    fn widths(&self, mut rest: f32, unit: f32) -> Vec<f32> {
        let mut widths = vec![0.0];
        for (index, (.., units)) in self.columns.iter().enumerate().skip(1) {
            if index > 1 && rest - units * unit < NARROWEST_NAME * unit {
                break;
            }
            rest -= units * unit;
            widths.push(units * unit);
        }
        widths[0] = rest.max(unit);
        widths
    }

    fn cells(&self, row: Rect, widths: &[f32]) -> impl Iterator<Item = (Rect, Kind, Align)> {
        (widths.iter().zip(self.columns)).scan(row.left, move |left, (width, &(_, kind, _))| {
            let cell = row.with_x(*left, *left + width);
            *left += width;
            let align = match kind {
                Kind::Text => Align::Left,
                Kind::Figure | Kind::Bar => Align::Right,
            };
            Some((cell.shrunk(PADDING, 0.0), kind, align))
        })
    }

    /// Takes at most this share of the height that is left. Returns the row that was clicked.
    pub(super) fn show(&self, view: &mut dyn View, share: f32) -> Option<usize> {
        let (theme, [width, _]) = (view.theme(), view.room());
        let (widths, line) = (
            self.widths(width - theme.scroll_bar, view.unit()),
            theme.line(),
        );
        if let Some(head) = view.area([width, line], None, &String::new) {
            for ((cell, _, align), (title, ..)) in self.cells(head.rect, &widths).zip(self.columns)
            {
                view.paint_text(cell, align, title, theme.strong);
            }
        }
        let list = List {
            name: self.columns[0].0,
            rows: self.rows.len(),
            row_height: line,
            max_height: (view.room()[1] * share).max(2.0 * line),
        };
        let mut clicked = None;
        view.list(list, &mut |view, index| {
            if self.row(view, index, &widths) {
                clicked = Some(index);
            }
        });
        clicked
    }

    fn row(&self, view: &mut dyn View, index: usize, widths: &[f32]) -> bool {
        let (row, theme) = (&self.rows[index], view.theme());
        let number = (!row.details.is_empty() || row.branch.is_some()).then_some(index);
        let words = || {
            let filled = (row.cells.iter().map(String::as_str)).filter(|it| !it.is_empty());
            Vec::from_iter(filled).join("; ")
        };
        let size = [view.room()[0], theme.line()];
        let Some(area) = view.area(size, number, &words) else {
            return false;
        };
        let is_chosen = self.chosen == Some(index);
        if is_chosen {
            view.fill(&[(area.rect, theme.chosen)]);
        } else if number.is_some() && (area.pointer.is_some() || area.has_focus) {
            view.fill(&[(area.rect, theme.hovered)]);
        } else if index.is_multiple_of(2) {
            view.fill(&[(area.rect, theme.strong.faded(0.03))]);
        }
        let (ink, fill) = match (row.is_alarming, is_chosen) {
            (true, _) => (theme.strong, theme.error),
            (_, true) => (theme.strong, BANDS[0]),
            _ => (theme.strong.faded(0.75), BANDS[0]),
        };
        let cells = self.cells(area.rect, widths).zip(&row.cells);
        for (column, ((mut cell, kind, align), text)) in cells.enumerate() {
            if let (0, Some(category)) = (column, row.category) {
                cell.left += (row.depth as f32 * (SWATCH + PADDING)).min(cell.width() / 2.0);
                view.fill(&[(swatch(cell), BANDS[history::band(self.coloured, category)])]);
                cell.left += SWATCH + PADDING;
            }
            if let (Kind::Bar, Some(share)) = (kind, row.share) {
                let bar = cell.shrunk(-3.0, 2.0);
                let filled = bar.with_x(bar.left, bar.left + bar.width() * share.min(1.0));
                view.fill(&[(bar, fill.faded(0.1)), (filled, fill.faded(0.4))]);
            }
            let is_cut = view.paint_text(cell, align, text, ink);
            if is_cut && area.pointer.is_some_and(|it| cell.contains(it)) {
                view.hint(text);
            }
        }
        area.is_clicked
    }
}
