//! Lets a sanitizer's shared runtime keep `malloc`, which it does only if it is loaded ahead of this
//! library. So the process starts again with the runtime first in `LD_PRELOAD`. Its children get the
//! variable as it was.
//!
//! Until then nothing here may call a function that a sanitizer intercepts, such as `strlen` or
//! `memcpy`, since AddressSanitizer would start and refuse to run. Hence the volatile accesses.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;
use std::{iter, ptr};

use larder_core::checker;

const VARIABLE: &[u8] = b"LD_PRELOAD=";
/// Follows a runtime that was added here. The loader takes it for one separator.
const MARK: &[u8] = b": : ";
/// The most bytes in a path, or in the variable.
const ROOM: usize = 8192;

/// The start of the loader's record of an object.
#[repr(C)]
struct LinkMap {
    _bias: usize,
    name: *const u8,
    _dynamic: usize,
    _next: *const LinkMap,
    previous: *const LinkMap,
}

fn object_at(address: *const ()) -> Option<&'static LinkMap> {
    const RTLD_DL_LINKMAP: libc::c_int = 2;
    let (mut info, mut map) = (MaybeUninit::uninit(), ptr::null_mut::<c_void>());
    // SAFETY: both results have room, and no object that was loaded at start-up is unloaded.
    unsafe {
        libc::dladdr1(address.cast(), info.as_mut_ptr(), &mut map, RTLD_DL_LINKMAP);
        map.cast::<LinkMap>().as_ref()
    }
}

/// # Safety
///
/// `text` is a C string that outlives the result.
unsafe fn bytes(text: *const u8) -> impl Iterator<Item = u8> {
    // SAFETY: no byte past the final zero is read.
    let all = (0..).map(move |at| unsafe { text.add(at).read_volatile() });
    all.take_while(|&byte| byte != 0)
}

/// # Safety
///
/// As for [`bytes`].
unsafe fn starts_with(text: *const u8, start: &[u8]) -> bool {
    // SAFETY: the comparison ends at the final zero, if not before.
    (0..start.len()).all(|at| unsafe { text.add(at).read_volatile() } == start[at])
}

/// # Safety
///
/// These are the process's arguments and environment, and no other code has run in it yet.
pub unsafe fn put_first(arguments: *mut *mut c_char, environment: *mut *mut c_char) -> Option<()> {
    let runtime = object_at(checker::sanitizer_malloc()?.malloc as _)?;
    let ours = object_at(put_first as _)?;
    // SAFETY: the environment ends in null and holds C strings, as the loader's records do.
    unsafe {
        let entries = (0..).map(|at| environment.add(at).cast::<*mut u8>());
        let entry = (entries.take_while(|it| !it.read().is_null()))
            .find(|it| starts_with(it.read(), VARIABLE))?;
        let list = entry.read().add(VARIABLE.len());
        let mark = (0..bytes(list).count()).find(|&at| starts_with(list.add(at), MARK));
        if let Some(mark) = mark {
            let shortened = entry.read().add(mark + MARK.len());
            (0..VARIABLE.len()).for_each(|at| shortened.add(at).write_volatile(VARIABLE[at]));
            entry.write(shortened);
            return None;
        }
        let mut earlier = iter::successors(Some(runtime), |it| it.previous.as_ref());
        // A program that was given to the loader as an argument cannot be started again.
        if earlier.any(|it| ptr::eq(it, ours)) && libc::getauxval(libc::AT_BASE) != 0 {
            restart(runtime.name, entry, arguments, environment);
        }
    }
    None
}

/// Returns if that fails.
///
/// # Safety
///
/// As for [`put_first`]. `runtime` is a C string, and `entry` is the variable's.
unsafe fn restart(
    runtime: *const u8,
    entry: *mut *mut u8,
    arguments: *mut *mut c_char,
    environment: *mut *mut c_char,
) {
    static mut BUFFERS: [[u8; ROOM]; 2] = [[0; ROOM]; 2];
    // SAFETY: there is one thread, and each buffer keeps its final zero.
    unsafe {
        let [variable, program] = [0, ROOM].map(|at| (&raw mut BUFFERS).cast::<u8>().add(at));
        let (old, mut len) = (entry.read(), 0);
        let mut push = |byte| {
            if len < ROOM - 1 {
                variable.add(len).write_volatile(byte);
            }
            len += 1;
        };
        VARIABLE.iter().for_each(|&byte| push(byte));
        bytes(runtime).for_each(&mut push);
        MARK.iter().for_each(|&byte| push(byte));
        bytes(old.add(VARIABLE.len())).for_each(&mut push);
        let link = c"/proc/self/exe".as_ptr();
        if len < ROOM
            && libc::syscall(
                libc::SYS_readlinkat,
                libc::AT_FDCWD,
                link,
                program,
                ROOM - 1,
            ) > 0
        {
            entry.write(variable);
            libc::syscall(libc::SYS_execve, program, arguments, environment);
            entry.write(old);
        }
    }
}
