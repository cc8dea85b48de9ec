//! The sites' table. Past its caps sites share rows, so that sums stay whole.

use foldhash::HashMap;
use serde::Serialize;

use super::calls::{Builder, Ends, Tree};
use super::errors::Errors;
use crate::analysis::estimate::Estimates;
use crate::{Analysis, Capture, SiteStats};

/// How many calls there may be for each listed stack. Deep stacks that share little reach this first.
const NODES_FOR_A_STACK: usize = 10;
/// How many of the last windows a page that follows a game opens on.
const NEWEST_WINDOWS: usize = 120;

/// Columns with an entry for each row.
#[derive(Default, Serialize)]
pub(super) struct Table<'a> {
    /// Numbered from 0, as they first occur.
    caller: Vec<u32>,
    category: Vec<u32>,
    caller_node: Vec<i32>,
    innermost_node: Vec<i32>,
    site_count: Vec<u32>,
    allocations: Vec<u64>,
    allocated_bytes: Vec<u64>,
    live_blocks: Vec<u64>,
    live_bytes: Vec<u64>,
    /// The highest of its sites' peaks.
    peak_bytes: Vec<u64>,
    peak_errors: Vec<u64>,
    min_size: Vec<u64>,
    max_size: Vec<u64>,

    errors: Option<Errors>,
    /// By caller: the most bytes that its sites are known to have held together, the most that they
    /// can have, and the error.
    caller_peaks: Vec<[u64; 3]>,
    /// The rows before this one are single sites with their stacks.
    listed: usize,
    /// The sites in the last row, whose callers are not named.
    unnamed: u32,
    category_names: Vec<&'a str>,
    tree: Tree,
}

impl Table<'_> {
    pub(super) fn len(&self) -> usize {
        self.caller.len()
    }

    fn open_row(&mut self, caller: u32, category: u32, ends: Ends) -> u32 {
        self.caller.push(caller);
        self.category.push(category);
        self.caller_node.push(ends.caller);
        self.innermost_node.push(ends.innermost);
        self.site_count.push(0);
        self.min_size.push(u64::MAX);
        self.max_size.push(0);
        self.peak_bytes.push(0);
        self.sums().into_iter().for_each(|column| column.push(0));
        self.caller.len() as u32 - 1
    }

    fn sums(&mut self) -> [&mut Vec<u64>; 4] {
        [
            &mut self.allocations,
            &mut self.allocated_bytes,
            &mut self.live_blocks,
            &mut self.live_bytes,
        ]
    }

    fn add(&mut self, row: usize, stats: &SiteStats) {
        self.site_count[row] += 1;
        self.min_size[row] = self.min_size[row].min(stats.min_size);
        self.max_size[row] = self.max_size[row].max(stats.max_size);
        self.peak_bytes[row] = self.peak_bytes[row].max(stats.peak_bytes);
        for (column, figure) in self.sums().into_iter().zip(figures(stats)) {
            column[row] = column[row].saturating_add(figure);
        }
    }

    /// `rows` has each site's row.
    fn add_peaks_and_errors(&mut self, analysis: &Analysis, rows: &[u32], callers: usize) {
        let (capture, run) = (analysis.capture, Estimates::of_run(analysis.capture));
        let error = |sites: &[u32], bytes| run.peak(sites, 0, bytes).bytes.whole_error();
        let mut groups = vec![Vec::new(); callers];
        if capture.is_estimated() {
            self.errors = Some(Errors::new(&run, rows, self.caller.len()));
            self.peak_errors = vec![0; self.caller.len()];
        }
        for ((site, stats), &row) in (0..).zip(capture.site_stats()).zip(rows) {
            groups[self.caller[row as usize] as usize].push(site);
            if let Some(most) = self.peak_errors.get_mut(row as usize) {
                *most = error(&[site], stats.peak_bytes).max(*most);
            }
        }
        let groups = Vec::from_iter(groups.iter().map(Vec::as_slice));
        let peaks = analysis.peaks(&groups).into_iter().map(|it| it.bytes);
        self.caller_peaks = (groups.iter().zip(peaks))
            .map(|(sites, peak)| [peak.reached, peak.at_most, error(sites, peak.reached)])
            .collect();
    }
}

