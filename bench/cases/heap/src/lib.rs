//! The cases of `heap`, `frames` and `track`. They call `std::alloc`, so they measure the binary's global allocator.

mod block;
mod categories;
mod churn;
mod frames;
mod medium;
mod ordinary;
mod pairs;
mod realloc;
mod threads;
mod tracked;
mod tree;

use bench_kit::worker::Case;
pub use categories::{Category, Untracked, category_cases};
pub use frames::{GAMES, TURNS_VARIABLE};
pub use medium::MEDIUM_CASES;
pub use pairs::hot_runtime;
pub use tracked::hot_pair;

/// The entry point of a worker that tracks nothing.
pub fn main() -> std::process::ExitCode {
    let categories = category_cases::<Untracked>();
    bench_kit::worker::main(&[CASES, MEDIUM_CASES, GAMES, &categories].concat())
}

/// The cases that `heap` and `track` share, in the table's order.
#[rustfmt::skip]
pub const CASES: &[Case] = &[
    Case { name: "hot-constant", run: pairs::hot_constant },
    Case { name: "hot-runtime", run: pairs::hot_runtime },
    Case { name: "batch-lifo", run: pairs::batch_lifo },
    Case { name: "batch-fifo", run: pairs::batch_fifo },
    Case { name: "batch-random", run: pairs::batch_random },
    Case { name: "churn", run: churn::mixed },
    Case { name: "realloc-small", run: realloc::small },
    Case { name: "realloc-large", run: realloc::large },
    Case { name: "large-buffers", run: churn::large_buffers },
    Case { name: "producer-consumer", run: threads::producer_consumer },
    Case { name: "larson", run: threads::larson },
    Case { name: "short-thread", run: threads::short_thread },
    Case { name: "ordinary-rust", run: ordinary::run },
    Case { name: "tree", run: tree::run },
    Case { name: "idle-threads", run: threads::idle },
    Case { name: "growth-stall", run: churn::growth_stall },
];
