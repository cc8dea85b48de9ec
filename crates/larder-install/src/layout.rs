//! Where the files go.

use std::path::{self, Component, Path, PathBuf};

use crate::Result;

pub struct Layout {
    pub headers: PathBuf,
    pub libraries: PathBuf,
    pub programs: PathBuf,
    /// From the libraries' folder up to the prefix, such as `../..`.
    pub up_to_prefix: String,
}

impl Layout {
    pub fn new(prefix: &Path, libdir: &Path, destdir: Option<&Path>) -> Result<Self> {
        // A shell leaves the tilde of `--prefix=~/x` as it is.
        if prefix.starts_with("~") {
            let prefix = prefix.display();
            return Err(format!("the shell did not expand `{prefix}`: use $HOME"));
        }
        let prefix = path::absolute(prefix)
            .map_err(|error| format!("cannot use the prefix `{}`: {error}", prefix.display()))?;
        let within = folders(libdir.strip_prefix(&prefix).unwrap_or(libdir)).ok_or_else(|| {
            let (libdir, prefix) = (libdir.display(), prefix.display());
            format!("--libdir `{libdir}` must lie within the prefix `{prefix}`, and have no `..`")
        })?;
        // Makefiles export an empty DESTDIR to mean none.
        let root = match destdir.filter(|folder| !folder.as_os_str().is_empty()) {
            Some(destdir) => destdir.join(below_root(&prefix)),
            None => prefix,
        };
        Ok(Self {
            headers: root.join("include"),
            programs: root.join("bin"),
            libraries: root.join(&within),
            up_to_prefix: match within.components().count() {
                0 => ".".to_owned(),
                depth => vec![".."; depth].join("/"),
            },
        })
    }
}

/// A path that only leads downwards, without its `.`s.
fn folders(path: &Path) -> Option<PathBuf> {
    let steps = path.components().filter(|&step| step != Component::CurDir);
    steps
        .map(|step| matches!(step, Component::Normal(_)).then_some(step))
        .collect()
}

/// An absolute path as a relative one, which no `..` takes out of the staging folder.
fn below_root(path: &Path) -> PathBuf {
    let mut below = PathBuf::new();
    for step in path.components() {
        match step {
            Component::Normal(name) => below.push(name),
            Component::ParentDir => _ = below.pop(),
            _ => {}
        }
    }
    below
}
