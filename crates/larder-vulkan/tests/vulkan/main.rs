//! The allocator on mock cards, which need no driver, and on Mesa's CPU driver.

mod budgets;
mod choice;
mod driver;
mod hazards;
mod mock;
mod model;
mod moves;
mod refusals;
#[path = "../../examples/streaming.rs"]
mod streaming;

const KIB: u64 = 1 << 10;
const MIB: u64 = 1 << 20;

/// Unlike `assert!(matches!(..))`, it shows the value.
macro_rules! assert_refused {
    ($result:expr, $error:pat) => {
        match $result {
            Err($error) => {}
            other => panic!("{other:?} is not {}", stringify!($error)),
        }
    };
}
use assert_refused;
