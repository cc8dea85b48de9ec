//! What was live at the peak, at each mark and at the frames' ends.

use std::alloc::Layout;
use std::env;
use std::path::Path;
use std::sync::Barrier;
use std::thread;

use larder::track::{self, Category, Level, Recording};
use larder_capture::{Analysis, Capture, Holding, Moment, Part, Symbolizer};
use larder_testkit::this_test;

use crate::findings::line;
use crate::play::{FUNCTIONS, HEAP, category_name};
use crate::program::*;
use crate::{LEVELS, ORDER, Run};

/// Live bytes, by line and by category.
#[derive(Clone, Default)]
struct Live([i64; LINES], [i64; CATEGORIES]);

impl Live {
    fn total(&self) -> i64 {
        self.0.iter().sum()
    }
}

fn assert_adds_up(moment: &Moment) {
    let categories = moment.categories.iter().map(|it| it.holding.live_bytes);
    let callers = moment.callers.iter().map(|it| it.holding.live_bytes);
    let sums = [categories.sum::<i64>(), callers.sum()];
    assert_eq!(sums, [moment.live_bytes as i64; 2], "{moment:#?}");
}

/// The bytes and the error of the rows for which `is_it` holds.
fn sum<'a, T: 'a>(rows: &'a [T], is_it: impl Fn(&'a T) -> Option<&'a Holding>) -> (i64, u64) {
    let add = |sum: (i64, u64), it: &Holding| (sum.0 + it.live_bytes, sum.1 + it.live_bytes_error);
    rows.iter().filter_map(is_it).fold((0, 0), add)
}

fn of_category(moment: &Moment, index: usize) -> (i64, u64) {
    let name = category_name(index);
    sum(&moment.categories, |it| {
        (it.name == name).then_some(&it.holding)
    })
}

fn of_line(moment: &Moment, number: usize) -> (i64, u64) {
    sum(&moment.callers, |it| {
        (line(&it.origin) == Some(number)).then_some(&it.holding)
    })
}

fn assert_is(moment: &Moment, truth: &Live, level: Level) {
    assert_adds_up(moment);
    assert!(moment.notes.is_empty(), "{:?}", moment.notes);
    assert_eq!(
        moment.live_bytes as i64,
        truth.total(),
        "{}",
        moment.description
    );
    for (index, &bytes) in truth.1.iter().enumerate() {
        assert_eq!(of_category(moment, index), (bytes, 0), "{moment:#?}");
    }
    for (number, &bytes) in truth.0.iter().enumerate().filter(|_| level >= Level::Full) {
        assert_eq!(of_line(moment, number), (bytes, 0), "{moment:#?}");
    }
}

pub fn check(run: &Run) {
    let analysis = Analysis::new(&run.capture);
    let at = |text: &str| analysis.at(text, usize::MAX).unwrap();
    let (mut live, mut peak, mut frames) = (Live::default(), Live::default(), 0..);
    let mut peak_frame = 0;
    for step in &run.program.steps {
        match step {
            Step::Mark(name) if name.contains('2') => assert_is(&at(name), &live, run.level),
            Step::Mark(_) => {}
            Step::EndFrame => {
                if let Some(frame) = frames.next().filter(|it| it % 100 == 0) {
                    assert_is(&at(&frame.to_string()), &live, run.level);
                }
            }
            Step::Calls(threads) => {
                for call in threads.iter().flatten() {
                    let (block, sign) = match *call {
                        Call::Allocate(index) => (run.program.blocks[index], 1),
                        Call::Free(index) => (run.program.blocks[index], -1),
                    };
                    live.0[block.line] += sign * block.size as i64;
                    live.1[block.category] += sign * block.size as i64;
                    if sign > 0 && live.total() > peak.total() {
                        (peak, peak_frame) = (live.clone(), frames.start);
                    }
                }
            }
        }
    }
    assert_is(&at("end"), &live, run.level);
    let moment = at("peak");
    assert_adds_up(&moment);
    assert_eq!(moment.live_bytes, run.capture.totals().peak_bytes);
    if run.level >= Level::Full && run.program.threads == 1 {
        assert_is(&moment, &peak, run.level);
        assert_eq!(moment.frame, Some(peak_frame));
    }
}

const WORKERS: usize = 6;
const FRAMES: usize = 6;
const SPIKE_FRAME: usize = 3;
/// The spike dwarfs all that the workers can hold, and the decoy is larger than it.
const SPIKE_BYTES: usize = 32 << 20;
const DECOY_BYTES: usize = 40 << 20;
const WORLD_BYTES: usize = 16 << 20;
const JOB_BYTES: usize = 8 * KIB;

