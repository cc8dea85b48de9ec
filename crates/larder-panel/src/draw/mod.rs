//! Drawing. Its cost depends on what is in sight, and not on how much there is.

pub(crate) mod callers;
mod chart;
pub(crate) mod overview;
pub(crate) mod pools;
pub(crate) mod sheet;
mod table;
pub(crate) mod totals;

use crate::model::history::COLOURS;
use crate::view::{Align, Colour, Control, Layout, Rect, Style, View};

/// They stand out on both light and dark. The last is for all other categories.
const BANDS: [Colour; COLOURS + 1] = [
    Colour([66, 135, 214, 255]),
    Colour([232, 150, 48, 255]),
    Colour([58, 168, 130, 255]),
    Colour([160, 116, 212, 255]),
    Colour([216, 112, 160, 255]),
    Colour([98, 192, 218, 255]),
    Colour([184, 180, 62, 255]),
    Colour([160, 112, 78, 255]),
    Colour([134, 140, 148, 255]),
];
const SWATCH: f32 = 10.0;

impl dyn View + '_ {
    pub(crate) fn row(&mut self, mut contents: impl FnMut(&mut dyn View)) {
        self.nest(Layout::Row, &mut contents);
    }

    pub(crate) fn label(&mut self, text: &str) {
        self.text(Style::Wrapped, text, self.theme().text);
    }

    pub(crate) fn strong(&mut self, text: &str) {
        self.text(Style::Wrapped, text, self.theme().strong);
    }

    fn warn(&mut self, text: &str) {
        self.text(Style::Wrapped, text, self.theme().warning);
    }

    /// Explains the last control or area.
    pub(crate) fn hint(&mut self, text: &str) {
        self.nest(Layout::Tooltip, &mut |view| view.label(text));
    }

    pub(crate) fn button(&mut self, label: &str) -> bool {
        self.control(Control::Button { is_enabled: true }, label)
    }

    /// Sets `value` to `choice` when it is clicked.
    pub(crate) fn choice<T: PartialEq>(&mut self, value: &mut T, choice: T, label: &str) {
        let is_chosen = *value == choice;
        if self.control(Control::Choice { is_chosen }, label) {
            *value = choice;
        }
    }

    /// An entry of a legend. Its two parts wrap together.
    fn key(&mut self, colour: Colour, text: &str) {
        let (theme, indent) = (self.theme(), SWATCH + 4.0);
        let size = [indent + self.text_width(text) + 1.0, theme.text_height];
        if let Some(area) = self.area(size, None, &|| text.into()) {
            let rect = area.rect;
            self.fill(&[(swatch(rect), colour)]);
            let rest = rect.with_x(rect.left + indent, rect.right);
            self.paint_text(rest, Align::Left, text, theme.text);
        }
    }

    /// What columns' widths are multiples of: a line's height, or more if the font is a wide one.
    fn unit(&mut self) -> f32 {
        (self.text_width("Allocs/second") / 4.1).max(self.theme().line())
    }
}

/// The square at the start of a line.
fn swatch(line: Rect) -> Rect {
    (line.with_x(line.left, line.left + SWATCH)).shrunk(0.0, (line.height() - SWATCH) / 2.0)
}
