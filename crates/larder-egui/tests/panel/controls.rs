//! The level switch, pausing and saving.

use std::fs;
use std::hint::black_box;

use egui::Theme;
use larder::track::{self, Category, Level};
use larder_capture::{Capture, Rank, Report};

use crate::editor::{Editor, SIZE, at};

#[inline(never)]
fn load_map() -> Vec<u8> {
    larder::scope!("Maps");
    black_box(vec![1; 1 << 20])
}

#[test]
fn one_call_shows_a_window_that_switches_the_level() {
    at(Level::Off, || {
        let mut editor = Editor::showing([900, 800], Theme::Dark, |ui| larder_egui::show(ui.ctx()));
        editor.wait_for(&["Tracking is off"]);
        editor.idle();
        let (_, window) = editor.wait_for(&["Memory"]);
        editor.click("Sites");
        editor.wait_for(&["Choose Sampled or Full"]);
        for (name, level) in [
            ("Full", Level::Full),
            ("Sampled", Level::Sampled),
            ("Categories", Level::Categories),
            ("Off", Level::Off),
        ] {
            editor.click(name);
            assert_eq!(track::level(), level);
            assert_eq!(
                editor.find(&["Tracking is off"]).is_some(),
                level == Level::Off
            );
        }
        assert_eq!(editor.wait_for(&["Memory"]).1, window, "it keeps its size");
    });
}

#[test]
fn the_guard_level_offers_no_way_out() {
    at(Level::Guard, || {
        let _map = load_map();
        let mut editor = Editor::with_panel(SIZE, Theme::Light);
        editor.wait_for(&["Maps; "]);
        assert!(editor.find(&["Guard"]).is_some());
        assert_eq!(editor.find(&["Sampled"]), None);
        drop(editor);
        assert_eq!(track::totals().faults, 0);
    });
}

#[test]
fn pausing_holds_the_figures() {
    at(Level::Categories, || {
        let _first = load_map();
        let mut editor = Editor::new();
        editor.wait_for(&["Maps; 1.0 MiB"]);
        editor.click("Pause");
        editor.idle();
        let _second = load_map();
        editor.idle();
        assert!(editor.find(&["Maps; 1.0 MiB"]).is_some());
        editor.click("Pause");
        editor.wait_for(&["Maps; 2.0 MiB"]);
    });
}

#[test]
fn a_saved_capture_has_names_and_replaces_no_file() {
    at(Level::Full, || {
        let folder = tempfile::tempdir().unwrap();
        let _map = load_map();
        let mut editor = Editor::new();
        editor.set_file(&folder.path().join("no/such.larder"));
        editor.click("Save capture");
        editor.wait_for(&["Cannot save", "no/such.larder", "No such file"]);

        let taken = folder.path().join("game.larder");
        fs::write(&taken, "precious").unwrap();
        editor.set_file(&taken);
        editor.click("Save capture");
        editor.wait_for(&["Saved", "game-2.larder"]);
        assert_eq!(fs::read(&taken).unwrap(), b"precious");
        let capture = Capture::open(folder.path().join("game-2.larder")).unwrap();
        let top = &Report::new(&capture, Rank::LiveBytes, 1).callers[0];
        assert!(top.origin.caller.contains("load_map at "), "{top:?}");
        assert_eq!(
            (&*top.origin.category, top.usage.live_bytes),
            ("Maps", 1 << 20)
        );
    });
}

#[test]
fn many_categories_with_the_longest_names_fit_any_size() {
    at(Level::Categories, || {
        let name = |number| format!("{number:03}\n{}", "long ".repeat(50));
        let _blocks =
            Vec::from_iter((0..250).map(|it| Category::named(&name(it)).run(|| vec![1u8; 64])));
        let mut editor = Editor::with_panel([300, 640], Theme::Dark);
        editor.wait_for(&["long long"]);
        editor.picture("narrow");
        let texts = editor.texts();
        assert!(
            texts
                .iter()
                .filter(|(text, _)| text.contains("long long"))
                .count()
                < 30
        );
        assert_eq!(texts.iter().find(|(_, place)| place.right() > 300.0), None);
        editor.harness.set_size([20.0, 20.0].into());
        editor.step();
    });
}
