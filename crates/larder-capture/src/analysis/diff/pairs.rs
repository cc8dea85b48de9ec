//! Matches the callers of two captures, which may be of different builds.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;

use crate::analysis::wrappers::file_name;
use crate::analysis::{Analysis, stack};
use crate::{Location, names};

/// A closure is compared with this many of the other build's, before and after its place.
const NEIGHBOURS: usize = 64;
/// How many calls beyond a closure help to recognise it.
const OUTER_CALLS: usize = 3;

/// One caller's sites on each side, the weightiest first.
pub(super) type Pair = [Vec<u32>; 2];

/// What stays the same from build to build.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Identity<'a> {
    /// Within one build.
    Line(Option<&'a str>, Option<&'a str>, Option<u32>),
    Address(&'a [u8], &'a str, u64),
    /// With its file, if several have a function of its name.
    Function(&'a str, Option<&'a str>),
    /// Unnamed code in a module that has been rebuilt.
    Module(&'a str),
    Unknown,
}

/// A caller on one side.
struct Caller<'a> {
    side: usize,
    sites: Vec<u32>,
    identity: Identity<'a>,
    file: &'a str,
    line: Option<u32>,
    path: String,
    /// Its name says too little to tell it from others: it is a closure, or has lost its path.
    is_ambiguous: bool,
}

/// What is left of a file's path without the folder of the checkout, which builds need not share.
fn inside_project(file: &str) -> &str {
    let short = names::file(file);
    short
        .split_once(['/', '\\'])
        .map_or(short, |(_, rest)| rest)
}

impl<'a> Caller<'a> {
    fn new(
        sides: [&'a Analysis<'a>; 2],
        side: usize,
        sites: Vec<u32>,
        other_builds: &HashSet<&[u8]>,
    ) -> Self {
        let mut this = Self {
            side,
            sites,
            identity: Identity::Unknown,
            file: "",
            line: None,
            path: String::new(),
            is_ambiguous: false,
        };
        let (capture, site) = (sides[side].capture, this.sites[0]);
        let Some((address, inlined)) = sides[side].callers.address(capture, site) else {
            return this;
        };
        let module = stack::module_path(capture.modules(), address).map_or("", file_name);
        let build = (address.module).map_or(&[][..], |id| &capture.modules()[id as usize].build_id);
        let is_same_build = std::ptr::eq(sides[0].capture, sides[1].capture)
            || !build.is_empty() && other_builds.contains(&build);
        let locations = capture.locations(address);
        this.identity = match locations.get(inlined) {
            Some(Location {
                function,
                file,
                line,
            }) if function.is_some() || file.is_some() => {
                let name = function.as_deref().unwrap_or_default();
                (this.file, this.line) = (file.as_deref().unwrap_or_default(), *line);
                if is_same_build {
                    Identity::Line(function.as_deref(), file.as_deref(), *line)
                } else {
                    this.path = names::function_path(name);
                    let is_bare = inlined + 1 < locations.len()
                        && !this.path.contains("::")
                        && !name.ends_with(')');
                    this.is_ambiguous = line.is_some()
                        && (names::is_anonymous(&this.path)
                            || is_bare && !this.file.ends_with(".c"));
                    Identity::Function(name, None)
                }
            }
            _ if is_same_build => Identity::Address(build, module, address.offset),
            _ => Identity::Module(module),
        };
        this
    }

    /// What it has in common with its namesakes, whether it is inlined or not.
    fn short_name(&self) -> (&'a str, String) {
        (inside_project(self.file), last_part(&self.path).to_owned())
    }
}

fn last_part(path: &str) -> &str {
    match names::is_anonymous(path) {
        true => "closure",
        false => path.rsplit("::").next().unwrap_or_default(),
    }
}

/// One line of an ambiguous caller, with all else that may help to recognise it.
struct Namesake {
    sites: Vec<u32>,
    line: u32,
    path: String,
    size: u64,
    outer: Vec<String>,
}

