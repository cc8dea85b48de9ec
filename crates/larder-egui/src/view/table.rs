//! A table that lays out only the rows in sight, and drops its last columns when it is narrow.

use egui::{Align, Rect, Role, ScrollArea, Sense, Ui, WidgetInfo, vec2};

use super::{BANDS, SWATCH, line_height, paint_swatch, paint_text};
use crate::model::Row;
use crate::model::history::{self, Colours};

/// Widths are in line heights, so that they follow the editor's font.
const NARROWEST_NAME: f32 = 6.0;
const PADDING: f32 = 5.0;
/// Room for a scroll bar that floats over the rows.
const MARGIN: f32 = 8.0;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Text,
    Figure,
    /// A figure, over the row's bar.
    Bar,
}

/// A title, a kind and a width. The first column takes what the others leave.
pub(super) type Column<'a> = (&'a str, Kind, f32);

pub(super) struct Table<'a> {
    pub(super) columns: &'a [Column<'a>],
    pub(super) rows: &'a [Row],
    pub(super) coloured: &'a Colours,
    pub(super) chosen: Option<usize>,
}

impl Table<'_> {
    fn widths(&self, mut rest: f32, line: f32) -> Vec<f32> {
        let mut widths = vec![0.0];
        for (index, (.., lines)) in self.columns.iter().enumerate().skip(1) {
            if index > 1 && rest - lines * line < NARROWEST_NAME * line {
                break;
            }
            rest -= lines * line;
            widths.push(lines * line);
        }
        widths[0] = rest.max(line);
        widths
    }

    fn cells(&self, row: Rect, widths: &[f32]) -> impl Iterator<Item = (Rect, Kind, Align)> {
        (widths.iter().zip(self.columns)).scan(row.left(), move |left, (width, &(_, kind, _))| {
            let cell = Rect::from_x_y_ranges(*left..=*left + width, row.y_range());
            *left += width;
            let align = if kind == Kind::Text {
                Align::Min
            } else {
                Align::Max
            };
            Some((cell.shrink2(vec2(PADDING, 0.0)), kind, align))
        })
    }

    /// Returns the row that was clicked.
    pub(super) fn show(&self, ui: &mut Ui, height: f32) -> Option<usize> {
        let size = vec2(ui.available_width(), line_height(ui));
        let widths = self.widths(size.x - MARGIN, size.y);
        let mut clicked = None;
        ui.scope(|ui| {
            ui.spacing_mut().item_spacing.y = 0.0;
            let (_, head) = ui.allocate_space(size);
            for ((cell, _, align), (title, ..)) in self.cells(head, &widths).zip(self.columns) {
                paint_text(ui, cell, align, title, ui.visuals().strong_text_color());
            }
            ScrollArea::vertical()
                .id_salt(self.columns[0].0)
                .max_height(height - size.y)
                .min_scrolled_height(size.y)
                .auto_shrink([false, true])
                .show_rows(ui, size.y, self.rows.len(), |ui, in_sight| {
                    for index in in_sight {
                        let (_, rect) = ui.allocate_space(vec2(ui.available_width(), size.y));
                        if ui.is_rect_visible(rect) && self.row(ui, rect, index, &widths) {
                            clicked = Some(index);
                        }
                    }
                });
        });
        clicked
    }

    fn row(&self, ui: &Ui, rect: Rect, index: usize, widths: &[f32]) -> bool {
        let (row, visuals, painter) = (&self.rows[index], ui.visuals(), ui.painter());
        let (role, sense) = match row.details.is_empty() {
            true => (Role::Label, Sense::hover()),
            false => (Role::Button, Sense::click()),
        };
        let response = ui.interact(
            rect,
            ui.make_persistent_id((self.columns[0].0, index)),
            sense,
        );
        response.widget_info(|| {
            let filled = row
                .cells
                .iter()
                .map(String::as_str)
                .filter(|it| !it.is_empty());
            WidgetInfo::labeled(role, true, Vec::from_iter(filled).join("; "))
        });
        let is_chosen = self.chosen == Some(index);
        if is_chosen {
            painter.rect_filled(rect, 0.0, visuals.selection.bg_fill);
        } else if sense.senses_click() && (response.hovered() || response.has_focus()) {
            painter.rect_filled(rect, 0.0, visuals.widgets.hovered.weak_bg_fill);
        } else if index.is_multiple_of(2) {
            painter.rect_filled(rect, 0.0, visuals.faint_bg_color);
        }
        let (ink, fill) = match (row.is_alarming, is_chosen) {
            (true, _) => (visuals.strong_text_color(), visuals.error_fg_color),
            (_, true) => (visuals.strong_text_color(), BANDS[0]),
            _ => (visuals.widgets.inactive.text_color(), BANDS[0]),
        };
        let mut cut_text = None;
        for (column, ((mut cell, kind, align), text)) in
            self.cells(rect, widths).zip(&row.cells).enumerate()
        {
            if let (0, Some(category)) = (column, row.category) {
                paint_swatch(ui, cell, BANDS[history::band(self.coloured, category)]);
                cell.min.x += SWATCH + PADDING;
            }
            if let (Kind::Bar, Some(share)) = (kind, row.share) {
                let mut bar = cell.expand2(vec2(3.0, -2.0));
                painter.rect_filled(bar, 0.0, fill.gamma_multiply(0.1));
                bar.set_width(bar.width() * share.min(1.0));
                painter.rect_filled(bar, 0.0, fill.gamma_multiply(0.4));
            }
            if paint_text(ui, cell, align, text, ink)
                && response.hover_pos().is_some_and(|it| cell.contains(it))
            {
                cut_text = Some(text);
            }
        }
        let is_clicked = response.clicked();
        if let Some(text) = cut_text {
            response.on_hover_text_at_pointer(text);
        }
        is_clicked
    }
}
