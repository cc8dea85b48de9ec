//! The report as one HTML file. This side prepares the figures, and the script in `web` shows them.
//! `web/data.js` describes them as they arrive there.

mod calls;
mod diff;
mod document;
mod errors;
mod frames;
mod held;
#[cfg(feature = "symbols")]
pub(crate) mod live;
mod pools;
mod sites;
mod timeline;
mod windows;

use std::io;

use serde::Serialize;

use crate::analysis::live::Live;
use crate::{Analysis, Plan, Rank, Report};

/// How many faults, rows of growth and pieces of advice are listed.
const FINDINGS: usize = 50;
const THREAD_CALLERS: usize = 8;
/// How many sites have a row and a stack of their own.
const STACKS: usize = 50_000;

#[derive(Serialize)]
struct Data<'a> {
    report: Report,
    plan: Plan,
    more_advice: bool,
    more_savings: bool,
    /// In words, since JavaScript's numbers have only 53 bits.
    fault_addresses: Vec<String>,
    timeline: timeline::Timeline<'a>,
    frames: frames::Frames,
    windows: windows::Windows<'a>,
    category_parents: Vec<Option<usize>>,
    end_categories: held::Held,
    peak: Option<held::Peak>,
    sites: sites::Table<'a>,
    maps: Vec<Option<pools::Map>>,
}

impl<'a> Data<'a> {
    /// At most `stacks` sites are listed with their stacks, and as many more that are `wanted`.
    fn new(analysis: &'a Analysis, stacks: usize, wanted: &[bool]) -> Self {
        let (capture, categories) = (analysis.capture, analysis.capture.categories());
        let mut report = analysis.report(Rank::default(), FINDINGS);
        // The page ranks them itself.
        (report.sites, report.callers) = Default::default();
        if let Some(per_frame) = &mut report.per_frame {
            (per_frame.sites, per_frame.callers, per_frame.categories) = Default::default();
        }
        if let Some(peak) = &mut report.at_peak {
            (peak.sites, peak.callers, peak.categories) = Default::default();
        }
        (report.threads.iter_mut()).for_each(|it| it.callers.truncate(THREAD_CALLERS));

        let mut plan = analysis.advise(FINDINGS);
        let savings = plan.advice.iter().filter(|it| it.saves_bytes > 0).count();
        let more_advice = plan.advice.len() - savings == FINDINGS;
        plan.warnings.retain(|it| !report.warnings.contains(it));

        let (sites, rows) = sites::table(analysis, stacks, wanted);
        Self {
            fault_addresses: (report.faults.iter())
                .map(|fault| format!("{:#x}", fault.address))
                .collect(),
            timeline: timeline::Timeline::new(capture),
            frames: frames::Frames::new(capture),
            windows: windows::Windows::new(capture, &rows, sites.len()),
            category_parents: (0..categories.len())
                .map(|id| capture.parent_of(id))
                .collect(),
            end_categories: held::Held::of_categories(&Live::at_end(capture)),
            peak: held::Peak::new(capture, &rows, sites.len()),
            maps: pools::maps(capture),
            report,
            plan,
            more_advice,
            more_savings: savings == FINDINGS,
            sites,
        }
    }
}

impl Analysis<'_> {
    /// Writes the report as one HTML file that needs no network. It opens on the selected frames.
    pub fn write_page(&self, out: impl io::Write) -> io::Result<()> {
        document::write(&document::REPORT, &Data::new(self, STACKS, &[]), out)
    }
}
