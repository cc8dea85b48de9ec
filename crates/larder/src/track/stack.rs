//! A call stack, and how it is shown.

use std::fmt;

use larder_abi::tracker;
use larder_abi::tracker::{CallForm, StackForm};
use larder_abi::wire::Sink;

/// A call stack, innermost call first. It is empty without the `stacks` feature.
///
/// Displaying it gives a line for each call: with the `symbols` feature, the function, file and
/// line where they are known, and otherwise the module and offset.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stack(pub(super) larder_track::Stack);

impl Stack {
    /// Its calls, with those that were inlined and without Larder's own. Functions, files and lines
    /// need the `symbols` feature; the first use reads the modules' debug information.
    pub fn calls(&self) -> Vec<Call> {
        let mut calls = Vec::new();
        let mut keep = |call: &CallForm<'_>| calls.push(Call(call.get()));
        (tracker().calls)(StackForm::new(&self.0), Sink::new(&mut keep));
        calls
    }

    /// How many calls it holds, Larder's own among them.
    pub fn len(&self) -> usize {
        self.0.bits().len()
    }

    /// Whether it holds none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl fmt::Display for Stack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.show(f, || self.calls())
    }
}

/// One call in a [`Stack`]. Displaying it gives as much as is known, on one line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call(larder_track::Call);

impl Call {
    /// For the C API: what lies at an address, innermost first.
    ///
    /// # Safety
    ///
    /// A module that holds the address stays loaded meanwhile.
    #[doc(hidden)]
    pub unsafe fn at(address: usize) -> Vec<Self> {
        let mut calls = Vec::new();
        let mut keep = |call: &CallForm<'_>| calls.push(Call(call.get()));
        // SAFETY: passed on to the caller.
        unsafe { (tracker().calls_at)(address, Sink::new(&mut keep)) };
        if calls.is_empty() {
            calls.push(Call(larder_track::Call::bare(None, address as u64)));
        }
        calls
    }

    /// The calling function's name.
    pub fn function(&self) -> Option<&str> {
        self.0.function.as_deref()
    }

    /// Its source file.
    pub fn file(&self) -> Option<&str> {
        self.0.file.as_deref()
    }

    /// The line in that file.
    pub fn line(&self) -> Option<u32> {
        self.0.line
    }

    /// The path of its executable or library.
    pub fn module(&self) -> Option<&str> {
        self.0.module.as_deref()
    }

    /// The return address, as the module's file counts it.
    pub fn offset(&self) -> u64 {
        self.0.offset
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
