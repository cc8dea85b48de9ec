//! Makes a function call another first. A jump replaces its first instructions, and leads to a stub:
//!
//! ```text
//! call HANDLER | the replaced instructions | jmp to the rest of the function
//! ```

use std::arch::asm;
use std::io;
use std::ops::Range;
use std::ptr;

use larder_sys::{Native, Os};

use super::decode::{Form, decode};

const JUMP_LEN: usize = 5;
const CACHE_LINE: usize = 64;
/// An indirect call must find this where it lands, so it stays.
const ENDBR64: [u8; 4] = [0xf3, 0x0f, 0x1e, 0xfa];
/// Functions start at multiples of this, if there is padding between them.
pub const FUNCTION_ALIGN: usize = 16;

/// The instructions that the jump replaces, as offsets. `code` is a function of `len` bytes, and
/// whatever follows up to the next multiple of [`FUNCTION_ALIGN`].
fn replaced(code: &[u8], len: usize) -> Result<Range<usize>, &'static str> {
    const TOO_SHORT: &str = "it is too short to be patched; give it some work, or choose another";
    let start = if code.starts_with(&ENDBR64) { 4 } else { 0 };
    let mut end = start;
    while end < start + JUMP_LEN {
        match decode(&code[end..]).ok_or(TOO_SHORT)? {
            (_, Form::Fixed(_)) => return Err("its first instructions cannot be moved"),
            (_, form) if end >= len && form != Form::Padding => return Err(TOO_SHORT),
            (instruction_len, _) => end += instruction_len,
        }
    }
    let mut at = 0;
    while let Some((instruction_len, form)) = decode(&code[at..len]) {
        at += instruction_len;
        let target = form
            .jump_distance()
            .map(|it| at.wrapping_add_signed(it as isize));
        if target.is_some_and(|target| target < start + JUMP_LEN) {
            return Err("it loops back into its first instructions");
        }
    }
    Ok(start..end)
}

/// Code for the address `start`.
struct Assembler {
    start: usize,
    bytes: Vec<u8>,
}

impl Assembler {
    /// Adds an instruction in which the four bytes at `at` become the distance to `target`.
    fn reaching(&mut self, instruction: &[u8], at: usize, target: usize) -> Option<()> {
        let at = self.bytes.len() + at;
        self.bytes.extend(instruction);
        let distance = target.wrapping_sub(self.start + self.bytes.len()) as isize;
        self.bytes[at..at + 4].copy_from_slice(&i32::try_from(distance).ok()?.to_le_bytes());
        Some(())
    }

    fn jump(&mut self, target: usize) -> Option<()> {
        self.reaching(&[0xe9, 0, 0, 0, 0], 1, target)
    }

    /// A moved call returns straight to the function, which has the unwind data that the stub lacks.
    fn push(&mut self, address: usize) {
        let [a, b, c, d, e, f, g, h] = address.to_le_bytes();
        // push LOW; mov dword [rsp + 4], HIGH
        (self.bytes).extend([0x68, a, b, c, d, 0xc7, 0x44, 0x24, 4, e, f, g, h]);
    }

    /// Adds the instructions that lay at `address`, and a jump to what followed them.
    fn moved(&mut self, mut code: &[u8], mut address: usize) -> Option<()> {
        while let Some((len, form)) = decode(code) {
            let instruction;
            (instruction, code) = code.split_at(len);
            address += len;
            let target = |distance: i32| address.wrapping_add_signed(distance as isize);
            let operand = |at: usize| {
                Some(target(i32::from_le_bytes(
                    *instruction[at..].first_chunk()?,
                )))
            };
            if matches!(form, Form::Call(_) | Form::CallThrough(_)) {
                self.push(address);
            }
            match form {
                Form::Call(distance) | Form::Jump(distance) => self.jump(target(distance))?,
                Form::JumpIf(condition, distance) => {
                    self.reaching(&[0x0f, 0x80 | condition, 0, 0, 0, 0], 2, target(distance))?;
                }
                Form::CallThrough(at) => {
                    self.reaching(&[0xff, 0x25, 0, 0, 0, 0], 2, operand(at)?)?
                }
                Form::Relative(at) => self.reaching(instruction, at, operand(at)?)?,
                _ => self.bytes.extend(instruction),
            }
        }
        self.jump(address)
    }
}

/// A new writable page within reach of a jump from `address`. Below a module it is in nobody's way.
fn page_near(address: usize) -> io::Result<*mut u8> {
    const STEP: usize = 1 << 20;
    let below = (1..1024).filter_map(|step| (address / STEP).checked_sub(step));
    let above = (1..1024).rev().map(|step| address / STEP + step);
    for hint in below.chain(above).map(|place| place * STEP) {
        let (access, len) = (libc::PROT_READ | libc::PROT_WRITE, Native.page_size());
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: the mapping is new, and is removed unused if it lies elsewhere.
        unsafe {
            match libc::mmap(ptr::without_provenance_mut(hint), len, access, flags, -1, 0) {
                libc::MAP_FAILED => return Err(io::Error::last_os_error()),
                page if page.addr() == hint => return Ok(page.cast()),
                page => libc::munmap(page, len),
            };
        }
    }
    Err(io::Error::other("no address near it is free"))
}

/// # Safety
/// The pages that hold `start..start + len` hold code, which nothing needs to write to.
unsafe fn write_code(start: *mut u8, bytes: &[u8]) -> io::Result<()> {
    let first = start.map_addr(|address| address & !(Native.page_size() - 1));
    let len = start.addr() + bytes.len() - first.addr();
    // SAFETY: the caller's promise. The pages stay executable, as other threads may be in them.
    unsafe {
        let protect = |access| match libc::mprotect(first.cast(), len, access) {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        };
        protect(libc::PROT_READ | libc::PROT_EXEC | libc::PROT_WRITE)?;
        if bytes.len() <= 8 && start.addr() % CACHE_LINE <= CACHE_LINE - 8 {
            // One store within a cache line is atomic, so a thread that enters sees all or none.
            let mut word = start.cast::<[u8; 8]>().read();
            word[..bytes.len()].copy_from_slice(bytes);
            asm!("mov [{}], {}", in(reg) start, in(reg) u64::from_le_bytes(word), options(nostack));
        } else {
            start.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
        }
        protect(libc::PROT_READ | libc::PROT_EXEC)
    }
}

/// Has the function at `address` call `handler` first. `code` and `len` are as for [`replaced`].
///
/// # Safety
/// `code` is a copy of what is loaded there, and no thread is in its first instructions. `handler`
/// keeps every register but the flags.
pub unsafe fn install(address: usize, code: &[u8], len: usize, handler: usize) -> io::Result<()> {
    let replaced = replaced(code, len).map_err(io::Error::other)?;
    let (start, page) = (address + replaced.start, page_near(address)?);
    // The handler's address comes first, for the call to go through.
    let mut stub = Assembler {
        start: page.addr(),
        bytes: handler.to_le_bytes().into(),
    };
    let entry = stub.start + stub.bytes.len();
    let mut jump = Assembler {
        start,
        bytes: Vec::new(),
    };
    (stub.reaching(&[0xff, 0x15, 0, 0, 0, 0], 2, page.addr()))
        .and_then(|()| stub.moved(&code[replaced], start))
        .and_then(|()| jump.jump(entry))
        .ok_or_else(|| {
            io::Error::other("its first instructions refer to something too far away")
        })?;
    // SAFETY: the page is new, and the caller's promise.
    unsafe {
        write_code(page, &stub.bytes)?;
        write_code(ptr::with_exposed_provenance_mut(start), &jump.bytes)
    }
}
