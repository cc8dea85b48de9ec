//! What Linux shows of the process's other threads, none of which is interrupted for it.

use std::fs;
use std::ops::Range;

use super::{Blocked, Inspector};
use crate::address_space::{DESCRIPTOR_BYTES, in_descriptor};
use crate::sandbox::unless_confined;
use crate::system::blocking;
use crate::thread_info;

const OWN_NAMES: [&str; 3] = ["larder-heap", "larder-keeper", "larder-writer"];

/// From now on, [`Inspector::blocked_thread`] can answer.
///
/// # Safety
///
/// This module is never unloaded, and no other thread is starting a recording.
pub unsafe fn watch_blocking_calls() {
    // SAFETY: passed on to the caller.
    unsafe { blocking::watch() }
}

impl Inspector {
    /// The IDs of all threads but the caller, with how many nanoseconds each has run for.
    pub fn threads(&self) -> Option<Vec<(u64, u64)>> {
        let list = || {
            let mut ids = Vec::<u64>::new();
            for entry in fs::read_dir("/proc/self/task").ok()? {
                ids.push(entry.ok()?.file_name().to_str()?.parse().ok()?);
            }
            // `/proc` may belong to another namespace.
            ids.swap_remove(ids.iter().position(|&id| id == thread_info::id())?);
            // A thread that has no clock has ended.
            let timed = ids.into_iter().filter_map(|id| Some((id, run_time(id)?)));
            Some(timed.collect())
        };
        unless_confined(list)?
    }

    pub fn is_larders_or_gone(&self, id: u64) -> bool {
        let is_own = || thread_info::name(id).is_some_and(|it| OWN_NAMES.contains(&&*it));
        unless_confined(|| is_own() || run_time(id).is_none()) == Some(true)
    }

    /// The stack that a thread started on. `mappings` are those of [`Self::data_mappings`].
    pub fn stack_of(&self, id: u64, mappings: &[Range<usize>]) -> Option<Range<usize>> {
        if id == unless_confined(std::process::id)?.into() {
            // SAFETY: it has no preconditions. The kernel puts these bytes on the first stack.
            let top = unsafe { libc::getauxval(libc::AT_RANDOM) } as usize;
            return mappings.iter().find(|it| it.contains(&top)).cloned();
        }
        // The C library's descriptor lies at the top of the stack, and has its start and its size.
        let top = unless_confined(|| in_descriptor(id as u32))??;
        let mut descriptor = [0; DESCRIPTOR_BYTES];
        let len = self.read(top, &mut descriptor)?;
        let words = descriptor[..len].as_chunks().0.windows(2);
        let mut ranges = words.filter_map(|pair| {
            let [start, size] = [pair[0], pair[1]].map(usize::from_ne_bytes);
            Some(start..start.checked_add(size)?)
        });
        ranges.find(|it| {
            let is_mapped = |around: &Range<usize>| around.contains(&it.start);
            it.contains(&top)
                && it.end - top <= 2 * DESCRIPTOR_BYTES
                && mappings.iter().any(is_mapped)
        })
    }

    /// If a thread is blocked in a call that has saved its registers, this visits them, the call's
    /// arguments and the top of the stack, each word after its address or zero. `buffer` is for a
    /// copy of that.
    pub fn blocked_thread(
        &self,
        id: u64,
        buffer: &mut [u8],
        mut visit: impl FnMut(usize, usize),
    ) -> Option<Blocked> {
        // The call's number, its six arguments, the stack pointer and the program counter.
        let path = format!("/proc/self/task/{id}/syscall");
        let text = unless_confined(|| fs::read_to_string(path))?.ok()?;
        let word = |it: &str| usize::from_str_radix(it.strip_prefix("0x")?, 16).ok();
        let words = text.split_whitespace().skip(1).map_while(word);
        let sp = words.clone().nth(6)?;
        let len = self.read(sp, buffer)?;
        let (start, frame) = blocking::saved_registers(sp, &buffer[..len])?;
        let number = text.split(' ').next()?.parse().ok()?;
        words
            .take(argument_count(number))
            .for_each(|word| visit(0, word));
        let (stack, _) = buffer[start - sp..len].as_chunks();
        for (&word, address) in stack.iter().zip((start..).step_by(size_of::<usize>())) {
            visit(address, usize::from_ne_bytes(word));
        }
        Some(Blocked { start, frame })
    }
}

/// The registers of further arguments hold whatever earlier code has left in them.
fn argument_count(call: libc::c_long) -> usize {
    match call {
        #[cfg(target_arch = "x86_64")]
        libc::SYS_pause => 0,
        #[cfg(target_arch = "x86_64")]
        libc::SYS_poll | libc::SYS_accept => 3,
        #[cfg(target_arch = "x86_64")]
        libc::SYS_epoll_wait | libc::SYS_clock_nanosleep | libc::SYS_wait4 => 4,
        libc::SYS_read | libc::SYS_recvmsg => 3,
        _ => 6,
    }
}

fn run_time(id: u64) -> Option<u64> {
    // The kernel's interface has the ID of a thread in that of its clock.
    const THREADS_RUN_TIME: libc::clockid_t = 6;
    let clock = !(id as libc::clockid_t) << 3 | THREADS_RUN_TIME;
    // SAFETY: zeros are a valid time, and the call only fills it.
    unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        (libc::clock_gettime(clock, &mut time) == 0)
            .then(|| time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
    }
}
