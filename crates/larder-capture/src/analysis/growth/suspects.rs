//! The callers behind a counter's growth.

use std::cmp::Reverse;

use super::rise::Rise;
use super::series::NOTABLY_MORE;
use super::trend::Live;
use super::{Finding, Growth, Timeline, place};
use crate::analysis::estimate::{Amount, Estimates};
use crate::analysis::{Analysis, Origin, live};
use crate::{Capture, Counts, Row, Window};

/// How many callers, of those that rose most, are followed over time.
const FOLLOWED_CALLERS: usize = 256;

/// A caller that holds more at the end of a finding than at its start.
struct Suspect {
    /// Those that gained most come first.
    sites: Vec<u32>,
    /// Whether it rises steadily by itself.
    is_steady: bool,
    /// Its net bytes over the finding's frames.
    gain: f64,
    /// Whether another caller of its category lost what it gained.
    is_offset: bool,
    row: Growth,
}

fn usable_bytes<'a>(suspects: impl Iterator<Item = &'a Suspect>) -> u64 {
    let usable = |it: &Suspect| {
        let Growth { bytes, blocks, .. } = it.row;
        Live { bytes, blocks }.usable().bytes
    };
    suspects.map(usable).fold(0, u64::saturating_add)
}

/// Whether these account for most of `bytes`.
fn explain<'a>(suspects: impl Iterator<Item = &'a Suspect>, bytes: u64) -> bool {
    usable_bytes(suspects) >= bytes / 2
}

/// Drops the callers that took over others' memory, or loaded once, if the rest explain the rise.
fn narrow(suspects: &mut Vec<Suspect>, bytes: u64) {
    // Growth leaves out a jump of this size, so the caller that made it is never the cause.
    suspects.retain(|it| {
        let floors = &it.row.floors;
        let jumps = floors.windows(3).map(|it| it[2].saturating_sub(it[0]));
        // One in the last period raises no floor.
        let shown = floors[floors.len() - 1].saturating_sub(floors[0]);
        let last = it.row.bytes.saturating_sub(shown);
        it.is_steady || jumps.fold(last, u64::max) <= bytes / 2
    });
    let fits = |it: &Suspect| it.row.bytes.saturating_sub(it.row.bytes_error) / 2 <= bytes;
    let tests: [&dyn Fn(&Suspect) -> bool; 3] = [&|it| !it.is_offset, &fits, &|it| it.is_steady];
    for test in tests {
        if explain(suspects.iter().filter(|it| test(it)), bytes) {
            suspects.retain(test);
        }
    }
}

/// The doubtful findings, each with the bytes that are certain of its counter, less those whose
/// further bytes belong to callers that do not rise by themselves, such as a cache that is full.
pub(super) fn unexplained_doubts(
    analysis: &Analysis,
    timeline: &Timeline,
    doubts: Vec<(Finding, u64)>,
) -> Vec<Finding> {
    let (mut findings, known): (Vec<_>, Vec<_>) = doubts.into_iter().unzip();
    if findings.is_empty() {
        return findings;
    }
    // The total's callers are those of all categories, whatever findings those have.
    let total = Vec::from_iter(findings.pop_if(|it| it.category.is_none()));
    let mut known = known.into_iter();
    let mut keep = |findings: Vec<Finding>| {
        let suspects = suspects(analysis, timeline, &findings);
        let each = findings.into_iter().zip(suspects).zip(&mut known);
        Vec::from_iter(each.filter_map(|((finding, suspects), known)| {
            let settled = usable_bytes(suspects.iter().filter(|it| !it.is_steady));
            let rising = usable_bytes(suspects.iter().filter(|it| it.is_steady));
            let further = finding.rise.by.bytes - known;
            let is_explained =
                settled >= further / 4 * 3 && rising.saturating_sub(known) < further / 4;
            (!is_explained).then_some(finding)
        }))
    };
    [findings, total].into_iter().flat_map(&mut keep).collect()
}

