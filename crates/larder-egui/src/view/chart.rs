//! The history: live bytes stacked by category, and the rate of allocation beneath.

use egui::{Align, Color32, Mesh, Rect, Sense, Ui, pos2, vec2};
use larder_capture::units::Size;

use super::{BANDS, describe, key, line_height, paint_text};
use crate::model::history::{COLOURS, Point};
use crate::model::sampler::Live;
use crate::model::words;

/// The least of 1, 1.5, 2, 3, 4, 6 and so on that holds `value`, so that an axis seldom changes.
fn binary_ceiling(value: u64) -> u64 {
    let power = value.max(1024).next_power_of_two();
    if value <= power / 4 * 3 {
        power / 4 * 3
    } else {
        power
    }
}

/// Likewise of 1, 2, 5, 10 and so on.
fn decimal_ceiling(value: f32) -> f32 {
    let power = 10f32.powf(value.max(1.0).log10().floor());
    let mut steps = [1.0, 2.0, 5.0].into_iter().map(|step| step * power);
    steps.find(|&step| step >= value).unwrap_or(10.0 * power)
}

/// Fills between two heights, from 0 to 1, at each point.
fn add_band(
    mesh: &mut Mesh,
    plot: Rect,
    colour: Color32,
    edges: impl ExactSizeIterator<Item = (f32, f32)>,
) {
    let step = plot.width() / (edges.len().max(2) - 1) as f32;
    for (index, (low, high)) in edges.enumerate() {
        let (x, next) = (
            plot.left() + step * index as f32,
            mesh.vertices.len() as u32,
        );
        for share in [low, high] {
            mesh.colored_vertex(pos2(x, plot.bottom() - share * plot.height()), colour);
        }
        if index > 0 {
            mesh.add_triangle(next - 2, next - 1, next);
            mesh.add_triangle(next - 1, next, next + 1);
        }
    }
}

pub(super) fn show(ui: &mut Ui, live: &Live, height: f32) {
    let (points, line) = (&live.chart.points, line_height(ui));
    let (rect, response) =
        ui.allocate_exact_size(vec2(ui.available_width(), height), Sense::hover());
    if !ui.is_rect_visible(rect) {
        return;
    }
    let across = (rect.left() + 3.4 * line).min(rect.right() - 1.0)..=rect.right();
    let (bottom, top) = (rect.bottom() - line, rect.top() + line / 2.0);
    let rates = Rect::from_x_y_ranges(across.clone(), bottom - 2.0 * line..=bottom);
    let bytes = Rect::from_x_y_ranges(across, top..=rates.top() - line);
    let total = |point: &Point| point.bands.iter().sum::<u64>();
    let most_bytes = binary_ceiling(points.iter().map(total).max().unwrap_or(0));
    let most_rate = decimal_ceiling(
        points
            .iter()
            .map(|it| it.allocation_rate)
            .fold(0.0, f32::max),
    );

    let (painter, visuals) = (ui.painter(), ui.visuals());
    let (ink, rule) = (
        visuals.text_color(),
        visuals.widgets.noninteractive.bg_stroke,
    );
    for plot in [bytes, rates] {
        painter.rect_filled(plot, 0.0, visuals.extreme_bg_color);
    }
    for (y, label) in [
        (bytes.top(), Size(most_bytes).to_string()),
        (bytes.center().y, Size(most_bytes / 2).to_string()),
        (bytes.bottom(), "0".into()),
        (rates.top(), words::rate(Some(most_rate.into()))),
        (rates.bottom(), "0".into()),
    ] {
        painter.hline(bytes.x_range(), y, rule);
        let place = Rect::from_x_y_ranges(rect.left()..=bytes.left() - 5.0, y - line..=y + line);
        paint_text(ui, place, Align::Max, &label, ink);
    }

    let (mut mesh, mut floors) = (Mesh::default(), vec![0.0; points.len()]);
    mesh.reserve_vertices(2 * points.len() * (BANDS.len() + 1));
    mesh.reserve_triangles(2 * points.len() * (BANDS.len() + 1));
    for (band, colour) in BANDS.into_iter().enumerate() {
        let edges = points.iter().zip(&mut floors).map(|(point, floor)| {
            let low = *floor;
            *floor += point.bands[band] as f32 / most_bytes as f32;
            (low, *floor)
        });
        add_band(&mut mesh, bytes, colour, edges);
    }
    let edges = points
        .iter()
        .map(|it| (0.0, it.allocation_rate / most_rate));
    add_band(&mut mesh, rates, BANDS[COLOURS], edges);
    painter.add(mesh);

    let last = points.len().saturating_sub(1);
    let age = |index: usize| words::time(live.chart.step * (last - index) as u32);
    let unit = live.interval.unit();
    let above = Rect::from_x_y_ranges(rates.x_range(), bytes.bottom()..=rates.top());
    paint_text(ui, above, Align::Min, &format!("Allocations a {unit}"), ink);
    let below = Rect::from_x_y_ranges(rates.x_range(), bottom..=rect.bottom());
    paint_text(ui, below, Align::Min, &format!("{} ago", age(0)), ink);
    paint_text(ui, below, Align::Max, "now", ink);
    describe(&response, || format!("The history of the last {}", age(0)));

    let Some(pointer) = response.hover_pos().filter(|it| it.x >= bytes.left()) else {
        return;
    };
    let index = ((pointer.x - bytes.left()) / bytes.width() * last as f32).round() as usize;
    let Some(point) = points.get(index) else {
        return;
    };
    painter.vline(pointer.x, top..=bottom, (1.0, visuals.strong_text_color()));
    response.on_hover_ui_at_pointer(|ui| {
        ui.strong(format!("{} ago: {}", age(index), Size(total(point))));
        for (band, &bytes) in point
            .bands
            .iter()
            .enumerate()
            .rev()
            .filter(|(_, it)| **it > 0)
        {
            let category = live.chart.coloured.get(band).copied().flatten();
            let name = category.map_or("All others", |it| live.names[it]);
            key(ui, BANDS[band], &format!("{name}: {}", Size(bytes)));
        }
        ui.label(format!(
            "{} allocations a {unit}",
            words::rate(Some(point.allocation_rate.into()))
        ));
    });
}
