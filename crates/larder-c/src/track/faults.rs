//! Misuse that the tracker notices, and no-allocation scopes.

use std::ffi::{c_char, c_void};
use std::ptr;

use larder::track::{self, Fault, FaultKind};

use super::stacks::larder_stack;
use crate::arguments::{c_text, invalid};
use crate::handler::Handler;
use crate::object::Sealed;
use crate::status::{boundary, larder_status, status_of};

/// What kind of misuse a fault is: a `LARDER_FAULT_` value. Later versions may add kinds.
pub type larder_fault_kind = u32;

/// One that only a later version has a name for. The report says what it is.
pub const LARDER_FAULT_OTHER: larder_fault_kind = 0;
/// A block was freed or resized after it had been freed. The call did nothing.
pub const LARDER_FAULT_DOUBLE_FREE: larder_fault_kind = 1;
/// An address at which the heap has no block was freed or resized. The call did nothing.
pub const LARDER_FAULT_FOREIGN_FREE: larder_fault_kind = 2;
/// A thread allocated in a no-allocation scope. It got its block.
pub const LARDER_FAULT_FORBIDDEN_ALLOCATION: larder_fault_kind = 3;
/// Bytes just after a block were written.
pub const LARDER_FAULT_OVERFLOW: larder_fault_kind = 4;
/// Bytes just before a block were written.
pub const LARDER_FAULT_UNDERFLOW: larder_fault_kind = 5;
/// A block was written after it had been freed.
pub const LARDER_FAULT_WRITE_AFTER_FREE: larder_fault_kind = 6;
/// A scratch mark was released while a later one was open, twice, or by another thread or fiber.
pub const LARDER_FAULT_SCRATCH_ORDER: larder_fault_kind = 7;
/// Frame memory was used after its reset.
pub const LARDER_FAULT_STALE_FRAME_MEMORY: larder_fault_kind = 8;
/// A sized `delete` or free was given another size than the block has.
pub const LARDER_FAULT_WRONG_SIZE: larder_fault_kind = 9;
/// A fiber context was entered or destroyed while a thread still had it. The call did nothing.
pub const LARDER_FAULT_MISSED_FIBER_SWITCH: larder_fault_kind = 10;

/// One case of misuse. It and all that it points to last until the handler returns.
#[repr(C)]
pub struct larder_fault {
    /// How much of this struct the library knows.
    pub struct_size: usize,
    /// What happened.
    pub kind: larder_fault_kind,
    /// The address in question.
    pub address: *const c_void,
    /// The bytes that were asked for, or `SIZE_MAX` if that is not known.
    pub size: usize,
    /// The whole report, with its stacks, as it would have been printed.
    pub report: *const c_char,
    /// The offending call, or the one that noticed.
    pub stack: *const larder_stack,
    /// Where the block was allocated, or null if that is not known.
    pub allocated_at: *const larder_stack,
    /// Where the block was freed, or null.
    pub freed_at: *const larder_stack,
}

/// Is told of each fault.
pub type larder_fault_handler =
    Option<unsafe extern "C" fn(context: *mut c_void, fault: *const larder_fault)>;

static HANDLER: Handler<unsafe extern "C" fn(*mut c_void, *const larder_fault)> = Handler::new();

fn kind_of(fault: &Fault) -> larder_fault_kind {
    match fault.kind() {
        FaultKind::DoubleFree => LARDER_FAULT_DOUBLE_FREE,
        FaultKind::ForeignFree => LARDER_FAULT_FOREIGN_FREE,
        FaultKind::ForbiddenAllocation => LARDER_FAULT_FORBIDDEN_ALLOCATION,
        FaultKind::Overflow => LARDER_FAULT_OVERFLOW,
        FaultKind::Underflow => LARDER_FAULT_UNDERFLOW,
        FaultKind::WriteAfterFree => LARDER_FAULT_WRITE_AFTER_FREE,
        FaultKind::ScratchOrder => LARDER_FAULT_SCRATCH_ORDER,
        FaultKind::StaleFrameMemory => LARDER_FAULT_STALE_FRAME_MEMORY,
        FaultKind::WrongSize => LARDER_FAULT_WRONG_SIZE,
        FaultKind::MissedFiberSwitch => LARDER_FAULT_MISSED_FIBER_SWITCH,
        _ => LARDER_FAULT_OTHER,
    }
}

