//! Misuse that the tracker notices and survives.

use std::any::Any;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use larder_abi::wire::Text;
use larder_abi::{guest, tracker};
use larder_sys::callback::Callback;

use super::{FaultKind, Stack};

/// One case of misuse. Displaying it gives a report with its stacks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault(larder_track::Fault<Stack>);

impl Fault {
    /// What happened.
    pub fn kind(&self) -> FaultKind {
        self.0.kind
    }

    /// The address that was freed or allocated.
    pub fn address(&self) -> usize {
        self.0.address
    }

    /// The bytes that were asked for, if that is known.
    pub fn size(&self) -> Option<usize> {
        self.0.size
    }

    /// The offending call, or for a stray write, the call that noticed it.
    pub fn stack(&self) -> &Stack {
        &self.0.stack
    }

    /// Where the block was allocated, if that is still known.
    pub fn allocated_at(&self) -> Option<&Stack> {
        self.0.allocated_at()
    }

    /// Where the block was freed, if it had been. Only the `guard` level knows.
    pub fn freed_at(&self) -> Option<&Stack> {
        self.0.freed_at()
    }

    /// What more is known, in words, such as the offsets that were written.
    pub fn detail(&self) -> Option<&str> {
        self.0.detail()
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Sets the function that is told of each [`Fault`]. Without one, the first 32 go to standard error.
///
/// It runs inside the offending call, on that thread, so it should only try locks and not wait for
/// them. What it allocates counts as the tracker's own.
///
/// A panic cannot leave the allocator. It fails the [measurement](crate::measure) that the thread is
/// in, or a test's [no-allocation scope](super::forbid_allocation), when that ends. Outside those it
/// aborts a test, and any other program goes on.
pub fn set_fault_handler(handler: Option<fn(&Fault)>) {
    static HANDLER: Callback<Fault, ()> = Callback::new();

    fn relay(fault: &larder_track::Fault) {
        let fault = Fault(fault.clone().map_stacks(Stack));
        let handle = || HANDLER.get().inspect(|handler| handler(&fault));
        if let Err(panic) = catch_unwind(AssertUnwindSafe(handle)) {
            pass_on(&*panic, &fault);
            // Dropping it could panic again.
            std::mem::forget(panic);
        }
    }

    HANDLER.set(handler);
    guest::FAULT.set(handler.and(Some(relay)));
}

fn pass_on(panic: &dyn Any, fault: &Fault) {
    let message = (panic.downcast_ref::<&str>().copied())
        .or_else(|| panic.downcast_ref::<String>().map(String::as_str));
    let (message, kind) = (message.unwrap_or("no message"), fault.kind());
    let cause = format!("the fault handler panicked: {message}\n{kind}");
    if !(tracker().fail_measurement)(Text::new(&cause)) && crate::measure::is_test_program() {
        larder_sys::process::warn(format_args!(
            "the fault handler panicked: {message}\n{fault}"
        ));
        std::process::abort();
    }
}
