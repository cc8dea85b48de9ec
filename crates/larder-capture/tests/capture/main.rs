//! Tests of captures through the public interface.

mod caps;
mod file;
mod report;
mod support;
#[cfg(all(feature = "symbols", target_os = "linux"))]
mod symbols;
