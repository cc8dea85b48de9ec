//! What the pixels show.

use egui::{Color32, Rect, Theme, pos2, vec2};
use larder::track::{BlockState, Category, Level, Pool, PoolStats};

use crate::editor::{Editor, SIZE, at};
use crate::game::Game;

#[test]
fn a_pools_map_has_its_blocks_where_they_lie() {
    at(Level::Off, || {
        let (pool, mut stats) = (Pool::new("Meshes"), PoolStats::default());
        (stats.capacity, stats.used, stats.failures) = (4096, 3072, 2);
        pool.publish(&stats);
        let states = [
            BlockState::Used,
            BlockState::Free,
            BlockState::Purgeable,
            BlockState::Pinned,
        ];
        pool.publish_map(
            (0..)
                .zip(states)
                .map(|(index, it)| (index * 1024..(index + 1) * 1024, it)),
        );
        let mut editor = Editor::new();
        editor.click("Pools");
        let (_, map) = editor.wait_for(&["Meshes; 3.0 KiB of 4.0 KiB", "2 refusals"]);
        let picture = editor.picture("map");
        let drawn = [0.125, 0.375, 0.625, 0.875]
            .map(|share| picture.at(map.lerp_inside(vec2(share, 0.45))));
        let legend = ["used", "free", "purgeable", "pinned"].map(|name| {
            let (_, key) = editor
                .texts()
                .into_iter()
                .find(|(text, _)| text == name)
                .unwrap();
            picture.at(key.left_center() + vec2(5.0, 0.0))
        });
        assert_eq!(drawn, legend);
        assert!((1..4).all(|index| !drawn[..index].contains(&drawn[index])));

        drop(pool);
        editor.wait_for(&["No pool is shown"]);
    });
}

#[test]
fn the_history_shows_what_is_gone_in_its_categorys_colour() {
    at(Level::Categories, || {
        let _lasting = Category::named("Lasting").run(|| vec![1u8; 1 << 20]);
        let brief = Category::named("Brief").run(|| vec![1u8; 2 << 20]);
        let mut editor = Editor::new();
        editor.wait_for(&["Brief; 2.0 MiB"]);
        drop(brief);
        let (_, brief) = editor.wait_for(&["Brief; 0 B"]);
        editor.idle();
        let [lasting, chart] = ["Lasting", "The history"].map(|it| editor.find(&[it]).unwrap().1);

        let picture = editor.picture("history");
        let swatch = |row: Rect| picture.at(pos2(row.left() + 10.0, row.center().y));
        let (old, new) = chart.split_left_right_at_fraction(0.98);
        let has = |area, colour: Color32| picture.count(area, colour) > 100;
        assert!(has(old, swatch(brief)) && !has(new, swatch(brief)));
        assert!(has(old, swatch(lasting)) && has(new, swatch(lasting)));
    });
}

#[test]
#[ignore = "needs several seconds"]
fn the_examples_game_shows_its_faults_on_every_tab() {
    at(Level::Full, || {
        let mut game = Game::new();
        let mut play = || (0..12).for_each(|_| game.play_frame());
        let mut editor = Editor::new();
        editor.play_until(&["Audio is over its budget"], &mut play);
        editor.click("Baseline");
        editor.click("Set baseline");
        editor.play_until(&["show_subtitle; +"], &mut play);
        editor.picture("baseline");
        editor.click("Sites");
        editor.play_until(&["stream_terrain"], &mut play);
        editor.click("Allocs/frame");
        editor.play_until(&["in the last"], &mut play);
        editor.play_until(&["find_paths"], &mut play);
        let (top, _) = editor.find(&["; game.rs:"]).unwrap();
        assert!(top.contains("find_paths"), "{top}");
        editor.click(&top);
        editor.picture("sites");
        editor.harness.ctx.set_theme(Theme::Light);
        editor.click("Pools");
        editor.play_until(&["Vertex buffer", "of 64.0 MiB"], &mut play);
        editor.picture("pools");
        editor.click("Overview");
        editor.play_until(&["Terrain", "% of 24.0 MiB"], &mut play);
        let picture = editor.picture("overview");
        assert!(picture.at(pos2(20.0, SIZE[1] as f32 - 20.0)).r() > 200);
    });
}
