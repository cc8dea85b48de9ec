//! The line of the program that each site belongs to, past the allocator's wrappers.

use foldhash::HashMap;
use serde::Serialize;

use super::wrappers::Names;
use super::{Analysis, shape};
use crate::analysis::stack;
use crate::{Address, Capture, Location, StackFrame};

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

/// What makes two callers one. An inlined function has many addresses.
#[derive(PartialEq, Eq, Hash)]
enum Place<'a> {
    Named(Option<u32>, &'a str, Option<&'a str>, Option<u32>),
    Unnamed(Address),
}

/// What an address's names say.
#[derive(Clone, Copy)]
struct Role {
    /// The first of its inlined calls that is no wrapper.
    own: Option<u8>,
    /// The first that is not Larder's.
    foreign: Option<u8>,
    may_wrap: bool,
    place: u32,
}

impl Role {
    fn shown(self) -> usize {
        self.own.or(self.foreign).unwrap_or(0).into()
    }
}

/// Each site's real caller.
#[derive(Debug)]
pub(crate) struct Callers {
    /// By site, the id of its caller and category.
    ids: Vec<u32>,
    count: usize,
    /// By site, where its caller is in its stack.
    depths: Vec<u8>,
    /// By address index, which of its inlined calls is shown.
    shown: Vec<u8>,
}

/// The sites of one caller, the weightiest first.
pub(crate) struct Group {
    pub(crate) sites: Vec<u32>,
    pub(crate) weight: f64,
}

fn roles(capture: &Capture) -> Vec<Role> {
    static UNKNOWN: [Location; 1] = [Location {
        function: None,
        file: None,
        line: None,
    }];
    let mut places = HashMap::default();
    let role = |&address: &Address| {
        let module = stack::module_path(capture.modules(), address);
        let locations = match capture.locations(address) {
            [] => &UNKNOWN,
            known => known,
        };
        let first_not = |test: fn(Names<'_>) -> bool| {
            let mut names = locations.iter().map(|it| Names::of(it, module));
            names.position(|it| !test(it)).map(|index| index as u8)
        };
        let mut role = Role {
            own: first_not(|names| names.is_wrapper()),
            foreign: first_not(|names| names.is_larders()),
            may_wrap: false,
            place: 0,
        };
        let location = &locations[role.shown()];
        role.may_wrap = location.line.is_none()
            || role.shown() + 1 == locations.len()
                && Names::of(location, module).sounds_like_an_allocator();
        let place = match &location.function {
            Some(name) => Place::Named(
                address.module,
                name,
                location.file.as_deref(),
                location.line,
            ),
            None => Place::Unnamed(address),
        };
        let next = places.len() as u32;
        role.place = *places.entry(place).or_insert(next);
        role
    };
    capture.sites().addresses().iter().map(role).collect()
}

impl Callers {
    pub(super) fn find(capture: &Capture) -> Self {
        let (roles, sites) = (roles(capture), capture.sites());
        let next_own = |calls: &[u32], from: usize| {
            (from..calls.len()).find(|&depth| roles[calls[depth] as usize].own.is_some())
        };
        let by_name = |calls: &[u32]| {
            // The standard library also allocates for itself.
            let foreign = || (calls.iter()).position(|&it| roles[it as usize].foreign.is_some());
            next_own(calls, 0).or_else(foreign).unwrap_or(0) as u8
        };
        let mut depths = Vec::from_iter(sites.iter().map(|it| by_name(it.address_indices())));
        let may_wrap = |index: u32| roles[index as usize].may_wrap;
        shape::pass_wrappers(capture, &mut depths, may_wrap, next_own);

        let mut known = HashMap::default();
        let ids = (sites.iter().zip(&depths))
            .map(|(site, &depth)| {
                let call = site.address_indices().get(usize::from(depth));
                let place = call.map(|&index| roles[index as usize].place);
                let next = known.len() as u32;
                *known.entry((site.category(), place)).or_insert(next)
            })
            .collect();
        Self {
            ids,
            count: known.len(),
            depths,
            shown: roles.iter().map(|role| role.shown() as u8).collect(),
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
        let depth = usize::from(self.depths[site as usize]);
        let index = *(capture.sites().at(site as usize).address_indices()).get(depth)?;
        Some((depth, self.shown[index as usize].into()))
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

    /// Whether a site is where one of C++'s containers, which never reallocate, grows.
    pub(super) fn regrows_a_container(&self, site: u32) -> bool {
        let capture = self.capture;
        let (depth, _) = self.callers.position(capture, site).unwrap_or_default();
        (capture.sites().at(site as usize).stack().take(depth + 1))
            .flat_map(|address| capture.locations(address))
            .any(|location| Names::of(location, None).regrows_a_container())
    }
}
