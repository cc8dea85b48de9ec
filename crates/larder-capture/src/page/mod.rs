//! The report as one HTML file. This side prepares the figures, and the script in `web` shows them.
//! `web/data.js` describes them as they arrive there.

mod calls;
mod document;
mod errors;
mod pools;
mod sites;
mod steps;
mod timeline;

use std::io;

use serde::Serialize;

use crate::{Analysis, Plan, Rank, Report};

/// How many faults, rows of growth and pieces of advice are listed.
const FINDINGS: usize = 50;
const MARKS: usize = 500;

#[derive(Serialize)]
struct Data<'a> {
    report: Report,
    plan: Plan,
    more_advice: bool,
    mark_count: usize,
    /// In words, since JavaScript's numbers have only 53 bits.
    fault_addresses: Vec<String>,
    timeline: timeline::Timeline<'a>,
    steps: Vec<steps::Step>,
    spans: Vec<steps::Span>,
    sites: sites::Table<'a>,
    maps: Vec<Option<pools::Map>>,
}

impl<'a> Data<'a> {
    fn new(analysis: &'a Analysis) -> Self {
        let capture = analysis.capture;
        let mut report = analysis.report(Rank::default(), FINDINGS);
        // The page ranks them itself.
        (report.sites, report.callers) = Default::default();
        if let Some(per_frame) = &mut report.per_frame {
            (per_frame.sites, per_frame.callers) = Default::default();
        }
        let mark_count = report.marks.len();
        let stride = mark_count.div_ceil(MARKS).max(1);
        report.marks = report.marks.into_iter().step_by(stride).collect();

        let mut plan = analysis.advise(FINDINGS);
        let more_advice = plan.advice.len() == FINDINGS;
        plan.warnings.retain(|it| !report.warnings.contains(it));

        let steps = steps::cut(analysis, &report.marks);
        let (sites, rows) = sites::table(analysis);
        Self {
            fault_addresses: (report.faults.iter())
                .map(|fault| format!("{:#x}", fault.address))
                .collect(),
            timeline: timeline::Timeline::new(capture),
            spans: steps::spans(capture, &steps, &rows),
            maps: pools::maps(capture),
            report,
            plan,
            more_advice,
            mark_count,
            steps,
            sites,
        }
    }
}

impl Analysis<'_> {
    /// Writes the report as one HTML file that needs no network. It opens on the selected frames.
    pub fn write_page(&self, out: impl io::Write) -> io::Result<()> {
        document::write(&Data::new(self), out)
    }
}
