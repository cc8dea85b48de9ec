//! The line of the program that each site belongs to, past the allocator's wrappers.

use foldhash::HashMap;
use serde::Serialize;

use super::calls::{Calls, Position};
use super::shape::{self, Learnt, Progress};
use super::source::{Language, Owner};
use super::wrappers::Names;
use super::{Analysis, stack};
use crate::{Address, Capture, SiteStats, StackFrame};

/// Where in the program some allocations come from: the sites of one real caller and category.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Origin {
    /// The category's name.
    pub category: String,
    /// The real caller in words: its function, file and line, as far as they are known.
    pub caller: String,
    /// The wrapper that it called, such as `Vec::push`, if that is not Larder's.
    pub via: Option<String>,
    /// How many sites, which differ further out in their stacks, this stands for.
    pub site_count: usize,
    /// The stack of the weightiest of them, from the real caller outwards.
    pub stack: Vec<StackFrame>,
}

/// Each site's real caller.
#[derive(Debug)]
pub(crate) struct Callers {
    /// By site, the id of its caller and category.
    ids: Vec<u32>,
    count: usize,
    /// By site, where its caller is in its stack.
    positions: Vec<Position>,
    /// By site, whether it passes through a wrapper that is the engine's own.
    is_wrapped: Vec<bool>,
    pub(super) learnt: Learnt,
}

/// The sites of one caller, the weightiest first.
pub(crate) struct Group {
    pub(crate) sites: Vec<u32>,
    pub(crate) weight: f64,
}

/// The first call of a stack that is no wrapper by name.
fn start(calls: &Calls, stack: &[u32]) -> Progress {
    let (mut is_direct, mut foreign) = (true, None);
    let own = calls.from(stack, Position::default()).find(|&(at, call)| {
        if !call.is_larders {
            foreign.get_or_insert(at);
        }
        if call.is_wrapper {
            is_direct = call.is_allocator;
        }
        !call.is_wrapper
    });
    Progress {
        // The standard library also allocates for itself.
        position: own.map(|(at, _)| at).or(foreign).unwrap_or_default(),
        is_direct,
        is_new: true,
    }
}

/// Whether the sizes double from the least to the greatest, each as often as the next or more.
fn doubles(stats: &SiteStats) -> bool {
    let steps = stats.sizes.iter().count() as u32;
    steps >= 3
        && stats.min_size.checked_shl(steps - 1) == Some(stats.max_size)
        && stats.sizes.iter().is_sorted_by(|a, b| a.1 >= b.1)
}

impl Callers {
    pub(super) fn find(capture: &Capture) -> Self {
        Self::knowing(capture, &Learnt::new())
    }

    /// With the wrappers that another capture has shown.
    pub(super) fn knowing(capture: &Capture, wrappers: &Learnt) -> Self {
        let (calls, sites) = (Calls::of(capture), capture.sites());
        let by_name = Vec::from_iter(sites.iter().map(|it| start(&calls, it.address_indices())));
        let mut found = by_name.clone();
        let learnt = shape::pass_wrappers(capture, &calls, &mut found, wrappers);

        let mut known = HashMap::default();
        let ids = (sites.iter().zip(&found))
            .map(|(site, progress)| {
                let call = calls.from(site.address_indices(), progress.position).next();
                let next = known.len() as u32;
                *(known.entry((site.category(), call.map(|(_, it)| it.place)))).or_insert(next)
            })
            .collect();
        Self {
            ids,
            count: known.len(),
            positions: found.iter().map(|it| it.position).collect(),
            is_wrapped: (by_name.iter().zip(&found))
                .map(|(a, b)| a.position != b.position)
                .collect(),
            learnt,
        }
    }

    /// Ids are below this.
    pub(crate) fn count(&self) -> usize {
        self.count
    }

    pub(crate) fn id(&self, site: u32) -> u32 {
        self.ids[site as usize]
    }

    /// Where a site's real caller is: at which depth of its stack, and which of the calls inlined there.
    pub(crate) fn position(&self, capture: &Capture, site: u32) -> Option<(usize, usize)> {
        let Position { depth, inlined } = self.positions[site as usize];
        let has_stack = !capture
            .sites()
            .at(site as usize)
            .address_indices()
            .is_empty();
        has_stack.then_some((depth.into(), inlined.into()))
    }

    /// The address of a site's real caller, and which of the calls inlined there it is.
    pub(super) fn address(&self, capture: &Capture, site: u32) -> Option<(Address, usize)> {
        let (depth, inlined) = self.position(capture, site)?;
        let mut stack = capture.sites().at(site as usize).stack();
        Some((stack.nth(depth)?, inlined))
    }

