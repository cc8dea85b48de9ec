//! The tracker.

mod budgets;
mod captures;
pub(crate) mod categories;
mod faults;
mod figures;
mod pools;
mod settings;
mod sites;
