//! The heap cases inside a scope, on Larder with its default features. `LARDER_TRACK` sets the level.

use bench_kit::worker::{Case, Figures};
use larder::track::{self, Category};

#[global_allocator]
static HEAP: larder::Heap = larder::Heap::new();

fn sixteen_categories(_scale: usize) -> Figures {
    let categories: [_; 16] = std::array::from_fn(|n| Category::named(&format!("System {n}")));
    heap_cases::churn_by_turns(|turn, work| categories[turn % categories.len()].run(work))
}

fn main() -> std::process::ExitCode {
    assert_eq!(
        std::env::var("LARDER_TRACK"),
        Ok(track::level().to_string())
    );
    let mut cases = heap_cases::CASES.to_vec();
    cases.push(Case {
        name: "churn-16-categories",
        run: sixteen_categories,
    });
    larder::scope!("Benchmark");
    bench_kit::worker::main(&cases)
}
