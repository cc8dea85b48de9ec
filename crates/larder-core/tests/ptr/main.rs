//! The smart pointers.

mod counted;
mod hazards;
mod modelled;
mod random;
mod shapes;
mod shared;
mod support;
mod unique;

// For the source that `modelled` includes.
use larder_core::Allocator;
