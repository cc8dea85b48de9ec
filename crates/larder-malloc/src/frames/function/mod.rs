//! `--frame-function`: ends a frame whenever the program calls a function that the user has named.
//!
//! Such calls go through no table that a preloaded library could change, so the function is patched.

mod decode;
mod detour;
mod symbols;

use std::arch::naked_asm;
use std::cell::Cell;
use std::ffi::{CStr, CString, OsStr};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Mutex, OnceLock};
use std::{io, ptr, slice};

use larder_protocol::{FrameFunction, Page};
use larder_sys::process::warn;
use larder_sys::{keeping_errno, modules, objects};

struct Wanted {
    name: String,
    /// How far any process of the run has got.
    progress: Option<&'static AtomicU32>,
    /// Calls from this library are not the program's.
    own_code: Range<usize>,
}

/// The search among libraries that are opened later. A reloaded plugin is patched again.
struct Search {
    /// How many objects the loader had added at the last look.
    loads: u64,
    /// Files that lack the function.
    lacking: Vec<PathBuf>,
}

static WANTED: OnceLock<Wanted> = OnceLock::new();
static SEARCH: Mutex<Option<Search>> = Mutex::new(None);
static IS_PATCHED: AtomicBool = AtomicBool::new(false);

struct Module {
    path: PathBuf,
    base: usize,
    code: Vec<Range<usize>>,
}

fn loads() -> u64 {
    modules::find_map(|object| Some(object.dlpi_adds)).unwrap_or(0)
}

/// The program first.
fn loaded_modules() -> Vec<Module> {
    let mut all = Vec::new();
    modules::find_map(|object| {
        // SAFETY: the loader gives each object a terminated name, and its headers.
        let (name, headers) = unsafe {
            let headers = slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into());
            (CStr::from_ptr(object.dlpi_name), headers)
        };
        let name = if name.is_empty() {
            c"/proc/self/exe"
        } else {
            name
        };
        let is_code =
            |it: &&libc::Elf64_Phdr| it.p_type == libc::PT_LOAD && it.p_flags & libc::PF_X != 0;
        let code = headers.iter().filter(is_code).map(|header| {
            let start = object.dlpi_addr.wrapping_add(header.p_vaddr) as usize;
            start..start + header.p_memsz as usize
        });
        all.push(Module {
            path: OsStr::from_bytes(name.to_bytes()).into(),
            base: object.dlpi_addr as usize,
            code: code.collect(),
        });
        None::<()>
    });
    all
}

impl Wanted {
    fn reach(&self, stage: FrameFunction) {
        self.progress
            .inspect(|it| _ = it.fetch_max(stage as u32, Relaxed));
    }

    /// Says whether the module has the function.
    ///
    /// # Safety
    /// The module stays loaded meanwhile.
    unsafe fn patch(&self, module: &Module) -> io::Result<bool> {
        if module.code.contains(&self.own_code) {
            return Ok(false);
        }
        let functions = symbols::find(&module.path, &self.name)?;
        for function in &functions {
            let address = module.base.wrapping_add(function.address);
            let is_loaded = |it: &Range<usize>| {
                it.contains(&address) && it.end - address >= function.code.len()
            };
            let start = ptr::with_exposed_provenance::<u8>(address);
            // SAFETY: it lies in the code of a module, which stays loaded.
            let loaded = || unsafe { slice::from_raw_parts(start, function.code.len()) };
            // It differs if it has been patched already, or if the file is a later build.
            if module.code.iter().any(is_loaded) && function.code == loaded() {
                let handler = (enter as *const ()).expose_provenance();
                // SAFETY: the code is as read. At start-up nothing has run it. A library that was
                // opened later can be running only if its own constructor started a thread, or if
                // it is called with no `dlsym`; the manual rules both out.
                unsafe { detour::install(address, &function.code, function.len, handler)? };
                IS_PATCHED.store(true, Relaxed);
                self.reach(FrameFunction::Patched);
            }
        }
        Ok(!functions.is_empty())
    }

    /// Holds the library open meanwhile. One that has gone may come back, so it is not lacking.
    fn patch_library(&self, module: &Module) -> io::Result<bool> {
        let name = CString::new(module.path.as_os_str().as_bytes())?;
        let outcome = objects::with_handle(&name, |_| {
            // It may have been reloaded elsewhere since it was listed.
            let held = loaded_modules()
                .into_iter()
                .find(|it| it.path == module.path)?;
            // SAFETY: the handle keeps it loaded.
            Some(unsafe { self.patch(&held) })
        });
        objects::forget_error();
        outcome.unwrap_or(Ok(true))
    }

