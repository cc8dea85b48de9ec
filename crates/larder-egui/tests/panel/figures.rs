//! What the panel says is what the program did.

use std::hint::black_box;

use larder::track::{self, Category, Level};

use crate::editor::{Editor, at};

const MIB: usize = 1 << 20;

#[inline(never)]
fn load_music(bytes: usize) -> Vec<u8> {
    larder::scope!("Audio");
    black_box(vec![1; bytes])
}

#[inline(never)]
fn spawn_sprite() -> Box<[u8; 1024]> {
    larder::scope!("Sprites");
    black_box(Box::new([1; 1024]))
}

#[test]
fn categories_stand_against_their_budgets() {
    at(Level::Categories, || {
        Category::named("Audio").set_budget(Some(4 * MIB));
        let mut music = vec![load_music(3 * MIB)];
        let mut editor = Editor::new();
        editor.wait_for(&["Audio; 3.0 MiB; 75% of 4.0 MiB"]);
        editor.wait_for(&["Live: 3.0 MiB"]);
        assert_eq!(editor.find(&["over its budget"]), None);

        music.push(load_music(2 * MIB));
        editor.wait_for(&["Audio; 5.0 MiB; 1.0 MiB over 4.0 MiB"]);
        editor.wait_for(&["Audio is over its budget"]);

        music.clear();
        editor.wait_for(&["Audio; 0 B; 0% of 4.0 MiB", "; 5.0 MiB; 0"]);
        editor.wait_for(&["Peak: 5.0 MiB"]);
        assert_eq!(editor.find(&["over its budget"]), None);
    });
}

#[test]
fn sites_are_ranked_under_their_real_callers() {
    at(Level::Full, || {
        let _music = load_music(2 * MIB);
        let _sprites = [(); 300].map(|()| spawn_sprite());
        let mut editor = Editor::new();
        editor.click("Sites");
        let (music, first) = editor.wait_for(&["load_music; 2.0 MiB; figures.rs:", "Audio; 1"]);
        let (_, second) = editor.wait_for(&["spawn_sprite; 300.0 KiB", "Sprites; 300"]);
        assert!(first.top() < second.top());

        editor.click(&music);
        editor.wait_for(&["Category Audio, through alloc::vec::from_elem"]);
        editor.wait_for(&["load_music at figures.rs:"]);

        editor.click("Live blocks");
        let (_, first) = editor.wait_for(&["spawn_sprite; 300; "]);
        assert!(first.top() < editor.wait_for(&["load_music; 1; "]).1.top());

        editor.click("Allocs/second");
        editor.play_until(&["spawn_sprite; 7.0; "], || {
            (0..7).for_each(|_| drop(spawn_sprite()));
            track::frame();
        });
        assert_eq!(editor.find(&["load_music; "]), None);
    });
}

#[test]
fn a_baseline_shows_what_was_gained_and_lost() {
    at(Level::Full, || {
        let (music, _before) = (load_music(2 * MIB), [(); 50].map(|()| spawn_sprite()));
        let mut editor = Editor::new();
        editor.click("Baseline");
        editor.click("Set baseline");
        editor.wait_for(&["Nothing has changed"]);

        let _leaked = [(); 200].map(|()| spawn_sprite());
        drop(music);
        editor.wait_for(&["-1.8 MiB and +199 blocks in"]);
        editor.wait_for(&["Sprites; +200.0 KiB; +200; 200; 250.0 KiB"]);
        editor.wait_for(&["spawn_sprite; +200.0 KiB", "+200"]);
        editor.wait_for(&["load_music; -2.0 MiB", "-1"]);

        editor.click("Clear");
        editor.wait_for(&["Set a baseline, play on"]);
    });
}

#[test]
fn the_panel_is_in_none_of_its_figures() {
    at(Level::Full, || {
        let _music = load_music(MIB);
        let (context, mut panel) = (egui::Context::default(), larder_egui::Panel::new());
        let mut editor = Editor::new();
        editor.wait_for(&["Audio"]);
        editor.idle();
        let before = track::totals().usage;
        editor.click("Sites");
        editor.wait_for(&["load_music"]);
        editor.click("Baseline");
        editor.click("Set baseline");
        editor.wait_for(&["Nothing has changed"]);
        assert_eq!(track::totals().usage, before);

        // Here the editor's own allocations are counted, as in a real one.
        let drawing = Category::named("Drawing");
        for _ in 0..5 {
            let draw = |ui: &mut egui::Ui| drawing.run(|| panel.ui(ui));
            context
                .run_ui(Default::default(), draw)
                .drop_without_applying_deltas();
        }
        assert!(track::totals().usage.allocations > before.allocations);
        assert_eq!(drawing.stats().allocations, 0);
    });
}
