//! The track suite's hot pair. A worker passes in how its tracker attributes a piece of work.

use crate::block::Block;
use bench_kit::clock::time;
use bench_kit::requests::{Rng, Sizes};
use bench_kit::worker::Figures;
use std::{sync::Barrier, thread};

/// `hot-runtime` on several threads at once, each inside `attribute`. It runs for a fixed time,
/// since trackers differ a thousandfold. The figure is what one pair takes its thread.
pub fn hot_pair(threads: usize, scale: usize, attribute: fn(&mut dyn FnMut())) -> Figures {
    let sizes = Sizes(&[(1.0, 16, 128)]).list(&mut Rng::with_seed(1), 4096);
    let run_for = |limit_ns: f64| {
        let (mut ns, mut pairs) = (0.0, 0);
        while ns < limit_ns {
            ns += time(|| sizes.iter().for_each(|&size| drop(Block::new(size))));
            pairs += sizes.len();
        }
        ns / pairs as f64
    };
    let start = Barrier::new(threads);
    let work = || {
        let mut ns = 0.0;
        attribute(&mut || {
            run_for(10e6);
            start.wait();
            ns = run_for(100e6 * scale as f64);
        });
        ns
    };
    let total: f64 = thread::scope(|scope| {
        let running: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
        let finished = running.into_iter().map(|thread| thread.join());
        finished.map(|ns| ns.expect("the thread finishes")).sum()
    });
    vec![("ns", total / threads as f64)]
}

/// The cases `pair-1-thread` and `pair-2-threads`, with this way to attribute their work.
#[macro_export]
macro_rules! hot_pair_cases {
    ($attribute:expr) => {
        [
            bench_kit::worker::Case {
                name: "pair-1-thread",
                run: |scale| $crate::hot_pair(1, scale, $attribute),
            },
            bench_kit::worker::Case {
                name: "pair-2-threads",
                run: |scale| $crate::hot_pair(2, scale, $attribute),
            },
        ]
    };
}
