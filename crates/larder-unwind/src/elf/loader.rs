//! Asks the dynamic loader which module holds an address.
//!
//! The addresses asked about are those of frames on this thread's stack, so their modules stay
//! loaded meanwhile. `_dl_find_object` (glibc 2.35) takes no lock. Without it the modules are
//! listed with `dl_iterate_phdr`, whose lock is recursive and is not held while constructors run.

use std::ffi::{c_char, c_int, c_void};
use std::mem::{self, MaybeUninit};
use std::ptr;

use super::arch;
use super::image::{FileHeader, Image, ProgramHeader};
use super::stack::{PAGE, is_readable};
use larder_sys::modules;

/// The public start of glibc's `struct link_map`.
#[repr(C)]
struct LinkMap {
    bias: usize,
    name: *const c_char,
    dynamic: *const c_void,
    next: *const LinkMap,
}

/// glibc's `struct r_debug`.
#[repr(C)]
struct Rendezvous {
    version: c_int,
    first: *const LinkMap,
    breakpoint: usize,
    state: c_int,
    loader_bias: usize,
}

/// glibc's `struct dl_find_object`.
#[repr(C)]
struct Found {
    flags: u64,
    start: *const u8,
    end: *const u8,
    link_map: *const LinkMap,
    eh_frame: *const c_void,
    /// With the field that 32-bit x86 adds.
    reserved: [u64; 8],
}

type FindObject = unsafe extern "C" fn(*const c_void, *mut Found) -> c_int;

/// Makes a test's process behave as on an older C library.
#[cfg(test)]
pub(super) static HIDE_FIND_OBJECT: std::sync::OnceLock<()> = std::sync::OnceLock::new();

#[inline]
fn find_object() -> Option<FindObject> {
    #[cfg(test)]
    if HIDE_FIND_OBJECT.get().is_some() {
        return None;
    }
    // SAFETY: the symbol is null, or a function of this type.
    unsafe { mem::transmute::<*const c_void, Option<FindObject>>(arch::loader_symbols().0) }
}

/// The start of the mapping that holds `address`, and its module's record.
#[inline]
fn locate(find: FindObject, address: usize) -> Option<(*const u8, *const LinkMap)> {
    let mut found = MaybeUninit::<Found>::uninit();
    let found = found.as_mut_ptr();
    // SAFETY: the call only compares the address, and sets these fields if it succeeds.
    unsafe {
        (find(ptr::without_provenance(address), found) == 0)
            .then(|| ((*found).start, (*found).link_map))
    }
}

/// The module that has code at `address`.
pub(super) fn image_at(address: usize) -> Option<Image> {
    let Some(find) = find_object() else {
        return find_image(|image| image.has_code_at(address));
    };
    let (start, link_map) = locate(find, address)?;
    // SAFETY: the record and the mapping stay while the module is loaded.
    let image = unsafe {
        let (bias, name) = ((*link_map).bias, (*link_map).name);
        let headers = if name.is_null() || *name == 0 {
            executable_headers()
        } else {
            // Where segments lie apart, `start` is only that of the one with the address.
            let base = || is_readable(bias).then(|| start.with_addr(bias));
            headers_at(start).or_else(|| headers_at(base()?))?
        };
        Image::new(bias, headers, name)
    };
    image.has_code_at(address).then_some(image)
}

/// A quick way to see that the module holding `pc` has this bias, and these bytes at `address`.
/// It may deny that wrongly.
#[inline]
pub(super) fn starts_with(pc: usize, bias: usize, address: usize, bytes: &[u8]) -> bool {
    let Some((start, link_map)) = find_object().and_then(|find| locate(find, pc)) else {
        return false;
    };
    // SAFETY: the record stays while the module is loaded, and its first page is readable.
    unsafe {
        (*link_map).bias == bias
            && address.wrapping_sub(start.addr()) < PAGE.saturating_sub(bytes.len())
            && std::slice::from_raw_parts(start.with_addr(address), bytes.len()) == bytes
    }
}

fn executable_headers() -> *const [ProgramHeader] {
    let (address, count) = modules::executable_headers();
    ptr::slice_from_raw_parts(ptr::with_exposed_provenance(address), count)
}

/// # Safety
///
/// `start` is the start of a readable page.
unsafe fn headers_at(start: *const u8) -> Option<*const [ProgramHeader]> {
    // SAFETY: passed on to the caller.
    let file = unsafe { start.cast::<FileHeader>().read_unaligned() };
    let first = start
        .wrapping_add(file.e_phoff as usize)
        .cast::<ProgramHeader>();
    let count = usize::from(file.e_phnum);
    let end = first.wrapping_add(count).addr();
    let in_first_page = (file.e_phoff as usize) < PAGE && end - start.addr() <= PAGE;
    let readable = || (first.addr()..end).step_by(8).all(is_readable);
    (file.e_ident.starts_with(b"\x7fELF") && first.is_aligned() && (in_first_page || readable()))
        .then(|| ptr::slice_from_raw_parts(first, count))
}

/// Whether the module stays for as long as this code does.
pub(super) fn is_permanent(image: &Image) -> bool {
    let this_code = (is_permanent as *const ()).addr();
    image.name().is_empty() || image.has_code_at(this_code) || precedes_loader(image.bias())
}

/// Whether a module that came with the program holds `address`. No other module is read for this.
pub(super) fn stays_loaded(address: usize) -> bool {
    let found = find_object().and_then(|find| locate(find, address));
    found.is_some_and(|(_, link_map)| any_before_loader(|module, _| module == link_map))
}

fn precedes_loader(bias: usize) -> bool {
    any_before_loader(|_, its_bias| its_bias == bias)
}

/// `dlopen` appends to the list of modules, so those up to the loader's own came with the program.
/// `test` gets the record and the bias of each.
fn any_before_loader(test: impl Fn(*const LinkMap, usize) -> bool) -> bool {
    let rendezvous = arch::loader_symbols().1.cast::<Rendezvous>();
    // SAFETY: the symbol is null or the loader's record. That part of its list never changes.
    unsafe {
        if rendezvous.is_null() || (*rendezvous).loader_bias == 0 {
            return false;
        }
        let mut module = (*rendezvous).first;
        let mut seen = false;
        while !module.is_null() {
            seen |= test(module, (*module).bias);
            if (*module).bias == (*rendezvous).loader_bias {
                return seen;
            }
            module = (*module).next;
        }
    }
    false
}

/// `is_wanted` picks only a module with a frame of this thread's.
pub(super) fn find_image(is_wanted: impl Fn(&Image) -> bool) -> Option<Image> {
    let mut found = None;
    let visit = |module: &libc::dl_phdr_info| {
        let headers = ptr::slice_from_raw_parts(module.dlpi_phdr, module.dlpi_phnum.into());
        // SAFETY: the loader describes a mapped module, which is kept only if it has a frame of
        // this thread's.
        let image = unsafe { Image::new(module.dlpi_addr as usize, headers, module.dlpi_name) };
        is_wanted(&image).then_some(image)
    };
    super::fork::unless_forking(|| found = modules::find_map(visit));
    found
}
