//! An interrupt handler that allocates, in the midst of other allocation.

use alloc::vec;
use core::hint::black_box;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use crate::{board, region};

static TICKS: AtomicUsize = AtomicUsize::new(0);

pub extern "C" fn tick() {
    let ticks = TICKS.fetch_add(1, Relaxed);
    black_box(vec![0xA5u8; 1 + ticks * 37 % 300]);
}

pub fn share_the_region() {
    board::start_timer();
    for seed in (0..).take_while(|_| TICKS.load(Relaxed) < 50) {
        // Few enough that the handler always finds room.
        assert_eq!(region::churn(seed, 500, 8), 0);
    }
}
