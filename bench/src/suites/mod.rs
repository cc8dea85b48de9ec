//! The suites. Each says what to build, how to take one measurement, and what Larder aims for.

mod arena;
mod frames;
mod heap;
mod instructions;
mod programs;
mod range;
mod region;
mod track;
mod zone;

use crate::options::Options;
use crate::results::{Row, Target};
use crate::runner::Figures;
use anyhow::Result;
use std::cell::RefCell;
use std::collections::HashMap;

pub trait Suite {
    fn cases(&self) -> Vec<&'static str>;
    fn subjects(&self) -> Vec<&'static str>;
    /// The table's heading.
    fn method(&self, options: &Options) -> String;
    /// Brings a subject up to date. Every subject is built before any is measured.
    fn build(&self, subject: &str, options: &Options) -> Result<()>;
    /// Builds what all subjects use.
    fn build_shared(&self) -> Result<()> {
        Ok(())
    }
    /// Takes one measurement, in a fresh process.
    fn measure(&self, case: &str, subject: &str, options: &Options) -> Result<Figures>;
    fn targets(&self, rows: &[Row]) -> Vec<Target>;
}

/// Figures that are the same in every run, by case and subject.
#[derive(Default)]
struct Repeatable(RefCell<HashMap<[String; 2], Figures>>);

impl Repeatable {
    fn measure_once(
        &self,
        case: &str,
        subject: &str,
        measure: impl FnOnce() -> Result<Figures>,
    ) -> Result<Figures> {
        let (mut known, key) = (self.0.borrow_mut(), [case, subject].map(String::from));
        if !known.contains_key(&key) {
            known.insert(key.clone(), measure()?);
        }
        Ok(known[&key].clone())
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum SuiteName {
    /// Allocation patterns, with each subject as Rust's global allocator
    Heap,
    /// The slow frames of paced games
    Frames,
    /// The instructions of a preloaded allocation and its free, by callgrind
    Instructions,
    /// Real programs, with each subject preloaded
    Programs,
    /// Allocation inside one fixed block, and from pools
    Region,
    /// Offsets in a span, and in chunks
    Range,
    /// The tracker at each level, beside other trackers
    Track,
    /// Arenas, scopes, frames and shared pointers
    Arena,
    /// An asset cache that purges and compacts
    Zone,
}

impl SuiteName {
    pub fn load(self, options: &Options) -> Box<dyn Suite> {
        match self {
            Self::Heap => Box::new(heap::Heap {
                lto: !options.no_lto,
            }),
            Self::Frames => Box::new(frames::Frames::default()),
            Self::Instructions => Box::new(instructions::Instructions::default()),
            Self::Programs if options.memcheck => Box::new(programs::Memcheck::default()),
            Self::Programs => Box::new(programs::Programs::default()),
            Self::Region => Box::new(region::Region::default()),
            Self::Range => Box::new(range::Range::default()),
            Self::Track => Box::new(track::Track::default()),
            Self::Arena => Box::new(arena::Arena),
            Self::Zone => Box::new(zone::Zone::default()),
        }
    }
}
