//! What Windows knows about this process's memory.

use std::{mem, ptr};

use windows_sys::Win32::Foundation::CloseHandle;
use windows_sys::Win32::System::Diagnostics::ToolHelp::{
    CreateToolhelp32Snapshot, TH32CS_SNAPTHREAD, THREADENTRY32, Thread32First, Thread32Next,
};
use windows_sys::Win32::System::Memory::{
    MEM_COMMIT, MEM_FREE, MEM_PRIVATE, MEMORY_BASIC_INFORMATION, VirtualQuery,
};
use windows_sys::Win32::System::ProcessStatus::{K32GetProcessMemoryInfo, PROCESS_MEMORY_COUNTERS};
use windows_sys::Win32::System::Threading::GetCurrentProcess;

/// Bytes in the working set.
pub fn resident_bytes() -> usize {
    let mut counters = PROCESS_MEMORY_COUNTERS::default();
    let len = size_of_val(&counters) as u32;
    // SAFETY: the call is told the structure's length.
    let filled = unsafe { K32GetProcessMemoryInfo(GetCurrentProcess(), &mut counters, len) };
    assert_ne!(filled, 0);
    counters.WorkingSetSize
}

/// Bytes of address space that are reserved or committed.
pub fn address_space_bytes() -> usize {
    bytes_in_regions(|region| region.State != MEM_FREE)
}

/// Bytes of private memory that count against the system's commit limit.
pub fn committed_bytes() -> usize {
    bytes_in_regions(|region| region.State == MEM_COMMIT && region.Type == MEM_PRIVATE)
}

/// The number of threads.
pub fn thread_count() -> usize {
    let mut entry = THREADENTRY32 {
        dwSize: size_of::<THREADENTRY32>() as u32,
        ..Default::default()
    };
    // SAFETY: the snapshot is open until it is closed, and the entry says its length.
    unsafe {
        let snapshot = CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0);
        let (mut count, mut found) = (0, Thread32First(snapshot, &mut entry));
        while found != 0 {
            count += usize::from(entry.th32OwnerProcessID == std::process::id());
            found = Thread32Next(snapshot, &mut entry);
        }
        CloseHandle(snapshot);
        count
    }
}

/// The size of an OS page.
pub fn page_size() -> usize {
    4096
}

fn bytes_in_regions(counts: impl Fn(&MEMORY_BASIC_INFORMATION) -> bool) -> usize {
    let (mut address, mut bytes) = (0, 0);
    // SAFETY: zeros are a valid description, and the call is told its length.
    unsafe {
        let mut region: MEMORY_BASIC_INFORMATION = mem::zeroed();
        while VirtualQuery(
            ptr::without_provenance(address),
            &mut region,
            size_of_val(&region),
        ) != 0
        {
            bytes += if counts(&region) {
                region.RegionSize
            } else {
                0
            };
            address += region.RegionSize;
        }
    }
    bytes
}
