//! Threads on Windows.

use std::ffi::c_void;

use windows_sys::Win32::Foundation::CloseHandle;
use windows_sys::Win32::System::ProcessStatus::{K32GetProcessMemoryInfo, PROCESS_MEMORY_COUNTERS};
use windows_sys::Win32::System::Threading::{
    GetCurrentProcess, OpenThread, THREAD_QUERY_LIMITED_INFORMATION,
};

use super::Events;

pub fn id() -> u64 {
    crate::thread::id() as u64
}

/// What `SetThreadDescription` has set. Its counterpart allocates, and some servers lack it.
pub fn name(id: u64) -> Option<String> {
    const NAME_INFORMATION: u32 = 38;

    /// A `UNICODE_STRING`, and room for the text that it points to.
    #[repr(C)]
    struct Answer {
        bytes: u16,
        _room: u16,
        _start: usize,
        text: [u16; 256],
    }

    #[link(name = "ntdll", kind = "raw-dylib")]
    unsafe extern "system" {
        fn NtQueryInformationThread(
            thread: *mut c_void,
            class: u32,
            answer: *mut c_void,
            len: u32,
            written: *mut u32,
        ) -> i32;
    }

    // SAFETY: zeros are a valid answer, the call is told its length, and the handle is our own.
    unsafe {
        let thread = OpenThread(THREAD_QUERY_LIMITED_INFORMATION, 0, id as u32);
        if thread.is_null() {
            return None;
        }
        let (mut answer, len) = (std::mem::zeroed::<Answer>(), size_of::<Answer>() as u32);
        let status = NtQueryInformationThread(
            thread,
            NAME_INFORMATION,
            (&raw mut answer).cast(),
            len,
            &mut 0,
        );
        CloseHandle(thread);
        let text = answer.text.get(..usize::from(answer.bytes) / 2)?;
        (status >= 0).then(|| String::from_utf16_lossy(text))
    }
}

pub fn default_name() -> String {
    String::new()
}

/// The system counts a thread's time in steps as long as a frame.
pub fn cpu_ns() -> Option<u64> {
    None
}

pub fn events() -> Events {
    let mut counters = PROCESS_MEMORY_COUNTERS::default();
    let len = size_of_val(&counters) as u32;
    // SAFETY: the call is told the structure's length. If it fails, the zeros stay.
    unsafe { K32GetProcessMemoryInfo(GetCurrentProcess(), &mut counters, len) };
    Events {
        process_faults: counters.PageFaultCount.into(),
        ..Events::default()
    }
}
