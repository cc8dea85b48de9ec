//! The summary's rows for `--region`.

use std::fmt;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Acquire;

use larder_capture::units::Size;

use super::summary::{Counted, row};
use larder_protocol::{FreeSpace, Outstanding, Page, Refusal, RegionPage, RegionUse};

pub struct RegionRows<'a> {
    pub size: u64,
    pub page: &'a RegionPage,
    /// Why there are no figures from the program's exit, if there are none.
    pub no_exit: &'a str,
}

fn size(figure: &AtomicU64) -> Size {
    Size(figure.load(Acquire))
}

fn percent(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}

fn first_refusal(usage: &RegionUse) -> Option<&Refusal> {
    Some(&usage.first_refusal).filter(|first| first.pid.load(Acquire) != 0)
}

fn fragmentation(f: &mut fmt::Formatter, free: &FreeSpace, when: &str) -> fmt::Result {
    let (bytes, run) = (size(&free.bytes), size(&free.largest_run));
    let scattered = percent(bytes.0.saturating_sub(run.0), bytes.0);
    row(f, "fragmentation", format_args!("{scattered:.1}% {when}"))
}

fn free_space(free: &FreeSpace) -> String {
    let (bytes, run) = (size(&free.bytes), size(&free.largest_run));
    format!("{bytes} free and at most {run} in one run")
}

fn describe(refusal: &Refusal) -> impl fmt::Display {
    fmt::from_fn(|f| {
        let (bytes, align) = (refusal.size.load(Acquire), refusal.align.load(Acquire));
        write!(f, "{}", Counted(bytes, "byte"))?;
        if bytes >= 1024 {
            write!(f, " ({})", Size(bytes))?;
        }
        write!(f, " aligned to {align}, with {}", free_space(&refusal.free))
    })
}

/// Blocks and their bytes.
#[derive(Clone, Copy)]
struct Held(u64, u64);

impl Held {
    fn of(part: &Outstanding) -> Self {
        Self(part.blocks.load(Acquire), part.bytes.load(Acquire))
    }
}

impl fmt::Display for Held {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} in {}", Size(self.1), Counted(self.0, "block"))
    }
}

impl RegionRows<'_> {
    fn peak(&self, usage: &RegionUse) -> String {
        let peak = size(&usage.peak);
        format!("{peak}, {:.1}% of the region", percent(peak.0, self.size))
    }

    fn outstanding(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let heap = Held::of(&self.page.heap);
        let pools = (self.page.pools.iter().map(Held::of)).filter(|pool| pool.0 > 0);
        let add = |a: Held, b: Held| Held(a.0.saturating_add(b.0), a.1.saturating_add(b.1));
        let all = pools.clone().fold(heap, add);
        if all.0 == 0 {
            return row(f, "outstanding", "nothing");
        }
        row(f, "outstanding", all)?;
        for pool in pools {
            row(f, &format!("  pool of {}", pool.1 / pool.0), pool)?;
        }
        if heap.0 > 0 {
            row(f, "  unpooled", heap)?;
        }
        let largest = self.page.largest.iter().map(size).filter(|size| size.0 > 0);
        let largest: Vec<_> = largest.map(|size| size.to_string()).collect();
        row(f, "  largest", largest.join(", "))
    }

    fn children(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let children = &self.page.children;
        if children.peak.load(Acquire) > 0 {
            row(f, "child peak", self.peak(children))?;
        }
        if let Some(first) = first_refusal(children) {
            let count = Counted(children.refusals.load(Acquire), "request");
            let (pid, first) = (first.pid.load(Acquire), describe(first));
            let text = format_args!("{count}; first in process {pid}: {first}");
            row(f, "child refused", text)?;
        }
        Ok(())
    }
}

impl fmt::Display for RegionRows<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (page, program) = (self.page, &self.page.program);
        let stage = page.stage.load(Acquire);
        if stage == 0 {
            row(f, "region", "none: it was never set up in the program")?;
            return self.children(f);
        }
        row(f, "region", Size(self.size))?;
        row(f, "region peak", self.peak(program))?;
        let refusals = program.refusals.load(Acquire);
        row(f, "refused", Counted(refusals, "request"))?;
        if let Some(first) = first_refusal(program) {
            row(f, "first refused", describe(first))?;
            fragmentation(f, &first.free, "at the first refusal")?;
        } else if stage == Page::EXITED {
            let free = &page.free_at_exit;
            fragmentation(f, free, &format!("at exit, with {}", free_space(free)))?;
        }
        if stage == Page::EXITED {
            self.outstanding(f)?;
        } else {
            row(f, "outstanding", format_args!("unknown: {}", self.no_exit))?;
        }
        self.children(f)
    }
}
