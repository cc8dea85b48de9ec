//! The heap suite's cases. They call `std::alloc`, so they measure the binary's global allocator.

mod block;
mod churn;
mod ordinary;
mod pairs;
mod realloc;
mod threads;
mod tracked;

use bench_kit::worker::Case;
pub use tracked::{churn_by_turns, hot_pair};

/// Every case, in the table's order.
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
    Case { name: "idle-threads", run: threads::idle },
    Case { name: "growth-stall", run: churn::growth_stall },
];
