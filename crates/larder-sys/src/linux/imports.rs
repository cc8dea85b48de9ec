//! Stands in front of some of glibc's functions, for every module of the process.
//!
//! Defining their names would work only in a preloaded library, and would clash with a program's
//! own. Instead this changes glibc's symbol table, for look-ups that are yet to come, and the
//! modules' relocated words, for those that have been made. It changes no code.

use std::ffi::CStr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::{mem, ptr, slice};

use super::symbols::{self, Table};
use super::{is_writable, modules};
use crate::Os;
use crate::lock::Lock;
use crate::system::memory::Native;
use crate::unix::mapping::own_call;

const DT_PLTRELSZ: usize = 2;
const DT_JMPREL: usize = 23;
const DT_FLAGS_1: usize = 0x6fff_fffb;
const DF_1_NODELETE: usize = 8;

/// The tags of the other relocations, of their size and of the count of the relative ones that come
/// first, and the words in each. The first word says where it applies.
const RELOCATIONS: [usize; 4] = match cfg!(any(target_arch = "x86", target_arch = "arm")) {
    true => [17, 18, 0x6fff_fffa, 2],
    false => [7, 8, 0x6fff_fff9, 3],
};

/// A function of glibc's.
pub(super) struct Import {
    name: &'static CStr,
    real: AtomicUsize,
    stand_in: AtomicUsize,
}

impl Import {
    /// For a stand-in that is written in assembly.
    #[cfg(all(target_arch = "x86_64", target_pointer_width = "64"))]
    pub(super) const REAL_OFFSET: usize = mem::offset_of!(Self, real);

    pub(super) const fn new(name: &'static CStr) -> Self {
        Self {
            name,
            real: AtomicUsize::new(0),
            stand_in: AtomicUsize::new(0),
        }
    }

    /// Whether `bound`, which is what the name means here, is the stand-in. A sanitizer's wrapper
    /// is not, and calls past it.
    pub(super) fn stands_in_for(&self, bound: *const ()) -> bool {
        self.stand_in.load(Relaxed) == std::hint::black_box(bound).addr()
    }

    pub(super) fn is_redirected(&self) -> bool {
        self.real.load(Acquire) != 0
    }

    /// What the name meant before it was redirected.
    ///
    /// # Safety
    ///
    /// It has been redirected, and `F` is the type of a pointer to it.
    pub(super) unsafe fn real<F>(&self) -> F {
        let real: *const () = ptr::with_exposed_provenance(self.real.load(Acquire));
        // SAFETY: passed on to the caller.
        unsafe { mem::transmute_copy(&real) }
    }
}

/// Whether the module that holds this code is the executable, or is marked to stay loaded.
pub(super) fn is_this_module_permanent() -> bool {
    let here = (is_this_module_permanent as *const ()).addr();
    let answer = modules::find_map(|object| {
        // SAFETY: the object stays loaded during the visit.
        let table = unsafe { Table::of(object) }?;
        table.access_at(here)?;
        let is_executable = object.dlpi_phdr.addr() == modules::executable_headers().0;
        Some(is_executable || table.value(DT_FLAGS_1).unwrap_or(0) & DF_1_NODELETE != 0)
    });
    answer == Some(true)
}

