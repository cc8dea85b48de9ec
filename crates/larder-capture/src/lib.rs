//! Larder's memory captures: their types, file format, symbols and analysis.

#![forbid(unsafe_code)]

mod types;
mod update;

pub use types::*;
pub use update::Update;
