//! `larder check` and `larder export`, on a capture made up here, and what every platform must do.

mod check;
mod export;
mod platforms;
mod support;
