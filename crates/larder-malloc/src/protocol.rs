//! What `larder run` and its library say to each other. Both compile this one file, and the
//! command carries the library, so the format is private and has no versions.
//!
//! Settings go down in an environment variable. Figures come back in a shared page, which does
//! not depend on the program's streams, descriptors or working folder.
#![allow(dead_code, reason = "each side uses its own half")]

use std::ffi::CStr;
use std::fmt;
use std::sync::atomic::{AtomicU32, AtomicU64};

pub const SETTINGS_VARIABLE: &CStr = c"LARDER_RUN";

/// The exit code when Larder itself fails, as for `env` and `timeout`.
pub const OWN_FAILURE: u8 = 125;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    pub limit: Option<usize>,
    pub reserve: Option<usize>,
    pub page: PageAddress,
}

/// The page is descriptor `fd` of process `owner`. The device and inode tell it from whatever has
/// those numbers once the owner has gone.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PageAddress {
    pub owner: u32,
    pub fd: i32,
    pub device: u64,
    pub inode: u64,
}

impl fmt::Display for Settings {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for size in [self.limit, self.reserve] {
            match size {
                Some(bytes) => write!(f, "{bytes},")?,
                None => write!(f, "-,")?,
            }
        }
        let page = self.page;
        write!(
            f,
            "{},{},{},{}",
            page.owner, page.fd, page.device, page.inode
        )
    }
}

impl Settings {
    pub fn parse(text: &str) -> Option<Self> {
        let mut fields = text.split(',');
        Some(Self {
            limit: fields.next()?.parse().ok(),
            reserve: fields.next()?.parse().ok(),
            page: PageAddress {
                owner: fields.next()?.parse().ok()?,
                fd: fields.next()?.parse().ok()?,
                device: fields.next()?.parse().ok()?,
                inode: fields.next()?.parse().ok()?,
            },
        })
    }
}

/// One process's heap as it exits.
#[derive(Clone, Copy, Debug)]
pub struct Figures {
    pub peak_committed: u64,
    pub committed: u64,
    pub cached: u64,
    pub failures: u64,
}

/// The shared page. It starts as zeros.
#[repr(C)]
pub struct Page {
    /// How far the program's own process got: 0, then `LOADED`, then `EXITED`.
    pub stage: AtomicU32,
    /// Its figures, valid at `EXITED`.
    pub peak_committed: AtomicU64,
    pub committed: AtomicU64,
    pub cached: AtomicU64,
    pub failures: AtomicU64,
    /// The programs it started, directly or not, that have exited in good order.
    pub children: AtomicU64,
    pub largest_child_peak: AtomicU64,
    pub child_failures: AtomicU64,
}

impl Page {
    pub const LOADED: u32 = 1;
    pub const EXITED: u32 = 2;
}
