//! The few lines printed when the program has ended.

use std::ffi::OsStr;
use std::fmt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Acquire;

use larder_capture::units::Size;

use super::region::RegionRows;
use super::signals;
use super::supervise::Ending;
use larder_protocol::Page;

pub struct Summary<'a> {
    pub name: &'a OsStr,
    pub ending: &'a Ending,
    pub page: &'a Page,
    pub limit: Option<usize>,
    pub region: Option<usize>,
    pub level: &'a str,
    pub capture: Option<&'a Path>,
    pub child_captures: usize,
}

impl Summary<'_> {
    /// Why there are no figures from the program's exit.
    fn no_exit(&self) -> &'static str {
        match self.page.stage.load(Acquire) {
            Page::LOADED if self.ending.status.signal().is_some() => {
                "the program was killed before it could report"
            }
            Page::LOADED => "the program ended without its exit handlers",
            Page::EXITED => "the program exited in the middle of an allocation",
            _ => "Larder's library never reported from the program",
        }
    }

    /// The heap and the tracker then hold only Larder's own blocks, so their figures are left out.
    fn region(&self, f: &mut fmt::Formatter, size: u64) -> fmt::Result {
        let (page, no_exit) = (&self.page.region, self.no_exit());
        write!(
            f,
            "{}",
            RegionRows {
                size,
                page,
                no_exit
            }
        )?;
        self.frames(f)
    }

    fn frames(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.page.tracked.frames.load(Acquire) {
            0 => Ok(()),
            frames => row(f, "frames", frames),
        }
    }

    fn heap(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let page = self.page;
        let size = |figure: &AtomicU64| Size(figure.load(Acquire));

        if page.stage.load(Acquire) == Page::EXITED {
            row(f, "peak heap", size(&page.peak_committed))?;
            let (committed, cached) = (size(&page.committed), size(&page.cached));
            row(
                f,
                "heap at exit",
                format_args!("{committed}, of which {cached} cached"),
            )?;
            if self.level != "off" {
                self.tracked(f)?;
            }
        } else {
            row(f, "heap", format_args!("unknown: {}", self.no_exit()))?;
        }
        if let Some(limit) = self.limit {
            row(f, "limit", Size(limit as u64))?;
        }

        let children = page.children.load(Acquire);
        if children > 0 {
            let largest = size(&page.largest_child_peak);
            row(
                f,
                "children",
                format_args!("{children} reported; largest peak heap {largest}"),
            )?;
        }
        self.troubles(f)
    }

    /// The tracker's totals for the program's own process.
    fn tracked(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let tracked = &self.page.tracked;
        let count = |figure: &AtomicU64| figure.load(Acquire);
        let size = |figure| Size(count(figure));

        let (blocks, bytes) = (count(&tracked.allocations), size(&tracked.allocated_bytes));
        row(
            f,
            "allocations",
            format_args!("{blocks}, of {bytes} in all"),
        )?;
        row(f, "peak live", size(&tracked.peak_bytes))?;
        let (blocks, bytes) = (count(&tracked.live_blocks), size(&tracked.live_bytes));
        row(
            f,
            "live at exit",
            format_args!("{bytes} in {}", Counted(blocks, "block")),
        )?;
        self.frames(f)?;
        let (level, own) = (self.level, size(&tracked.tracker_bytes));
        row(f, "tracker", format_args!("{level}, with {own} of its own"))
    }

    /// What went wrong, in all the processes that reported.
    fn troubles(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (page, tracked) = (self.page, &self.page.tracked);
        for (label, own, children, noun, note) in [
            (
                "refused",
                &page.failures,
                &page.child_failures,
                "allocation",
                "",
            ),
            (
                "faults",
                &tracked.faults,
                &page.child_faults,
                if self.level == "guard" {
                    "misuse"
                } else {
                    "bad free"
                },
                "",
            ),
            (
                "untracked",
                &tracked.untracked,
                &page.child_untracked,
                "event",
                " could not be recorded",
            ),
        ] {
            let count = own.load(Acquire).saturating_add(children.load(Acquire));
            if count > 0 {
                row(f, label, format_args!("{}{note}", Counted(count, noun)))?;
            }
        }
        Ok(())
    }
}

/// A number and its noun.
pub struct Counted(pub u64, pub &'static str);

impl fmt::Display for Counted {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self(count, noun) = *self;
        write!(f, "{count} {noun}{}", if count == 1 { "" } else { "s" })
    }
}

impl fmt::Display for Summary<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (name, status) = (self.name, self.ending.status);

        match (status.code(), status.signal()) {
            (Some(code), _) => write!(f, "{name:?} exited with code {code}")?,
            (_, Some(signal)) => {
                write!(
                    f,
                    "{name:?} was killed by signal {signal} ({})",
                    signals::describe(signal)
                )?;
            }
            _ => write!(f, "{name:?} ended")?,
        }
        row(f, "peak resident", Size(self.ending.peak_resident))?;

        match self.region {
            Some(size) => self.region(f, size as u64)?,
            None => self.heap(f)?,
        }
        if let Some(path) = self.capture {
            row(f, "capture", format_args!("{path:?}"))?;
            if self.child_captures > 0 {
                write!(
                    f,
                    ", and {} beside it",
                    Counted(self.child_captures as u64, "child capture")
                )?;
            }
        }
        Ok(())
    }
}

pub fn row(f: &mut fmt::Formatter, label: &str, value: impl fmt::Display) -> fmt::Result {
    write!(f, "\n  {label:<14} {value}")
}
