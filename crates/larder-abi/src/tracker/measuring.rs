//! A measurement that the calling thread has begun, for Rust's API and C's.

use larder_track::measure::{Counts, Id, NONE, PURPOSES, Purpose};

use super::tracker;
use crate::wire::{self, Sink, Text};

/// Dropping it ends the measurement with no verdict, as when the work panics.
#[derive(Debug)]
pub struct Measuring {
    pub id: Id,
    pub outer: Id,
}

impl Measuring {
    /// Puts the thread in a new measurement, or gives the reason why there can be none.
    pub fn begin(purpose: Purpose) -> Result<Self, &'static str> {
        let mut id = NONE;
        let refusal = (tracker().open_measurement)(wire::number(&PURPOSES, purpose), &mut id);
        refusal.unless_empty().map_or(Ok(()), Err)?;
        let outer = (tracker().swap_measurement)(id);
        Ok(Self { id, outer })
    }

    /// The figures, and the report of a failure, which is in the tracker's memory.
    pub fn end(self) -> (Counts, Option<String>) {
        let mut failure = None;
        let mut keep = |text: &Text<'_>| failure = Some(text.get().to_owned());
        let counts = self.close(Some(&mut Sink::new(&mut keep)));
        std::mem::forget(self);
        (counts, failure)
    }

    fn close(&self, failure: Option<&mut Sink<'_, Text<'static>>>) -> Counts {
        (tracker().swap_measurement)(self.outer);
        wire::answer(|sink| (tracker().close_measurement)(self.id, sink, failure))
            .unwrap_or_default()
    }
}

impl Drop for Measuring {
    fn drop(&mut self) {
        self.close(None);
    }
}
