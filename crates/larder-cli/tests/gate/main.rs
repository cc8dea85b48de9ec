//! `larder check` and `larder export`, on a capture made up here.

mod check;
mod export;
mod support;
