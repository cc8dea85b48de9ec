//! The panel's controls and painting, in egui.

use egui::text::{LayoutJob, TextWrapping};
use egui::{
    Align2, Button, Color32, Label, Mesh, Response, RichText, Role, ScrollArea, Sense, TextEdit,
    TextStyle, Ui, WidgetInfo, pos2,
};
use larder_panel::{Align, Area, Colour, Control, Layout, List, Rect, Style, Theme, View};

pub(crate) struct EguiView<'a> {
    ui: &'a mut Ui,
    theme: Theme,
    /// What a tooltip would belong to.
    last: Option<Response>,
}

impl<'a> EguiView<'a> {
    pub(crate) fn new(ui: &'a mut Ui) -> Self {
        let (visuals, colour) = (ui.visuals(), |it: Color32| {
            Colour(it.to_srgba_unmultiplied())
        });
        let theme = Theme {
            text: colour(visuals.text_color()),
            strong: colour(visuals.strong_text_color()),
            warning: colour(visuals.warn_fg_color),
            error: colour(visuals.error_fg_color),
            plot: colour(visuals.extreme_bg_color),
            rule: colour(visuals.widgets.noninteractive.bg_stroke.color),
            hovered: colour(visuals.widgets.hovered.weak_bg_fill),
            chosen: colour(visuals.selection.bg_fill),
            text_height: ui.text_style_height(&TextStyle::Body),
            scroll_bar: 8.0,
        };
        Self::with_theme(ui, theme)
    }

    fn with_theme(ui: &'a mut Ui, theme: Theme) -> Self {
        Self {
            ui,
            theme,
            last: None,
        }
    }
}

fn color32(Colour([red, green, blue, opacity]): Colour) -> Color32 {
    Color32::from_rgba_unmultiplied(red, green, blue, opacity)
}

fn egui_rect(rect: Rect) -> egui::Rect {
    egui::Rect::from_x_y_ranges(rect.left..=rect.right, rect.top..=rect.bottom)
}

