//! What Larder's tests share. It depends on no allocator, so it can judge them all.

mod compiler;
mod counting;
mod isolate;
#[cfg(any(target_os = "linux", windows))]
mod library;
mod nested;
#[cfg(any(target_os = "linux", windows))]
#[cfg_attr(target_os = "linux", path = "process/linux.rs")]
#[cfg_attr(windows, path = "process/windows.rs")]
pub mod process;
mod rng;
mod shadow;
mod starving;
#[cfg(target_os = "linux")]
pub mod syscalls;
mod tools;

pub use compiler::Compiler;
pub use counting::Counting;
pub use isolate::{isolated, isolated_each, this_test};
#[cfg(any(target_os = "linux", windows))]
pub use library::Library;
pub use nested::build_libraries;
pub use rng::Rng;
pub use shadow::{Block, Fault, Retired, Shadow};
pub use starving::Starving;
pub use tools::{c_compiler, launcher};
