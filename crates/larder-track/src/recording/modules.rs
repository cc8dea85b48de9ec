//! Keeps the files of the recorded modules, so that their names outlive a rebuild. Whatever fails
//! here costs only that.

use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use larder_capture::ModuleCache;
use larder_sys::process::is_file_size_limited;
use larder_sys::sandbox::unless_confined;

use crate::internal;

static CACHE: OnceLock<Option<ModuleCache>> = OnceLock::new();

/// On the program's thread, since the writer's would race with its `setenv`.
pub(super) fn find_cache() {
    if CACHE.get().is_none() {
        unless_confined(|| CACHE.set(ModuleCache::from_environment()));
    }
}

/// Keeps the modules that have appeared in stacks since the last call.
pub(super) fn keep_new() {
    static SEEN: AtomicUsize = AtomicUsize::new(0);
    let seen = SEEN.load(Relaxed);
    let new = larder_unwind::modules_from(seen);
    SEEN.fetch_max(seen + new.len(), Relaxed);
    new.iter().for_each(|module| keep_module(&module.path));
}

/// Keeps a module's file, if this process has recorded.
pub fn keep_module(path: &Path) {
    if let Some(Some(cache)) = CACHE.get() {
        let keep = || drop(cache.keep(path));
        unless_confined(|| (!is_file_size_limited()).then(|| internal::run(keep)));
    }
}
