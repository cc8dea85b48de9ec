//! Copies of the recorded programs and plugins, so that their names outlive a rebuild.

use std::fs::{self, DirBuilder, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{env, io};

use crate::analysis::source::is_systems;
use crate::analysis::wrappers::{Names, file_name};

const VARIABLE: &str = "LARDER_MODULE_CACHE";
/// Past either, the builds that were recorded longest ago go.
const MOST_BYTES: u64 = 2 << 30;
const MOST_BUILDS: usize = 512;
/// A larger file is linked where it can be. That is free, but does not survive `cp` onto it.
const COPIED_BYTES: u64 = 64 << 20;
/// A larger one would hold up the recording for seconds.
const MOST_COPIED_BYTES: u64 = 512 << 20;
/// Marks a build's folder as this cache's own. It is written at each use.
const STAMP: &str = ".larder-used";

/// A folder that has a folder `NAME-HASH` for each build of a module, with it and its debug files.
#[derive(Debug)]
pub struct ModuleCache(PathBuf);

impl ModuleCache {
    /// None if it is turned off, or if the user has no folder for caches.
    pub fn from_environment() -> Option<Self> {
        if let Some(named) = env::var_os(VARIABLE) {
            let folder = (named != "off").then(|| std::path::absolute(named).ok())?;
            return folder.map(Self);
        }
        let folder = |name| {
            env::var_os(name)
                .map(PathBuf::from)
                .filter(|it| it.is_absolute())
        };
        let caches = (folder("XDG_CACHE_HOME").or_else(|| folder("LOCALAPPDATA")))
            .or_else(|| Some(folder("HOME")?.join(".cache")))?;
        Some(Self(caches.join("larder-modules")))
    }

    /// Keeps the file that is at `module` now, unless it is the system's or is kept already.
    pub fn keep(&self, module: &Path) -> io::Result<()> {
        let (status, name) = (
            fs::metadata(module)?,
            module.file_name().unwrap_or_default(),
        );
        // A file in memory has no other path.
        let real = fs::canonicalize(module).unwrap_or_else(|_| module.to_owned());
        let path = real.to_string_lossy();
        if !status.is_file()
            || is_systems(&path)
            || Names::new(None, None, Some(&module.to_string_lossy())).is_larders()
        {
            return Ok(());
        }
        let version = format!("{real:?} {} {:?}", status.len(), status.modified()?);
        let hash = crc32fast::hash(version.as_bytes());
        // The loader reports a library by either name.
        let names = [name, real.file_name().unwrap_or(name)];
        let mut source = module.to_owned();
        for name in names {
            let folder = self
                .0
                .join(format!("{}-{hash:08x}", name.to_string_lossy()));
            create_private(&folder)?;
            fs::write(folder.join(STAMP), "\n")?;
            let kept = folder.join(name);
            // A process may have been killed while it was copying.
            if !fs::metadata(&kept).is_ok_and(|it| it.len() == status.len()) {
                let _ = fs::remove_file(&kept);
                store(&source, &kept, source != module)?;
                for (beside, kept) in debug_files(&real).iter().zip(debug_files(&kept)) {
                    let _ = store(beside, &kept, false);
                }
                self.evict()?;
            }
            source = kept;
        }
        Ok(())
    }

    /// The folders of the builds that have the file name of this path.
    pub fn folders_of(&self, module: &str) -> Vec<PathBuf> {
        let has_name = |folder: &PathBuf| {
            let whole = folder.file_name().unwrap_or_default().to_string_lossy();
            (whole.rsplit_once('-'))
                .is_some_and(|(name, _)| name.eq_ignore_ascii_case(file_name(module)))
        };
        entries(&self.0).filter(has_name).collect()
    }

    fn evict(&self) -> io::Result<()> {
        let used = |folder: PathBuf| {
            Some((
                fs::metadata(folder.join(STAMP)).ok()?.modified().ok()?,
                folder,
            ))
        };
        let mut builds: Vec<(SystemTime, PathBuf)> = entries(&self.0).filter_map(used).collect();
        builds.sort_unstable();
        let mut bytes = 0;
        for (newer, (_, folder)) in builds.iter().rev().enumerate() {
            bytes += entries(folder)
                .flat_map(fs::metadata)
                .map(|it| it.len())
                .sum::<u64>();
            if newer >= MOST_BUILDS || newer > 0 && bytes > MOST_BYTES {
                fs::remove_dir_all(folder)?;
            }
        }
        Ok(())
    }
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let list = fs::read_dir(folder).into_iter().flatten();
    list.flatten().map(|entry| entry.path())
}

fn debug_files(module: &Path) -> [PathBuf; 3] {
    let [package, debug] = ["dwp", "debug"].map(|it| module.with_added_extension(it));
    [package, debug, module.with_extension("pdb")]
}

fn create_private(folder: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}

fn store(from: &Path, to: &Path, is_unchanging: bool) -> io::Result<()> {
    let status = fs::metadata(from)?;
    let may_link = is_unchanging || status.len() > COPIED_BYTES;
    if may_link
        && fs::canonicalize(from)
            .and_then(|it| fs::hard_link(it, to))
            .is_ok()
    {
        return Ok(());
    }
    if !status.is_file() || status.len() > MOST_COPIED_BYTES {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    // Unlike `fs::copy`, this makes nothing that can be run.
    let (mut from, mut copy) = (File::open(from)?, File::create_new(to)?);
    (io::copy(&mut from, &mut copy).map(drop)).inspect_err(|_| drop(fs::remove_file(to)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_builds_go_and_nothing_else_does() {
        let folder = tempfile::tempdir().unwrap();
        let (cache, plugin) = (
            ModuleCache(folder.path().to_owned()),
            folder.path().join("plugin.so"),
        );
        for (name, bytes, seconds) in [
            ("users-0", MOST_BYTES, 0),
            ("old-1", MOST_BYTES / 2, 1),
            ("new-2", MOST_BYTES / 2, 2),
        ] {
            let build = cache.0.join(name);
            fs::create_dir(&build).unwrap();
            File::create(build.join("holes"))
                .unwrap()
                .set_len(bytes)
                .unwrap();
            if seconds > 0 {
                let time = SystemTime::UNIX_EPOCH + std::time::Duration::from_secs(seconds);
                File::create(build.join(STAMP))
                    .unwrap()
                    .set_modified(time)
                    .unwrap();
            }
        }
        for contents in ["first", "the second"] {
            fs::write(&plugin, contents).unwrap();
            (0..2).for_each(|_| cache.keep(&plugin).unwrap());
        }
        let counts = ["users", "old", "new", "/any/plugin.so"].map(|it| cache.folders_of(it).len());
        assert_eq!(counts, [1, 0, 1, 2]);
    }
}
