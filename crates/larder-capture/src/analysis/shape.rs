//! Knows an engine's own allocators, strings and containers by the stacks through them: they are
//! used from several places, and their users decide how much is allocated.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use super::calls::{Call, Calls, Position};
use super::function::Function;
use super::wrappers::file_name;
use crate::{Capture, SiteStats};

/// How many wrappers in a row are looked for, and how many of them in code without lines.
const LAYERS: usize = 8;
const LAYERS_WITHOUT_LINES: usize = 4;
/// A container's function that allocates may be this many private calls below its interface.
const HELPERS: usize = 3;
const FEW: usize = 3;
const MANY: usize = 8;

/// A wrapper, in terms that hold for another capture.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Wrapper {
    /// Its path and the name of its file.
    Function(String, String),
    /// Its module's build ID, and its offset.
    Address(Vec<u8>, u64),
}

pub(super) type Learnt = BTreeSet<Wrapper>;

/// Counts distinct values, up to one more than [`MANY`].
#[derive(Default)]
struct Distinct(Vec<u64>);

impl Distinct {
    fn add(&mut self, value: impl Into<u64>) {
        let value = value.into();
        if self.0.len() <= MANY && !self.0.contains(&value) {
            self.0.push(value);
        }
    }

    fn count(&self) -> usize {
        self.0.len()
    }
}

/// The calls into a function or type from outside it.
#[derive(Default)]
struct Users {
    functions: Distinct,
    lines: Distinct,
}

impl Users {
    fn add(&mut self, call: &Call) {
        self.functions
            .add(call.function.map_or(!u64::from(call.place), u64::from));
        self.lines.add(call.line);
    }

    /// Two lines of one function may be the branches of one use.
    fn count(&self) -> usize {
        self.functions
            .count()
            .max(self.lines.count().saturating_sub(1))
    }
}

/// The sites whose caller, so far, is one line.
#[derive(Default)]
struct Line {
    sites: usize,
    least_sizes: Distinct,
    has_range: bool,
    /// Some block grows: it is reallocated, or replaced by ever larger ones.
    regrows: bool,
    /// It calls an allocator itself, rather than a container.
    is_direct: bool,
    is_called_from_another_module: bool,
    is_called_by_pointer: bool,
    /// It is inlined, and has a name without a path.
    is_bare: bool,
    /// Its users, then theirs, and so on while they could be helpers in its file.
    users: [Users; HELPERS],
}

impl Line {
    fn varies(&self) -> bool {
        self.has_range || self.least_sizes.count() > 1
    }

    /// A library calls its allocator hook from many stacks, each with a size of its own.
    fn is_hook(&self, function: &Function) -> bool {
        let is_callback = function.is_lambda || self.is_called_from_another_module;
        let sizes = self.least_sizes.count();
        let has_many_uses = sizes >= FEW || sizes > 1 && self.sites > FEW;
        self.is_direct
            && (is_callback && has_many_uses || self.is_called_by_pointer && self.varies())
    }

    /// How many users show that it is a wrapper. The more else speaks for that, the fewer.
    fn users_needed(&self, function: &Function, is_in_container: bool) -> Option<usize> {
        let is_container = is_in_container || function.is_generic || function.says_container;
        let stores = function.says_store || function.says_allocate;
        let is_direct = self.is_direct;
        if is_container && (stores || function.is_constructor && is_direct) {
            return Some(1);
        }
        if !self.varies() {
            // The nodes of a list have one size, but so has what a `make_bullet` makes.
            return (is_direct && function.is_generic).then_some(2);
        }
        let is_method = function.is_method || self.is_bare && !function.file.ends_with(".c");
        let regrows = self.regrows;
        let rules = [
            (1, is_in_container || is_container && regrows),
            (1, is_direct && (is_container || function.says_allocate)),
            (2, is_container || stores && (is_method || is_direct)),
            (2, is_direct && (is_method || regrows)),
            (FEW, is_direct || stores),
            (FEW, is_method && (regrows || function.is_constructor)),
            (MANY, true),
        ];
        rules
            .iter()
            .find(|(_, holds)| *holds)
            .map(|&(users, _)| users)
    }

    fn is_used_by(&self, needed: usize, may_be_helper: bool) -> bool {
        let mut counts = self.users.iter().map(Users::count);
        let layers = if may_be_helper { HELPERS } else { 1 };
        (counts.by_ref().take(layers).find(|&count| count != 1)).unwrap_or(1) >= needed
    }
}

