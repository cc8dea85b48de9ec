//! Passes the panel's drawing on to a toolkit in C.

use std::ffi::{CStr, c_char};

use larder_panel::{Align, Area, Colour, Control, Layout, List, Rect, Style, Theme, View};

use super::toolkit::*;

/// The longest path that can be typed.
const FIELD_BYTES: usize = 4096;

pub(super) struct ToolkitView<'a> {
    toolkit: &'a larder_toolkit,
    /// The text that was last lent to it.
    text: Vec<u8>,
}

/// Calls one of the toolkit's functions. Each pointer is to as much as that function is declared to use.
macro_rules! call {
    ($view:ident.$function:ident($($argument:expr),*)) => {
        // SAFETY: the caller of `new` vouches for the function and its context.
        unsafe { ($view.toolkit.$function)($view.toolkit.context, $($argument),*) }
    };
}

impl<'a> ToolkitView<'a> {
    /// # Safety
    ///
    /// The toolkit's functions do as they are declared, given its context.
    pub(super) unsafe fn new(toolkit: &'a larder_toolkit) -> Self {
        let text = Vec::new();
        Self { toolkit, text }
    }

    /// A C string that lasts until the next one. A name cannot break a line, or end the text early.
    fn lend_line(&mut self, text: &str) -> *const c_char {
        self.lend(text, |byte| byte < b' ')
    }

    fn lend_lines(&mut self, text: &str) -> *const c_char {
        self.lend(text, |byte| byte == 0)
    }

    fn lend(&mut self, text: &str, is_blanked: impl Fn(u8) -> bool) -> *const c_char {
        self.text.clear();
        (self.text).extend(
            text.bytes()
                .map(|it| if is_blanked(it) { b' ' } else { it }),
        );
        self.text.push(0);
        self.text.as_ptr().cast()
    }
}

fn packed(colour: Colour) -> u32 {
    u32::from_le_bytes(colour.0)
}

fn c_rect(
    Rect {
        left,
        top,
        right,
        bottom,
    }: Rect,
) -> larder_rect {
    larder_rect {
        left,
        top,
        right,
        bottom,
    }
}

impl View for ToolkitView<'_> {
    fn theme(&self) -> Theme {
        let (toolkit, colour) = (self.toolkit, |packed: u32| Colour(packed.to_le_bytes()));
        Theme {
            text: colour(toolkit.text_colour),
            strong: colour(toolkit.strong_colour),
            warning: colour(toolkit.warning_colour),
            error: colour(toolkit.error_colour),
            plot: colour(toolkit.plot_colour),
            rule: colour(toolkit.rule_colour),
            hovered: colour(toolkit.hovered_colour),
            chosen: colour(toolkit.chosen_colour),
            text_height: toolkit.text_height,
            scroll_bar: toolkit.scroll_bar_width,
        }
    }

    fn room(&mut self) -> [f32; 2] {
        let mut size = [0.0; 2];
        call!(self.room(size.as_mut_ptr()));
        size
    }

    fn text_width(&mut self, text: &str) -> f32 {
        let text = self.lend_line(text);
        call!(self.text_width(text))
    }

    fn nest(&mut self, layout: Layout, contents: &mut dyn FnMut(&mut dyn View)) {
        let layout = match layout {
            Layout::Row => LARDER_ITEM_ROW,
            Layout::Tooltip => LARDER_ITEM_TOOLTIP,
            // Dear ImGui knows a control by its label, wherever it stands.
            Layout::Group => return contents(self),
        };
        if call!(self.begin(layout)) {
            contents(self);
            call!(self.end(layout));
        }
    }

    fn list(&mut self, list: List<'_>, row: &mut dyn FnMut(&mut dyn View, usize)) {
        let (name, mut in_sight) = (self.lend_line(list.name), [0; 2]);
        let List {
            rows,
            row_height,
            max_height,
            ..
        } = list;
        call!(self.begin_list(name, rows, row_height, max_height, in_sight.as_mut_ptr()));
        (in_sight[0]..in_sight[1].min(rows)).for_each(|index| row(self, index));
        call!(self.end(LARDER_ITEM_LIST));
    }

    fn separator(&mut self) {
        call!(self.separator());
    }

    fn text(&mut self, style: Style, text: &str, colour: Colour) {
        let (style, text) = match style {
            Style::Wrapped => (LARDER_ITEM_TEXT, self.lend_line(text)),
            Style::Line => (LARDER_ITEM_LINE, self.lend_line(text)),
            Style::Code => (LARDER_ITEM_CODE, self.lend_lines(text)),
        };
        call!(self.text(style, text, packed(colour)));
    }

    fn control(&mut self, control: Control, label: &str) -> bool {
        let (control, state) = match control {
            Control::Button { is_enabled } => (LARDER_ITEM_BUTTON, is_enabled),
            Control::Choice { is_chosen } => (LARDER_ITEM_CHOICE, is_chosen),
            Control::Checkbox { is_checked } => (LARDER_ITEM_CHECKBOX, is_checked),
        };
        let label = self.lend_line(label);
        call!(self.control(control, label, state))
    }

    fn text_field(&mut self, label: &str, text: &mut String) {
        let mut buffer = [0; FIELD_BYTES];
        let kept = text.floor_char_boundary(FIELD_BYTES - 1);
        buffer[..kept].copy_from_slice(&text.as_bytes()[..kept]);
        let label = self.lend_line(label);
        if call!(self.text_field(label, buffer.as_mut_ptr().cast(), FIELD_BYTES))
            && let Ok(typed) = CStr::from_bytes_until_nul(&buffer)
        {
            *text = typed.to_string_lossy().into();
        }
    }

    fn copy(&mut self, text: &str) {
        let text = self.lend_lines(text);
        call!(self.copy(text));
    }

    fn area(
        &mut self,
        [width, height]: [f32; 2],
        number: Option<usize>,
        _: &dyn Fn() -> String,
    ) -> Option<Area> {
        let (number, mut area) = (number.map_or(-1, |it| it as i32), larder_area::default());
        let is_in_sight = call!(self.area(width, height, number, &mut area));
        let larder_rect {
            left,
            top,
            right,
            bottom,
        } = area.rect;
        is_in_sight.then_some(Area {
            rect: Rect {
                left,
                top,
                right,
                bottom,
            },
            pointer: area.is_hovered.then_some(area.pointer),
            has_focus: area.has_focus,
            is_clicked: area.is_clicked,
        })
    }

    fn fill(&mut self, rects: &[(Rect, Colour)]) {
        let patches = Vec::from_iter(rects.iter().map(|&(rect, colour)| larder_patch {
            rect: c_rect(rect),
            colour: packed(colour),
        }));
        call!(self.fill(patches.as_ptr(), patches.len()));
    }

    fn band(&mut self, points: &[[f32; 3]], colour: Colour) {
        call!(self.band(points.as_ptr().cast(), points.len(), packed(colour)));
    }

    fn paint_text(&mut self, rect: Rect, align: Align, text: &str, colour: Colour) -> bool {
        let (is_on_right, text) = (align == Align::Right, self.lend_line(text));
        call!(self.paint_text(&c_rect(rect), is_on_right, text, packed(colour)))
    }
}
