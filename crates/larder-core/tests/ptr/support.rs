//! Values that record their drops.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;

/// The numbers of the probes that have been dropped, in order.
#[derive(Debug, Default)]
pub struct Drops(Mutex<Vec<usize>>);

impl Drops {
    pub fn probe(&self, number: usize) -> Probe<'_> {
        Probe {
            number,
            panics: false,
            drops: self,
        }
    }

    /// A probe whose destructor panics.
    pub fn bomb(&self, number: usize) -> Probe<'_> {
        let mut probe = self.probe(number);
        probe.panics = true;
        probe
    }

    /// Those dropped since the last call.
    pub fn take(&self) -> Vec<usize> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

#[derive(Clone, Debug)]
pub struct Probe<'a> {
    pub number: usize,
    panics: bool,
    drops: &'a Drops,
}

impl Drop for Probe<'_> {
    fn drop(&mut self) {
        self.drops.0.lock().unwrap().push(self.number);
        assert!(!self.panics, "the destructor panics");
    }
}

pub fn panic_message<R>(action: impl FnOnce() -> R) -> String {
    let payload = catch_unwind(AssertUnwindSafe(action)).err();
    match payload.expect("it panics").downcast::<String>() {
        Ok(message) => *message,
        Err(payload) => payload.downcast::<&str>().unwrap().to_string(),
    }
}