    /// Gathers weighted sites by caller, the weightiest first. Callers with no weight are left out.
    pub(crate) fn rank(&self, sites: impl IntoIterator<Item = (u32, f64)>) -> Vec<Group> {
        let mut groups: Vec<(Group, f64)> = Vec::new();
        let mut places = vec![usize::MAX; self.count];
        for (site, weight) in sites {
            let place = &mut places[self.id(site) as usize];
            if *place == usize::MAX {
                *place = groups.len();
                let (sites, weight) = (Vec::new(), 0.0);
                groups.push((Group { sites, weight }, weight));
            }
            let (group, heaviest) = &mut groups[*place];
            group.weight += weight;
            group.sites.push(site);
            if weight > *heaviest {
                *heaviest = weight;
                let last = group.sites.len() - 1;
                group.sites.swap(0, last);
            }
        }
        let groups = groups.into_iter().map(|(group, _)| group);
        let mut groups: Vec<_> = groups.filter(|group| group.weight > 0.0).collect();
        groups.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        groups
    }
}

impl Origin {
    pub(crate) fn of_category(name: &str) -> Self {
        Self {
            category: name.to_owned(),
            caller: "(no stack was recorded)".into(),
            via: None,
            site_count: 0,
            stack: Vec::new(),
        }
    }
}

impl Analysis<'_> {
    /// A site's whole stack, Larder's frames included, and the index of its real caller.
    fn expanded(&self, site: u32) -> (Vec<StackFrame>, usize) {
        let (capture, addresses) = (self.capture, || {
            self.capture.sites().at(site as usize).stack()
        });
        let (depth, inlined) = self.callers.position(capture, site).unwrap_or_default();
        let calls = |address| capture.locations(address).len().max(1);
        let before: usize = addresses().take(depth).map(calls).sum();
        let frames = stack::expand(capture.modules(), addresses(), |it| capture.locations(it));
        let caller = (before + inlined).min(frames.len().saturating_sub(1));
        (frames, caller)
    }

    /// A site's stack without Larder's own frames, and the index of its real caller.
    pub(crate) fn stack(&self, site: u32) -> (Vec<StackFrame>, usize) {
        let (mut frames, caller) = self.expanded(site);
        let own = stack::own_count(&frames).min(caller);
        frames.drain(..own);
        (frames, caller - own)
    }

    pub(crate) fn category_name(&self, site: u32) -> &str {
        let category = self.capture.sites().at(site as usize).category();
        &self.capture.categories()[category as usize].name
    }

    /// Describes sites of one caller, the weightiest first. There is at least one.
    pub(crate) fn origin(&self, sites: &[u32]) -> Origin {
        let (mut wrappers, caller) = self.stack(sites[0]);
        let mut origin = Origin::of_category(self.category_name(sites[0]));
        origin.stack = wrappers.split_off(caller);
        if let Some(frame) = origin.stack.first() {
            origin.caller = frame.to_string();
        }
        origin.via = wrappers.pop().map(|frame| frame.name());
        origin.site_count = sites.len();
        origin
    }

    /// Whether a site is where a container that never reallocates grows, as C++'s do.
    pub(super) fn regrows_a_container(&self, site: u32) -> bool {
        let capture = self.capture;
        let (depth, _) = self.callers.position(capture, site).unwrap_or_default();
        let stack = capture.sites().at(site as usize).stack().take(depth + 1);
        let is_named = (stack.flat_map(|address| capture.locations(address)))
            .any(|location| Names::of(location, None).regrows_a_container());
        is_named
            || self.callers.is_wrapped[site as usize]
                && doubles(&capture.site_stats()[site as usize])
    }

    /// Whose code a site's real caller is.
    pub(super) fn owner(&self, site: u32) -> Owner {
        let capture = self.capture;
        let Some((address, inlined)) = self.callers.address(capture, site) else {
            return Owner::Unknown;
        };
        let location = capture.locations(address).get(inlined);
        let module = stack::module_path(capture.modules(), address);
        let file = location.and_then(|it| it.file.as_deref());
        match Owner::of(location.and_then(|it| it.function.as_deref()), file, module) {
            Owner::User if file.is_none() => Owner::Program,
            owner => owner,
        }
    }

    /// The language of the code around a site, or else around the last one.
    pub(super) fn language(&self, site: Option<u32>) -> Language {
        let last = (self.capture.sites().len() as u32).checked_sub(1);
        let (frames, caller) = site.or(last).map(|it| self.stack(it)).unwrap_or_default();
        let tells = |it: &StackFrame| Language::of(it.function.as_deref(), it.file.as_deref());
        let own = frames[caller..].iter().filter(|it| it.is_users());
        let others = frames.iter().filter(|it| !it.names().is_larders());
        own.chain(others).find_map(tells).unwrap_or_else(|| {
            // A Rust program has Larder and its standard library inside it.
            let mut modules = self.capture.modules().iter();
            match modules.any(|it| Names::new(None, None, Some(&it.path)).is_in_library_for_c()) {
                true => Language::C,
                false => Language::Rust,
            }
        })
    }
}