/// Has calls of each import go to its stand-in, unless they already do. In a static executable, or
/// with another C library, nothing changes.
///
/// # Safety
///
/// Each stand-in keeps its function's contract, and is never unloaded. One thread at a time calls this
/// for any one function.
pub(super) unsafe fn redirect(stand_ins: &[(&Import, *const ())]) {
    let Some(glibc) = symbols::glibc() else {
        return;
    };
    if stand_ins.iter().any(|(import, _)| import.is_redirected()) {
        return;
    }
    for &(import, stand_in) in stand_ins {
        let versions = |is_old| {
            (glibc.functions(import.name)).filter(move |&it| glibc.is_old_version(it) == is_old)
        };
        for symbol in versions(false).chain(versions(true)) {
            // SAFETY: the symbol is glibc's, and its value is an aligned word.
            unsafe {
                let value = (&raw mut (*symbol).st_value).cast::<usize>();
                let real = glibc.bias.wrapping_add(*value);
                // Another version of the function may have another contract.
                if !import.is_redirected() || import.real.load(Relaxed) == real {
                    import.stand_in.store(stand_in.addr(), Relaxed);
                    import.real.store(real, Release);
                    let new = stand_in.expose_provenance().wrapping_sub(glibc.bias);
                    (glibc.access_at(value.addr())).inspect(|&access| store(value, new, access));
                }
            }
        }
    }
    modules::find_map(|object| {
        // SAFETY: the object stays loaded during the visit, and the rest is passed on to the caller.
        unsafe { Table::of(object).inspect(|&table| rebind(table, stand_ins)) };
        None::<()>
    });
}

/// # Safety
///
/// As for [`redirect`].
unsafe fn rebind(table: Table, stand_ins: &[(&Import, *const ())]) {
    let [others, size, relative, words] = RELOCATIONS;
    let list = |start, size, skipped: usize| {
        let len = table.value(size)? / size_of::<usize>();
        // SAFETY: the loader has read the same list.
        let all = unsafe { slice::from_raw_parts(table.address(start)?.cast::<usize>(), len) };
        Some(all.get(skipped * words..)?.iter().step_by(words))
    };
    let lists = [
        list(DT_JMPREL, DT_PLTRELSZ, 0),
        list(others, size, table.value(relative).unwrap_or(0)),
    ];
    let page = |address: usize| address & !(Native.page_size() - 1);
    let relro = (table.headers.iter()).find(|header| header.p_type == libc::PT_GNU_RELRO);
    let sealed = relro.map_or(0..0, |header| {
        let start = table.bias.wrapping_add(header.p_vaddr as usize);
        page(start)..page(start + header.p_memsz as usize)
    });
    for &offset in lists.into_iter().flatten().flatten() {
        let address = table.bias.wrapping_add(offset);
        let word = ptr::with_exposed_provenance_mut::<usize>(address);
        let is_data = |access: &libc::c_int| access & libc::PROT_WRITE != 0 && word.is_aligned();
        let Some(access) = table.access_at(address).filter(is_data) else {
            continue;
        };
        // SAFETY: the word is in one of the module's segments, and gets an equivalent function.
        unsafe {
            let bound = AtomicUsize::from_ptr(word).load(Relaxed);
            let is_bound = |import: &Import| bound != 0 && import.real.load(Relaxed) == bound;
            match stand_ins.iter().find(|(import, _)| is_bound(import)) {
                Some((_, new)) if !sealed.contains(&address) => store(word, new.addr(), access),
                // If it is not read-only yet, another thread is still loading the module.
                Some((_, new)) if !is_writable(address) => store(word, new.addr(), libc::PROT_READ),
                _ => {}
            }
        }
    }
}

/// Writes a word of a page that has this access, if the system allows it.
///
/// # Safety
///
/// The word is aligned, and may have this value.
unsafe fn store(word: *mut usize, value: usize, access: libc::c_int) {
    /// Another thread may have opened the same page, and be about to close it.
    static STORING: Lock<()> = Lock::new(());

    let _storing = STORING.lock();
    let (len, is_open) = (Native.page_size(), access & libc::PROT_WRITE != 0);
    let page = word.map_addr(|address| address & !(len - 1)).cast();
    // SAFETY: passed on to the caller. The page loses no access.
    own_call(|| unsafe {
        if is_open || libc::mprotect(page, len, access | libc::PROT_WRITE) == 0 {
            AtomicUsize::from_ptr(word).store(value, Release);
            if !is_open {
                libc::mprotect(page, len, access);
            }
        }
    });
}
