//! Finds which of a caller's stacks made its change.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::pairs::Pair;
use super::{Figures, Side};
use crate::Capture;
use crate::analysis::stack;
use crate::analysis::wrappers::file_name;

/// Each call's line, or without one its offset.
type Places = Vec<u64>;

/// A stack on one side: one of its sites, and its figure.
type Stack = (u32, f64);

/// A hash of the functions in a site's stack, which another build has too, and its places in them.
fn route(capture: &Capture, site: u32) -> (u64, Places) {
    let (mut names, mut places) = (DefaultHasher::new(), Vec::new());
    for address in capture.sites().at(site as usize).stack() {
        let locations = capture.locations(address);
        if locations.is_empty() {
            let module = stack::module_path(capture.modules(), address);
            module.map(file_name).hash(&mut names);
            places.push(address.offset);
        }
        for location in locations {
            location.function.hash(&mut names);
            places.push(location.line.map_or(address.offset, u64::from));
        }
    }
    (names.finish(), places)
}

/// Each of a caller's stacks, before and after.
fn matched(sides: &[Side; 2], pair: &Pair, of: fn(&Figures) -> f64) -> Vec<[Option<Stack>; 2]> {
    let stack = |side: usize, site: u32| (site, of(&sides[side].sites[site as usize]));
    if sides[0].windows.is_some() {
        // Two moments have the same sites.
        let both = |&site: &u32| [0, 1].map(|side| Some(stack(side, site)));
        return pair.iter().flatten().map(both).collect();
    }
    let mut routes = BTreeMap::<u64, [BTreeMap<Places, Stack>; 2]>::new();
    for (side, sites) in pair.iter().enumerate() {
        for &site in sites {
            let (names, places) = route(sides[side].analysis.capture, site);
            let stacks = &mut routes.entry(names).or_default()[side];
            stacks.entry(places).or_insert((site, 0.0)).1 += stack(side, site).1;
        }
    }
    let mut all = Vec::new();
    for [mut before, after] in routes.into_values() {
        // An edit moves lines, but seldom changes their order.
        let is_in_order = before.len() == after.len();
        for (places, new) in after {
            let old = match is_in_order {
                true => before.pop_first().map(|(_, old)| old),
                false => before.remove(&places),
            };
            all.push([old, Some(new)]);
        }
        all.extend(before.into_values().map(|gone| [Some(gone), None]));
    }
    all
}

/// The side and the site of the stack whose figure moved furthest the way of the caller's `change`.
/// None if the caller has but one.
pub(super) fn most_changed(
    sides: &[Side; 2],
    pair: &Pair,
    of: fn(&Figures) -> f64,
    change: f64,
) -> Option<(usize, u32)> {
    if pair.iter().all(|sites| sites.len() <= 1) {
        return None;
    }
    let moved = |both: &[Option<Stack>; 2]| {
        let [before, after] = both.map(|it| it.map_or(0.0, |(_, figure)| figure));
        (after - before) * change.signum()
    };
    let stacks = matched(sides, pair, of).into_iter();
    let [before, after] = stacks.max_by(|a, b| moved(a).total_cmp(&moved(b)))?;
    (after.map(|(site, _)| (1, site))).or(before.map(|(site, _)| (0, site)))
}
