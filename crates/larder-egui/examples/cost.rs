//! What the panel costs the editor's thread in a frame, with over 50,000 sites in 250 categories
//! and 100 pools, all changing: `cargo run --release -p larder-egui --example cost`.

use std::hint::black_box;
use std::thread;
use std::time::{Duration, Instant};

use egui::{Context, Event, PointerButton, Pos2, RawInput, Rect, Shape};
use larder::track::{self, BlockState, Category, Level, Pool};
use larder_egui::Panel;

#[global_allocator]
static HEAP: larder::Heap = larder::Heap::new();

const CATEGORIES: usize = 250;
const TARGET_MS: f64 = 1.0;
const FRAMES: usize = 480;
const FRAME: Duration = Duration::from_micros(16_667);
const WAYS: usize = 6;
const PATHS: usize = WAYS.pow(3);

/// Allocates through one of [`PATHS`] stacks.
#[inline(never)]
fn allocate<const WAY: usize>(path: usize, depth: usize, size: usize) -> Vec<u8> {
    if depth == 0 {
        return black_box(Vec::with_capacity(size));
    }
    let ways = [
        allocate::<0>,
        allocate::<1>,
        allocate::<2>,
        allocate::<3>,
        allocate::<4>,
        allocate::<5>,
    ];
    let block = black_box(ways[path % WAYS])(path / WAYS, depth - 1, size);
    black_box(WAY);
    block
}

struct Game {
    categories: Vec<Category>,
    blocks: Vec<Vec<u8>>,
    pools: Vec<Pool>,
    turn: usize,
}

impl Game {
    fn new() -> Self {
        let categories =
            Vec::from_iter((0..CATEGORIES).map(|it| Category::named(&format!("System {it}"))));
        categories
            .iter()
            .for_each(|it| it.set_budget(Some(1 << 20)));
        let mut game = Self {
            blocks: vec![Vec::new(); categories.len() * PATHS],
            categories,
            pools: Vec::from_iter((0..100).map(|it| Pool::new(&format!("Pool {it}")))),
            turn: 0,
        };
        for pool in &game.pools {
            let states = [
                BlockState::Used,
                BlockState::Free,
                BlockState::Purgeable,
                BlockState::Pinned,
            ];
            pool.publish_map(
                (0..4000).map(|it| (it * 64..it * 64 + 64, states[it as usize * 5 / 3 % 4])),
            );
        }
        game.replace(game.blocks.len());
        game
    }

    #[inline(never)]
    fn replace(&mut self, blocks: usize) {
        for _ in 0..blocks {
            self.turn += 1;
            let slot = self.turn % self.blocks.len();
            let _scope = self.categories[slot % CATEGORIES].enter();
            let size = 16 + self.turn.wrapping_mul(0x9e37_79b9) % 1999;
            self.blocks[slot] = allocate::<0>(slot / CATEGORIES, 3, size);
        }
    }
}

struct Editor {
    context: Context,
    panel: Panel,
    game: Game,
    /// The words of the last frame, and where they were.
    words: Vec<(String, Pos2)>,
}

impl Editor {
    /// Returns the milliseconds of the game's allocations, and of egui's whole pass with tessellation.
    fn frame(&mut self, events: Vec<Event>) -> [f64; 2] {
        let screen_rect = Some(Rect::from_min_size(Pos2::ZERO, [720.0, 640.0].into()));
        let input = RawInput {
            screen_rect,
            events,
            ..RawInput::default()
        };
        let started = Instant::now();
        self.game.replace(1000);
        track::frame();
        let played = started.elapsed();

        let mut output = self.context.run_ui(input, |ui| self.panel.ui(ui));
        let laid_out = started.elapsed();
        output.textures_delta.clear();
        self.words = Vec::from_iter(output.shapes.iter().filter_map(|it| match &it.shape {
            Shape::Text(text) => Some((
                text.galley.text().into(),
                text.visual_bounding_rect().center(),
            )),
            _ => None,
        }));
        let tessellating = Instant::now();
        black_box(
            self.context
                .tessellate(output.shapes, output.pixels_per_point),
        );
        let drawn = laid_out - played + tessellating.elapsed();
        thread::sleep(FRAME.saturating_sub(started.elapsed()));
        [played, drawn].map(|it| it.as_secs_f64() * 1e3)
    }

    fn wait_for(&mut self, start: &str) -> Pos2 {
        for _ in 0..3600 {
            if let Some((_, place)) = self.words.iter().find(|(text, _)| text.starts_with(start)) {
                return *place;
            }
            self.frame(Vec::new());
        }
        panic!("the panel never showed {start:?}");
    }

    fn click(&mut self, text: &str) {
        let (pos, button, modifiers) = (
            self.wait_for(text),
            PointerButton::Primary,
            Default::default(),
        );
        self.frame(vec![Event::PointerMoved(pos)]);
        for pressed in [true, false] {
            self.frame(vec![Event::PointerButton {
                pos,
                button,
                pressed,
                modifiers,
            }]);
        }
        self.frame(vec![Event::PointerGone]);
    }

    /// Times the view, once it shows `sign`. Returns the mean.
    fn measure(&mut self, name: &str, sign: &str) -> f64 {
        self.wait_for(sign);
        let (mut played, mut drawn): (Vec<_>, Vec<_>) = (0..FRAMES)
            .map(|_| self.frame(Vec::new()).into())
            .unzip::<f64, f64, _, _>();
        played.sort_by(f64::total_cmp);
        drawn.sort_by(f64::total_cmp);
        let mean = drawn.iter().sum::<f64>() / FRAMES as f64;
        let [median, high, most] = [FRAMES / 2, FRAMES * 99 / 100, FRAMES - 1];
        println!(
            "{name:<18}{mean:>7.2}{:>7.2}{:>7.2}{:>16.2}{:>7.2}",
            drawn[high], drawn[most], played[median], played[most]
        );
        mean
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    track::set_level(Level::Full)?;
    let mut editor = Editor {
        game: Game::new(),
        context: Context::default(),
        panel: Panel::new(),
        words: Vec::new(),
    };
    let started = Instant::now();
    let sites = track::snapshot()?.sites().len();
    println!("{sites} sites; a snapshot takes {:.1?}", started.elapsed());
    assert!(sites >= 50_000);
    println!(
        "{:<18}{:>21}{:>23}",
        "ms a frame", "the panel", "1,000 allocations"
    );
    println!(
        "{:<18}{:>7}{:>7}{:>7}{:>16}{:>7}",
        "", "mean", "p99", "most", "median", "most"
    );

    let mut worst = editor.measure("Overview", "System");
    for (name, clicks, sign) in [
        ("Sites", &["Sites"][..], "The top callers"),
        ("Sites, per frame", &["Allocs/frame"], "The top callers"),
        ("Peak", &["Peak"], "were live at the peak"),
        ("Threads", &["Threads"], "Threads by name"),
        ("Pools", &["Pools"], "Pool 0"),
        ("Baseline", &["Baseline", "Set baseline"], "Caller"),
    ] {
        clicks.iter().for_each(|text| editor.click(text));
        worst = worst.max(editor.measure(name, sign));
    }
    let verdict = if worst < TARGET_MS { "met" } else { "MISSED" };
    println!("The target of {TARGET_MS} ms is {verdict}: the highest mean is {worst:.2} ms");
    Ok(())
}
