//! Each pool's figures, and its map: offsets run left to right, and each column stacks its states.

use egui::{Align, Color32, Mesh, Rect, ScrollArea, Sense, Ui, vec2};
use larder_capture::units::Size;

use super::{BANDS, COLOURS, describe, key, line_height, paint_text};
use crate::model::pools::{PoolMap, STATES};

fn colours() -> [Color32; STATES.len()] {
    [
        BANDS[1],
        BANDS[0],
        BANDS[2],
        BANDS[COLOURS].gamma_multiply(0.25),
    ]
}

pub(crate) fn show(ui: &mut Ui, pools: Option<&[PoolMap]>) {
    let Some(pools) = pools else { return };
    if pools.is_empty() {
        ui.label(
            "No pool is shown. Its owner makes a larder::track::Pool, and calls watch(&allocator).",
        );
        return;
    }
    ui.horizontal_wrapped(|ui| {
        for (colour, name) in colours().into_iter().zip(STATES) {
            key(ui, colour, name);
        }
    });
    let line = line_height(ui);
    let area = ScrollArea::vertical()
        .id_salt("pools")
        .auto_shrink([false, true]);
    area.show_rows(ui, 4.0 * line, pools.len(), |ui, in_sight| {
        for pool in &pools[in_sight] {
            show_pool(ui, pool, line);
        }
    });
}

fn show_pool(ui: &mut Ui, pool: &PoolMap, line: f32) {
    let (rect, response) =
        ui.allocate_exact_size(vec2(ui.available_width(), 4.0 * line), Sense::hover());
    if !ui.is_rect_visible(rect) {
        return;
    }
    describe(&response, || {
        format!("{}; {}; {}", pool.name, pool.fill, pool.figures)
    });
    let rect = rect.with_max_x(rect.right() - 10.0);
    let (head, rest) = rect.split_top_bottom_at_y(rect.top() + line);
    let (map, foot) = rest.split_top_bottom_at_y(rest.top() + 1.6 * line);
    let (name, fill) = head.split_left_right_at_x(head.right() - 7.5 * line);
    let visuals = ui.visuals();
    paint_text(
        ui,
        name,
        Align::Min,
        &pool.name,
        visuals.strong_text_color(),
    );
    paint_text(
        ui,
        fill,
        Align::Max,
        &pool.fill,
        visuals.strong_text_color(),
    );
    let ink = if pool.has_refused {
        visuals.error_fg_color
    } else {
        visuals.text_color()
    };
    paint_text(
        ui,
        foot.with_max_y(foot.top() + line),
        Align::Min,
        &pool.figures,
        ink,
    );
    // A mere gauge is thinner, so that it is not taken for a map.
    let map = map.shrink2(vec2(0.0, if pool.has_map { 0.0 } else { 0.5 * line }));
    ui.painter().add(mesh(pool, map));

    if let Some(pointer) = response
        .hover_pos()
        .filter(|it| pool.has_map && map.contains(*it))
    {
        let count = pool.columns.len();
        let index =
            (((pointer.x - map.left()) / map.width() * count as f32) as usize).min(count - 1);
        response.on_hover_ui_at_pointer(|ui| {
            let width = pool.bytes as f64 / count as f64;
            ui.strong(format!("At {}", Size((width * index as f64) as u64)));
            for ((colour, name), share) in
                colours().into_iter().zip(STATES).zip(pool.columns[index])
            {
                if share > 0.0 {
                    let bytes = (width * f64::from(share)).round() as u64;
                    key(ui, colour, &format!("{} {name}", Size(bytes)));
                }
            }
        });
    }
}

fn mesh(pool: &PoolMap, map: Rect) -> Mesh {
    let (mut mesh, mut left, colours) = (Mesh::default(), map.left(), colours());
    for alike in pool.columns.chunk_by(|a, b| a == b) {
        let right = left + map.width() * alike.len() as f32 / pool.columns.len() as f32;
        let mut bottom = map.bottom();
        for (share, colour) in alike[0]
            .into_iter()
            .zip(colours)
            .filter(|(it, _)| *it > 0.0)
        {
            // One small pinned block splits a pool, so it must not vanish.
            let top = (bottom - (share * map.height()).max(1.0)).max(map.top());
            mesh.add_colored_rect(Rect::from_x_y_ranges(left..=right, top..=bottom), colour);
            bottom = top;
        }
        left = right;
    }
    mesh
}
