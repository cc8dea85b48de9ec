//! The suites. Each says what to build, how to take one measurement, and what Larder aims for.

mod arena;
mod heap;
mod programs;
mod region;
mod track;

use crate::options::Options;
use crate::results::{Row, Target};
use crate::runner::Figures;
use anyhow::Result;

pub trait Suite {
    fn cases(&self) -> Vec<&'static str>;
    fn subjects(&self) -> Vec<&'static str>;
    /// The table's heading.
    fn method(&self, options: &Options) -> String;
    /// Brings a subject up to date. Every subject is built before any is measured.
    fn build(&self, subject: &str, options: &Options) -> Result<()>;
    /// Takes one measurement, in a fresh process.
    fn measure(&self, case: &str, subject: &str, options: &Options) -> Result<Figures>;
    fn targets(&self, rows: &[Row]) -> Vec<Target>;
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum SuiteName {
    /// Allocation patterns, with each subject as Rust's global allocator
    Heap,
    /// Real programs, with each subject preloaded
    Programs,
    /// Allocation inside one fixed block, and from pools
    Region,
    /// The tracker at each level, beside other trackers
    Track,
    /// Arenas, scopes, frames and shared pointers
    Arena,
}

impl SuiteName {
    pub fn load(self) -> Box<dyn Suite> {
        match self {
            Self::Heap => Box::new(heap::Heap),
            Self::Programs => Box::new(programs::Programs::default()),
            Self::Region => Box::new(region::Region::default()),
            Self::Track => Box::new(track::Track::default()),
            Self::Arena => Box::new(arena::Arena),
        }
    }
}
