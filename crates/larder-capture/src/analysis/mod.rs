//! What a capture means. The terminal, the page and the panel only show what is found here.

mod activity;
mod advice;
mod callers;
mod calls;
mod diff;
pub(crate) mod estimate;
pub(crate) mod frames;
mod function;
mod growth;
pub(crate) mod hitches;
mod instant;
pub(crate) mod live;
mod moment;
mod owners;
pub(crate) mod peaks;
pub(crate) mod process;
mod resident;
pub(crate) mod selection;
mod shape;
pub(crate) mod source;
pub(crate) mod stack;
pub(crate) mod suggest;
pub(crate) mod threads;
pub(crate) mod warnings;
pub(crate) mod wrappers;

use std::sync::OnceLock;

use crate::Capture;
pub(crate) use activity::Activity;
pub use advice::{Advice, Change, Plan};
pub(crate) use callers::Callers;
#[cfg(feature = "budget")]
pub(crate) use callers::Group;
pub use callers::Origin;
pub use diff::{CallerChange, CategoryChange, Diff, Figures};
pub use frames::FrameKind;
pub use growth::{Across, Growth};
pub use moment::{Holding, Moment, MomentCaller, MomentCategory, MomentKind, MomentSite, Part};
pub use resident::Resident;
pub(crate) use selection::Selection;
pub use selection::SelectionError;
pub use source::Language;
pub use stack::StackFrame;

/// A capture, with the real caller of each site and a selection of its frames.
///
/// The selection decides the per-frame figures, growth and advice. At first it is every frame after
/// start-up. In a *point*, as [`Self::select`] and [`Self::diff_between`] take it, digits are a frame's
/// number and all else is a mark's name. There `*` stands for any text, and `name#2` is the second
/// such mark.
///
/// ```no_run
/// use larder_capture::{Analysis, Capture};
///
/// let capture = Capture::open("game.larder")?;
/// let mut analysis = Analysis::new(&capture);
/// analysis.select(Some("level * loaded"), Some("loading *"))?;
/// for advice in analysis.advise(5).advice {
///     println!("{}", advice.action);
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Analysis<'a> {
    pub(crate) capture: &'a Capture,
    pub(crate) callers: Callers,
    pub(crate) selection: Selection,
    growth_bytes: OnceLock<[u64; 2]>,
}

impl<'a> Analysis<'a> {
    /// Finds the callers. Give the capture its names first.
    pub fn new(capture: &'a Capture) -> Self {
        let selection = Selection::steady(capture).with_windows(capture);
        Self::of(capture, Callers::find(capture), selection)
    }

    fn of(capture: &'a Capture, callers: Callers, selection: Selection) -> Self {
        Self {
            capture,
            callers,
            selection,
            growth_bytes: OnceLock::new(),
        }
    }

    /// Selects the frames between two points. Where `from` names several marks, each begins a stretch
    /// that lasts until the next `to`. A numbered frame is inside; one that a mark cuts is not.
    pub fn select(&mut self, from: Option<&str>, to: Option<&str>) -> Result<(), SelectionError> {
        self.selection = Selection::between(self.capture, from, to)?.with_windows(self.capture);
        self.growth_bytes.take();
        Ok(())
    }
}
