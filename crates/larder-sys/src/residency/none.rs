//! Systems that do not say what is resident.

pub(super) fn query(_start: usize, _flags: &mut [u8]) -> bool {
    false
}
