//! The linear and block arenas' promises. Those that the compiler keeps are tested in `larder`.

mod blocks;
mod collections;
mod hazards;
mod model;
mod random;
mod refusals;
mod released;
mod support;
mod values;

use support::*;
