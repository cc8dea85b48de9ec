//! Blocks that cross threads, and threads that come and go.

use crate::block::{Block, Slot, empty_slots, fill, replace_all};
use bench_kit::clock::time_rounds;
use bench_kit::memory::{peak_resident_mib, resident_mib};
use bench_kit::requests::{Rng, Sizes};
use bench_kit::worker::Figures;
use std::sync::Barrier;
use std::sync::mpsc::{Receiver, TryRecvError, sync_channel};
use std::{hint::black_box, thread};

const SMALL: Sizes = Sizes(&[(1.0, 16, 512)]);
const THREAD_ALLOCATIONS: usize = 100;

/// One thread allocates; another reads each block and frees it. Blocks travel in parcels, so
/// that the queue costs little beside them.
pub fn producer_consumer(scale: usize) -> Figures {
    const PARCEL: usize = 256;
    const IN_FLIGHT: usize = 16;
    let sizes = Sizes(&[(1.0, 16, 256)]).list(&mut Rng::with_seed(1), 64 * PARCEL);
    let (send_full, full) = sync_channel::<&mut [Slot]>(IN_FLIGHT);
    let (send_empty, empty) = sync_channel(IN_FLIGHT);
    for parcel in empty_slots(IN_FLIGHT * PARCEL).chunks_mut(PARCEL) {
        send_empty.send(parcel).expect("the queue is open");
    }

    let consumer = thread::spawn(move || {
        while let Some(parcel) = poll(&full) {
            for block in parcel.iter_mut().filter_map(Option::take) {
                assert_eq!(block.first_byte(), 1);
            }
            send_empty.send(parcel).expect("the queue is open");
        }
    });
    let round = time_rounds(100 * scale, || {
        for sizes in sizes.chunks(PARCEL) {
            let parcel = poll(&empty).expect("the consumer is running");
            fill(parcel, sizes);
            send_full.send(parcel).expect("the consumer is running");
        }
    });
    drop(send_full);
    consumer.join().expect("the consumer finishes");
    vec![
        ("ns", round / sizes.len() as f64),
        ("rss_mib", peak_resident_mib()),
    ]
}

/// Receives without sleeping, which would time the scheduler. `None` once the sender is gone.
fn poll<T>(queue: &Receiver<T>) -> Option<T> {
    loop {
        match queue.try_recv() {
            Ok(item) => return Some(item),
            Err(TryRecvError::Empty) => thread::yield_now(),
            Err(TryRecvError::Disconnected) => return None,
        }
    }
}

/// After Larson and Krishnan's server benchmark: two live sets churn side by side, and each
/// generation hands them to new threads. The figure is elapsed time over both threads' pairs.
pub fn larson(scale: usize) -> Figures {
    const LIVE: usize = 5000;
    const PAIRS: usize = 50_000;
    const DISTINCT_GENERATIONS: usize = 4;
    let sizes = Sizes(&[(1.0, 16, 1024)]);
    let rng = &mut Rng::with_seed(1);
    let mut lanes = [(); 2].map(|()| {
        let slots = empty_slots(LIVE);
        fill(slots, sizes.list(rng, LIVE));
        let requests = sizes.replacements(rng, LIVE, DISTINCT_GENERATIONS * PAIRS);
        (slots, requests.chunks(PAIRS).cycle())
    });

    let generation = time_rounds(30 * scale, || {
        thread::scope(|scope| {
            let threads = lanes.each_mut().map(|(slots, generations)| {
                let requests = generations.next().expect("a cycle never ends");
                scope.spawn(move || replace_all(slots, requests))
            });
            // Unlike the scope's end, a join waits for the allocator's thread-exit work.
            for thread in threads {
                thread.join().expect("the thread finishes");
            }
        });
    });
    vec![
        ("ns", generation / (lanes.len() * PAIRS) as f64),
        ("rss_mib", peak_resident_mib()),
    ]
}

/// The whole life of a thread that allocates a little, from spawn to join.
pub fn short_thread(scale: usize) -> Figures {
    let sizes = SMALL.list(&mut Rng::with_seed(1), THREAD_ALLOCATIONS);
    let life = time_rounds(500 * scale, || {
        let thread = thread::spawn(move || allocate_then_free(sizes));
        thread.join().expect("the thread finishes");
    });
    vec![("ns", life)]
}

/// Resident memory, stacks included, while 1,000 threads that have allocated a little all wait.
/// They start one by one and never end: a crowd on a spin lock takes many seconds to clear.
pub fn idle(_scale: usize) -> Figures {
    static ALLOCATED: Barrier = Barrier::new(2);
    let sizes = SMALL.list(&mut Rng::with_seed(1), THREAD_ALLOCATIONS);
    for _ in 0..1000 {
        thread::spawn(move || {
            allocate_then_free(sizes);
            ALLOCATED.wait();
            loop {
                thread::park();
            }
        });
        ALLOCATED.wait();
    }
    vec![("rss_mib", resident_mib())]
}

fn allocate_then_free(sizes: &[u32]) {
    let blocks: [Block; THREAD_ALLOCATIONS] = std::array::from_fn(|index| Block::new(sizes[index]));
    black_box(&blocks);
}
