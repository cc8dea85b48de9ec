//! Inspection through `/proc`. Each call gives `None` under a seccomp filter.
//!
//! `process_vm_readv` would be one more call for a filter to allow, and it pins pages, which copies
//! those that are shared with a forked child.

use std::fs::{self, File};
use std::io::{Read, Seek};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::ptr;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use super::Status;
use crate::residency::Probe;
use crate::sandbox::{own_threads, unless_confined};
use crate::system::memory::Native;
pub use crate::system::{is_readable, is_writable};
use crate::{Os, keeping_errno};

/// A larger mapping that allows no access only reserves addresses.
const LARGEST_CLOSED: usize = 256 << 20;
const MOST_DESCRIPTORS: usize = 4096;

/// It keeps its files open, so it outlasts `chroot` and the loss of root.
pub struct Inspector {
    memory: File,
    maps: File,
    status: File,
    probe: Probe,
    /// For a probe that can only ask `mincore`.
    pagemap: Option<File>,
}

fn text(file: &mut File) -> Option<String> {
    let mut bytes = Vec::new();
    unless_confined(|| file.rewind().and_then(|()| file.read_to_end(&mut bytes)))?.ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// The range in a line of `maps`, if the program may keep pointers there. Devices are never read.
fn data_mapping(line: &str) -> Option<Range<usize>> {
    let mut fields = line.split_ascii_whitespace();
    let ((start, end), access) = (fields.next()?.split_once('-')?, fields.next()?);
    let [start, end] = [start, end].map(|it| usize::from_str_radix(it, 16).ok());
    let (range, name) = (start?..end?, fields.nth(3).unwrap_or_default());
    let begins = |prefixes: &[&str]| prefixes.iter().any(|it| name.starts_with(it));
    let is_data = if name.is_empty() || begins(&["[heap", "[stack", "[anon", "/dev/zero"]) {
        !access.starts_with("---") || range.len() <= LARGEST_CLOSED
    } else {
        let is_device = begins(&["/dev/", "/sys/", "/dmabuf"]) && !begins(&["/dev/shm/"]);
        access.starts_with("rw") && begins(&["/"]) && !is_device
    };
    is_data.then_some(range)
}

/// The parts of `ranges` whose pages are in the process's page tables.
fn present(pagemap: &File, ranges: &[Range<usize>]) -> Option<Vec<Range<usize>>> {
    const PAGES: usize = 512;
    const IS_PRESENT: u64 = 1 << 63;

    let (page, mut runs) = (Native.page_size(), Vec::<Range<usize>>::new());
    let mut entries = [[0; 8]; PAGES];
    for range in ranges {
        let pages = range.start / page..range.end.div_ceil(page);
        for first in pages.clone().step_by(PAGES) {
            let entries = &mut entries[..PAGES.min(pages.end - first)];
            (pagemap.read_exact_at(entries.as_flattened_mut(), first as u64 * 8)).ok()?;
            for (number, &entry) in (first..).zip(&*entries) {
                let part = range.start.max(number * page)..range.end.min((number + 1) * page);
                match runs.last_mut() {
                    _ if u64::from_ne_bytes(entry) & IS_PRESENT == 0 => {}
                    Some(run) if run.end == part.start => run.end = part.end,
                    _ => runs.push(part),
                }
            }
        }
    }
    Some(runs)
}

impl Inspector {
    /// The calling thread has a descriptor table of its own, and is not confined.
    pub fn open() -> Option<Self> {
        Self::with(Probe::new())
    }

    fn with(probe: Probe) -> Option<Self> {
        let open = |name| File::open(format!("/proc/thread-self/{name}")).ok();
        let mut this = Self {
            memory: open("mem")?,
            maps: open("maps")?,
            status: open("status")?,
            pagemap: (!probe.is_exact()).then(|| open("pagemap")).flatten(),
            probe,
        };
        // In an emulator or a sandbox, these files may not tell of the memory that the program sees.
        let (known, mut copy) = (std::hint::black_box(*b"larder"), [0; 6]);
        let address = std::hint::black_box(&known).as_ptr().addr();
        this.read(address, &mut copy)?;
        let is_resident = !this.resident(address..address + 1)?.is_empty();
        (copy == known && is_resident).then_some(this)
    }

    pub fn status(&mut self) -> Option<Status> {
        let text = text(&mut self.status)?;
        let field = |name| {
            let rest = text.lines().find_map(|line| line.strip_prefix(name))?;
            rest.split_whitespace().next()?.parse::<u64>().ok()
        };
        Some(Status {
            threads: (field("Threads:")? as usize).saturating_sub(own_threads()),
            anonymous_bytes: field("RssAnon:")? << 10,
            has_swapped: field("VmSwap:")? > 0,
        })
    }

    /// Stacks, variables, and all memory that has been mapped for data, in order of address.
    pub fn data_mappings(&mut self) -> Option<Vec<Range<usize>>> {
        let text = text(&mut self.maps)?;
        Some(text.lines().filter_map(data_mapping).collect())
    }

    /// The resident parts of a range, in order. An unmapped part has none.
    pub fn resident(&mut self, range: Range<usize>) -> Option<Vec<Range<usize>>> {
        let (mut runs, first) = (Vec::new(), range.start & !(Native.page_size() - 1));
        let note = |run: Range<usize>| runs.push(run.start.max(range.start)..run.end);
        let is_answered = unless_confined(|| self.probe.visit(first..range.end, note))?;
        let Some(pagemap) = &self.pagemap else {
            return Some(runs);
        };
        // `mincore` gives up at a hole. It also counts a file's pages that are merely cached, which a
        // read would fault in.
        let whole = [range];
        unless_confined(|| present(pagemap, if is_answered { &runs } else { &whole }))?
    }

    /// Copies resident memory, and says how much. It stops where nothing is mapped any more.
    pub fn read(&self, address: usize, into: &mut [u8]) -> Option<usize> {
        unless_confined(|| self.memory.read_at(into, address as u64).unwrap_or(0))
    }

    /// The words that the program has left with `epoll`, which are often its only pointers to its
    /// connections. `None` means that there may be some that cannot be seen.
    pub fn words_in_kernel(&self) -> Option<Vec<usize>> {
        let mut words = Vec::new();
        // The calling thread's descriptors are not the program's.
        let entries = unless_confined(|| fs::read_dir("/proc/self/fd"))?.ok()?;
        let mut entries = std::mem::ManuallyDrop::new(entries);
        let mut look = || {
            let entry = entries.next()?.ok()?;
            if fs::read_link(entry.path())
                .is_ok_and(|it| it.as_os_str() == "anon_inode:[eventpoll]")
            {
                let path = format!("/proc/self/fdinfo/{}", entry.file_name().display());
                let text = fs::read_to_string(path).unwrap_or_default();
                let word =
                    |rest: &str| u64::from_str_radix(rest.split_whitespace().next()?, 16).ok();
                words.extend(
                    text.split("data:")
                        .skip(1)
                        .filter_map(word)
                        .map(|it| it as usize),
                );
            }
            Some(())
        };
        // An `epoll` descriptor is made early, so its number is low.
        for _ in 0..MOST_DESCRIPTORS {
            if unless_confined(&mut look)?.is_none() {
                break;
            }
        }
        unless_confined(|| drop(std::mem::ManuallyDrop::into_inner(entries)))?;
        Some(words)
    }
}

/// How much of a range's whole pages is not resident, unless more than `most_present` is. Any thread
/// may ask: it needs no descriptor, allocates nothing, and makes at most 1,024 calls.
pub fn absent_bytes(range: Range<usize>, most_present: usize) -> Option<usize> {
    const PAGES: usize = 512;
    const MOST_CALLS: usize = 1024;

    let page = Native.page_size();
    let (start, end) = (range.start.next_multiple_of(page), range.end & !(page - 1));
    let (mut flags, mut present, mut absent) = ([0u8; PAGES], 0, 0);
    for first in (start..end).step_by(PAGES * page).take(MOST_CALLS) {
        let flags = &mut flags[..((end - first) / page).min(PAGES)];
        let (first, len) = (ptr::without_provenance_mut(first), flags.len() * page);
        // SAFETY: the kernel checks the range, and writes one flag for each of its pages.
        let ask = || keeping_errno(|| unsafe { libc::mincore(first, len, flags.as_mut_ptr()) });
        crate::sandbox::unless_filtered(ask).filter(|&result| result == 0)?;
        let found = flags.iter().filter(|&flag| flag & 1 != 0).count() * page;
        (present, absent) = (present + found, absent + len - found);
        if present > most_present {
            return None;
        }
    }
    Some(absent)
}

/// Stacks that only Larder has used: its spare ones, and the caller's if that is a recording's thread.
pub fn stale_stacks() -> Vec<Range<usize>> {
    const DEPTH: usize = 256 << 10;
    let mut stacks = Vec::from_iter(crate::spare_stack::idle());
    // The C library keeps a thread's descriptor at the top of its stack.
    let (here, top) = ((&raw const stacks).addr(), crate::thread::id());
    if crate::sandbox::is_own_thread() && top.wrapping_sub(here) < DEPTH {
        stacks.push(here - DEPTH / 8..top);
    }
    stacks
}

/// How many cores the process may use.
pub fn cores() -> u32 {
    // A filter that Larder has not seen need only allow files to be read.
    let text = unless_confined(|| fs::read_to_string("/proc/self/status").ok()).flatten();
    let count = |text: String| {
        let mask = text
            .lines()
            .find_map(|it| it.strip_prefix("Cpus_allowed:"))?;
        Some(
            mask.chars()
                .filter_map(|it| it.to_digit(16))
                .map(u32::count_ones)
                .sum(),
        )
    };
    text.and_then(count).unwrap_or(1)
}

/// What all of the process's threads have used.
pub fn processor_time() -> Option<Duration> {
    let ask = || crate::unix::milliseconds_on(libc::CLOCK_PROCESS_CPUTIME_ID);
    unless_confined(ask).map(Duration::from_millis)
}

/// How long the process's first thread has been ready to run, but has waited for a core.
pub fn time_without_core() -> Option<Duration> {
    let text = unless_confined(|| fs::read_to_string("/proc/self/schedstat"))?.ok()?;
    Some(Duration::from_nanos(text.split(' ').nth(1)?.parse().ok()?))
}

/// Copies the six registers that calls preserve, the stack pointer, and the top of the stack, where
/// the callers may have saved theirs. Says whether it could.
#[inline(never)]
pub fn copy_registers(_into: &[AtomicUsize]) -> bool {
    #[cfg(all(target_arch = "x86_64", target_pointer_width = "64"))]
    {
        let here: usize;
        // SAFETY: it only reads the stack pointer.
        unsafe { std::arch::asm!("mov {}, rsp", out(reg) here, options(nomem, nostack)) };
        if let Some(top) = crate::stack::top_above(here)
            && let Some(room) = _into.len().checked_sub(super::COPIED_REGISTERS)
        {
            // SAFETY: the stack is readable up to its top, and `_into` has room. Its words are
            // atomics, and each is written whole.
            unsafe {
                std::arch::asm!(
                    "mov [rdi], rbx",
                    "mov [rdi + 8], rbp",
                    "mov [rdi + 16], r12",
                    "mov [rdi + 24], r13",
                    "mov [rdi + 32], r14",
                    "mov [rdi + 40], r15",
                    "mov [rdi + 48], rsi",
                    "add rdi, 56",
                    "rep movsq",
                    inout("rdi") _into.as_ptr() => _,
                    inout("rsi") here => _,
                    inout("rcx") room.min((top - here) / 8) => _,
                    options(nostack),
                );
            }
            return true;
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn devices_and_code_are_not_data() {
        let is_data = |access: &str, name: &str| {
            data_mapping(&format!("1000-3000 {access} 00000000 00:00 0     {name}")).is_some()
        };
        for name in ["", "[stack]", "/game", "/dev/zero (deleted)", "/dev/shm/a"] {
            assert!(is_data("rw-p", name), "{name}");
        }
        for name in [
            "/dev/dri/card0",
            "[vvar]",
            "anon_inode:i915.gem",
            "/dmabuf:",
        ] {
            assert!(!is_data("rw-s", name), "{name}");
        }
        assert!(is_data("r-xp", "") && !is_data("r-xp", "/game"));
    }

    #[test]
    fn looking_at_memory_faults_none_in_and_survives_a_hole() {
        let (page, mut inspector) = (Native.page_size(), Inspector::open().unwrap());
        let start = Native.reserve(8 * page, page, 0).unwrap();
        // SAFETY: the mapping is this test's own.
        unsafe { start.add(2 * page).write_bytes(7, page) };
        let (base, mut bytes) = (start.addr().get(), [0; 4]);
        let whole = base..base + 8 * page;
        let runs = inspector.resident(whole.clone()).unwrap();
        assert_eq!(
            (runs.len(), runs[0].clone()),
            (1, base + 2 * page..base + 3 * page)
        );
        assert_eq!(inspector.read(runs[0].start, &mut bytes), Some(4));
        assert_eq!(bytes, [7; 4]);
        assert_eq!(absent_bytes(whole.clone(), page), Some(7 * page));
        assert_eq!(absent_bytes(whole, 0), None);
        assert_eq!(inspector.read(0, &mut bytes), Some(0));
    }

    #[test]
    fn with_any_kernel_a_hole_hides_no_page_and_a_cached_one_is_not_resident() {
        let (page, access) = (Native.page_size(), libc::PROT_READ | libc::PROT_WRITE);
        // SAFETY: the file and the mapping are this test's own.
        let base = unsafe {
            let file = libc::memfd_create(c"cached".as_ptr(), libc::MFD_CLOEXEC);
            let cached = vec![1u8; 8 * page];
            let written = libc::write(file, cached.as_ptr().cast(), cached.len());
            assert_eq!(written as usize, cached.len());
            let start = libc::mmap(
                ptr::null_mut(),
                8 * page,
                access,
                libc::MAP_PRIVATE,
                file,
                0,
            );
            assert_ne!(start, libc::MAP_FAILED);
            libc::close(file);
            start.byte_add(5 * page).write_bytes(7, 2 * page);
            libc::munmap(start.byte_add(page), page);
            start.addr()
        };
        for probe in [Probe::new(), Probe::by_mincore()] {
            let mut inspector = Inspector::with(probe).unwrap();
            for start in [base, base + 2 * page] {
                let mut runs = inspector.resident(start..base + 7 * page - 1).unwrap();
                // Another test may have mapped the hole.
                runs.retain(|it| it.start != base + page);
                assert_eq!(runs.pop(), Some(base + 5 * page..base + 7 * page - 1));
                assert_eq!(runs, []);
            }
        }
    }
}
