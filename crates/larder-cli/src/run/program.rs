//! Finds a program as a shell would, and refuses one that would silently ignore the library.

use std::ffi::{CString, OsStr};
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, fmt, ptr};

use object::read::elf::{FileHeader, ProgramHeader};
use object::{Endianness, FileKind, ReadCache, ReadRef, elf};

use super::library;

/// As many scripts as Linux follows, each the interpreter of the one before.
const MAX_SCRIPT_DEPTH: usize = 5;
/// As much of a `#!` line as Linux reads.
const HEAD_LENGTH: u64 = 256;

#[derive(Debug)]
pub enum Refusal {
    Missing,
    NotOnPath,
    Inaccessible(io::Error),
    NotAFile,
    NotExecutable,
    Privileged(&'static str),
    Static,
    Architecture {
        found: Architecture,
        wanted: Architecture,
    },
    NotForLinux(&'static str),
    Damaged,
    MissingLoader(PathBuf),
    ForeignLoader(PathBuf),
    Interpreter(PathBuf, Box<Refusal>),
    ScriptsTooDeep,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Missing => write!(f, "no such file"),
            Self::NotOnPath => write!(f, "not found on PATH"),
            Self::Inaccessible(error) => write!(f, "{error}"),
            Self::NotAFile => write!(f, "it is a directory or a device, not a program"),
            Self::NotExecutable => write!(f, "it is not executable: permission denied"),
            Self::Privileged(how) => write!(
                f,
                "it {how}, and the loader preloads nothing into a program that gains privileges; \
                 run a plain copy of it"
            ),
            Self::Static => write!(
                f,
                "it is statically linked, so its malloc cannot be replaced; link it dynamically"
            ),
            Self::Architecture { found, wanted } => write!(
                f,
                "wrong architecture: it is built for {found}, and this larder for {wanted}"
            ),
            Self::NotForLinux(what) => write!(f, "it is {what}, not a Linux program"),
            Self::Damaged => write!(f, "it is a damaged or truncated ELF file"),
            Self::MissingLoader(path) => write!(f, "its dynamic loader {path:?} is missing"),
            Self::ForeignLoader(path) => {
                write!(f, "it uses musl ({path:?}), and Larder needs glibc")
            }
            Self::Interpreter(path, cause) => write!(f, "its interpreter {path:?}: {cause}"),
            Self::ScriptsTooDeep => {
                write!(f, "scripts are nested more than {MAX_SCRIPT_DEPTH} deep")
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Architecture {
    machine: u16,
    is_64_bit: bool,
    is_big_endian: bool,
}

impl Architecture {
    /// Reads the fields that lie at the same offsets in every kind of ELF file.
    fn of(head: &[u8]) -> Option<Self> {
        let machine = head.get(18..20)?.try_into().ok()?;
        let is_big_endian = head[5] == elf::ELFDATA2MSB;
        let decode = if is_big_endian {
            u16::from_be_bytes
        } else {
            u16::from_le_bytes
        };
        Some(Self {
            machine: decode(machine),
            is_64_bit: head[4] == elf::ELFCLASS64,
            is_big_endian,
        })
    }
}

impl fmt::Display for Architecture {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let bits = if self.is_64_bit { 64 } else { 32 };
        let order = if self.is_big_endian {
            " big-endian"
        } else {
            ""
        };
        write!(f, "{bits}-bit{order} ")?;
        f.write_str(match self.machine {
            elf::EM_386 => "x86",
            elf::EM_X86_64 => "x86-64",
            elf::EM_ARM => "ARM",
            elf::EM_AARCH64 => "AArch64",
            elf::EM_RISCV => "RISC-V",
            elf::EM_PPC | elf::EM_PPC64 => "PowerPC",
            other => return write!(f, "ELF machine {other}"),
        })
    }
}

/// The file to execute for `name`.
pub fn find(name: &OsStr) -> Result<PathBuf, Refusal> {
    let path = search(name)?;
    inspect(&path, 0)?;
    Ok(path)
}

fn search(name: &OsStr) -> Result<PathBuf, Refusal> {
    if name.as_bytes().contains(&b'/') {
        return Ok(name.into());
    }
    let folders = env::var_os("PATH").unwrap_or("/bin:/usr/bin".into());
    // An empty entry means the working folder, and the result must keep a slash.
    let files: Vec<_> = env::split_paths(&folders)
        .map(|folder| Path::new(".").join(folder).join(name))
        .filter(|path| path.is_file())
        .collect();
    let best = files
        .iter()
        .find(|path| is_executable(path))
        .or(files.first());
    best.cloned().ok_or(Refusal::NotOnPath)
}

fn inspect(path: &Path, depth: usize) -> Result<(), Refusal> {
    let status = path.metadata().map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => Refusal::Missing,
        _ => Refusal::Inaccessible(error),
    })?;
    if !status.is_file() {
        return Err(Refusal::NotAFile);
    }
    if !is_executable(path) {
        return Err(Refusal::NotExecutable);
    }
    // A program may be executable but unreadable. The summary tells if it ignored the library.
    let Ok(file) = File::open(path) else {
        return check_privileges(path, status.mode());
    };
    let mut head = Vec::new();
    (&file)
        .take(HEAD_LENGTH)
        .read_to_end(&mut head)
        .map_err(Refusal::Inaccessible)?;

    match head.as_slice() {
        [b'#', b'!', line @ ..] => inspect_script(line, depth),
        [0x7f, b'E', b'L', b'F', ..] => {
            check_privileges(path, status.mode())?;
            inspect_elf(path, file, &head)
        }
        // Text with no `#!` line is a script for /bin/sh.
        text if !first_line(text).contains(&0) => Ok(()),
        [b'M', b'Z', ..] => Err(Refusal::NotForLinux("a Windows program")),
        _ => Err(Refusal::NotForLinux("in an unknown format")),
    }
}

fn first_line(text: &[u8]) -> &[u8] {
    text.split(|&byte| byte == b'\n').next().unwrap_or(text)
}

fn inspect_script(text: &[u8], depth: usize) -> Result<(), Refusal> {
    if depth >= MAX_SCRIPT_DEPTH {
        return Err(Refusal::ScriptsTooDeep);
    }
    let words = first_line(text).split(|byte| b" \t".contains(byte));
    let mut words = words.filter(|word| !word.is_empty()).map(OsStr::from_bytes);
    let Some(interpreter) = words.next().map(Path::new) else {
        return Ok(());
    };
    let blame = |name: &Path, cause| match cause {
        Refusal::ScriptsTooDeep => cause,
        _ => Refusal::Interpreter(name.into(), Box::new(cause)),
    };
    inspect(interpreter, depth + 1).map_err(|cause| blame(interpreter, cause))?;

    // `#!/usr/bin/env NAME` hands over to NAME. Other options and assignments may change which.
    if interpreter.ends_with("env")
        && let Some(name) = words.find(|word| *word != "-S")
        && !name.as_bytes().starts_with(b"-")
        && !name.as_bytes().iter().any(|byte| b"=$'\"".contains(byte))
    {
        let result = search(name).and_then(|path| inspect(&path, depth + 1));
        result.map_err(|cause| blame(name.as_ref(), cause))?;
    }
    Ok(())
}

fn inspect_elf(path: &Path, file: File, head: &[u8]) -> Result<(), Refusal> {
    let found = Architecture::of(head).ok_or(Refusal::Damaged)?;
    if let Some(wanted) = Architecture::of(library::BYTES)
        && found != wanted
    {
        return Err(Refusal::Architecture { found, wanted });
    }
    let data = &ReadCache::new(file);
    let loader = match FileKind::parse(data) {
        Ok(FileKind::Elf32) => loader_of::<elf::FileHeader32<Endianness>>(data),
        _ => loader_of::<elf::FileHeader64<Endianness>>(data),
    };
    match loader.map_err(|_| Refusal::Damaged)? {
        // glibc's loader has no loader itself, but preloads when it is run as a command.
        None if name_starts_with(path, "ld-linux") || name_starts_with(path, "ld.so") => Ok(()),
        None => Err(Refusal::Static),
        Some(loader) if name_starts_with(&loader, "ld-musl") => Err(Refusal::ForeignLoader(loader)),
        Some(loader) if !loader.exists() => Err(Refusal::MissingLoader(loader)),
        Some(_) => Ok(()),
    }
}

fn loader_of<'a, Header: FileHeader>(data: impl ReadRef<'a>) -> object::Result<Option<PathBuf>> {
    let header = Header::parse(data)?;
    let endian = header.endian()?;
    for segment in header.program_headers(endian, data)? {
        if let Some(name) = segment.interpreter(endian, data)? {
            return Ok(Some(OsStr::from_bytes(name).into()));
        }
    }
    Ok(None)
}

