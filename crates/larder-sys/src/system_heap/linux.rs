use std::ptr::{self, NonNull};
use std::sync::OnceLock;

use larder_core::checker::{self, Checker, Malloc};

use crate::{is_readable, keeping_errno};

/// It is set once the process's `malloc` may be Larder's own.
static GLIBC: OnceLock<Option<Malloc>> = OnceLock::new();

/// From now on this module goes past the process's `malloc`, straight to glibc's.
pub(crate) fn bypass_replacement() -> Option<Malloc> {
    *GLIBC.get_or_init(crate::malloc::glibc)
}

/// The system's functions, or under a checker those whose blocks it watches.
pub fn functions() -> Option<Malloc> {
    let linked = Malloc {
        malloc: libc::malloc,
        calloc: libc::calloc,
        realloc: libc::realloc,
        posix_memalign: libc::posix_memalign,
        free: libc::free,
        usable_size: libc::malloc_usable_size,
    };
    match checker::current() {
        None => GLIBC.get().copied().unwrap_or(Some(linked)),
        Some(Checker::Memcheck) => bypass_replacement(),
        Some(_) => checker::sanitizer_malloc(),
    }
}

pub fn exists() -> bool {
    functions().is_some()
}

/// glibc cannot be asked, so this reads its records, and believes them only if they all agree.
pub fn has_block_at(address: NonNull<u8>) -> bool {
    const WORD: usize = size_of::<usize>();
    // The flags in a chunk's size.
    const FOLLOWS_USED: usize = 1;
    const IS_MAPPED: usize = 2;
    const IN_THREAD_HEAP: usize = 4;
    /// The most that a thread's heap spans, and its alignment.
    const THREAD_HEAP: usize = if WORD == 8 { 64 << 20 } else { 1 << 20 };

    let read = |at: usize| {
        // SAFETY: the kernel has just read the word, which is aligned.
        let read = || unsafe { ptr::with_exposed_provenance::<usize>(at).read_volatile() };
        (at >= 4096 && is_readable(at)).then(read)
    };
    let examine = |block: usize| {
        let chunk = block.checked_sub(2 * WORD)?;
        let header = read(chunk + WORD)?;
        let end = chunk.checked_add(Some(header & !7).filter(|&size| size >= 4 * WORD)?)?;
        let is_inside = match header & (IS_MAPPED | IN_THREAD_HEAP) {
            IS_MAPPED => {
                let start = chunk.checked_sub(read(chunk)?)?;
                return Some((start | end) % 4096 == 0 && is_readable(end - WORD));
            }
            IN_THREAD_HEAP => {
                // It starts with its arena, the heap before it and its size.
                let heap = chunk & !(THREAD_HEAP - 1);
                read(read(heap)? & !7)?;
                (end - heap..=THREAD_HEAP).contains(&read(heap + 2 * WORD)?)
            }
            // The main heap lies between the executable's data and the break.
            0 => end_of_executable() <= chunk && end < program_break(),
            _ => false,
        };
        let is_aligned = (end + 2 * WORD).is_multiple_of(16);
        Some(is_inside && is_aligned && read(end + WORD)? & FOLLOWS_USED != 0)
    };
    let address = address.addr().get();
    cfg!(target_env = "gnu") && address.is_multiple_of(16) && examine(address) == Some(true)
}

fn program_break() -> usize {
    // SAFETY: it changes nothing.
    keeping_errno(|| unsafe { libc::sbrk(0) }.addr())
}

fn end_of_executable() -> usize {
    let executable = crate::modules::executable_headers().0;
    let end = crate::modules::find_map(|object| {
        (object.dlpi_phdr.addr() == executable).then(|| {
            // SAFETY: the loader describes a mapped object.
            let headers =
                unsafe { std::slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into()) };
            let ends = headers.iter().map(|it| (it.p_vaddr + it.p_memsz) as usize);
            object.dlpi_addr as usize + ends.max().unwrap_or(0)
        })
    });
    end.unwrap_or(usize::MAX)
}

pub unsafe fn free(block: NonNull<u8>) {
    // SAFETY: C's contract.
    functions().inspect(|it| keeping_errno(|| unsafe { (it.free)(block.as_ptr().cast()) }));
}

pub unsafe fn usable_size(block: NonNull<u8>) -> usize {
    // SAFETY: C's contract.
    functions().map_or(0, |it| unsafe { (it.usable_size)(block.as_ptr().cast()) })
}
