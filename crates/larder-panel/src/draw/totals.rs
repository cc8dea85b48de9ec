//! The figures that stand above every tab.

use larder::track::{self, Level};
use larder_capture::Resident;
use larder_capture::units::{Count, Size};

use super::BANDS;
use crate::model::history::COLOURS;
use crate::model::sampler::Live;
use crate::model::words;
use crate::view::{Align, Style, View};

pub(crate) fn show(view: &mut dyn View, live: &Live) {
    let usage = live.totals.usage;
    view.row(|view| {
        tile(view, "Live", Size(usage.live_bytes).to_string());
        tile(view, "Peak", Size(usage.peak_bytes).to_string());
        tile(view, "Blocks", Count(usage.live_blocks).to_string());
        tile(
            view,
            "Committed",
            Size(live.heap.committed as u64).to_string(),
        );
        if let bytes @ 1.. = live.resident.resident_bytes {
            tile(view, "Resident", Size(bytes).to_string());
        }
        let rate = format!("Allocations a {}", live.interval.unit());
        tile(view, &rate, words::rate(live.allocation_rate));
    });
    if live.resident.resident_bytes > 0 {
        resident(view, &live.resident);
    }
    if !live.alarms.is_empty() {
        view.text(Style::Line, &live.alarms.join(". "), view.theme().error);
    }
    if track::level() == Level::Off {
        view.warn("Tracking is off, so new blocks are not counted.");
    } else if live.heap.committed == 0 && usage.allocations == 0 {
        view.warn("Larder's heap is empty. Is it the program's allocator?");
    }
}

/// Its width does not follow the figure, so nothing moves as that changes.
fn tile(view: &mut dyn View, name: &str, figure: String) {
    let theme = view.theme();
    let size = [
        (view.text_width(name) + 1.0).max(4.8 * theme.line()),
        2.0 * theme.line(),
    ];
    if let Some(area) = view.area(size, None, &|| format!("{name}: {figure}")) {
        let (rect, split) = (area.rect, area.rect.top + theme.text_height + 2.0);
        view.paint_text(rect.with_y(rect.top, split), Align::Left, name, theme.text);
        view.paint_text(
            rect.with_y(split, rect.bottom),
            Align::Heading,
            &figure,
            theme.strong,
        );
    }
}

fn resident(view: &mut dyn View, resident: &Resident) {
    let grey = BANDS[COLOURS];
    let parts = [
        (
            resident.live_bytes,
            view.theme().strong.faded(0.85),
            "live",
            "The program's blocks",
        ),
        (
            resident.kept_bytes,
            grey,
            "kept",
            "The heap's free memory and records, and blocks from while tracking was off",
        ),
        (
            resident.tracker_bytes,
            grey.faded(0.55),
            "tracker and panel",
            "Their records, and the debug information that names sites",
        ),
        (
            resident.outside_bytes,
            grey.faded(0.25),
            "outside the heap",
            "Code, stacks, drivers, and what the program maps itself",
        ),
    ];
    let [width, _] = view.room();
    if let Some(bar) = view.area([width, 6.0], None, &String::new) {
        let mut right = bar.rect.left;
        view.fill(&parts.map(|(bytes, colour, ..)| {
            let left = right;
            right += width * bytes as f32 / resident.resident_bytes as f32;
            (bar.rect.with_x(left, right), colour)
        }));
    }
    view.row(|view| {
        view.label("Resident:");
        for (bytes, colour, name, meaning) in parts {
            view.key(colour, &format!("{} {name}", Size(bytes)));
            view.hint(meaning);
        }
    });
}
