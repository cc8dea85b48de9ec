//! Installs Larder once, and uses it from outside the checkout as an engine would.

#![cfg(target_os = "linux")]

mod files;
mod finding;
mod refusals;
mod reloading;
mod running;
mod studio;
mod subdirectory;
mod support;
mod versions;
