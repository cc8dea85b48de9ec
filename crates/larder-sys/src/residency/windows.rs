//! Residency by the working set.

use windows_sys::Win32::System::ProcessStatus::K32QueryWorkingSetEx;
use windows_sys::Win32::System::Threading::GetCurrentProcess;

use crate::Os;
use crate::system::memory::Native;

/// Sets the lowest bit of each flag to whether that page from `start` on is resident.
pub(super) fn query(start: usize, flags: &mut [u8]) -> bool {
    // Each is a `PSAPI_WORKING_SET_EX_INFORMATION`: an address, and bits of which the first is `Valid`.
    let entry = |index: usize| [start + index * Native.page_size(), 0];
    let mut entries = Vec::from_iter((0..flags.len()).map(entry));
    let (len, place) = (size_of_val(&*entries) as u32, entries.as_mut_ptr().cast());
    // SAFETY: the call is told the entries' length, and reads none of the pages.
    let is_filled = unsafe { K32QueryWorkingSetEx(GetCurrentProcess(), place, len) } != 0;
    (flags.iter_mut().zip(entries)).for_each(|(flag, [_, bits])| *flag = bits as u8);
    is_filled
}
