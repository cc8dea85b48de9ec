//! An editor with no window, which is read and clicked as a screen reader would.

use std::path::Path;
use std::thread;
use std::time::Duration;

use egui::{Rect, Theme, Ui};
use egui_kittest::Harness;
use egui_kittest::kittest::{NodeT, Queryable};
use larder::track::{self, Level, uncounted};
use larder_egui::Panel;
use larder_testkit::isolated;

use crate::raster::{Picture, Textures};

#[global_allocator]
static HEAP: larder::Heap = larder::Heap::new();

pub const SIZE: [usize; 2] = [720, 640];
/// In frames, so that a slow machine gets more time.
const PATIENCE: u64 = 1600;

/// Runs a test in a process of its own.
pub fn at(level: Level, test: impl FnOnce()) {
    isolated(|| {
        track::set_level(level).unwrap();
        test();
    });
}

/// Its own allocations are not counted, so that tests can expect exact figures.
pub struct Editor {
    pub harness: Harness<'static>,
    textures: Textures,
    size: [usize; 2],
}

impl Editor {
    pub fn new() -> Self {
        Self::with_panel(SIZE, Theme::Dark)
    }

    pub fn with_panel(size: [usize; 2], theme: Theme) -> Self {
        let mut panel = Panel::new();
        Self::showing(size, theme, move |ui| panel.ui(ui))
    }

    pub fn showing(size: [usize; 2], theme: Theme, draw: impl FnMut(&mut Ui) + 'static) -> Self {
        uncounted(|| {
            let textures = Textures::default();
            let harness = Harness::builder()
                .with_size(size.map(|it| it as f32))
                .with_theme(theme)
                .renderer(textures.clone())
                .build_ui(draw);
            Self {
                harness,
                textures,
                size,
            }
        })
    }

    pub fn step(&mut self) {
        uncounted(|| self.harness.step());
    }

    /// All that is said, in order, and where.
    pub fn texts(&self) -> Vec<(String, Rect)> {
        uncounted(|| {
            let said = |node: egui_kittest::Node| {
                let text = (node.accesskit_node().label()).or_else(|| node.value())?;
                node.accesskit_node().bounding_box()?;
                Some((text, node.rect()))
            };
            self.harness
                .root()
                .children_recursive()
                .filter_map(said)
                .collect()
        })
    }

    /// The first text that holds all these parts.
    pub fn find(&self, parts: &[&str]) -> Option<(String, Rect)> {
        (self.texts().into_iter()).find(|(text, _)| parts.iter().all(|part| text.contains(part)))
    }

    #[track_caller]
    pub fn wait_for(&mut self, parts: &[&str]) -> (String, Rect) {
        self.play_until(parts, || {})
    }

    /// Plays a frame and draws one, until the parts are shown.
    #[track_caller]
    pub fn play_until(&mut self, parts: &[&str], mut play: impl FnMut()) -> (String, Rect) {
        for frame in 0..PATIENCE {
            play();
            self.step();
            if let Some(found) = self.find(parts) {
                return found;
            }
            // Ever longer, to leave the processor to the panel's threads.
            thread::sleep(Duration::from_millis((40 + 20 * frame).min(250)));
        }
        panic!("no {parts:?} in {:?}", self.texts());
    }

    /// Draws for long enough that the figures are read anew.
    pub fn idle(&mut self) {
        for _ in 0..8 {
            thread::sleep(Duration::from_millis(100));
            self.step();
        }
    }

    /// By name, so that it does not matter if the layout moves meanwhile.
    pub fn click(&mut self, label: &str) {
        uncounted(|| self.harness.get_by_label(label).click_accesskit());
        self.step();
        self.step();
    }

    pub fn set_file(&mut self, path: &Path) {
        self.harness.get_by_role(egui::Role::TextInput).focus();
        self.step();
        self.harness
            .key_press_modifiers(egui::Modifiers::COMMAND, egui::Key::A);
        self.harness
            .event(egui::Event::Text(path.to_str().unwrap().into()));
        self.step();
    }

    /// It is also left in Cargo's `target/tmp`, to be looked at.
    pub fn picture(&mut self, name: &str) -> Picture {
        uncounted(|| {
            let shapes = self.harness.output().shapes.clone();
            let primitives = self.harness.ctx.tessellate(shapes, 1.0);
            let picture = Picture::new(self.size, &primitives, &self.textures);
            picture.save(&Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("panel-{name}.png")));
            picture
        })
    }
}
