//! Points the C library's dynamic symbols at replacements.
//!
//! A library that is opened with `RTLD_DEEPBIND` looks for `malloc` among its own dependencies
//! first, and finds the C library's. Its blocks would then cross between two heaps. Changing the
//! value in the symbol table catches every such look-up, early or lazy, and changes no code.

use std::ffi::{CStr, c_char};
use std::{iter, ptr, slice};

#[cfg(target_pointer_width = "32")]
use libc::{Elf32_Phdr as Header, Elf32_Sym as Symbol};
#[cfg(target_pointer_width = "64")]
use libc::{Elf64_Phdr as Header, Elf64_Sym as Symbol};

use super::{keeping_errno, modules};
use crate::Os;
use crate::system::memory::Native;

const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_GNU_HASH: usize = 0x6fff_fef5;
const STT_FUNC: u8 = 2;

/// A loaded object's dynamic section.
#[derive(Clone, Copy)]
pub(super) struct Table {
    pub(super) bias: usize,
    pub(super) headers: &'static [Header],
    /// The dynamic section: tags and their values.
    entries: *const [usize; 2],
}

impl Table {
    /// # Safety
    ///
    /// The object stays loaded while the result is used.
    pub(super) unsafe fn of(object: &libc::dl_phdr_info) -> Option<Self> {
        let (bias, first) = (
            object.dlpi_addr as usize,
            ptr::NonNull::new(object.dlpi_phdr.cast_mut()),
        );
        // SAFETY: the loader describes a mapped object.
        let headers = unsafe { slice::from_raw_parts(first?.as_ptr(), object.dlpi_phnum.into()) };
        let dynamic = headers.iter().find(|it| it.p_type == libc::PT_DYNAMIC)?;
        let entries = ptr::with_exposed_provenance(bias.wrapping_add(dynamic.p_vaddr as usize));
        Some(Self {
            bias,
            headers,
            entries,
        })
    }

    pub(super) fn value(self, tag: usize) -> Option<usize> {
        // SAFETY: the section ends in a zero tag.
        let entries = (0..).map(|at| unsafe { *self.entries.add(at) });
        Some(
            entries
                .take_while(|it| it[0] != 0)
                .find(|it| it[0] == tag)?[1],
        )
    }

    pub(super) fn address(self, tag: usize) -> Option<*mut u8> {
        let address = self.value(tag)?;
        // The loader has added the bias only where the section is writable.
        let missing = if address < self.bias { self.bias } else { 0 };
        Some(ptr::with_exposed_provenance_mut(address + missing))
    }

    /// Each version of the function that the object defines under this name.
    pub(super) fn functions(self, name: &CStr) -> impl Iterator<Item = *mut Symbol> {
        let tables = || {
            let [symbols, names, hash] =
                [DT_SYMTAB, DT_STRTAB, DT_GNU_HASH].map(|it| self.address(it));
            Some(Symbols {
                symbols: symbols?.cast(),
                names: names?.cast(),
                hash: hash?.cast(),
            })
        };
        tables().into_iter().flat_map(move |it| it.functions(name))
    }

    /// Whether one of [`Self::functions`] is only there for programs that were linked long ago.
    pub(super) fn is_old_version(self, symbol: *mut Symbol) -> bool {
        const DT_VERSYM: usize = 0x6fff_fff0;
        const HIDDEN: u16 = 0x8000;
        let tables = self.address(DT_SYMTAB).zip(self.address(DT_VERSYM));
        tables.is_some_and(|(symbols, versions)| {
            let index = (symbol.addr() - symbols.addr()) / size_of::<Symbol>();
            // SAFETY: that table has an entry for each symbol.
            unsafe { *versions.cast::<u16>().add(index) & HIDDEN != 0 }
        })
    }

