//! Versions of the ABI, and finding the module that has the wrong one.

use std::error::Error;
use std::fmt;
use std::ops::ControlFlow;

use crate::bind;
use larder_sys::{Stamp, modules};

/// A version of the C API and of the interface between modules. A host serves modules of its own
/// major version, and of its own minor version or an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct AbiVersion(u32);

impl AbiVersion {
    /// This copy's.
    pub const CURRENT: Self = Self(1 << 16 | 4);

    /// The version whose major part is the upper half of `bits`, as in C's `LARDER_ABI_VERSION`.
    pub const fn from_bits(bits: u32) -> Self {
        Self(bits)
    }

    /// The reverse of [`Self::from_bits`].
    pub const fn to_bits(self) -> u32 {
        self.0
    }

    /// Whether a Larder of this version serves a module that was built for `module`.
    pub fn serves(self, module: Self) -> bool {
        self.0 >> 16 == module.0 >> 16 && self >= module
    }
}

impl fmt::Display for AbiVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0 >> 16, self.0 & 0xffff)
    }
}

/// The end of a path, kept without allocating.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Name([u8; Self::MAX_LEN], u8);

impl Name {
    const MAX_LEN: usize = 100;

    pub(crate) fn of(module: &modules::Module) -> Self {
        let path = match module.is_executable {
            true => b"the executable",
            false => module.path(),
        };
        let end = &path[path.len().saturating_sub(Self::MAX_LEN)..];
        let mut bytes = [0; Self::MAX_LEN];
        bytes[..end.len()].copy_from_slice(end);
        if end.len() < path.len() {
            bytes[..3].fill(b'.');
        }
        Self(bytes, end.len() as u8)
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for chunk in self.0[..self.1.into()].utf8_chunks() {
            write!(f, "{}", chunk.valid().escape_debug())?;
            write!(f, "{}", chunk.invalid().escape_ascii())?;
        }
        Ok(())
    }
}

/// A module that the process's Larder cannot serve.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ModuleError {
    pub(crate) name: Name,
    pub(crate) built_for: AbiVersion,
    pub(crate) host: Option<AbiVersion>,
}

impl ModuleError {
    /// The version that the module was built for.
    pub fn built_for(&self) -> AbiVersion {
        self.built_for
    }
}

impl fmt::Display for ModuleError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, built_for) = (self.name, self.built_for);
        match self.host {
            Some(host) => write!(
                f,
                "{name:?} was built for Larder's ABI {built_for}, but this process has ABI {host}"
            ),
            None => write!(
                f,
                "{name:?} is a plugin, but the process has no Larder to share: link it into the \
                 executable, or load liblarder first"
            ),
        }
    }
}

impl Error for ModuleError {}

/// Looks for a loaded module that was built for an ABI that this process cannot serve. Call it after
/// loading a plugin and before using it, and unload the plugin if it is refused.
pub fn check() -> Result<(), ModuleError> {
    let host = bind::table().version;
    crate::registry::reap();
    let mut outcome = Ok(());
    modules::for_each(|module| {
        let has_role = module.stamps().any(|stamp| matches!(stamp, Stamp::Role(_)));
        let mut needs = module.stamps().filter_map(|stamp| match stamp {
            Stamp::Copy { version, .. } if has_role => Some(AbiVersion(version)),
            Stamp::User { version } => Some(AbiVersion(version)),
            _ => None,
        });
        // An executable that a preloaded library cannot serve has become the host instead.
        let is_preloaded = bind::role(module) == Some(larder_sys::Role::Preloaded);
        let Some(built_for) = needs.find(|&need| !is_preloaded && !host.serves(need)) else {
            return ControlFlow::Continue(());
        };
        outcome = Err(ModuleError {
            name: Name::of(module),
            built_for,
            host: Some(host),
        });
        ControlFlow::Break(())
    });
    outcome
}
