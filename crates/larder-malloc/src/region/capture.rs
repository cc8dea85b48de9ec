//! Shows the region in a capture, as a pool.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use larder::region::Region;
use larder::track::{self, Pool};

use super::outside;

/// Drawing a map walks every block, and the capture is written only this often.
const MAP_EVERY: Duration = Duration::from_millis(500);
/// The map is also drawn each time the peak has risen by one such part of the region.
const GROWTH_STEPS: usize = 32;
const WRITER_PATIENCE: Duration = Duration::from_secs(3);
const POLL: Duration = Duration::from_millis(5);

pub struct Capture {
    /// The program's file, from which a child's is named.
    path: PathBuf,
    program: Option<u32>,
    current: Pool,
    /// A capture keeps only the last state of each pool.
    at_refusal: OnceLock<Pool>,
}

impl Capture {
    pub fn new(path: &Path, is_program: bool, region: &Region) -> Self {
        let current = Pool::new("Region");
        current.watch(region);
        Self {
            path: path.to_owned(),
            program: is_program.then(std::process::id),
            current,
            at_refusal: OnceLock::new(),
        }
    }

    #[cold]
    pub fn show(&self, region: &Region) {
        outside(|| self.current.watch(region));
    }

    pub fn show_figures(&self, region: &Region) {
        self.current.publish(&region.stats());
    }

    #[cold]
    pub fn show_refusal(&self, region: &Region) {
        outside(|| {
            self.current.watch(region);
            let new = || Pool::new("Region at first refusal");
            self.at_refusal.get_or_init(new).watch(region);
            track::mark("first refusal");
        });
    }

    /// Waits for two writes, since the first may have been under way. Programs die of refusals.
    #[cold]
    pub fn wait_until_written(&self) {
        outside(|| {
            let path = match std::process::id() {
                pid if Some(pid) == self.program => self.path.clone(),
                pid => larder_capture::child_path(&self.path, pid),
            };
            let length = || fs::metadata(&path).map(|file| file.len()).ok();
            let started = Instant::now();
            for _ in 0..2 {
                let before = length();
                while length() == before && started.elapsed() < WRITER_PATIENCE {
                    larder_sys::thread::sleep(POLL);
                }
            }
        });
    }
}

/// Decides when the map is worth drawing again.
pub struct Pace {
    step: usize,
    drawn_for_peak: usize,
    drawn_for_frame: Option<Instant>,
}

impl Pace {
    pub fn new(region_size: usize) -> Self {
        Self {
            step: region_size / GROWTH_STEPS,
            drawn_for_peak: 0,
            drawn_for_frame: None,
        }
    }

    pub fn has_grown(&mut self, peak: usize) -> bool {
        let has_grown = peak - self.drawn_for_peak >= self.step;
        if has_grown {
            self.drawn_for_peak = peak;
        }
        has_grown
    }

    pub fn is_map_stale(&mut self) -> bool {
        let is_stale = (self.drawn_for_frame).is_none_or(|drawn| drawn.elapsed() >= MAP_EVERY);
        if is_stale {
            self.drawn_for_frame = Some(Instant::now());
        }
        is_stale
    }
}
