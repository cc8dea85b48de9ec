//! Games that do nothing but use memory, paced at 60 frames a second by the real clock.

mod games;
mod parts;

pub use games::GAMES;

use bench_kit::clock::quantile;
use bench_kit::memory::{peak_resident_mib, table};
use bench_kit::worker::Figures;
use std::time::{Duration, Instant};
use std::{env, fs::File, thread};

/// Names a file that games lock for each frame, so that several can run and no two frames overlap.
pub const TURNS_VARIABLE: &str = "BENCH_TURNS";
const FRAMES: usize = 720;
const PERIOD: Duration = Duration::from_nanos(1_000_000_000 / 60);

/// From a game's start to its first frame, when it takes turns: time for the others to load too.
const LOADING: Duration = Duration::from_millis(2200);

struct Turns(Option<File>);

impl Turns {
    fn take<T>(&self, work: impl FnOnce() -> T) -> T {
        let Some(file) = &self.0 else { return work() };
        file.lock().expect("locking the file of turns");
        let result = work();
        file.unlock().expect("unlocking the file of turns");
        result
    }
}

/// `start` loads the game, untimed. What it returns plays a frame and says how long that took.
fn play<Frame: FnMut(usize) -> f64>(scale: usize, start: impl FnOnce() -> Frame) -> ! {
    let file = env::var_os(TURNS_VARIABLE).map(File::open).transpose();
    let turns = Turns(file.expect("opening the file of turns"));
    let times = table(FRAMES * scale, |_| 0.0);
    let started = Instant::now();
    let mut frame = turns.take(start);
    if turns.0.is_some() {
        thread::sleep(LOADING.saturating_sub(started.elapsed()));
    }

    let began = Instant::now();
    let mut due = began;
    for (number, time) in times.iter_mut().enumerate() {
        // As with a display's refresh, a late frame is not made up for.
        due = (due + PERIOD).max(Instant::now());
        thread::sleep(due.saturating_duration_since(Instant::now()));
        *time = turns.take(|| frame(number));
    }
    let frames = times.len() as f64;
    let fps = frames / began.elapsed().as_secs_f64();
    turns.take(|| {
        let figures: Figures = vec![
            ("median_ns", quantile(times, 0.5)),
            ("mean_ns", times.iter().sum::<f64>() / frames),
            ("p99_ns", quantile(times, 0.99)),
            ("max_ns", quantile(times, 1.0)),
            ("rss_mib", peak_resident_mib()),
            ("fps", fps),
        ];
        bench_kit::worker::print(figures);
        // Within the turn, so that unmapping its memory does not run beside another game's frame.
        std::process::exit(0)
    })
}
