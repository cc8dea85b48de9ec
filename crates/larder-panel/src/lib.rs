//! The Memory panel, without a toolkit.
//!
//! `model` gathers the figures on two threads, `panel` keeps what the user has chosen, and `draw`
//! lays both out on a [`View`]. `larder-egui` and `<larder/imgui.hpp>` each supply a view.
//!
//! This crate is a part of those two, with no stable interface of its own.

#![forbid(unsafe_code)]
#![allow(missing_docs, clippy::new_without_default)]

mod draw;
mod model;
mod panel;
mod view;
mod worker;

pub use panel::Panel;
pub use view::{Align, Area, Colour, Control, Layout, List, Rect, Style, Theme, View};
