//! Misuse that the tracker notices and survives.

use std::fmt;
use std::ptr::NonNull;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::stack::Stack;
use super::thread::Thread;
use larder_sys::callback::{Callback, contain};
use larder_sys::{keeping_errno, process, spare_stack};

/// A fault in every frame would bury the program's own output.
const MOST_PRINTED: u64 = 32;

static HANDLER: Callback<Fault, bool> = Callback::new();
static COUNT: AtomicU64 = AtomicU64::new(0);

/// What kind of misuse a [`Fault`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FaultKind {
    /// A block was freed or resized after it had been freed. The call did nothing.
    DoubleFree,
    /// An address at which the heap has no block was freed or resized. The call did nothing.
    ForeignFree,
    /// A thread allocated inside `forbid_allocation`. It got its block.
    ForbiddenAllocation,
    /// Bytes just after a block were written. The `guard` level finds this and those below.
    Overflow,
    /// Bytes just before a block were written.
    Underflow,
    /// A block was written after it had been freed.
    WriteAfterFree,
    /// The C API released a scratch mark while a later one was open, or twice.
    ScratchOrder,
    /// The C API's frame memory was used after its reset.
    StaleFrameMemory,
    /// A sized `delete` or free was given another size than the block has. The block was freed.
    WrongSize,
    /// A fiber context of the C API was entered or destroyed while a thread still had it.
    MissedFiberSwitch,
}

impl fmt::Display for FaultKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::DoubleFree => "double free",
            Self::ForeignFree => "foreign free",
            Self::ForbiddenAllocation => "forbidden allocation",
            Self::Overflow => "write past the end",
            Self::Underflow => "write before the start",
            Self::WriteAfterFree => "write after free",
            Self::WrongSize => "free with a wrong size",
            Self::ScratchOrder => "out-of-order release",
            Self::StaleFrameMemory => "use after the frame's reset",
            Self::MissedFiberSwitch => "missed switch",
        })
    }
}

/// One case of misuse. Displaying it gives a report with its stacks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault<S = Stack> {
    pub kind: FaultKind,
    pub address: usize,
    pub size: Option<usize>,
    pub stack: S,
    pub allocated_at: Option<S>,
    pub freed_at: Option<S>,
    pub detail: Option<String>,
}

impl<S> Fault<S> {
    pub fn allocated_at(&self) -> Option<&S> {
        self.allocated_at.as_ref()
    }

    pub fn freed_at(&self) -> Option<&S> {
        self.freed_at.as_ref()
    }

    pub fn detail(&self) -> Option<&str> {
        self.detail.as_deref()
    }

    pub fn map_stacks<T>(self, convert: fn(S) -> T) -> Fault<T> {
        Fault {
            kind: self.kind,
            address: self.address,
            size: self.size,
            stack: convert(self.stack),
            allocated_at: self.allocated_at.map(convert),
            freed_at: self.freed_at.map(convert),
            detail: self.detail,
        }
    }
}

impl<S: fmt::Display> fmt::Display for Fault<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {:#x}", self.kind, self.address)?;
        if let Some(size) = self.size {
            write!(f, " ({size} bytes)")?;
        }
        match &self.detail {
            Some(detail) => write!(f, ": {detail}\n  noticed at\n{}", self.stack)?,
            None => write!(f, " at\n{}", self.stack)?,
        }
        let (allocated, freed) = match self.kind {
            FaultKind::ScratchOrder => (
                "the mark was opened",
                "and was released, or a later mark was left open,",
            ),
            _ => ("the block was allocated", "and freed"),
        };
        if let Some(stack) = &self.allocated_at {
            write!(f, "\n  {allocated} at\n{stack}")?;
        }
        if let Some(stack) = &self.freed_at {
            write!(f, "\n  {freed} at\n{stack}")?;
        }
        Ok(())
    }
}

/// Unless the handler returns true, the fault goes to standard error, and fails the thread's measurement.
pub fn set_fault_handler(handler: Option<fn(&Fault) -> bool>) {
    HANDLER.set(handler);
}

pub(super) fn count() -> u64 {
    COUNT.load(Relaxed)
}

#[cold]
#[inline(never)]
pub(super) fn forbidden_allocation(thread: Thread, block: NonNull<u8>, size: usize) {
    report(
        thread,
        FaultKind::ForbiddenAllocation,
        block,
        Some(size),
        None,
    );
}

/// The caller holds none of the tracker's locks.
#[inline(always)]
pub(super) fn report(
    thread: Thread,
    kind: FaultKind,
    block: NonNull<u8>,
    size: Option<usize>,
    allocated_at: Option<Stack>,
) {
    let describe = || Fault {
        kind,
        address: block.addr().get(),
        size,
        stack: Stack::current(),
        allocated_at,
        freed_at: None,
        detail: None,
    };
    keeping_errno(|| thread.inside(|| contain(|| raise(&describe()))));
}

/// The thread is inside the tracker, and holds none of its locks.
pub fn raise(fault: &Fault) {
    COUNT.fetch_add(1, Relaxed);
    contain(|| {
        #[cfg(feature = "capture")]
        super::journal::note_fault(fault);
        if !HANDLER.get().is_some_and(|handler| handler(fault)) {
            spare_stack::on_small(|| print(fault));
            super::measure::note_unhandled(fault);
        }
    });
}

fn print(fault: &Fault) {
    static PRINTED: AtomicU64 = AtomicU64::new(0);

    match PRINTED.fetch_add(1, Relaxed) {
        ..MOST_PRINTED => process::warn(format_args!("{fault}")),
        MOST_PRINTED => process::warn(format_args!("further faults are counted but not printed")),
        _ => {}
    }
}
