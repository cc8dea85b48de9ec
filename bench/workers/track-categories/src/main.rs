//! The heap cases inside a scope, on Larder with its default features. `LARDER_TRACK` sets the level.

use bench_kit::worker::{Case, Figures};
use larder::track::{self, Category, Level};

#[global_allocator]
static HEAP: larder::Heap = larder::Heap::new();

#[derive(Clone, Copy)]
struct Tracked(Category);

impl heap_cases::Category for Tracked {
    fn numbered(number: usize) -> Self {
        Self(Category::named(&format!("System {number}")))
    }

    #[inline(always)]
    fn run(self, work: impl FnOnce()) {
        self.0.run(work);
    }
}

fn after_tracking(scale: usize) -> Figures {
    track::set_level(Level::Categories).expect("the level is compiled in");
    heap_cases::hot_runtime(1);
    track::set_level(Level::Off).expect("the level can be lowered");
    heap_cases::hot_runtime(scale)
}

fn after_forbid(scale: usize) -> Figures {
    drop(track::forbid_allocation());
    heap_cases::hot_runtime(scale)
}

#[rustfmt::skip]
const AFTERWARDS: &[Case] = &[
    Case { name: "after-tracking", run: after_tracking },
    Case { name: "after-forbid", run: after_forbid },
];

fn main() -> std::process::ExitCode {
    assert_eq!(
        std::env::var("LARDER_TRACK"),
        Ok(track::level().to_string())
    );
    let categories = heap_cases::category_cases::<Tracked>();
    let cases = [heap_cases::CASES, &categories, AFTERWARDS].concat();
    larder::scope!("Benchmark");
    bench_kit::worker::main(&cases)
}
