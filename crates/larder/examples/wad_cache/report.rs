//! What a walk did.

use std::fmt;
use std::time::Duration;

use larder::zone::{CacheStats, ZoneUsage};

#[derive(Debug)]
pub struct Report {
    pub budget: usize,
    pub maps: usize,
    pub frames: usize,
    pub thrashing_frames: usize,
    pub checked_bytes: u64,
    pub longest_pause: Duration,
    pub cache: CacheStats,
    pub zone: ZoneUsage,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (cache, zone) = (&self.cache, &self.zone);
        writeln!(f, "budget         {}", size(self.budget as u64))?;
        writeln!(
            f,
            "walked         {} maps in {} frames",
            self.maps, self.frames
        )?;
        writeln!(
            f,
            "checked        {}, all as in the file",
            size(self.checked_bytes)
        )?;
        writeln!(f, "hits           {}", cache.hits)?;
        for (label, count, bytes) in [
            ("loads", cache.loads, cache.loaded_bytes),
            ("reloads", zone.reloads, zone.reloaded_bytes),
            ("purges", zone.purges, zone.purged_bytes),
            ("moves", zone.moves, zone.moved_bytes),
        ] {
            writeln!(f, "{label:15}{count} ({})", size(bytes))?;
        }
        writeln!(f, "longest pause  {:.0?}", self.longest_pause)?;
        let frames = self.thrashing_frames;
        if frames == 0 {
            return writeln!(f, "thrashed       no\nenough         this budget");
        }
        writeln!(f, "thrashed       in {frames} of {} frames", self.frames)?;
        writeln!(f, "enough         about {}", size(zone.enough as u64))
    }
}

/// In a form that `--budget` reads.
fn size(bytes: u64) -> String {
    match bytes {
        ..1024 => format!("{bytes} B"),
        1024..0x10_0000 => format!("{:.1} KiB", bytes as f64 / 1024.0),
        _ => format!("{:.2} MiB", bytes as f64 / f64::from(1 << 20)),
    }
}
