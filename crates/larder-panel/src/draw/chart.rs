//! The history: live bytes stacked by category, and the rate of allocation beneath.

use larder_capture::units::Size;

use super::BANDS;
use crate::model::history::{COLOURS, Point};
use crate::model::sampler::Live;
use crate::model::words;
use crate::view::{Align, Colour, Layout, Rect, View};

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
fn paint_band(
    view: &mut dyn View,
    plot: Rect,
    colour: Colour,
    edges: impl ExactSizeIterator<Item = [f32; 2]>,
) {
    let step = plot.width() / (edges.len().max(2) - 1) as f32;
    let points = Vec::from_iter(edges.enumerate().map(|(index, edges)| {
        let [low, high] = edges.map(|share| plot.bottom - share * plot.height());
        [plot.left + step * index as f32, low, high]
    }));
    if points.iter().any(|[_, low, high]| low != high) {
        view.band(&points, colour);
    }
}

fn total(point: &Point) -> u64 {
    point.bands.iter().sum()
}

fn age(live: &Live, index: usize) -> String {
    let steps = live.chart.points.len().saturating_sub(index + 1);
    words::time(live.chart.step * steps as u32)
}

pub(super) fn show(view: &mut dyn View, live: &Live, height: f32) {
    let (points, theme, [width, _]) = (&live.chart.points, view.theme(), view.room());
    let words = || format!("The history of the last {}", age(live, 0));
    let Some(area) = view.area([width, height], None, &words) else {
        return;
    };
    let (rect, line) = (area.rect, theme.line());
    let across = rect.with_x(
        (rect.left + 3.4 * view.unit()).min(rect.right - 1.0),
        rect.right,
    );
    let (bottom, top) = (rect.bottom - line, rect.top + line / 2.0);
    let rates = across.with_y(bottom - 2.0 * line, bottom);
    let bytes = across.with_y(top, rates.top - line);
    let most_bytes = binary_ceiling(points.iter().map(total).max().unwrap_or(0));
    let most_rate = decimal_ceiling(
        points
            .iter()
            .map(|it| it.allocation_rate)
            .fold(0.0, f32::max),
    );

    view.fill(&[(bytes, theme.plot), (rates, theme.plot)]);
    for (y, label) in [
        (bytes.top, Size(most_bytes).to_string()),
        (
            bytes.top.midpoint(bytes.bottom),
            Size(most_bytes / 2).to_string(),
        ),
        (bytes.bottom, "0".into()),
        (rates.top, words::rate(Some(most_rate.into()))),
        (rates.bottom, "0".into()),
    ] {
        view.fill(&[(across.with_y(y.floor(), y.floor() + 1.0), theme.rule)]);
        let place = (rect.with_x(rect.left, across.left - 5.0)).with_y(y - line, y + line);
        view.paint_text(place, Align::Right, &label, theme.text);
    }

    let mut floors = vec![0.0; points.len()];
    for (band, colour) in BANDS.into_iter().enumerate() {
        let edges = points.iter().zip(&mut floors).map(|(point, floor)| {
            let low = *floor;
            *floor += point.bands[band] as f32 / most_bytes as f32;
            [low, *floor]
        });
        paint_band(view, bytes, colour, edges);
    }
    let edges = points
        .iter()
        .map(|it| [0.0, it.allocation_rate / most_rate]);
    paint_band(view, rates, BANDS[COLOURS], edges);

    let (above, below) = (
        across.with_y(bytes.bottom, rates.top),
        across.with_y(bottom, rect.bottom),
    );
    let title = format!("Allocations a {}", live.interval.unit());
    view.paint_text(above, Align::Left, &title, theme.text);
    view.paint_text(
        below,
        Align::Left,
        &format!("{} ago", age(live, 0)),
        theme.text,
    );
    view.paint_text(below, Align::Right, "now", theme.text);

    let Some([x, _]) = area.pointer.filter(|&[x, _]| x >= across.left) else {
        return;
    };
    let last = points.len().saturating_sub(1);
    let index = ((x - across.left) / across.width() * last as f32).round() as usize;
    if index < points.len() {
        view.fill(&[(rect.with_x(x, x + 1.0).with_y(top, bottom), theme.strong)]);
        view.nest(Layout::Tooltip, &mut |view| describe(view, live, index));
    }
}

fn describe(view: &mut dyn View, live: &Live, index: usize) {
    let point = &live.chart.points[index];
    view.strong(&format!("{} ago: {}", age(live, index), Size(total(point))));
    for (band, &bytes) in point
        .bands
        .iter()
        .enumerate()
        .rev()
        .filter(|(_, it)| **it > 0)
    {
        let category = live.chart.coloured.get(band).copied().flatten();
        let name = category.map_or("All others", |it| live.names[it]);
        view.key(BANDS[band], &format!("{name}: {}", Size(bytes)));
    }
    let rate = words::rate(Some(point.allocation_rate.into()));
    view.label(&format!("{rate} allocations a {}", live.interval.unit()));
}