/// The first `top` rows for these findings, the most bytes first.
pub(super) fn rows(
    analysis: &Analysis,
    timeline: &Timeline,
    findings: &[Finding],
    top: usize,
) -> Vec<Growth> {
    let (capture, mut rows) = (analysis.capture, Vec::new());
    for (finding, mut suspects) in findings.iter().zip(suspects(analysis, timeline, findings)) {
        narrow(&mut suspects, finding.rise.by.bytes);
        // The callers that samples leave unnamed may be the very ones that leak.
        let more = u64::from(capture.is_estimated()) * (finding.rise.by.bytes / 2);
        if !explain(suspects.iter(), finding.rise.by.bytes.saturating_add(more)) {
            rows.push((Vec::new(), unexplained(capture, finding, &suspects)));
        }
        rows.extend(suspects.into_iter().map(|it| (it.sites, it.row)));
    }
    rows.sort_by_key(|(_, row)| Reverse(row.bytes));
    let describe = |(sites, row): (Vec<u32>, Growth)| match sites.is_empty() {
        true => row,
        false => Growth {
            origin: analysis.origin(&sites),
            ..row
        },
    };
    rows.into_iter().take(top).map(describe).collect()
}

fn unexplained(capture: &Capture, finding: &Finding, named: &[Suspect]) -> Growth {
    let name = |id: u32| capture.categories()[id as usize].name.as_str();
    let mut origin = Origin::of_category(finding.category.map_or("(all)", name));
    if capture.is_estimated() {
        origin.caller = "(callers with too few samples to name)".into();
    } else if !named.is_empty() {
        origin.caller = "(other callers)".into();
    }
    let mut rest = Growth::new(finding.rise.by, &finding.rise, &finding.series, origin);
    rest.bytes = rest.bytes.saturating_sub(usable_bytes(named.iter()));
    for Suspect { row, .. } in named {
        rest.blocks = rest.blocks.saturating_sub(row.blocks);
        rest.blocks_error = rest.blocks_error.saturating_add(row.blocks_error);
        rest.bytes_error = rest.bytes_error.saturating_add(row.bytes_error);
    }
    rest
}

/// The net blocks and bytes.
fn gain(counts: &Counts) -> [f64; 2] {
    [
        counts.allocations as f64 - counts.frees as f64,
        counts.allocated_bytes as f64 - counts.freed_bytes as f64,
    ]
}

/// By id, what the rows did while their finding rose.
fn during<'a>(
    capture: &Capture,
    rows: fn(&Window) -> &[Row],
    ids: usize,
    finding_of: impl Fn(u32) -> Option<&'a Finding>,
) -> Vec<Counts> {
    let mut all = vec![Counts::default(); ids];
    for window in capture.windows() {
        for Row { id, counts, .. } in rows(window) {
            let is_inside = |it: &Finding| {
                let [first, last] = &it.rise.ends;
                (first.start + 1..=last.start + 1).contains(&place(window.frames.end))
            };
            if finding_of(*id).is_some_and(is_inside) {
                all[*id as usize].add(counts);
            }
        }
    }
    all
}

