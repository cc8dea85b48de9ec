//! The few lines printed when the program has ended.

use std::ffi::OsStr;
use std::fmt;
use std::os::unix::process::ExitStatusExt;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Acquire;

use super::protocol::Page;
use super::signals;
use super::supervise::Ending;
use crate::size::Size;

pub struct Summary<'a> {
    pub name: &'a OsStr,
    pub ending: &'a Ending,
    pub page: &'a Page,
    pub limit: Option<usize>,
}

impl fmt::Display for Summary<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (name, page, status) = (self.name, self.page, self.ending.status);
        let size = |figure: &AtomicU64| Size(figure.load(Acquire));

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

        match page.stage.load(Acquire) {
            Page::EXITED => {
                row(f, "peak heap", size(&page.peak_committed))?;
                let (committed, cached) = (size(&page.committed), size(&page.cached));
                row(
                    f,
                    "heap at exit",
                    format_args!("{committed}, of which {cached} cached"),
                )?;
            }
            Page::LOADED if status.signal().is_some() => {
                row(
                    f,
                    "heap",
                    "unknown: the program was killed before it could report",
                )?;
            }
            Page::LOADED => row(
                f,
                "heap",
                "unknown: the program ended without its exit handlers",
            )?,
            _ => row(
                f,
                "heap",
                "unknown: Larder's library never reported from the program",
            )?,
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
        let failures = page
            .failures
            .load(Acquire)
            .saturating_add(page.child_failures.load(Acquire));
        if failures > 0 {
            let plural = if failures == 1 { "" } else { "s" };
            row(f, "refused", format_args!("{failures} allocation{plural}"))?;
        }
        Ok(())
    }
}

fn row(f: &mut fmt::Formatter, label: &str, value: impl fmt::Display) -> fmt::Result {
    write!(f, "\n  {label:<14} {value}")
}