impl View for EguiView<'_> {
    fn theme(&self) -> Theme {
        self.theme
    }

    fn room(&mut self) -> [f32; 2] {
        self.ui.available_size().into()
    }

    fn text_width(&mut self, text: &str) -> f32 {
        let font = TextStyle::Body.resolve(self.ui.style());
        let job = LayoutJob::simple_singleline(text.into(), font, color32(self.theme.text));
        self.ui.painter().layout_job(job).size().x
    }

    fn nest(&mut self, layout: Layout, contents: &mut dyn FnMut(&mut dyn View)) {
        let theme = self.theme;
        let contents = |ui: &mut Ui| contents(&mut EguiView::with_theme(ui, theme));
        match layout {
            Layout::Row => _ = self.ui.horizontal_wrapped(contents),
            Layout::Group => _ = self.ui.scope(contents),
            Layout::Tooltip => _ = (self.last.take()).map(|it| it.on_hover_ui_at_pointer(contents)),
        }
    }

    fn list(&mut self, list: List<'_>, row: &mut dyn FnMut(&mut dyn View, usize)) {
        let area = ScrollArea::vertical()
            .max_height(list.max_height)
            .min_scrolled_height(list.row_height)
            .auto_shrink([false, true]);
        self.ui.push_id(list.name, |ui| {
            ui.spacing_mut().item_spacing.y = 0.0;
            area.show_rows(ui, list.row_height, list.rows, |ui, in_sight| {
                let mut view = EguiView::with_theme(ui, self.theme);
                in_sight.for_each(|index| row(&mut view, index));
            });
        });
    }

    fn separator(&mut self) {
        self.ui.separator();
    }

    fn text(&mut self, style: Style, text: &str, colour: Colour) {
        let text = RichText::new(text).color(color32(colour));
        self.last = Some(match style {
            Style::Wrapped => self.ui.label(text),
            Style::Line => self.ui.add(Label::new(text).truncate()),
            Style::Code => {
                let area = ScrollArea::both().id_salt("code").min_scrolled_height(0.0);
                let code = |ui: &mut Ui| ui.add(Label::new(text.monospace()).extend());
                area.auto_shrink([false, true]).show(self.ui, code).inner
            }
        });
    }

    fn control(&mut self, control: Control, label: &str) -> bool {
        let response = match control {
            Control::Button { is_enabled } => self.ui.add_enabled(is_enabled, Button::new(label)),
            Control::Choice { is_chosen } => self.ui.selectable_label(is_chosen, label),
            Control::Checkbox { mut is_checked } => self.ui.checkbox(&mut is_checked, label),
        };
        self.last.insert(response).clicked()
    }

    fn text_field(&mut self, label: &str, text: &mut String) {
        let label = self.ui.label(label);
        (self.ui.add(TextEdit::singleline(text).desired_width(140.0))).labelled_by(label.id);
    }

    fn copy(&mut self, text: &str) {
        self.ui.ctx().copy_text(text.into());
    }

    fn area(
        &mut self,
        size: [f32; 2],
        number: Option<usize>,
        words: &dyn Fn() -> String,
    ) -> Option<Area> {
        let (id, rect) = self.ui.allocate_space(size.into());
        self.last = None;
        if !self.ui.is_rect_visible(rect) {
            return None;
        }
        let (id, role, sense) = match number {
            Some(number) => (
                self.ui.make_persistent_id(number),
                Role::Button,
                Sense::click(),
            ),
            None => (id, Role::Label, Sense::hover()),
        };
        let response = self.last.insert(self.ui.interact(rect, id, sense));
        response.widget_info(|| WidgetInfo::labeled(role, true, words()));
        Some(Area {
            rect: Rect {
                left: rect.left(),
                top: rect.top(),
                right: rect.right(),
                bottom: rect.bottom(),
            },
            pointer: response.hover_pos().map(Into::into),
            has_focus: response.has_focus(),
            is_clicked: response.clicked(),
        })
    }

    fn fill(&mut self, rects: &[(Rect, Colour)]) {
        let mut mesh = Mesh::default();
        mesh.reserve_vertices(4 * rects.len());
        mesh.reserve_triangles(2 * rects.len());
        for &(rect, colour) in rects {
            mesh.add_colored_rect(egui_rect(rect), color32(colour));
        }
        self.ui.painter().add(mesh);
    }

    fn band(&mut self, points: &[[f32; 3]], colour: Colour) {
        let (mut mesh, colour) = (Mesh::default(), color32(colour));
        mesh.reserve_vertices(2 * points.len());
        mesh.reserve_triangles(2 * points.len());
        for &[x, low, high] in points {
            let next = mesh.vertices.len() as u32;
            mesh.colored_vertex(pos2(x, low), colour);
            mesh.colored_vertex(pos2(x, high), colour);
            if next > 0 {
                mesh.add_triangle(next - 2, next - 1, next);
                mesh.add_triangle(next - 1, next, next + 1);
            }
        }
        self.ui.painter().add(mesh);
    }

    fn paint_text(&mut self, rect: Rect, align: Align, text: &str, colour: Colour) -> bool {
        if text.is_empty() {
            return false;
        }
        let (style, anchor) = match align {
            Align::Left => (TextStyle::Body, Align2::LEFT_CENTER),
            Align::Right => (TextStyle::Body, Align2::RIGHT_CENTER),
            Align::Heading => (TextStyle::Heading, Align2::LEFT_CENTER),
        };
        let (font, rect, colour) = (
            style.resolve(self.ui.style()),
            egui_rect(rect),
            color32(colour),
        );
        let mut job = LayoutJob::simple_singleline(text.into(), font, colour);
        job.wrap = TextWrapping::truncate_at_width(rect.width());
        let galley = self.ui.painter().layout_job(job);
        let (place, is_cut) = (
            anchor.align_size_within_rect(galley.size(), rect),
            galley.elided,
        );
        self.ui.painter().galley(place.min, galley, colour);
        is_cut
    }
}
