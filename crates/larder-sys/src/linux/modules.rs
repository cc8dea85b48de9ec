//! The loaded modules, and the stamps by which copies of Larder find each other in them.
//!
//! A stamp is an ELF note. Unlike an exported symbol it needs no linker flag, and it survives
//! stripping.

use std::ffi::{CStr, c_int, c_void};
use std::ops::ControlFlow;
use std::ptr::NonNull;
use std::slice;

use super::keeping_errno;
use crate::Stamp;
pub use crate::unix::stay_loaded;

const OWNER: &[u8; 8] = b"Larder\0\0";
const OWNER_LEN: u32 = 7;
const COPY: u32 = 1;
const ROLE: u32 = 2;
/// `larder/stamp.h` writes this one.
const USER: u32 = 3;

/// Stamps this module as holding a copy with this version and entry, a static beside the call.
#[macro_export]
macro_rules! stamp_copy {
    ($version:expr, $entry:path) => {
        std::arch::global_asm!(
            ".hidden {entry}",
            ".pushsection .note.larder,\"a\",%note",
            ".balign 4",
            ".long 7, 8, 1",
            ".asciz \"Larder\"",
            ".balign 4",
            ".long {version}",
            ".long {entry} - .",
            ".popsection",
            version = const $version,
            entry = sym $entry,
        );
    };
}
pub use stamp_copy;

/// Stamps this module with a [`Role`](crate::Role).
#[macro_export]
macro_rules! stamp_role {
    ($role:ident) => {
        const _: () = {
            #[used]
            #[unsafe(link_section = ".note.larder")]
            static STAMP: $crate::modules::RoleStamp =
                $crate::modules::RoleStamp::new($crate::Role::$role);
        };
    };
}

/// The note that `stamp_role!` writes.
#[repr(C)]
pub struct RoleStamp([u32; 3], [u8; 8], u32);

impl RoleStamp {
    pub const fn new(role: crate::Role) -> Self {
        Self([OWNER_LEN, 4, ROLE], *OWNER, role as u32)
    }
}

/// An executable or library, which stays loaded while this is borrowed.
pub struct Module {
    info: libc::dl_phdr_info,
    pub is_executable: bool,
}

impl Module {
    pub fn path(&self) -> &[u8] {
        // SAFETY: the loader gives null or a C string.
        (unsafe { self.info.dlpi_name.as_ref().map(|it| CStr::from_ptr(it)) })
            .map_or(&[], CStr::to_bytes)
    }

    pub fn stamps(&self) -> impl Iterator<Item = Stamp> {
        let info = &self.info;
        // A static executable calls `malloc` before it has noted its own headers.
        let headers = match info.dlpi_phdr.is_null() {
            true => &[],
            // SAFETY: the loader describes a mapped module.
            false => unsafe { slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()) },
        };
        let is_mapped = move |start, len| {
            headers.iter().any(|load| {
                load.p_type == libc::PT_LOAD
                    && load.p_vaddr <= start
                    && start - load.p_vaddr + len <= load.p_memsz
            })
        };
        // Notes that are aligned to eight have a segment of their own, and are not ours.
        (headers.iter())
            .filter(|header| header.p_type == libc::PT_NOTE && header.p_align <= 4)
            .filter(move |header| is_mapped(header.p_vaddr, header.p_memsz))
            .flat_map(move |header| {
                let start = (info.dlpi_addr.wrapping_add(header.p_vaddr)) as usize;
                let start = std::ptr::with_exposed_provenance(start);
                // SAFETY: the segment is mapped, and nothing writes to notes.
                stamps_in(unsafe { slice::from_raw_parts(start, header.p_memsz as usize) })
            })
    }
}

fn word(bytes: &[u8], index: usize) -> Option<u32> {
    Some(u32::from_ne_bytes(*bytes.get(index * 4..)?.first_chunk()?))
}

fn stamps_in(mut notes: &[u8]) -> impl Iterator<Item = Stamp> {
    let next_note = move || {
        let padded = |index| (word(notes, index)? as usize).checked_next_multiple_of(4);
        let (owner, rest) = notes.get(12..)?.split_at_checked(padded(0)?)?;
        let (body, rest) = rest.split_at_checked(padded(1)?)?;
        let kind = word(notes, 2)?;
        notes = rest;
        Some((owner == OWNER).then(|| stamp(kind, body)).flatten())
    };
    std::iter::from_fn(next_note).flatten()
}

fn stamp(kind: u32, body: &[u8]) -> Option<Stamp> {
    let first = word(body, 0)?;
    match kind {
        COPY => {
            let distance = word(body, 1)? as i32 as isize;
            let entry = body[4..].as_ptr().addr().wrapping_add_signed(distance);
            Some(Stamp::Copy {
                version: first,
                entry: NonNull::new(std::ptr::with_exposed_provenance_mut(entry))?,
            })
        }
        ROLE => Some(Stamp::Role(first)),
        USER => Some(Stamp::User { version: first }),
        _ => None,
    }
}

/// Shows each module to `visit`, in the order of loading, until it answers. None is unloaded
/// meanwhile.
pub fn find_map<T>(mut visit: impl FnMut(&libc::dl_phdr_info) -> Option<T>) -> Option<T> {
    type Visit<'a> = &'a mut dyn FnMut(&libc::dl_phdr_info) -> bool;

    unsafe extern "C" fn next(info: *mut libc::dl_phdr_info, _: usize, to: *mut c_void) -> c_int {
        // SAFETY: the loader passes a description, and the pointer from below.
        c_int::from(unsafe { (*to.cast::<Visit<'_>>())(&*info) })
    }

    let mut answer = None;
    let mut is_last: Visit<'_> = &mut |info| {
        answer = visit(info);
        answer.is_some()
    };
    // SAFETY: `next` gets the pointer that it expects.
    keeping_errno(|| unsafe { libc::dl_iterate_phdr(Some(next), (&raw mut is_last).cast()) });
    answer
}

/// The address of the executable's program headers, and their count.
pub fn executable_headers() -> (usize, usize) {
    // SAFETY: it has no preconditions.
    let read = |key| keeping_errno(|| unsafe { libc::getauxval(key) }) as usize;
    (read(libc::AT_PHDR), read(libc::AT_PHNUM))
}

/// Shows each module to `visit`, in the order of loading. None is unloaded meanwhile.
pub fn for_each(mut visit: impl FnMut(&Module) -> ControlFlow<()>) {
    let (programs_headers, _) = executable_headers();
    find_map(|&info| {
        let is_executable = info.dlpi_phdr.addr() == programs_headers;
        visit(&Module {
            info,
            is_executable,
        })
        .break_value()
    });
}

/// Has a function called last of all when this module is unloaded, or when the process ends.
#[macro_export]
macro_rules! at_unload {
    ($function:path) => {
        #[used]
        #[unsafe(link_section = ".fini_array.00000")]
        static AT_UNLOAD: extern "C" fn() = $function;
    };
}
pub use at_unload;
