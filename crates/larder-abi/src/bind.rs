//! Finds the host, on first use: constructors may allocate before any set-up could run.
//!
//! The *first* copy, in the order of loading, that is in the executable or has a role that may host
//! decides for all. It chooses the preloaded library if there is one, and else itself. Since it is
//! never unloaded and later modules come after it, every copy gets the same answer at any time.

use std::ops::ControlFlow;
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};

use crate::check::{AbiVersion, ModuleError, Name};
use crate::table::Table;
use crate::{guest, registry, serve};
use larder_heap as heap;
use larder_sys::{Role, Stamp, modules, process, thread};

/// What a copy's stamp leads to. This, and the version at the table's start, are the same in every ABI.
#[repr(C)]
struct Entry {
    /// The table of the copy's host, which may be itself. It may be shorter than ours.
    host: extern "C" fn() -> NonNull<Table>,
}

static ENTRY: Entry = Entry { host: chosen_table };
modules::stamp_copy!(AbiVersion::CURRENT.to_bits(), ENTRY);

extern "C" fn chosen_table() -> NonNull<Table> {
    table().into()
}

/// The table of the process's host, which may be this copy.
#[inline]
pub fn table() -> &'static Table {
    host().unwrap_or(&serve::TABLE)
}

/// Stands in the place of the host's table when that is this copy's own.
const ITSELF: *mut Table = ptr::without_provenance_mut(1);

static HOST: AtomicPtr<Table> = AtomicPtr::new(ptr::null_mut());
static IS_TRANSIENT: AtomicBool = AtomicBool::new(false);
static IS_PRELOADED: AtomicBool = AtomicBool::new(false);
static MUST_STAY: AtomicBool = AtomicBool::new(false);

/// The table to forward to, unless this copy has a heap of its own.
#[inline(always)]
pub fn host() -> Option<&'static Table> {
    match HOST.load(Acquire) {
        ITSELF => None,
        // SAFETY: a host is never unloaded.
        table => unsafe { table.as_ref() }.or_else(|| bind_or_abort()),
    }
}

/// Whether this copy is a guest that could be unloaded. The answer never changes.
pub fn is_transient() -> bool {
    host().is_some() && IS_TRANSIENT.load(Relaxed)
}

#[cfg(feature = "tracking")]
pub(crate) fn is_preloaded() -> bool {
    host().is_none() && IS_PRELOADED.load(Relaxed)
}

/// Tells this copy from every other that is loaded now.
pub(crate) fn identity() -> usize {
    ptr::from_ref(&ENTRY).addr()
}

pub(crate) fn is_loaded(identity: usize) -> bool {
    let holds = |module: &_| copies(module).any(|(_, entry)| entry.addr().get() == identity);
    cfg_select! {
        // A frame must not wait for the loader's lock, which is held through all constructors.
        windows => { modules::at(identity).is_some_and(|module| holds(&module)) }
        _ => {
            let mut is_found = false;
            modules::for_each(|module| {
                is_found |= holds(module);
                ControlFlow::Continue(())
            });
            is_found
        }
    }
}

/// Falling back to a heap of its own would let blocks cross between two heaps.
#[cold]
#[inline(never)]
extern "C" fn bind_or_abort() -> Option<&'static Table> {
    bind().unwrap_or_else(|error| {
        process::warn(format_args!("{error}"));
        std::process::abort()
    })
}

/// Threads may race here: they all store the same.
fn bind() -> Result<Option<&'static Table>, ModuleError> {
    let table = elect()?;
    #[cfg(feature = "tracking")]
    if table.is_some() {
        larder_track::settings::ignore_environment();
    }
    let pointer = table.map_or(ITSELF, |table| ptr::from_ref(table).cast_mut());
    HOST.store(pointer, Release);
    Ok(table)
}

