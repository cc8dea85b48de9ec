//! What `larder run` and its library say to each other. The command carries the library, so the
//! format is private and has no versions.
//!
//! Settings go down in an environment variable. Figures come back in a shared page, which does
//! not depend on the program's streams, descriptors or working folder.
#![cfg(target_os = "linux")]
#![allow(missing_docs)]

use std::ffi::{CStr, OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

pub const SETTINGS_VARIABLE: &CStr = c"LARDER_RUN";

/// The exit code when Larder itself fails, as for `env` and `timeout`.
pub const OWN_FAILURE: u8 = 125;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings<'a> {
    pub limit: Option<usize>,
    pub reserve: Option<usize>,
    pub region: Option<usize>,
    pub page: PageAddress,
    pub level: &'a str,
    pub stack_depth: Option<usize>,
    pub slice: Option<Duration>,
    /// What the captures of all the run's processes are marked with.
    pub run: u64,
    /// The function whose calls end frames.
    pub frame_function: Option<&'a str>,
    /// The program's capture, as an absolute path.
    pub output: Option<&'a Path>,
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

impl<'a> Settings<'a> {
    /// Fields with commas between. The function's name ends with a line feed, as it may hold commas,
    /// and the path comes last, as it may hold any bytes.
    pub fn encode(&self) -> OsString {
        let optional = |number: Option<usize>| number.map_or(String::new(), |n| n.to_string());
        let PageAddress {
            owner,
            fd,
            device,
            inode,
        } = self.page;
        let mut text = OsString::from(format!(
            "{},{},{},{owner},{fd},{device},{inode},{},{},{},{},{}\n",
            optional(self.limit),
            optional(self.reserve),
            optional(self.region),
            self.level,
            optional(self.stack_depth),
            optional(self.slice.map(|slice| slice.as_micros() as usize)),
            self.run,
            self.frame_function.unwrap_or_default(),
        ));
        text.extend(self.output.map(Path::as_os_str));
        text
    }

    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let mut lines = bytes.splitn(2, |&byte| byte == b'\n');
        let mut fields = str::from_utf8(lines.next()?).ok()?.splitn(12, ',');
        let mut text = || fields.next();
        Some(Self {
            limit: text()?.parse().ok(),
            reserve: text()?.parse().ok(),
            region: text()?.parse().ok(),
            page: PageAddress {
                owner: text()?.parse().ok()?,
                fd: text()?.parse().ok()?,
                device: text()?.parse().ok()?,
                inode: text()?.parse().ok()?,
            },
            level: text()?,
            stack_depth: text()?.parse().ok(),
            slice: text()?.parse().ok().map(Duration::from_micros),
            run: text()?.parse().ok()?,
            frame_function: text().filter(|name| !name.is_empty()),
            output: (lines.next().filter(|path| !path.is_empty()))
                .map(|path| Path::new(OsStr::from_bytes(path))),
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

/// One process's tracker as it exits.
#[repr(C)]
pub struct Tracked<T = u64> {
    pub allocations: T,
    pub allocated_bytes: T,
    pub live_blocks: T,
    pub live_bytes: T,
    pub peak_bytes: T,
    pub frames: T,
    pub faults: T,
    pub untracked: T,
    pub tracker_bytes: T,
}

impl Tracked<AtomicU64> {
    pub fn store(&self, figures: &Tracked) {
        self.allocations.store(figures.allocations, Relaxed);
        self.allocated_bytes.store(figures.allocated_bytes, Relaxed);
        self.live_blocks.store(figures.live_blocks, Relaxed);
        self.live_bytes.store(figures.live_bytes, Relaxed);
        self.peak_bytes.store(figures.peak_bytes, Relaxed);
        self.frames.store(figures.frames, Relaxed);
        self.faults.store(figures.faults, Relaxed);
        self.untracked.store(figures.untracked, Relaxed);
        self.tracker_bytes.store(figures.tracker_bytes, Relaxed);
    }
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
    pub tracked: Tracked<AtomicU64>,
    /// The programs it started, directly or not, that have exited in good order.
    pub children: AtomicU64,
    pub largest_child_peak: AtomicU64,
    pub child_failures: AtomicU64,
    pub child_faults: AtomicU64,
    pub child_untracked: AtomicU64,
    /// The furthest [`FrameFunction`] that any process has reached, or zero.
    pub frame_function: AtomicU32,
    pub region: RegionPage,
}

/// What has become of the function that `--frame-function` names, once it has been found.
#[derive(Clone, Copy)]
pub enum FrameFunction {
    Refused = 1,
    Patched,
    Called,
}

impl Page {
    pub const LOADED: u32 = 1;
    pub const EXITED: u32 = 2;
}

/// More than a region has automatic pools.
pub const REGION_POOLS: usize = 64;
pub const LARGEST_SHOWN: usize = 5;

#[repr(C)]
pub struct RegionPage {
    /// As [`Page::stage`], for the program's region.
    pub stage: AtomicU32,
    pub program: RegionUse,
    /// All other processes, forks included.
    pub children: RegionUse,
    /// The rest is the program's, and valid at `EXITED`.
    pub free_at_exit: FreeSpace,
    pub heap: Outstanding,
    pub pools: [Outstanding; REGION_POOLS],
    /// The largest outstanding blocks' sizes, falling, and then zeros.
    pub largest: [AtomicU64; LARGEST_SHOWN],
}

/// Up to date at all times.
#[repr(C)]
pub struct RegionUse {
    pub peak: AtomicU64,
    pub refusals: AtomicU64,
    pub first_refusal: Refusal,
}

#[repr(C)]
pub struct Refusal {
    /// Zero until the rest is valid.
    pub pid: AtomicU32,
    pub size: AtomicU64,
    pub align: AtomicU64,
    pub free: FreeSpace,
}

#[repr(C)]
pub struct FreeSpace {
    pub bytes: AtomicU64,
    pub largest_run: AtomicU64,
}

impl FreeSpace {
    pub fn store(&self, bytes: usize, largest_run: usize) {
        self.bytes.store(bytes as u64, Relaxed);
        self.largest_run.store(largest_run as u64, Relaxed);
    }
}

#[repr(C)]
pub struct Outstanding {
    pub blocks: AtomicU64,
    pub bytes: AtomicU64,
}
