//! What the panel shows, gathered and put into words on its two threads.

pub(crate) mod analyst;
pub(crate) mod history;
mod names;
pub(crate) mod pools;
pub(crate) mod sampler;
pub(crate) mod sites;
pub(crate) mod words;

/// A row of a table.
#[derive(Clone, Default)]
pub(crate) struct Row {
    pub(crate) cells: Vec<String>,
    /// What is shown when the row is chosen. If it is empty, the row cannot be.
    pub(crate) details: String,
    /// The category whose colour stands before the row.
    pub(crate) category: Option<usize>,
    /// How much of the table's bar it fills, where 1 is all.
    pub(crate) share: Option<f32>,
    pub(crate) is_alarming: bool,
}
