//! Turns a stack into a capture's terms, and into named calls.

use super::Call;
#[cfg(feature = "symbols")]
use larder_sys::{sandbox::unless_confined, spare_stack};
use larder_unwind::{self as unwind, Address};

#[cfg(any(feature = "capture", feature = "symbols"))]
pub(super) fn captured_address(address: &Address) -> larder_capture::Address {
    larder_capture::Address::new(address.module().map(|index| index as u32), address.offset())
}

#[cfg(any(feature = "capture", feature = "symbols"))]
pub(super) fn captured_stack(stack: &[Address]) -> Vec<larder_capture::Address> {
    stack.iter().map(captured_address).collect()
}

#[cfg(any(feature = "capture", feature = "symbols"))]
pub(super) fn captured_modules(from: usize) -> Vec<larder_capture::Module> {
    let convert = |module: unwind::Module| {
        let mut out = larder_capture::Module::default();
        (out.path, out.build_id) = (module.path.to_string_lossy().into(), module.build_id);
        out
    };
    unwind::modules_from(from)
        .into_iter()
        .map(convert)
        .collect()
}

pub(super) fn calls(stack: &[Address]) -> Vec<Call> {
    calls_before(stack, 0)
}

/// # Safety
///
/// A module that holds the address stays loaded meanwhile.
pub(super) unsafe fn calls_at(address: usize) -> Vec<Call> {
    // Names are looked up for the byte before a return address.
    // SAFETY: passed on to the caller.
    let next = unsafe { unwind::locate(address.wrapping_add(1)) };
    next.module()
        .map_or_else(Vec::new, |_| calls_before(&[next], 1))
}

/// Each offset is given as that of `bytes` earlier.
fn calls_before(stack: &[Address], bytes: u64) -> Vec<Call> {
    // Reading debug information takes files, and far more stack than the caller may have.
    #[cfg(feature = "symbols")]
    if let Some(calls) = unless_confined(|| spare_stack::on_large(|| named_calls(stack, bytes))) {
        return calls;
    }
    let modules = unwind::modules_from(0);
    let call = |address: &Address| {
        let module = address.module().and_then(|index| modules.get(index));
        Call::bare(
            module.map(|it| it.path.display().to_string()),
            address.offset() - bytes,
        )
    };
    stack.iter().map(call).collect()
}

#[cfg(feature = "symbols")]
fn named_calls(stack: &[Address], bytes: u64) -> Vec<Call> {
    use larder_capture::Symbolizer;
    use std::sync::Mutex;

    /// Keeps the modules that it has read. It is taken out while in use, so nobody waits for it.
    static SPARE: Mutex<Option<Symbolizer>> = Mutex::new(None);

    let spare = SPARE.try_lock().ok().and_then(|mut spare| spare.take());
    let mut symbolizer = spare.unwrap_or_default();
    let mut calls = symbolizer.describe(&captured_modules(0), &captured_stack(stack));
    calls.iter_mut().for_each(|call| call.offset -= bytes);
    if let Ok(mut spare) = SPARE.try_lock() {
        *spare = Some(symbolizer);
    }
    let convert = |call: larder_capture::StackFrame| Call {
        text: call.to_string(),
        function: call.function,
        file: call.file,
        line: call.line,
        module: call.module,
        offset: call.offset,
    };
    calls.into_iter().map(convert).collect()
}
