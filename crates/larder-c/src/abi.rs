//! Refusing modules that were built for another version of the ABI.

use larder::module::{self, AbiVersion};

use crate::status::{LARDER_ABI_MISMATCH, Outcome, fail, larder_status, status_of};

larder_sys::stamp_role!(Library);

/// The version of the ABI that this header describes: the major part in the upper 16 bits, the
/// minor in the lower. A library serves its own major version, up to its own minor version.
pub const LARDER_ABI_VERSION: u32 = 0x0001_0004;

const _: () = assert!(LARDER_ABI_VERSION == AbiVersion::CURRENT.to_bits());

/// Whether the library serves code that was compiled with this `LARDER_ABI_VERSION`.
#[unsafe(no_mangle)]
pub extern "C" fn larder_check_abi(version: u32) -> larder_status {
    status_of(|| require(version))
}

pub(crate) fn require(version: u32) -> Outcome {
    let (ours, theirs) = (AbiVersion::CURRENT, AbiVersion::from_bits(version));
    let refuse = || {
        let cause = format_args!(
            "the caller was built for Larder's ABI {theirs}, but this library has ABI {ours}"
        );
        fail(LARDER_ABI_MISMATCH, cause)
    };
    ours.serves(theirs).then_some(()).ok_or_else(refuse)
}

/// Looks for a loaded module, in C, C++ or Rust, that was built for an ABI that this process cannot
/// serve. Call it after loading a plugin and before using it, and unload the plugin if it is refused.
#[unsafe(no_mangle)]
pub extern "C" fn larder_check_modules() -> larder_status {
    status_of(|| module::check().map_err(|error| fail(LARDER_ABI_MISMATCH, error)))
}