fn tell(fault: &Fault) {
    let Some((handler, context)) = HANDLER.get() else {
        return;
    };
    let report = c_text(&fault.to_string());
    let stack = larder_stack::lend(fault.stack());
    let allocated_at = fault.allocated_at().map(larder_stack::lend);
    let freed_at = fault.freed_at().map(larder_stack::lend);
    let fault = larder_fault {
        struct_size: size_of::<larder_fault>(),
        kind: kind_of(fault),
        address: ptr::with_exposed_provenance(fault.address()),
        size: fault.size().unwrap_or(usize::MAX),
        report: report.as_ptr(),
        stack: stack.as_ptr(),
        allocated_at: allocated_at.as_ref().map_or(ptr::null(), Sealed::as_ptr),
        freed_at: freed_at.as_ref().map_or(ptr::null(), Sealed::as_ptr),
    };
    // SAFETY: whoever set the handler vouches for it and its context.
    unsafe { handler(context, &fault) };
}

/// Reports a fault of the caller's, with the stacks of up to two earlier calls.
#[cold]
pub(crate) fn report_misuse(
    kind: FaultKind,
    address: usize,
    detail: impl ToString,
    (allocated_at, freed_at): (Option<larder_track::Stack>, Option<larder_track::Stack>),
) {
    larder_abi::tracker().report(&larder_track::Fault {
        kind,
        address,
        size: None,
        stack: larder_abi::tracker().stack_here(),
        allocated_at,
        freed_at,
        detail: Some(crate::backing::past_limit(|| detail.to_string())),
    });
}

/// Sets the process's fault handler. With null, the first 32 faults go to standard error instead. It
/// runs inside the offending call, so it should only try locks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_set_fault_handler(
    handler: larder_fault_handler,
    context: *mut c_void,
) {
    let _ = boundary(|| {
        HANDLER.set(handler, context, |is_set| {
            track::set_fault_handler(is_set.then_some(tell));
        });
        Ok(())
    });
}

larder_sys::lasting_local! {
    static DEPTH: Cell<u64> = 0;
    static WAS_FORBIDDING: Cell<bool> = false;
}

/// The no-allocation scopes that a suspended fiber has opened in this module.
#[derive(Default)]
pub(crate) struct NoAllocationScopes(u64, bool);

impl NoAllocationScopes {
    /// Exchanges them with the thread's.
    pub(crate) fn swap(&mut self) {
        *self = Self(DEPTH.replace(self.0), WAS_FORBIDDING.replace(self.1));
    }
}

/// Opens a no-allocation scope: at every level, each allocation on this thread succeeds and is a
/// fault. Frees are allowed. These scopes nest.
#[unsafe(no_mangle)]
pub extern "C" fn larder_no_allocation_enter() {
    let _ = boundary(|| {
        if DEPTH.replace(DEPTH.get() + 1) == 0 {
            WAS_FORBIDDING.set((larder_abi::tracker().swap_forbidding)(true));
        }
        Ok(())
    });
}

/// Ends the last no-allocation scope that this thread opened, in the module that opened it.
#[unsafe(no_mangle)]
pub extern "C" fn larder_no_allocation_leave() -> larder_status {
    status_of(|| {
        let depth = DEPTH.get().checked_sub(1);
        DEPTH.set(depth.ok_or_else(|| invalid("this thread is in no no-allocation scope"))?);
        if DEPTH.get() == 0 {
            (larder_abi::tracker().swap_forbidding)(WAS_FORBIDDING.get());
        }
        Ok(())
    })
}