/// The sites that have one address on top, in code without lines.
#[derive(Default)]
struct Unknown {
    sites: usize,
    callers: Distinct,
    sizes: Distinct,
}

impl Unknown {
    fn is_wrapper(&self, all_sites: usize) -> bool {
        let (callers, is_busy) = (self.callers.count(), self.sites >= all_sites / 4);
        // Many sites behind one caller are the sign of a further wrapper.
        self.sizes.count() >= FEW
            && (callers >= MANY || is_busy && (callers >= FEW || self.sites >= MANY))
    }
}

/// How far the search for one site's caller has come.
#[derive(Clone, Copy)]
pub(super) struct Progress {
    pub(super) position: Position,
    /// What was passed last is an allocator, rather than a container.
    pub(super) is_direct: bool,
    /// It has only just come here.
    pub(super) is_new: bool,
}

struct Search<'a> {
    capture: &'a Capture,
    calls: &'a Calls,
    /// The lines that are wrappers, each with whether it is an allocator.
    wrappers: HashMap<u32, bool>,
    /// The types that have such a line.
    containers: HashSet<&'a str>,
    learnt: Learnt,
}

fn key(function: &Function) -> Wrapper {
    Wrapper::Function(function.path.clone(), file_name(&function.file).to_owned())
}

fn regrows(stats: &SiteStats) -> bool {
    stats.reallocs > 0 || stats.sizes.iter().count() >= FEW
}

