//! What the panel shows, gathered and put into words on its two threads.

pub(crate) mod analyst;
mod categories;
pub(crate) mod history;
mod names;
pub(crate) mod pools;
pub(crate) mod sampler;
pub(crate) mod sheets;
pub(crate) mod sites;
pub(crate) mod words;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Text,
    Figure,
    /// A figure, over the row's bar.
    Bar,
}

/// A title, a kind and a width. The first column takes what the others leave.
pub(crate) type Column<'a> = (&'a str, Kind, f32);

/// A row of a table.
#[derive(Clone, Default)]
pub(crate) struct Row {
    pub(crate) cells: Vec<String>,
    /// What is shown when the row is chosen. If it is empty, the row cannot be.
    pub(crate) details: String,
    /// The category whose colour stands before the row.
    pub(crate) category: Option<usize>,
    /// How many categories it is nested in.
    pub(crate) depth: usize,
    /// The category that a click folds or unfolds.
    pub(crate) branch: Option<usize>,
    /// How much of the table's bar it fills, where 1 is all.
    pub(crate) share: Option<f32>,
    pub(crate) is_alarming: bool,
}
