//! What Linux knows about this process's memory.

use std::ptr::{self, NonNull};
use std::{fs, io, mem};

/// Bytes of anonymous memory in RAM. It walks the page tables, since the counters lag.
pub fn resident_bytes() -> usize {
    kibibyte_field("/proc/self/smaps_rollup", "Anonymous:")
}

/// Bytes in transparent huge pages.
pub fn huge_page_bytes() -> usize {
    kibibyte_field("/proc/self/smaps_rollup", "AnonHugePages:")
}

/// Bytes of address space, as `RLIMIT_AS` counts them.
pub fn address_space_bytes() -> usize {
    kibibyte_field("/proc/self/status", "VmSize:")
}

/// Bytes of private writable mappings, as `RLIMIT_DATA` counts them.
pub fn data_bytes() -> usize {
    kibibyte_field("/proc/self/status", "VmData:")
}

/// The number of mappings, which the kernel limits to about 65,000.
pub fn mapping_count() -> usize {
    read("/proc/self/maps").lines().count()
}

/// The number of threads.
pub fn thread_count() -> usize {
    fs::read_dir("/proc/self/task")
        .expect("the threads' folder")
        .count()
}

/// The size of an OS page.
pub fn page_size() -> usize {
    // SAFETY: `sysconf` has no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// Bytes in RAM among the pages that hold `size` bytes at `start`, which must be mapped.
pub fn resident_bytes_in(start: NonNull<u8>, size: usize) -> usize {
    let page = page_size();
    let lead = start.addr().get() % page;
    let mut flags = vec![0_u8; (lead + size).div_ceil(page)];
    let first_page = start.as_ptr().wrapping_sub(lead);
    // SAFETY: `flags` has a byte for each page, and the pages themselves are not accessed.
    let result = unsafe { libc::mincore(first_page.cast(), lead + size, flags.as_mut_ptr()) };
    assert_eq!(result, 0, "mincore: {}", io::Error::last_os_error());
    flags.iter().filter(|&flag| flag & 1 == 1).count() * page
}

/// The page faults the calling thread has taken. It does not allocate.
pub fn thread_page_faults() -> u64 {
    // SAFETY: `rusage` is plain integers, and the call only writes to it.
    let (result, usage) = unsafe {
        let mut usage: libc::rusage = mem::zeroed();
        (libc::getrusage(libc::RUSAGE_THREAD, &mut usage), usage)
    };
    assert_eq!(result, 0, "getrusage: {}", io::Error::last_os_error());
    (usage.ru_minflt + usage.ru_majflt) as u64
}

/// Faults in code, constants and statics, so that a path's first run does not count as a page fault.
pub fn fault_in_code() {
    for line in read("/proc/self/maps").lines() {
        let fields: Vec<&str> = line.split_whitespace().collect();
        let is_file = fields.get(5).is_some_and(|path| path.starts_with('/'));
        let (start, end) = fields[0].split_once('-').expect("an address range");
        let [start, end] = [start, end].map(|hex| usize::from_str_radix(hex, 16).expect("hex"));
        if is_file && fields[1] == "rw-p" {
            let statics = ptr::with_exposed_provenance_mut(start);
            // SAFETY: this changes no byte.
            unsafe { libc::madvise(statics, end - start, libc::MADV_POPULATE_WRITE) };
        } else if is_file && fields[1].starts_with("r-") {
            for page in (start..end).step_by(page_size()) {
                // SAFETY: the page belongs to a loaded file, and is readable and never written.
                unsafe { ptr::with_exposed_provenance::<u8>(page).read_volatile() };
            }
        }
    }
}

fn kibibyte_field(path: &str, name: &str) -> usize {
    let kibibytes: Option<usize> = read(path)
        .lines()
        .find_map(|line| line.strip_prefix(name)?.strip_suffix("kB"))
        .and_then(|number| number.trim().parse().ok());
    kibibytes.unwrap_or_else(|| panic!("{path} lacks {name}")) << 10
}

fn read(path: &str) -> String {
    fs::read_to_string(path).unwrap_or_else(|error| panic!("{path}: {error}"))
}
