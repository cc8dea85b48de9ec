//! What Linux shows of the process's other threads, none of which is interrupted for it.

use std::fs;

use super::Inspector;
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

    /// If a thread is blocked in a call that has saved its registers, this visits them, the call's
    /// arguments and the top of the stack. `buffer` is for a copy of that.
    pub fn blocked_thread(
        &self,
        id: u64,
        buffer: &mut [u8],
        mut visit: impl FnMut(usize),
    ) -> Option<()> {
        // The call's number, its six arguments, the stack pointer and the program counter.
        let path = format!("/proc/self/task/{id}/syscall");
        let text = unless_confined(|| fs::read_to_string(path))?.ok()?;
        let word = |it: &str| usize::from_str_radix(it.strip_prefix("0x")?, 16).ok();
        let words = text.split_whitespace().skip(1).map_while(word);
        let sp = words.clone().nth(6)?;
        let len = self.read(sp, buffer)?;
        let is_saved = blocking::has_saved_registers(sp, &buffer[..len]);
        if is_saved {
            words.take(6).for_each(&mut visit);
            let (stack, _) = buffer[..len].as_chunks();
            stack.iter().for_each(|&it| visit(usize::from_ne_bytes(it)));
        }
        is_saved.then_some(())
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