    fn refuse(&self, error: &io::Error) {
        self.reach(FrameFunction::Refused);
        warn(format_args!(
            "{:?} cannot be the frame function: {error}",
            self.name
        ));
    }
}

/// Patches the function in the first module that has it, or waits for a library that does. Says
/// whether all is well, and otherwise has said why.
pub fn start(name: &str, page: Option<&'static Page>) -> bool {
    larder_track::uncounted(|| {
        let modules = loaded_modules();
        let mut code = modules.iter().flat_map(|module| &module.code);
        let own_code = code.find(|it| it.contains(&(enter as *const ()).addr()));
        let wanted = WANTED.get_or_init(|| Wanted {
            name: name.to_owned(),
            progress: page.map(|page| &page.frame_function),
            own_code: own_code.cloned().unwrap_or_default(),
        });
        // SAFETY: the modules that a program starts with are never unloaded.
        let mut outcomes = modules.iter().map(|module| unsafe { wanted.patch(module) });
        let outcome = match is_x86_feature_detected!("xsave") {
            true => outcomes.find(|outcome| !matches!(outcome, Ok(false))),
            false => Some(Err(io::Error::other("this processor lacks XSAVE"))),
        };
        if let (None, Ok(mut search)) = (&outcome, SEARCH.lock()) {
            let lacking = modules.into_iter().map(|module| module.path).collect();
            *search = Some(Search {
                loads: loads(),
                lacking,
            });
        }
        outcome
            .transpose()
            .inspect_err(|error| wanted.refuse(error))
            .is_ok()
    })
}

/// Looks in the libraries that have been opened since the last call.
pub fn search_new_libraries() {
    // Never waits for the lock, which a fork may have left held.
    let Some((wanted, mut search)) = WANTED
        .get()
        .and_then(|it| Some((it, SEARCH.try_lock().ok()?)))
    else {
        return;
    };
    let Some(search) = search.as_mut().filter(|search| search.loads != loads()) else {
        return;
    };
    search.loads = loads();
    larder_track::uncounted(|| {
        for module in loaded_modules() {
            if !search.lacking.contains(&module.path)
                && !wanted
                    .patch_library(&module)
                    .inspect_err(|error| wanted.refuse(error))
                    .unwrap_or(false)
            {
                search.lacking.push(module.path);
            }
        }
    });
}

/// Whether this process's frames are the function's, and not those of its present calls.
pub fn is_in_use() -> bool {
    IS_PATCHED.load(Relaxed)
}

/// Keeps every register, since the function's arguments are in some, and a caller that was compiled
/// with it may rely on any that it does not use.
#[unsafe(naked)]
unsafe extern "C" fn enter() {
    naked_asm!(
        "push rbp; mov rbp, rsp",
        "push rax; push rcx; push rdx; push rsi; push rdi; push r8; push r9; push r10; push r11",
        "sub rsp, {area}; and rsp, -64",
        // `xrstor` needs zeros in the part of the header that `xsave` does not write.
        "xor eax, eax; lea rdi, [rsp + 512]; mov ecx, 8; rep stosq",
        "mov eax, {parts}; xor edx, edx; xsave64 [rsp]",
        // The stub's return address comes first, and then the function's.
        "mov rdi, [rbp + 16]; call {called}",
        "mov eax, {parts}; xor edx, edx; xrstor64 [rsp]",
        "lea rsp, [rbp - 72]",
        "pop r11; pop r10; pop r9; pop r8; pop rdi; pop rsi; pop rdx; pop rcx; pop rax",
        "pop rbp; ret",
        // x87, SSE, AVX and AVX-512, and the room that they take.
        parts = const 0xe7,
        area = const 2688,
        called = sym called,
    )
}

extern "C" fn called(caller: usize) {
    thread_local! {
        /// Ending a frame may call the function, if it is the C library's.
        static IS_ENDING: Cell<bool> = const { Cell::new(false) };
    }
    if let Some(wanted) = WANTED.get().filter(|it| !it.own_code.contains(&caller))
        && !IS_ENDING.replace(true)
    {
        wanted.reach(FrameFunction::Called);
        keeping_errno(super::end_frame);
        IS_ENDING.set(false);
    }
}
