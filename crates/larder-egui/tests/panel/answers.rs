//! The tabs that show parts of the report, and nested categories.

use std::hint::black_box;
use std::sync::Barrier;
use std::thread::JoinHandle;

use larder::track::{Category, Level};

use crate::editor::{Editor, at};

const MIB: usize = 1 << 20;

#[inline(never)]
fn decode_image(bytes: usize) -> Vec<u8> {
    larder::scope!("Render/Textures");
    black_box(vec![1; bytes])
}

#[inline(never)]
#[cfg(target_os = "linux")]
fn reserve_particles() -> Vec<u8> {
    black_box(Vec::with_capacity(64 * MIB))
}

#[test]
fn nested_categories_add_up_and_fold() {
    at(Level::Categories, || {
        let _image = decode_image(2 * MIB);
        let _mesh = Category::named("Render/Meshes").run(|| vec![1u8; MIB]);
        (0..600).for_each(|it| Category::named(&format!("Assets/{it}")).set_budget(Some(MIB)));
        Category::named("Render/Meshes").set_budget(Some(MIB / 2));
        let mut editor = Editor::new();
        let (render, _) = editor.wait_for(&["- Render; 3.0 MiB"]);
        editor.wait_for(&["Render/Meshes is over its budget"]);
        let rows =
            ["Meshes; 1.0 MiB", "Textures; 2.0 MiB"].map(|it| editor.wait_for(&[it]).1.top());
        assert!(rows.is_sorted());
        editor.picture("nested");
        editor.click(&editor.find(&[&render[..17]]).unwrap().0);
        editor.wait_for(&["+ Render; 3.0 MiB"]);
        assert_eq!(editor.find(&["Textures"]), None);
    });
}

#[test]
#[ignore = "needs several seconds"]
fn a_past_peak_the_process_and_threads_have_their_owners() {
    at(Level::Full, || {
        let loader = std::thread::Builder::new().name("loader".into());
        static LOADED: Barrier = Barrier::new(2);
        let load = || {
            (0..7).for_each(|_| drop(decode_image(24 * MIB)));
            LOADED.wait();
            // A snapshot names only the threads that still run.
            loop {
                std::thread::park();
            }
        };
        let _: JoinHandle<()> = loader.spawn(load).unwrap();
        LOADED.wait();
        let mut editor = Editor::new();
        editor.click("Peak");
        editor.wait_for(&["Render/Textures; 24.0 MiB"]);
        let (caller, _) = editor.wait_for(&["decode_image; 24.0 MiB; answers.rs:"]);
        editor.click(&caller);
        editor.wait_for(&["decode_image at answers.rs:"]);
        editor.picture("peak");

        editor.click("Threads");
        editor.wait_for(&["loader; 0; ", "; 168.0 MiB"]);
        editor.picture("threads");
        if cfg!(target_os = "linux") {
            editor.click("Process");
            editor.wait_for(&["Code and constants; "]);
            editor.wait_for(&["panel-", "; module"]);
            editor.picture("process");
        }
    });
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs several seconds"]
fn a_recording_from_the_panel_gives_frame_times_and_savings() {
    at(Level::Full, || {
        let folder = tempfile::tempdir().unwrap();
        let mut editor = Editor::new();
        editor.set_file(&folder.path().join("play.larder"));
        editor.click("Frames");
        editor.click("Record");
        editor.wait_for(&["Recording to "]);
        let _particles = reserve_particles();
        editor.play_until(&["The median frame takes "], larder::track::frame);
        editor.picture("frames");

        editor.click("Savings");
        editor.play_until(&["64.0 MiB", "reserve_particles"], larder::track::frame);
        editor.click("Stop");
        editor.wait_for(&["Saved ", "play.larder"]);
        editor.picture("savings");
    });
}
