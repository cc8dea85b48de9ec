//! Reads the binaries and debug files of Windows and macOS.

mod macho;
mod pdb;
mod pe;

use std::fs::File;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::{io, thread};

use msvc_demangler::DemangleFlags;
use object::{FileKind, ReadCache};

use super::files::Search;
use super::image::{Function, Image};
use crate::Location;

/// Microsoft's compiler replaces a longer name with a hash.
const MANGLED_BYTES: usize = 4096;
/// The demangler recurses as deeply as a name asks, so a longer one gets a stack of its own.
const SHALLOW_BYTES: usize = 80;
const STACK_PER_BYTE: usize = 16 << 10;
/// A name that might unfold to more than this stays mangled.
const EXPANDED_BYTES: u64 = 1 << 21;

/// None if the file is neither PE nor Mach-O.
pub(super) fn load(file: &File, path: &Path, search: &Search) -> Option<io::Result<Image>> {
    let data = ReadCache::new(file);
    match FileKind::parse(&data).ok()? {
        FileKind::Pe32 | FileKind::Pe64 => Some(pe::load(&data, path, search)),
        FileKind::MachO32 | FileKind::MachO64 | FileKind::MachOFat32 | FileKind::MachOFat64 => {
            Some(macho::load(&data, path, search))
        }
        _ => None,
    }
}

/// A PDB or a dSYM is enough without its binary.
pub(super) fn load_debug_file(search: &Search) -> Option<Image> {
    pe::load_pdb_alone(search).or_else(|| macho::load_dsym_alone(search))
}

/// A short name in Microsoft's mangling, without its parameters as in a PDB. It starts no thread,
/// so the tracker may call it, and under the loader's lock.
pub(super) fn demangle(name: &str) -> Option<String> {
    (name.len() <= SHALLOW_BYTES && is_affordable(name)).then(|| demangle_here(name))?
}

/// Demangles the names that [`demangle`] has left.
pub(super) fn with_long_names(mut locations: Vec<Location>) -> Vec<Location> {
    for name in locations.iter_mut().filter_map(|it| it.function.as_mut()) {
        if let Some(plain) = demangle_long(name) {
            *name = plain;
        }
    }
    locations
}

fn demangle_long(name: &str) -> Option<String> {
    if name.len() <= SHALLOW_BYTES || !is_affordable(name) {
        return None;
    }
    thread::scope(|scope| {
        let roomy = thread::Builder::new().stack_size(name.len() * STACK_PER_BYTE);
        let worker = roomy.spawn_scoped(scope, || demangle_here(name));
        worker.ok()?.join().ok()?
    })
}

fn is_affordable(name: &str) -> bool {
    // Each digit may be a back-reference, which can double what the demangler builds.
    let doublings = || name.bytes().filter(u8::is_ascii_digit).count().min(32);
    name.starts_with('?')
        && name.len() <= MANGLED_BYTES
        && (name.len() as u64) << doublings() <= EXPANDED_BYTES
}

fn demangle_here(name: &str) -> Option<String> {
    let flags = DemangleFlags::NAME_ONLY | DemangleFlags::NO_CLASS_TYPE;
    let demangled = contained(|| msvc_demangler::demangle(name, flags).ok())??;
    Some(in_common_spelling(&demangled))
}

fn in_common_spelling(name: &str) -> String {
    name.replace("`anonymous namespace'", "(anonymous namespace)")
}

/// None if `read` panics. The crates for Microsoft's formats assert things of a file, chiefly in
/// debug builds.
fn contained<T>(read: impl FnOnce() -> T) -> Option<T> {
    panic::catch_unwind(AssertUnwindSafe(read)).ok()
}

/// Symbols that have no size. Each runs to the next border, so that a function that was stripped
/// does not get its neighbour's name.
#[derive(Default)]
struct Labels {
    names: Vec<(u64, Box<str>)>,
    /// The offsets at which other functions start, and at which code ends.
    borders: Vec<u64>,
}

impl Labels {
    fn add(&mut self, offset: u64, mangled: &[u8]) {
        (self.names).push((offset, String::from_utf8_lossy(mangled).into()));
        self.borders.push(offset);
    }

    fn add_to(mut self, image: &mut Image) {
        self.borders.sort_unstable();
        let function = |(start, mangled)| {
            let next = self.borders.partition_point(|&border| border <= start);
            let code = start..*self.borders.get(next)?;
            Some(Function { code, mangled })
        };
        (image.functions).extend(self.names.into_iter().filter_map(function));
    }
}

#[cfg(test)]
mod tests {
    use super::{MANGLED_BYTES, SHALLOW_BYTES};

    fn demangle(name: &str) -> Option<String> {
        super::demangle(name).or_else(|| super::demangle_long(name))
    }

    #[test]
    fn back_references_cannot_multiply_without_bound() {
        let level = |n: u32| format!("P6AX{}@Z", n.to_string().repeat(10));
        let levels: String = (0..9).map(level).collect();
        assert_eq!(demangle(&format!("?f@@YAXPAH{levels}@Z")), None);
    }

    #[test]
    fn microsoft_names_lose_their_types() {
        for (mangled, name) in [
            ("?update@game@@YAXH@Z", "game::update"),
            ("??2@YAPEAX_K@Z", "operator new"),
            ("??_U@YAPEAX_K@Z", "operator new[]"),
            ("??0Level@game@@QEAA@XZ", "game::Level::Level"),
            ("?f@?A0x1234abcd@@YAXXZ", "(anonymous namespace)::f"),
            (
                "?_Tidy@?$basic_string@DU?$char_traits@D@std@@V?$allocator@D@2@@std@@AEAAX_N_KPEBDPEBD@Z",
                "std::basic_string<char,std::char_traits<char>,std::allocator<char> >::_Tidy",
            ),
        ] {
            assert_eq!(demangle(mangled).as_deref(), Some(name));
        }
    }

    #[test]
    fn endless_nesting_does_not_overflow_the_stack() {
        for part in ["PA", "V?$a@", "P6A", "?1??"] {
            for len in [SHALLOW_BYTES, MANGLED_BYTES, 100_000] {
                let count = (len - 8) / part.len();
                assert_eq!(demangle(&format!("?f@@YAX{}", part.repeat(count))), None);
            }
        }
    }
}
