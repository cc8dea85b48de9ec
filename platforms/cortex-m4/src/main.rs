//! Tests `larder-core` with no operating system, and exits through semihosting:
//!
//! ```sh
//! .ci/cross cortex-m4 run --manifest-path platforms/cortex-m4/Cargo.toml
//! ```

#![no_std]
#![no_main]

extern crate alloc;

mod board;
mod interrupts;
mod parts;
mod region;

use larder_core::region::{SharedRegion, StaticBlock};
use semihosting::{print, println, process};

use board::InterruptLock;

const REGION_BYTES: usize = 192 << 10;

static MEMORY: StaticBlock<REGION_BYTES> = StaticBlock::new();

#[global_allocator]
static REGION: SharedRegion<'_, InterruptLock> = SharedRegion::over(&MEMORY);

macro_rules! named {
    ($($test:path,)*) => { [$((stringify!($test), $test as fn())),*] };
}

extern "C" fn main() -> ! {
    let tests = named![
        region::collections,
        region::random_use,
        region::exhaustion,
        region::huge_requests,
        region::damage_is_found,
        parts::arenas,
        parts::pools,
        parts::pointers,
        parts::ranges,
        parts::zone,
        interrupts::share_the_region,
    ];
    for (name, test) in tests {
        print!("{name} ... ");
        test();
        REGION.check().unwrap();
        assert_eq!(REGION.stats().used, 0, "memory has leaked");
        println!("ok");
    }
    process::exit(0)
}