/// In the order of [`Table::sums`], and then the peak.
fn figures(stats: &SiteStats) -> [u64; 5] {
    let counts = &stats.counts;
    [
        counts.allocations,
        counts.allocated_bytes,
        counts.live_blocks(),
        counts.live_bytes(),
        stats.peak_bytes,
    ]
}

/// By site, the most that it allocated in one frame, in blocks and bytes, and its blocks in the newest.
fn bursts(capture: &Capture) -> Vec<[f64; 3]> {
    let mut bursts = vec![[0.0f64; 3]; capture.sites().len()];
    for (age, window) in capture.windows().iter().rev().enumerate() {
        for row in &window.sites {
            let [blocks, bytes, newest] = &mut bursts[row.id as usize];
            let frames = window.frame_count() as f64;
            *blocks = blocks.max(row.counts.allocations as f64 / frames);
            *bytes = bytes.max(row.counts.allocated_bytes as f64 / frames);
            if age < NEWEST_WINDOWS {
                *newest += row.counts.allocations as f64;
            }
        }
    }
    bursts
}

/// All sites, by the largest share that each has of any figure, so that the top of every ranking is
/// listed. Allocations in the selected frames count as a figure, and so do [`bursts`].
fn by_importance(analysis: &Analysis) -> Vec<u32> {
    let (activity, bursts) = (analysis.activity(), bursts(analysis.capture));
    let all = || {
        let sites = analysis.capture.site_stats().iter();
        (sites.zip(&activity).zip(&bursts)).map(|((stats, activity), bursts)| {
            let whole = figures(stats).map(|figure| figure as f64);
            whole
                .into_iter()
                .chain([activity.allocations])
                .chain(*bursts)
        })
    };
    let mut totals = [1.0; 9];
    for figures in all() {
        (totals.iter_mut().zip(figures)).for_each(|(total, figure)| *total += figure);
    }
    let shares = all().map(|it| {
        it.zip(totals)
            .map(|(part, total)| part / total)
            .fold(0.0, f64::max)
    });
    let mut ranked = Vec::from_iter(shares.zip(0..));
    ranked.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
    ranked.into_iter().map(|(_, site)| site).collect()
}

/// The table, with at most `listed` stacks, and each site's row in it.
pub(super) fn table<'a>(
    analysis: &'a Analysis,
    listed: usize,
    wanted: &[bool],
) -> (Table<'a>, Vec<u32>) {
    let capture = analysis.capture;
    // So many callers have a row for their remaining sites. One last row has all others.
    let most_remainders = listed / 5 * 2;
    let (mut table, mut stacks) = (Table::default(), Builder::new(analysis));
    let names = capture.categories().iter().map(|it| it.name.as_str());
    table.category_names = names.chain(["(any)"]).collect();

    let mut numbers = HashMap::default();
    let mut number = |caller: Option<u32>| {
        let next = numbers.len() as u32;
        *numbers.entry(caller).or_insert(next)
    };
    let (mut remainders, mut last_row) = (HashMap::default(), None);
    let mut rows = vec![0; capture.sites().len()];
    for site in by_importance(analysis) {
        let caller = Some(analysis.callers.id(site));
        let category = capture.sites().at(site as usize).category();
        let room = listed * (1 + usize::from(wanted.get(site as usize) == Some(&true)));
        let row = if table.listed < room && stacks.node_count() < room * NODES_FOR_A_STACK {
            table.listed += 1;
            table.open_row(number(caller), category, stacks.stack(site))
        } else if remainders.len() < most_remainders || remainders.contains_key(&caller) {
            *(remainders.entry(caller)).or_insert_with(|| {
                table.open_row(number(caller), category, stacks.caller_alone(site))
            })
        } else {
            table.unnamed += 1;
            *last_row.get_or_insert_with(|| {
                let any = capture.categories().len() as u32;
                table.open_row(number(None), any, stacks.stand_in("(callers left out)"))
            })
        };
        table.add(row as usize, &capture.site_stats()[site as usize]);
        rows[site as usize] = row;
    }
    table.add_peaks_and_errors(analysis, &rows, numbers.len());
    table.tree = stacks.tree;
    (table, rows)
}