fn namesakes(analysis: &Analysis, side: usize, callers: &[Caller]) -> Vec<Namesake> {
    let mut lines = BTreeMap::<_, Namesake>::new();
    for caller in callers.iter().filter(|it| it.side == side) {
        let first = || {
            let (frames, index) = analysis.stack(caller.sites[0]);
            let outer = frames[index..].iter().skip(1).filter(|it| it.is_users());
            let name =
                |it: &crate::StackFrame| last_part(&names::function_path(&it.name())).to_owned();
            Namesake {
                sites: Vec::new(),
                line: caller.line.unwrap_or(0),
                path: caller.path.clone(),
                size: analysis.capture.site_stats()[caller.sites[0] as usize].min_size,
                outer: outer.take(OUTER_CALLS).map(name).collect(),
            }
        };
        let namesake = lines
            .entry((caller.file, caller.line))
            .or_insert_with(first);
        namesake.sites.extend(&caller.sites);
    }
    lines.into_values().collect()
}

/// Pairs the lines of one file that share a name, the most alike first.
fn align([mut before, mut after]: [Vec<Namesake>; 2], pairs: &mut Vec<Pair>) {
    let mut candidates = Vec::new();
    for (i, old) in before.iter().enumerate() {
        for (j, new) in
            (after.iter().enumerate().take(i + NEIGHBOURS)).skip(i.saturating_sub(NEIGHBOURS))
        {
            let has_paths = old.path.contains("::") && new.path.contains("::");
            let differences = u8::from(old.outer != new.outer) + u8::from(old.size != new.size);
            let scope = |path| str::rsplit_once(path, "::{").map_or(path, |(scope, _)| scope);
            if if has_paths {
                scope(&old.path) == scope(&new.path)
            } else {
                differences < 2
            } {
                // An edit moves lines, but seldom changes their order.
                let moved = i
                    .abs_diff(j)
                    .min((before.len() - i).abs_diff(after.len() - j));
                candidates.push((differences, moved, old.line.abs_diff(new.line), i, j));
            }
        }
    }
    candidates.sort_unstable();
    for (.., i, j) in candidates {
        if !before[i].sites.is_empty() && !after[j].sites.is_empty() {
            pairs.push([&mut before[i], &mut after[j]].map(|it| std::mem::take(&mut it.sites)));
        }
    }
    pairs.extend(before.into_iter().map(|gone| [gone.sites, Vec::new()]));
    pairs.extend(after.into_iter().map(|new| [Vec::new(), new.sites]));
}

/// Pairs the callers of these weighted sites. Also says whether some code had no names to match by.
pub(super) fn pairs<'a>(sides: [&'a Analysis<'a>; 2], weights: [Vec<f64>; 2]) -> (Vec<Pair>, bool) {
    let mut callers = Vec::new();
    for (side, weights) in weights.into_iter().enumerate() {
        let builds = sides[1 - side].capture.modules().iter();
        let builds = HashSet::from_iter(builds.map(|it| &it.build_id[..]));
        let groups = sides[side].callers.rank((0..).zip(weights));
        callers.extend(
            groups
                .into_iter()
                .map(|it| Caller::new(sides, side, it.sites, &builds)),
        );
    }
    let ambiguous = BTreeSet::from_iter(
        callers
            .iter()
            .filter(|it| it.is_ambiguous)
            .map(Caller::short_name),
    );
    let (mut files, mut in_several_files) = (BTreeMap::new(), BTreeSet::new());
    for caller in &callers {
        if *files
            .entry((caller.side, caller.identity))
            .or_insert(caller.file)
            != caller.file
        {
            in_several_files.insert(caller.identity);
        }
    }

    let (mut known, mut by_name) = (
        BTreeMap::<_, Pair>::new(),
        BTreeMap::<_, Vec<Caller>>::new(),
    );
    for mut caller in callers {
        let category = sides[caller.side].category_name(caller.sites[0]);
        if let Identity::Function(name, _) = caller.identity {
            if ambiguous.contains(&caller.short_name()) {
                by_name
                    .entry((category, caller.short_name()))
                    .or_default()
                    .push(caller);
                continue;
            }
            if in_several_files.contains(&caller.identity) {
                caller.identity = Identity::Function(name, Some(inside_project(caller.file)));
            }
        }
        known.entry((category, caller.identity)).or_default()[caller.side].extend(caller.sites);
    }
    let lacks_names = known
        .keys()
        .any(|(_, it)| matches!(it, Identity::Module(_)));
    let mut pairs = Vec::from_iter(known.into_values());
    for callers in by_name.values() {
        align(
            [0, 1].map(|side| namesakes(sides[side], side, callers)),
            &mut pairs,
        );
    }
    pairs.retain(|pair| pair.iter().any(|sites| !sites.is_empty()));
    (pairs, lacks_names)
}