fn name_starts_with(path: &Path, prefix: &str) -> bool {
    path.file_name()
        .is_some_and(|name| name.as_bytes().starts_with(prefix.as_bytes()))
}

fn check_privileges(path: &Path, mode: u32) -> Result<(), Refusal> {
    // Without the group's execute bit, the setgid bit means something else.
    const SETGID: u32 = libc::S_ISGID | libc::S_IXGRP;
    let has_capabilities = with_c_path(path, |path| {
        // SAFETY: both are C strings, and a size of zero only asks for the length.
        unsafe { libc::getxattr(path, c"security.capability".as_ptr(), ptr::null_mut(), 0) > 0 }
    });
    if mode & libc::S_ISUID != 0 {
        Err(Refusal::Privileged("is setuid"))
    } else if mode & SETGID == SETGID {
        Err(Refusal::Privileged("is setgid"))
    } else if has_capabilities {
        Err(Refusal::Privileged("has file capabilities"))
    } else {
        Ok(())
    }
}

fn is_executable(path: &Path) -> bool {
    // SAFETY: the path is a C string.
    with_c_path(path, |path| unsafe { libc::access(path, libc::X_OK) == 0 })
}

fn with_c_path(path: &Path, test: impl FnOnce(*const libc::c_char) -> bool) -> bool {
    CString::new(path.as_os_str().as_bytes()).is_ok_and(|path| test(path.as_ptr()))
}
