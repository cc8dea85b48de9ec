//! Larder's memory captures: their types, file format, symbols and analysis.
//!
//! [`Capture::open`] reads a capture, and a [`Report`] says what it means.
//! An [`Analysis`] also selects frames, advises and compares.
//!
//! ```no_run
//! use larder_capture::{Capture, Rank, Report};
//!
//! let capture = Capture::open("game.larder")?;
//! let report = Report::new(&capture, Rank::LiveBytes, 10);
//! println!("{} allocations in {} frames", report.allocations, report.frames);
//! # Ok::<(), larder_capture::Error>(())
//! ```

#![forbid(unsafe_code)]

mod analysis;
mod areas;
#[cfg(feature = "budget")]
mod budget;
mod capture;
mod categories;
mod charges;
mod coarsen;
mod error;
#[cfg(feature = "export")]
mod export;
mod file;
mod frame_time;
mod histogram;
pub mod limits;
mod module_cache;
#[doc(hidden)]
pub mod names;
mod outliers;
#[cfg(feature = "page")]
mod page;
mod peak;
mod report;
mod scan;
mod sites;
mod start_up;
#[cfg(feature = "symbols")]
mod symbols;
mod threads;
mod types;
#[doc(hidden)]
pub mod units;
mod update;
mod validate;
#[cfg(all(feature = "page", feature = "symbols"))]
mod watch;

pub use analysis::process::{
    DeviceCaller, DeviceMemory, DeviceUsage, FileSummary, MappingSummary, ModuleSummary,
    ProcessMemory,
};
pub use analysis::{
    Across, Advice, Analysis, CallerChange, CategoryChange, Change, Diff, Figures, FrameKind,
    Growth, Language, Origin, Plan, Resident, SelectionError, StackFrame,
};
// What was live at one moment.
pub use analysis::{Holding, Moment, MomentCaller, MomentCategory, MomentKind, MomentSite, Part};
pub use areas::{Area, AreaKind, AreaRecord, AreaRow, Areas, Watched};
#[cfg(feature = "budget")]
pub use budget::{Budget, BudgetError, Measure, Outcome, Share, Verdict};
pub use capture::Capture;
pub use categories::CategoryDetails;
pub use charges::ChargeRow;
pub use error::Error;
#[cfg(feature = "export")]
pub use export::{ExportError, Extent};
pub use file::children::child_captures;
pub use frame_time::FrameTime;
pub use histogram::Histogram;
pub use report::{
    CallerSummary, CategorySummary, FaultSummary, FrameCaller, FrameCategory, FrameErrors,
    FrameSite, OwnUsage, PerFrame, PoolSummary, Rank, Report, SiteSummary, Unranked, Usage,
    UsageErrors,
};
pub use report::{Hitch, HitchCause, ThreadCaller, ThreadFrames, ThreadSummary, Timing};
pub use scan::{Scan, Waste};
pub use sites::{Site, Sites};
#[cfg(feature = "symbols")]
pub use symbols::{Naming, Symbolizer, is_unoptimised};
pub use threads::{NamedThread, ThreadRow};
pub use types::{
    Address, BlockState, Category, Counts, Dropped, Fault, Frame, Location, Mark, Module, Overlap,
    Pool, Process, Row, Run, Sample, Sampling, SiteStats, Symbol, Threads, Totals, Window,
};

// For Larder's other crates alone, as is every hidden item.
#[doc(hidden)]
#[cfg(all(feature = "page", feature = "symbols"))]
pub use watch::{Question, Watch};
#[doc(hidden)]
pub use {
    categories::{CategoryRecord, LISTED_CATEGORIES},
    file::{Writer, child_path, children::children_of_run, children::path_before_exec},
    module_cache::ModuleCache,
    peak::{Held, Peak, PeakUpdate},
    update::Update,
};
#[doc(hidden)]
#[cfg(feature = "symbols")]
pub use {file::children::note_run, symbols::embed_symbols};
