//! What the panel needs of a toolkit: a few controls, and areas to paint in.

/// Red, green, blue and opacity. The colours are not multiplied by the opacity.
#[derive(Clone, Copy)]
pub struct Colour(pub [u8; 4]);

impl Colour {
    pub(crate) fn faded(self, opacity: f32) -> Self {
        let [red, green, blue, alpha] = self.0;
        Self([red, green, blue, (f32::from(alpha) * opacity) as u8])
    }
}

/// The editor's colours and sizes.
#[derive(Clone, Copy)]
pub struct Theme {
    pub text: Colour,
    pub strong: Colour,
    pub warning: Colour,
    pub error: Colour,
    /// What lies behind a chart.
    pub plot: Colour,
    pub rule: Colour,
    pub hovered: Colour,
    pub chosen: Colour,
    pub text_height: f32,
    /// What a list's scroll bar covers of its rows.
    pub scroll_bar: f32,
}

impl Theme {
    /// The height of a table's row. Other heights are multiples of it, and so follow the font.
    pub(crate) fn line(&self) -> f32 {
        self.text_height + 5.0
    }
}

/// In the toolkit's screen coordinates, where y grows downwards.
#[derive(Clone, Copy)]
pub struct Rect {
    pub left: f32,
    pub top: f32,
    pub right: f32,
    pub bottom: f32,
}

impl Rect {
    pub(crate) fn width(self) -> f32 {
        self.right - self.left
    }

    pub(crate) fn height(self) -> f32 {
        self.bottom - self.top
    }

    pub(crate) fn with_x(self, left: f32, right: f32) -> Self {
        Self {
            left,
            right,
            ..self
        }
    }

    pub(crate) fn with_y(self, top: f32, bottom: f32) -> Self {
        Self {
            top,
            bottom,
            ..self
        }
    }

    pub(crate) fn shrunk(self, x: f32, y: f32) -> Self {
        (self.with_x(self.left + x, self.right - x)).with_y(self.top + y, self.bottom - y)
    }

    pub(crate) fn contains(self, [x, y]: [f32; 2]) -> bool {
        (self.left..=self.right).contains(&x) && (self.top..=self.bottom).contains(&y)
    }
}

/// A place to paint in, which is in sight.
pub struct Area {
    pub rect: Rect,
    /// Where the pointer is, if it is over the area.
    pub pointer: Option<[f32; 2]>,
    pub has_focus: bool,
    pub is_clicked: bool,
}

#[derive(Clone, Copy)]
pub enum Layout {
    /// Left to right, and on to the next line when one is full.
    Row,
    /// Top to bottom. Its items may come and go without changing the identity of those after it.
    Group,
    /// Beside the pointer, and only while that is over the last control or area.
    Tooltip,
}

#[derive(Clone, Copy)]
pub enum Style {
    Wrapped,
    /// One line, cut to fit.
    Line,
    /// Lines that scroll, in the room that is left.
    Code,
}

#[derive(Clone, Copy)]
pub enum Control {
    Button { is_enabled: bool },
    Choice { is_chosen: bool },
    Checkbox { is_checked: bool },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Align {
    Left,
    Right,
    /// On the left, and in larger letters if the toolkit has them.
    Heading,
}

/// Rows of one height with no space between, which scroll.
#[derive(Clone, Copy)]
pub struct List<'a> {
    /// It is not shown, and tells this list from the others.
    pub name: &'a str,
    pub rows: usize,
    pub row_height: f32,
    pub max_height: f32,
}

/// An immediate-mode toolkit. The labels of controls and the names of lists are the panel's own
/// words. Any other text may be the user's, and must be shown as it is.
pub trait View {
    fn theme(&self) -> Theme;
    /// The width and height that are left.
    fn room(&mut self) -> [f32; 2];
    fn text_width(&mut self, text: &str) -> f32;

    fn nest(&mut self, layout: Layout, contents: &mut dyn FnMut(&mut dyn View));
    /// Calls `row` for the rows in sight.
    fn list(&mut self, list: List<'_>, row: &mut dyn FnMut(&mut dyn View, usize));
    fn separator(&mut self);
    fn text(&mut self, style: Style, text: &str, colour: Colour);
    /// Says whether it was clicked.
    fn control(&mut self, control: Control, label: &str) -> bool;
    fn text_field(&mut self, label: &str, text: &mut String);
    /// Puts text on the clipboard.
    fn copy(&mut self, text: &str);

    /// Takes up room. An area that can be clicked has a number that no other in its list has.
    /// `words` gives what a screen reader should say, if anything.
    fn area(
        &mut self,
        size: [f32; 2],
        number: Option<usize>,
        words: &dyn Fn() -> String,
    ) -> Option<Area>;
    fn fill(&mut self, rects: &[(Rect, Colour)]);
    /// Fills between two lines. Each point is an x with its lower and its upper y.
    fn band(&mut self, points: &[[f32; 3]], colour: Colour);
    /// Paints one line in the middle of `rect`'s height, cut to fit. Says whether it was cut.
    fn paint_text(&mut self, rect: Rect, align: Align, text: &str, colour: Colour) -> bool;
}
