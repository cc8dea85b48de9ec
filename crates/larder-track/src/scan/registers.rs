//! What the program's threads hold in their registers, without interrupting any of them.
//!
//! A thread shows its registers while it is blocked in a call of the C library's, or when it next
//! allocates or marks a frame. One that does neither cannot hold a block that was allocated after it
//! last ran.

use std::collections::BTreeMap;
use std::time::Duration;

use larder_sys::inspect::Inspector;
use larder_sys::{Native, Os};

use super::graph::with_buffer;
use super::work::{CALL, Work};
use super::{hooks, is_in_order};

/// The milliseconds for which a sweep waits for one thread, and for all.
const WAITS: u32 = 40;
const ALL_WAITS: u32 = 200;
/// So much of a blocked thread's stack is read. Its callers may have saved their registers there.
pub(super) const STACK_BYTES: usize = 8192;
pub(super) const LOOK_COST: u64 = 12 * CALL;

/// The blocks that no register holds, apart from those that registers were seen to hold.
#[derive(Clone, Copy)]
pub(super) enum Cleared {
    All,
    BornAfter(u32),
    None,
}

impl Cleared {
    pub(super) fn has(self, born_ms: u32) -> bool {
        match self {
            Self::All => true,
            Self::BornAfter(ms) => !is_in_order(born_ms, ms),
            Self::None => false,
        }
    }
}

#[derive(Clone, Copy)]
struct Thread {
    run_ns: u64,
    /// It has not run since then.
    since_ms: u32,
    /// Whether it ran between the last two looks.
    is_active: bool,
}

/// By ID.
#[derive(Default)]
pub(super) struct Threads(BTreeMap<u64, Thread>);

impl Threads {
    /// Notes which threads have run since the last call.
    pub(super) fn look(&mut self, inspector: &Inspector) -> Option<()> {
        let (threads, now_ms) = (inspector.threads()?, Native.now_ms() as u32);
        let thread = |(id, run_ns)| {
            let resting = self.0.get(&id).filter(|it| it.run_ns == run_ns);
            let thread = Thread {
                run_ns,
                since_ms: resting.map_or(now_ms, |it| it.since_ms),
                is_active: resting.is_none(),
            };
            (id, thread)
        };
        self.0 = threads.into_iter().map(thread).collect();
        Some(())
    }

    /// Visits the words in the registers of the program's `count` threads, as far as they show.
    /// One that has been saved on a stack comes after its address, and any other after zero.
    pub(super) fn visit_registers(
        &mut self,
        inspector: &Inspector,
        count: usize,
        work: &mut Work,
        mut visit: impl FnMut(usize, usize),
    ) -> Option<Cleared> {
        let mut waits = ALL_WAITS;
        if self.look(inspector).is_none() {
            // After `chroot`, the threads are out of sight.
            let ask = |_: &mut dyn FnMut(usize, usize)| false;
            let is_seen = count == 1 && wait_for(hooks::ANY, &mut waits, work, &mut visit, ask)?;
            return Some(if is_seen { Cleared::All } else { Cleared::None });
        }
        with_buffer(|buffer| {
            let mut cleared = Cleared::All;
            for (&id, thread) in &self.0 {
                work.spend(LOOK_COST)?;
                let mut is_blocked = |visit: &mut dyn FnMut(usize, usize)| {
                    (inspector.blocked_thread(id, &mut buffer[..STACK_BYTES], visit)).is_some()
                };
                if inspector.is_larders_or_gone(id) || is_blocked(&mut visit) {
                    continue;
                } else if !thread.is_active {
                    if cleared.has(thread.since_ms) {
                        cleared = Cleared::BornAfter(thread.since_ms);
                    }
                } else if !wait_for(id, &mut waits, work, &mut visit, is_blocked)? {
                    return Some(Cleared::None);
                }
            }
            Some(cleared)
        })
    }
}

/// Asks a thread for its registers, and says whether it offered them, or blocked, in time.
fn wait_for(
    id: u64,
    waits: &mut u32,
    work: &mut Work,
    visit: &mut dyn FnMut(usize, usize),
    mut is_blocked: impl FnMut(&mut dyn FnMut(usize, usize)) -> bool,
) -> Option<bool> {
    hooks::ask_for_registers(id);
    let mut wait = || {
        for _ in 0..WAITS.min(*waits) {
            *waits -= 1;
            work.pause()?;
            larder_sys::thread::sleep(Duration::from_millis(1));
            if hooks::take_registers(id, &mut *visit) || is_blocked(visit) {
                return Some(true);
            }
            work.spend(LOOK_COST)?;
        }
        Some(false)
    };
    let is_seen = wait();
    hooks::stop_asking();
    is_seen
}
