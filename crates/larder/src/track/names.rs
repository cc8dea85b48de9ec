//! Turns a stack into a capture's terms, and into text.

use super::unwind::{self, Address};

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

#[cfg(feature = "symbols")]
fn calls(stack: &[Address]) -> Vec<String> {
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
    calls.iter().map(ToString::to_string).collect()
}

#[cfg(not(feature = "symbols"))]
fn calls(stack: &[Address]) -> Vec<String> {
    let modules = unwind::modules_from(0);
    let call = |address: &Address| match address.module().and_then(|index| modules.get(index)) {
        Some(module) => format!("{}+{:#x}", module.path.display(), address.offset()),
        None => format!("{:#x}", address.offset()),
    };
    stack.iter().map(call).collect()
}

/// One indented line for each call. A name cannot bring control characters to a terminal.
pub(super) fn describe(stack: &[Address]) -> String {
    let line = |call: String| format!("    {}", call.replace(char::is_control, "\u{fffd}"));
    calls(stack)
        .into_iter()
        .map(line)
        .collect::<Vec<_>>()
        .join("\n")
}
