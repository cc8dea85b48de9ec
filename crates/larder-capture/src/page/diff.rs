//! A comparison as one HTML file. `web/diff.js` shows it.

use std::io;

use serde::Serialize;

use super::document;
use crate::Diff;

#[derive(Serialize)]
struct Comparison<'a> {
    diff: &'a Diff,
    sides: [&'a str; 2],
    top: usize,
}

impl Diff {
    /// Writes this as one HTML file that needs no network. `sides` names what came before and after,
    /// and `top` is the most callers that a ranking was allowed.
    #[doc(hidden)]
    pub fn write_page(&self, sides: [&str; 2], top: usize, out: impl io::Write) -> io::Result<()> {
        let diff = self;
        document::write(&document::DIFF, &Comparison { diff, sides, top }, out)
    }
}