/// For each finding, the callers in its category whose floor rose with it.
fn suspects(analysis: &Analysis, timeline: &Timeline, findings: &[Finding]) -> Vec<Vec<Suspect>> {
    let (capture, callers) = (analysis.capture, &analysis.callers);
    let category_of = |site: u32| capture.sites().at(site as usize).category() as usize;
    let of_total = findings.iter().position(|it| it.category.is_none());
    let mut by_category = vec![of_total; capture.categories().len()];
    for (index, finding) in findings.iter().enumerate() {
        (finding.category).inspect(|&id| by_category[id as usize] = Some(index));
    }
    let finding_of = |category: usize| Some(&findings[by_category[category]?]);
    let of_site = |site| finding_of(category_of(site));
    let did = during(capture, |it| &it.sites, capture.sites().len(), of_site);
    let gains = Vec::from_iter(did.iter().map(|it| gain(it)[1]));

    // What samples have missed altogether shows as a difference from the category's exact gain.
    let of_category = |id| finding_of(id as usize);
    let exact = during(capture, |it| &it.categories, by_category.len(), of_category);
    let mut missed = Vec::from_iter(exact.iter().map(gain));
    for (site, counts) in (0..).zip(&did) {
        let missed = &mut missed[category_of(site)];
        *missed = [0, 1].map(|unit| missed[unit] - gain(counts)[unit]);
    }

    let [groups, losers] = [1.0, -1.0].map(|sign| {
        let mut ranked = callers.rank((0..).zip(gains.iter().map(|it| sign * it)));
        ranked.truncate(FOLLOWED_CALLERS);
        ranked
    });
    let mut keys = vec![None; callers.count()];
    for (key, group) in groups.iter().enumerate() {
        keys[callers.id(group.sites[0]) as usize] = Some(key);
    }
    let (at_start, key) = (live::sites_before(capture, 0), |site| {
        keys[callers.id(site) as usize]
    });
    let all = timeline.series(|window| &window.sites, &at_start, groups.len(), key);

    let pinned = Vec::from_iter(findings.iter().map(|it| it.series.pinned(&it.rise)));
    let (run, selected) = (Estimates::of_run(capture), analysis.estimates());
    let mut suspects = Vec::from_iter(findings.iter().map(|_| Vec::<Suspect>::new()));
    for (mut group, series) in groups.into_iter().zip(all) {
        let category = category_of(group.sites[0]);
        let Some(index) = by_category[category] else {
            continue;
        };
        let [certain, doubtful] = series.rise(&timeline.span);
        let is_steady = doubtful.is_some() || certain.is_some();
        // Its own rise, or its floors, may take in a load that the finding leaves out.
        let [first, last] = series.at_ends(&pinned[index]);
        let meanwhile = last.above(first);
        let fits = |by: Live| by.bytes as f64 <= meanwhile.bytes as f64 * NOTABLY_MORE;
        // A late burst is the counter's largest rise, but not all of a leak that began long before it.
        let time = |it: &Rise| it.ends[1].end - it.ends[0].start;
        let is_older = |it: &Rise| it.is_certain && time(it) / 2 > time(&findings[index].rise);
        let own = [doubtful, certain]
            .into_iter()
            .flatten()
            .find(|it| fits(it.by) || is_older(it));
        let rise = own.as_ref().unwrap_or(&findings[index].rise);
        let [first, last] = series.at_ends(rise);
        let by = match &own {
            Some(own) => own.by,
            None if fits(last.above(first)) => last.above(first),
            None => meanwhile,
        };

        // Samples that are live at both ends add no error, however sparsely they were taken.
        let sites = &group.sites;
        let [low, high] = [first, last].map(|it| run.held(sites, it.blocks, it.bytes));
        let new: Amount = sites.iter().map(|&it| selected.allocated(it)).sum();
        let mut sum = Counts::default();
        sites.iter().for_each(|&it| sum.add(&did[it as usize]));
        let gone = run.held(sites, sum.frees, sum.freed_bytes);
        let [blocks_error, bytes_error] = [0, 1].map(|unit| {
            let of = |it: Amount| [it.blocks, it.bytes][unit];
            let mut change = of(high) - of(low);
            change.variance = change.variance.min((of(new) - of(gone)).variance);
            change.unseen = change.unseen.min(missed[category][unit].abs());
            change.whole_error()
        });
        if by.bytes == 0 || bytes_error > by.bytes {
            continue;
        }
        group.sites.retain(|&site| gains[site as usize] > 0.0);
        suspects[index].push(Suspect {
            sites: group.sites,
            is_steady,
            gain: group.weight,
            is_offset: false,
            row: Growth {
                blocks_error,
                bytes_error,
                ..Growth::new(by, rise, &series, Origin::of_category(""))
            },
        });
    }
    for loser in losers {
        let distance = |it: &Suspect| (it.gain - loser.weight).abs();
        let is_heir = |it: &&mut Suspect| {
            let leeway = it.gain / 8.0 + 2.0 * it.row.bytes_error as f64;
            !it.is_offset
                && category_of(it.sites[0]) == category_of(loser.sites[0])
                && distance(it) <= leeway
        };
        let heirs = suspects.iter_mut().flatten().filter(is_heir);
        if let Some(heir) = heirs.min_by(|a, b| distance(a).total_cmp(&distance(b))) {
            heir.is_offset = true;
        }
    }
    suspects
}