    /// The access that the loader gave to an address, if it is the object's.
    pub(super) fn access_at(self, address: usize) -> Option<libc::c_int> {
        let holds = |header: &&Header| {
            let start = self.bias.wrapping_add(header.p_vaddr as usize);
            header.p_type == libc::PT_LOAD && address.wrapping_sub(start) < header.p_memsz as usize
        };
        let flags = self.headers.iter().find(holds)?.p_flags;
        let if_set = |flag, access| if flags & flag != 0 { access } else { 0 };
        Some(
            libc::PROT_READ
                | if_set(libc::PF_W, libc::PROT_WRITE)
                | if_set(libc::PF_X, libc::PROT_EXEC),
        )
    }
}

#[derive(Clone, Copy)]
struct Symbols {
    symbols: *mut Symbol,
    names: *const c_char,
    hash: *const u32,
}

impl Symbols {
    fn functions(self, name: &CStr) -> impl Iterator<Item = *mut Symbol> {
        let step = |hash: u32, &byte: &u8| hash.wrapping_mul(33).wrapping_add(byte.into());
        let hash = name.to_bytes().iter().fold(5381, step);
        // SAFETY: this reads the hash table as the loader does: a header, a Bloom filter, the
        // buckets, and then a word for each symbol, which is odd at the end of a bucket.
        unsafe {
            let [bucket_count, first, filter_words, _] = *self.hash.cast::<[u32; 4]>();
            let filter = self.hash.add(4).cast::<usize>();
            let buckets = filter.add(filter_words as usize).cast::<u32>();
            let words = buckets.add(bucket_count as usize);
            let start = (hash.checked_rem(bucket_count)).map(|at| *buckets.add(at as usize));
            let next =
                move |&at: &u32| (*words.add((at - first) as usize) & 1 == 0).then_some(at + 1);
            iter::successors(start.filter(|&at| at != 0 && at >= first), next)
                .map(move |at| self.symbols.add(at as usize))
                .filter(move |&symbol| {
                    let symbol = &*symbol;
                    symbol.st_shndx != 0
                        && symbol.st_info & 0xf == STT_FUNC
                        && CStr::from_ptr(self.names.add(symbol.st_name as usize)) == name
                })
        }
    }
}

/// `is_wanted` picks an object that is never unloaded.
fn find_permanent(is_wanted: impl Fn(Table) -> bool) -> Option<Table> {
    // SAFETY: only that object's table is kept.
    modules::find_map(|object| unsafe { Table::of(object) }.filter(|&it| is_wanted(it)))
}

pub(super) fn glibc() -> Option<Table> {
    find_permanent(|it| it.functions(c"gnu_get_libc_version").next().is_some())
}

/// Makes each of these functions of glibc's resolve to the function of that name in the object that
/// holds `replacer`, where it has one. Nothing changes if the system will not allow it.
///
/// # Safety
///
/// That object is never unloaded, and its functions keep the contracts of glibc's. No other thread
/// is in the loader.
pub(super) unsafe fn redirect_glibc(names: &[&CStr], replacer: *const ()) {
    let ours = find_permanent(|it| it.access_at(replacer.addr()).is_some());
    let Some((glibc, ours)) = glibc().zip(ours) else {
        return;
    };
    let all = || names.iter().flat_map(|name| glibc.functions(name));
    let Some((first, last)) = all().min().zip(all().max()) else {
        return;
    };
    let Some(access) = glibc.access_at(first.addr()) else {
        return;
    };
    let start = first.map_addr(|address| address & !(Native.page_size() - 1));
    let len = last.wrapping_add(1).addr() - start.addr();
    // SAFETY: the pages are the symbol table's, and lose no access. The loader adds the bias to a
    // value with wrapping, so it may lie outside the object.
    keeping_errno(|| unsafe {
        if libc::mprotect(start.cast(), len, access | libc::PROT_WRITE) != 0 {
            return;
        }
        for name in names {
            if let Some(replacement) = ours.functions(name).next() {
                let address = ours.bias.wrapping_add((*replacement).st_value as usize);
                for symbol in glibc.functions(name) {
                    (*symbol).st_value = address.wrapping_sub(glibc.bias) as _;
                }
            }
        }
        libc::mprotect(start.cast(), len, access);
    });
}
