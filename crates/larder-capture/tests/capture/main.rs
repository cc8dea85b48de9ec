//! Tests of captures through the public interface.

mod advice;
#[cfg(feature = "budget")]
mod budget;
mod callers;
mod caps;
mod categories;
mod children;
mod chunks;
mod diff;
mod estimates;
mod file;
#[cfg(all(feature = "foreign-symbols", target_os = "linux"))]
mod foreign;
mod frames;
#[cfg(all(feature = "budget", feature = "export", feature = "page"))]
mod fuzzed;
mod growth;
mod moments;
#[cfg(feature = "page")]
mod page;
#[cfg(feature = "page")]
mod page_games;
mod process;
mod report;
mod resident;
mod script;
mod selection;
mod start_up;
mod support;
#[cfg(all(feature = "symbols", target_os = "linux"))]
mod symbols;
#[cfg(all(feature = "page", feature = "symbols", target_os = "linux"))]
mod watch;
