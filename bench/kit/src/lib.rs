//! What every suite's workers share: their entry point, seeded requests, clocks and memory readings.

pub mod clock;
pub mod memory;
pub mod requests;
pub mod worker;
