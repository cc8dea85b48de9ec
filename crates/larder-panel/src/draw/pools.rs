//! Each pool's figures, and its map: offsets run left to right, and each column stacks its states.

use larder_capture::units::Size;

use super::{BANDS, COLOURS};
use crate::model::pools::{PoolMap, STATES};
use crate::view::{Align, Colour, Layout, List, Rect, View};

fn colours() -> [Colour; STATES.len()] {
    [
        BANDS[1],
        BANDS[0],
        BANDS[2],
        BANDS[COLOURS].faded(0.25),
        BANDS[7],
    ]
}

pub(crate) fn show(view: &mut dyn View, pools: Option<&[PoolMap]>) {
    let Some(pools) = pools else { return };
    if pools.is_empty() {
        view.label("No pool is shown. An allocator appears here when its owner publishes it.");
        return;
    }
    view.row(|view| {
        for (colour, name) in colours().into_iter().zip(STATES) {
            view.key(colour, name);
        }
    });
    let row_height = 4.0 * view.theme().line();
    let list = List {
        name: "Pools",
        rows: pools.len(),
        row_height,
        max_height: view.room()[1].max(row_height),
    };
    view.list(list, &mut |view, index| show_pool(view, &pools[index]));
}

fn show_pool(view: &mut dyn View, pool: &PoolMap) {
    let theme = view.theme();
    let (line, [width, _]) = (theme.line(), view.room());
    let words = || format!("{}; {}; {}", pool.name, pool.fill, pool.figures);
    let Some(area) = view.area([width, 4.0 * line], None, &words) else {
        return;
    };
    let rect = area.rect.with_x(area.rect.left, area.rect.right - 10.0);
    let head = rect.with_y(rect.top, rect.top + line);
    let map = rect.with_y(head.bottom, head.bottom + 1.6 * line);
    let foot = rect.with_y(map.bottom, map.bottom + line);
    let split = head.right - 7.5 * view.unit();
    let (name, fill) = (
        head.with_x(head.left, split),
        head.with_x(split, head.right),
    );
    view.paint_text(name, Align::Left, &pool.name, theme.strong);
    view.paint_text(fill, Align::Right, &pool.fill, theme.strong);
    let ink = if pool.has_refused {
        theme.error
    } else {
        theme.text
    };
    view.paint_text(foot, Align::Left, &pool.figures, ink);
    // A mere gauge is thinner, so that it is not taken for a map.
    let map = map.shrunk(0.0, if pool.has_map { 0.0 } else { 0.5 * line });
    view.fill(&rects(pool, map));

    let Some([x, _]) = area.pointer.filter(|&it| pool.has_map && map.contains(it)) else {
        return;
    };
    let count = pool.columns.len();
    let index = (((x - map.left) / map.width() * count as f32) as usize).min(count - 1);
    view.nest(Layout::Tooltip, &mut |view| {
        let width = pool.bytes as f64 / count as f64;
        view.strong(&format!("At {}", Size((width * index as f64) as u64)));
        for ((colour, name), share) in colours().into_iter().zip(STATES).zip(pool.columns[index]) {
            if share > 0.0 {
                let bytes = (width * f64::from(share)).round() as u64;
                view.key(colour, &format!("{} {name}", Size(bytes)));
            }
        }
    });
}

fn rects(pool: &PoolMap, map: Rect) -> Vec<(Rect, Colour)> {
    let (mut left, colours) = (map.left, colours());
    let mut rects = Vec::with_capacity(pool.columns.len());
    for alike in pool.columns.chunk_by(|a, b| a == b) {
        let right = left + map.width() * alike.len() as f32 / pool.columns.len() as f32;
        let mut bottom = map.bottom;
        for (share, colour) in alike[0]
            .into_iter()
            .zip(colours)
            .filter(|(it, _)| *it > 0.0)
        {
            // One small pinned block splits a pool, so it must not vanish.
            let top = (bottom - (share * map.height()).max(1.0)).max(map.top);
            rects.push((map.with_x(left, right).with_y(top, bottom), colour));
            bottom = top;
        }
        left = right;
    }
    rects
}