/// Allocates blocks on a line and in a category, and frees them after `work`.
fn holding(line: usize, category: usize, (count, size): (usize, usize), work: impl FnOnce()) {
    let layout = Layout::from_size_align(size, 16).unwrap();
    let allocate = || Vec::from_iter((0..count).map(|_| FUNCTIONS[line](layout)));
    let blocks = Category::named(&category_name(category)).run(allocate);
    work();
    for block in blocks {
        // SAFETY: it was allocated above, with this layout.
        unsafe { std::alloc::GlobalAlloc::dealloc(&HEAP, block, layout) };
    }
}

/// Workers rise and fall as they please, and one block is held for a few microseconds.
fn play_spike(level: Level, path: &Path) {
    track::set_level(level).unwrap();
    let recording = Recording::start(path).unwrap();
    holding(LOAD, 0, (1, DECOY_BYTES), || ());
    holding(WORLD, 0, (WORLD_BYTES / (16 * KIB), 16 * KIB), || {
        let barrier = &Barrier::new(WORKERS + 1);
        let churn = |category, rounds| {
            for round in 0..rounds {
                let result = || holding(LABEL, category, (1, JOB_BYTES), || ());
                holding(JOB, category, (round % 16 + 1, JOB_BYTES), result);
            }
        };
        thread::scope(|scope| {
            for worker in 0..WORKERS {
                scope.spawn(move || {
                    for _ in 0..FRAMES {
                        barrier.wait();
                        churn(2 + worker, 64);
                        barrier.wait();
                    }
                });
            }
            for frame in 0..FRAMES {
                barrier.wait();
                churn(0, 16);
                holding(
                    SPIKE,
                    1,
                    (usize::from(frame == SPIKE_FRAME), SPIKE_BYTES),
                    || (),
                );
                barrier.wait();
                track::frame();
            }
        });
    });
    recording.finish().unwrap();
}

#[test]
fn a_peak_of_microseconds_among_busy_threads_names_what_was_live() {
    if let Ok(order) = env::var(ORDER) {
        let (level, path) = order.split_once(' ').unwrap();
        return play_spike(LEVELS[level.parse::<usize>().unwrap()], path.as_ref());
    }
    let (folder, mut symbolizer) = (tempfile::tempdir().unwrap(), Symbolizer::default());
    let path = folder.path().join("spike.larder");
    for (number, level) in LEVELS.into_iter().enumerate().take(3) {
        let (mut child, order) = (this_test(), format!("{number} {}", path.display()));
        let output = child.env(ORDER, order).env_remove("LARDER_TRACK").output();
        assert!(output.as_ref().unwrap().status.success(), "{output:?}");
        let mut capture = Capture::open(&path).unwrap();
        symbolizer.symbolize(&mut capture).unwrap();
        let moment = Analysis::new(&capture).at("peak", usize::MAX).unwrap();

        assert_adds_up(&moment);
        assert_eq!(moment.live_bytes, capture.totals().peak_bytes);
        assert_eq!(moment.frame, Some(SPIKE_FRAME as u64), "{moment:#?}");
        let is_near = |(bytes, error): (i64, u64), truth: usize, slack: u64| {
            bytes.abs_diff(truth as i64) <= slack * error
        };
        assert!(
            is_near(of_category(&moment, 0), WORLD_BYTES, 1),
            "{moment:#?}"
        );
        assert_eq!(of_category(&moment, 1).0, SPIKE_BYTES as i64, "{moment:#?}");
        if level == Level::Categories {
            assert_eq!(moment.callers[0].holding.part, Part::NoStack);
            continue;
        }
        assert_eq!(of_line(&moment, SPIKE).0, SPIKE_BYTES as i64, "{moment:#?}");
        assert_eq!(of_line(&moment, LOAD).0, 0, "{moment:#?}");
        assert!(
            is_near(of_line(&moment, WORLD), WORLD_BYTES, 3),
            "{moment:#?}"
        );
        // Each worker's callers hold what its category does, whatever it was in the middle of.
        for index in (2..2 + WORKERS).filter(|_| level == Level::Full) {
            let name = category_name(index);
            let callers = sum(&moment.callers, |it| {
                (it.origin.category == name).then_some(&it.holding)
            });
            assert_eq!(callers, of_category(&moment, index), "{moment:#?}");
        }
    }
}