pub(crate) fn role(module: &modules::Module) -> Option<Role> {
    let has =
        |role: &Role| (module.stamps()).any(|it| matches!(it, Stamp::Role(n) if n == *role as u32));
    [Role::Preloaded, Role::Plugin, Role::Library]
        .into_iter()
        .find(has)
}

fn copies(module: &modules::Module) -> impl Iterator<Item = (u32, NonNull<Entry>)> {
    module.stamps().filter_map(|stamp| match stamp {
        Stamp::Copy { version, entry } => Some((version, entry.cast())),
        _ => None,
    })
}

struct Own {
    name: Name,
    version: AbiVersion,
    role: Option<Role>,
    is_executable: bool,
}

#[derive(Default)]
struct Survey {
    own: Option<Own>,
    first: Option<NonNull<Entry>>,
    preloaded: Option<NonNull<Entry>>,
}

fn survey() -> Survey {
    let mut survey = Survey::default();
    modules::for_each(|module| {
        for (version, entry) in copies(module) {
            let (role, is_executable) = (role(module), module.is_executable);
            if is_executable || matches!(role, Some(Role::Library | Role::Preloaded)) {
                survey.first.get_or_insert(entry);
            }
            if role == Some(Role::Preloaded) {
                survey.preloaded.get_or_insert(entry);
            }
            if entry.addr().get() == identity() {
                survey.own = Some(Own {
                    name: Name::of(module),
                    version: AbiVersion::from_bits(version),
                    role,
                    is_executable,
                });
            }
        }
        ControlFlow::Continue(())
    });
    survey
}

fn elect() -> Result<Option<&'static Table>, ModuleError> {
    let survey = survey();
    let takes_part = |own: &Own| own.is_executable || own.role.is_some();
    let Some(own) = survey.own.filter(takes_part) else {
        return Ok(None);
    };
    if own.role == Some(Role::Preloaded) {
        IS_PRELOADED.store(true, Relaxed);
        return Ok(None);
    }
    let refusal = |host| ModuleError {
        name: own.name,
        built_for: own.version,
        host,
    };
    let first = survey.first.ok_or_else(|| refusal(None))?;
    let decider = match first.addr().get() == identity() {
        true => survey.preloaded,
        false => Some(first),
    };
    let Some(decider) = decider else {
        MUST_STAY.store(!own.is_executable, Relaxed);
        return Ok(None);
    };
    // SAFETY: the loader has relocated that module, which stays loaded.
    let table = (unsafe { decider.as_ref() }.host)();
    // SAFETY: the table of every ABI starts with its version.
    let version = unsafe { table.cast::<AbiVersion>().read() };
    if version.serves(own.version) {
        IS_TRANSIENT.store(!own.is_executable, Relaxed);
        // SAFETY: it has all of our entries, and a host is never unloaded.
        return Ok(Some(unsafe { table.as_ref() }));
    }
    let error = refusal(Some(version));
    if !own.is_executable {
        return Err(error);
    }
    process::warn(format_args!("{error}, so it keeps a heap of its own"));
    Ok(None)
}

thread::at_load!(join);
modules::at_unload!(leave);

/// A refusal waits for the first use, so that the program can ask, and unload the plugin.
extern "C" fn join() {
    if HOST.load(Acquire).is_null() && bind().is_err() {
        return;
    }
    watch_forks();
    if MUST_STAY.load(Relaxed) {
        modules::stay_loaded();
    }
    guest::number();
}

/// A guest has no handlers for the locks that it does not use: the C library lets a module be
/// unloaded while another thread is in its handler.
fn watch_forks() {
    if host().is_none() {
        heap::thread::watch_forks();
        registry::watch_forks();
    }
    #[cfg(feature = "tracking")]
    if host().is_none_or(|host| host.tracker.is_none()) {
        larder_track::fork::watch();
    }
}

extern "C" fn leave() {
    if !HOST.load(Acquire).is_null()
        && let Some(host) = host().filter(|_| is_transient())
    {
        guest::leave(host);
    }
}
