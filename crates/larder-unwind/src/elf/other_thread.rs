//! A walk up the stack of another thread, which may move on meanwhile.

use super::rule::Kind;
use super::stack::offset;
use super::{Address, arch, cache, capture, loader, read_entry};
use crate::MAX_FRAMES;

const MOST_STEPS: usize = 256;
/// The program's entry point makes its call within this many bytes.
const ENTRY_BYTES: usize = 128;

/// Whether the calls below a frame go back to the start of a thread or of the program, so that it is
/// neither a fiber's nor a signal handler's. The caller is a thread that the C library has started.
pub fn leads_to_threads_start(
    [mut pc, mut sp, mut fp]: [usize; 3],
    mut read: impl FnMut(usize) -> Option<usize>,
) -> bool {
    let mut walk = || {
        for _ in 0..MOST_STEPS {
            // The thread may return and unload a library, so only one that stays is read.
            let known = cache::first_choice(pc).or_else(|| cache::second_choice(pc));
            let entry = known.or_else(|| loader::stays_loaded(pc).then(|| read_entry(pc)))?;
            let rule = entry.rule;
            let base = match rule.kind {
                Kind::FromSp => sp,
                Kind::FromFp => fp,
                // A fiber's first function may also say that it has no caller.
                Kind::Outermost => return Some(is_start(pc, entry.address)),
                Kind::Realigned | Kind::Signal | Kind::Unknown => return None,
            };
            let return_slot = offset(base, rule.return_slot);
            if rule.fp_slot != 0 {
                fp = read(offset(return_slot, rule.fp_slot.into()))?;
            }
            pc = read(return_slot)? & arch::CODE_ADDRESS_MASK;
            sp = Some(offset(base, rule.caller_sp)).filter(|&next| next > sp)?;
        }
        None
    };
    walk() == Some(true)
}

fn is_start(pc: usize, address: Address) -> bool {
    // SAFETY: it has no preconditions.
    let entry = unsafe { libc::getauxval(libc::AT_ENTRY) } as usize;
    pc.wrapping_sub(entry) < ENTRY_BYTES || {
        let mut own = [Address::default(); MAX_FRAMES];
        let len = capture(&mut own).len;
        own[..len].last() == Some(&address)
    }
}