impl<'a> Search<'a> {
    fn stack(&self, site: usize) -> &'a [u32] {
        self.capture.sites().at(site).address_indices()
    }

    fn call(&self, site: usize, at: Position) -> Option<&'a Call> {
        let (_, call) = self.calls.from(self.stack(site), at).next()?;
        Some(call).filter(|call| !call.is_kept && !call.is_wrapper)
    }

    /// The first call beyond `at` that is no wrapper by name, nor part of `function`'s type.
    fn user(
        &self,
        site: usize,
        at: Position,
        function: Option<&Function>,
    ) -> Option<(Position, &'a Call)> {
        let is_inside = |call: &Call| {
            let pair = function.zip(self.calls.function(call));
            call.is_wrapper
                || !call.is_kept && pair.is_some_and(|(inner, outer)| inner.is_part_of(outer))
        };
        (self.calls.from(self.stack(site), at).skip(1)).find(|(_, call)| !is_inside(call))
    }

    fn add_to_line(
        &self,
        line: &mut Line,
        site: usize,
        progress: Progress,
        call: &Call,
        function: &'a Function,
    ) {
        let stats = &self.capture.site_stats()[site];
        line.sites += 1;
        line.is_bare |= call.is_inlined && function.is_bare;
        line.least_sizes.add(stats.min_size);
        line.has_range |= stats.min_size < stats.max_size;
        line.regrows |= regrows(stats);
        line.is_direct |= progress.is_direct;
        if let Some((_, next)) = self.calls.from(self.stack(site), progress.position).nth(1) {
            line.is_called_from_another_module |= !next.is_wrapper && next.module != call.module;
            let is_hook = |it: &Function| it.is_thunk && it.may_take_size;
            line.is_called_by_pointer |= is_hook(function)
                || function.is_lambda && self.calls.function(next).is_some_and(is_hook);
        }
        let (mut at, mut inner) = (progress.position, function);
        for users in &mut line.users {
            let Some((next, user)) = self.user(site, at, Some(inner)) else {
                break;
            };
            users.add(user);
            match self.calls.function(user) {
                Some(outer) if outer.file == function.file && !outer.says_work => {
                    (at, inner) = (next, outer)
                }
                _ => break,
            }
        }
    }

    /// Judges the lines at which sites stand now.
    fn learn(&mut self, sites: &[Progress], known: &Learnt) {
        let mut lines = HashMap::<u32, (&Function, Line)>::default();
        for (site, &progress) in sites.iter().enumerate() {
            if let Some(call) = self.call(site, progress.position)
                && let Some(function) = self.calls.function(call).filter(|it| !it.says_work)
                && !self.wrappers.contains_key(&call.line)
            {
                let entry = lines.entry(call.line);
                let (_, line) = entry.or_insert_with(|| (function, Line::default()));
                self.add_to_line(line, site, progress, call, function);
            }
        }
        let mut containers = Vec::new();
        for (id, (function, line)) in lines {
            let is_in_container = self.containers.contains(function.family.as_str());
            let needed = line
                .users_needed(function, is_in_container)
                .unwrap_or(usize::MAX);
            let may_be_helper = line.is_direct && (line.regrows || line.is_bare);
            let is_used = line.is_used_by(needed, false);
            let is_helper = !is_used && line.is_used_by(needed, may_be_helper);
            let is_hook = line.is_hook(function);
            if !(is_used
                || is_helper
                || is_hook
                || !known.is_empty() && known.contains(&key(function)))
            {
                continue;
            }
            let is_busy = line.sites * 2 >= sites.len() && function.may_take_size;
            let is_container =
                function.says_store || function.says_container || function.is_constructor;
            let is_plain =
                !is_container && (is_busy || function.takes_size_first && !function.is_method);
            let is_allocator = function.says_allocate || is_helper || is_hook || is_plain;
            self.wrappers.insert(id, line.is_direct && is_allocator);
            if function.is_method && line.is_direct {
                containers.push(function.family.as_str());
            }
            if !function.is_lambda {
                self.learnt.insert(key(function));
            }
        }
        self.containers.extend(containers);
    }

    /// The address of a call without a line, the call to it, and that one's address.
    fn unknown(&self, site: usize, progress: Progress) -> Option<(u32, Position, u32)> {
        (self.call(site, progress.position)).filter(|call| progress.is_new && !call.has_line)?;
        let (next, _) = self.user(site, progress.position, None)?;
        let address = |at: Position| self.stack(site)[usize::from(at.depth)];
        Some((address(progress.position), next, address(next)))
    }

    fn learn_unknown(&mut self, sites: &[Progress], known: &Learnt) -> HashSet<u32> {
        let mut addresses = HashMap::<u32, Unknown>::default();
        for (site, &progress) in sites.iter().enumerate() {
            if let Some((address, _, caller)) = self.unknown(site, progress) {
                let unknown = addresses.entry(address).or_default();
                unknown.sites += 1;
                unknown.callers.add(caller);
                unknown.sizes.add(self.capture.site_stats()[site].min_size);
            }
        }
        let key = |index: u32| {
            let address = self.capture.sites().addresses()[index as usize];
            let id = &self.capture.modules()[address.module? as usize].build_id;
            (!id.is_empty()).then(|| Wrapper::Address(id.clone(), address.offset))
        };
        // In a comparison both sides must pass the same addresses, so neither learns more.
        addresses.retain(
            |&index, it| match (!known.is_empty()).then(|| key(index)).flatten() {
                Some(key) => known.contains(&key),
                None => it.is_wrapper(sites.len()),
            },
        );
        self.learnt
            .extend(addresses.keys().filter_map(|&index| key(index)));
        addresses.into_keys().collect()
    }

    /// Where a site goes on, if it stands at a wrapper.
    fn step(
        &self,
        site: usize,
        progress: Progress,
        unknown: &HashSet<u32>,
    ) -> Option<(Position, bool)> {
        let call = self.call(site, progress.position)?;
        if let Some(&is_allocator) = self.wrappers.get(&call.line) {
            let (next, _) = self.user(site, progress.position, self.calls.function(call))?;
            let inner = self.calls.from(self.stack(site), progress.position);
            // A container of the standard library may have an engine's allocator.
            let last = inner.take_while(|&(at, _)| at != next).last();
            return Some((
                next,
                is_allocator && last.is_some_and(|(_, it)| !it.is_wrapper || it.is_allocator),
            ));
        }
        let (address, next, _) = self.unknown(site, progress)?;
        unknown.contains(&address).then_some((next, false))
    }
}

/// Moves each site past the wrappers that its stacks show, and those that are `known`.
pub(super) fn pass_wrappers(
    capture: &Capture,
    calls: &Calls,
    sites: &mut [Progress],
    known: &Learnt,
) -> Learnt {
    let mut search = Search {
        capture,
        calls,
        wrappers: HashMap::default(),
        containers: HashSet::default(),
        learnt: Learnt::new(),
    };
    for layer in 0..LAYERS {
        search.learn(sites, known);
        let unknown = match layer < LAYERS_WITHOUT_LINES {
            true => search.learn_unknown(sites, known),
            false => HashSet::default(),
        };
        for (site, progress) in sites.iter_mut().enumerate() {
            let step = search.step(site, *progress, &unknown);
            progress.is_new = step.is_some();
            if let Some(next) = step {
                (progress.position, progress.is_direct) = next;
            }
        }
        if !sites.iter().any(|it| it.is_new) {
            break;
        }
    }
    search.learnt
}
