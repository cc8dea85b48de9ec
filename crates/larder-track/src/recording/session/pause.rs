//! Ends a recording's threads for a moment, for a call that Linux allows only to a process with one
//! thread. New threads then take the output over, and the capture goes on.

use std::io;
use std::mem::ManuallyDrop;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use larder_heap::thread::is_interrupted;
use larder_sys::background::Descriptors;
use larder_sys::reentry;

use super::{Output, PATIENCE, Session, lock};
use crate::recording::inside;

#[derive(Default)]
pub(super) struct Pause {
    /// Whoever clears this decides: the writer that it pauses, or the program that it waits no longer.
    is_wanted: AtomicBool,
    left: Mutex<Option<Left>>,
}

/// The output's descriptors mean something only in a writer's table, so it is dropped nowhere else.
struct Left(ManuallyDrop<Output>, Option<Descriptors>);

// SAFETY: the output holds every copy of its counted pointers, and its thread ends before the next starts.
unsafe impl Send for Left {}

impl Pause {
    pub(super) fn is_wanted(&self) -> bool {
        self.is_wanted.load(Acquire)
    }

    /// Whether the output waits for a new writer.
    pub(super) fn has_begun(&self) -> bool {
        lock(&self.left).is_some()
    }

    /// Leaves the output for the next writer if a pause is wanted, and says whether it has.
    pub(super) fn hand_over(&self, output: &mut Option<Output>) -> bool {
        if !self.is_wanted() {
            return false;
        }
        let has_table = output.as_ref().is_some_and(|it| it.has_own_descriptors);
        let descriptors = has_table.then(Descriptors::list).flatten();
        let is_possible = !has_table || descriptors.is_some();
        let mut left = lock(&self.left);
        if self.is_wanted.swap(false, AcqRel) && is_possible {
            *left = output
                .take()
                .map(|it| Left(ManuallyDrop::new(it), descriptors));
        }
        left.is_some()
    }

    /// What an earlier writer has left for this one.
    pub(super) fn take_over(&self) -> Option<io::Result<Output>> {
        let Left(output, descriptors) = lock(&self.left).take()?;
        Some(match descriptors.is_none_or(|it| it.reopen()) {
            true => Ok(ManuallyDrop::into_inner(output)),
            false => Err(io::Error::other(
                "its files are out of reach in the new namespace",
            )),
        })
    }
}

impl Session {
    /// Does `work` while this has no threads, or else not at all. The program has only this thread.
    pub(in crate::recording) fn without_threads(&'static self, work: &mut dyn FnMut()) {
        if self.patience() != Some(PATIENCE) || self.is_over.load(Acquire) || is_interrupted() {
            return;
        }
        // A handler that ends the process would wait for a writer.
        reentry::without_signals(|| {
            if self.end_threads() {
                work();
                self.resume();
            }
        });
    }

    fn end_threads(&self) -> bool {
        self.pause.is_wanted.store(true, Release);
        self.wait_until(PATIENCE, || !self.pause.is_wanted());
        self.pause.is_wanted.store(false, Release);
        // SAFETY: `resume` replaces the handle before anything else can join it.
        self.pause.has_begun() && self.keeper().is_some_and(|it| unsafe { it.join(None) })
    }

    fn resume(&'static self) {
        self.is_ready.store(false, Release);
        self.keeper.store(std::ptr::null_mut(), Release);
        match inside(|| self.start_threads()) {
            // The program's next call may put the files out of reach.
            Ok(()) => _ = self.wait_until(PATIENCE, || self.is_ready.load(Acquire)),
            Err(error) => {
                *lock(&self.failure) = Some(error);
                crate::internal::run(|| self.end());
            }
        }
    }
}
