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
    // Reading debug information takes files, and far more stack than the caller may have.
    #[cfg(feature = "symbols")]
    if let Some(calls) = unless_confined(|| spare_stack::on_large(|| named_calls(stack))) {
        return calls;
    }
    bare_calls(stack)
}

#[cfg(feature = "symbols")]
fn named_calls(stack: &[Address]) -> Vec<Call> {
    use larder_capture::Symbolizer;
    use std::sync::Mutex;

    /// Keeps the modules that it has read. It is taken out while in use, so nobody waits for it.
    static SPARE: Mutex<Option<Symbolizer>> = Mutex::new(None);

    let spare = SPARE.try_lock().ok().and_then(|mut spare| spare.take());
    let mut symbolizer = spare.unwrap_or_default();
    let calls = symbolizer.describe(&captured_modules(0), &captured_stack(stack));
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

fn bare_calls(stack: &[Address]) -> Vec<Call> {
    let modules = unwind::modules_from(0);
    let call = |address: &Address| {
        let module = address.module().and_then(|index| modules.get(index));
        let (module, offset) = (
            module.map(|it| it.path.display().to_string()),
            address.offset(),
        );
        Call {
            text: match &module {
                Some(module) => format!("{module}+{offset:#x}"),
                None => format!("{offset:#x}"),
            },
            function: None,
            file: None,
            line: None,
            module,
            offset,
        }
    };
    stack.iter().map(call).collect()
}
