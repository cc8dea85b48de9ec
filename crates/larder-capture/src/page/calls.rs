//! The listed stacks as one tree, in which each call and each text is held once.

use foldhash::HashMap;
use serde::Serialize;

use crate::analysis::stack;
use crate::analysis::wrappers::{Names, file_name};
use crate::{Analysis, StackFrame};

/// The texts of its name and its place, then 1 if it was inlined, and 1 if it is a standard library's
/// or an allocator's, and then the text of its place in short.
type Call = [u32; 5];

#[derive(Default, Serialize)]
pub(super) struct Tree {
    texts: Vec<String>,
    calls: Vec<Call>,
    /// By node, the node that called it, or -1.
    node_parents: Vec<i32>,
    node_calls: Vec<u32>,
}

/// The nodes at which a stack reaches its real caller, and at which it ends.
#[derive(Clone, Copy)]
pub(super) struct Ends {
    pub(super) caller: i32,
    pub(super) innermost: i32,
}

pub(super) struct Builder<'a> {
    analysis: &'a Analysis<'a>,
    pub(super) tree: Tree,
    texts: HashMap<String, u32>,
    /// By address index, its first call and its frames, innermost first.
    addresses: HashMap<u32, (u32, Vec<StackFrame>)>,
    nodes: HashMap<(i32, u32), i32>,
    /// By the top of a stack, which many share, how many of its calls are Larder's.
    own_counts: HashMap<&'a [u32], usize>,
    /// The calls that stand for something else, by their words.
    stand_ins: HashMap<&'static str, u32>,
}

const ROOT: i32 = -1;

/// The file and line, or the module: in full, and in short.
fn places(frame: &StackFrame) -> [String; 2] {
    let module = frame.module.as_deref().unwrap_or_default();
    let forms = [
        (&frame.file, module),
        (&frame.short_file, file_name(module)),
    ];
    forms.map(|(file, module)| match (file, frame.line) {
        (Some(file), Some(line)) => format!("{file}:{line}"),
        (Some(file), None) => file.clone(),
        (None, _) => module.to_owned(),
    })
}

impl<'a> Builder<'a> {
    pub(super) fn new(analysis: &'a Analysis<'a>) -> Self {
        Self {
            analysis,
            tree: Tree::default(),
            texts: HashMap::default(),
            addresses: HashMap::default(),
            nodes: HashMap::default(),
            own_counts: HashMap::default(),
            stand_ins: HashMap::default(),
        }
    }

    pub(super) fn node_count(&self) -> usize {
        self.tree.node_calls.len()
    }

    fn text(&mut self, text: String) -> u32 {
        *self.texts.entry(text).or_insert_with_key(|text| {
            self.tree.texts.push(text.clone());
            self.tree.texts.len() as u32 - 1
        })
    }

    fn add_call(&mut self, name: String, places: [String; 2], inlined: bool, library: bool) -> u32 {
        let (name, [place, short]) = (self.text(name), places.map(|it| self.text(it)));
        self.tree
            .calls
            .push([name, place, inlined.into(), library.into(), short]);
        self.tree.calls.len() as u32 - 1
    }

    /// The calls at an address, innermost first.
    fn calls_at(&mut self, index: u32) -> std::ops::Range<u32> {
        if !self.addresses.contains_key(&index) {
            let (capture, first) = (self.analysis.capture, self.tree.calls.len() as u32);
            let address = std::iter::once(capture.sites().addresses()[index as usize]);
            let frames = stack::expand(capture.modules(), address, |it| capture.locations(it));
            for frame in &frames {
                let (function, file) = (frame.function.as_deref(), frame.file.as_deref());
                let library = Names::new(function, file, frame.module.as_deref()).is_wrapper();
                self.add_call(frame.name(), places(frame), frame.inlined, library);
            }
            self.addresses.insert(index, (first, frames));
        }
        let (first, frames) = &self.addresses[&index];
        *first..first + frames.len() as u32
    }

    fn node(&mut self, parent: i32, call: u32) -> i32 {
        *self.nodes.entry((parent, call)).or_insert_with(|| {
            self.tree.node_parents.push(parent);
            self.tree.node_calls.push(call);
            self.tree.node_calls.len() as i32 - 1
        })
    }

    /// A stack of one call, that only says something.
    pub(super) fn stand_in(&mut self, words: &'static str) -> Ends {
        let known = self.stand_ins.get(words).copied();
        let call =
            known.unwrap_or_else(|| self.add_call(words.into(), Default::default(), false, false));
        self.stand_ins.insert(words, call);
        let node = self.node(ROOT, call);
        Ends {
            caller: node,
            innermost: node,
        }
    }

    fn position(&self, site: u32) -> Option<(&'a [u32], usize, usize)> {
        let capture = self.analysis.capture;
        let (depth, inlined) = self.analysis.callers.position(capture, site)?;
        Some((
            capture.sites().at(site as usize).address_indices(),
            depth,
            inlined,
        ))
    }

    fn own_count(&mut self, top: &'a [u32]) -> usize {
        *self.own_counts.entry(top).or_insert_with(|| {
            let frames = top.iter().flat_map(|index| &self.addresses[index].1);
            stack::own_count(&Vec::from_iter(frames.cloned()))
        })
    }

    /// A site's stack, without Larder's own frames.
    pub(super) fn stack(&mut self, site: u32) -> Ends {
        let Some((addresses, depth, inlined)) = self.position(site) else {
            return self.stand_in("(no stack was recorded)");
        };
        let calls = Vec::from_iter(addresses.iter().flat_map(|&index| self.calls_at(index)));
        let calls_before = addresses[..depth]
            .iter()
            .map(|it| self.addresses[it].1.len());
        let caller = calls_before.sum::<usize>() + inlined;
        let own = self.own_count(&addresses[..=depth]).min(caller);

        let mut descend = |from, calls: &[u32]| {
            (calls.iter().rev()).fold(from, |node, &call| self.node(node, call))
        };
        let caller_node = descend(ROOT, &calls[caller..]);
        Ends {
            caller: caller_node,
            innermost: descend(caller_node, &calls[own..caller]),
        }
    }

    /// Only a site's real caller, for the stacks that there is no room for.
    pub(super) fn caller_alone(&mut self, site: u32) -> Ends {
        let Some((addresses, depth, inlined)) = self.position(site) else {
            return self.stack(site);
        };
        let call = self.calls_at(addresses[depth]).start + inlined as u32;
        let parent = self.stand_in("(stacks left out)").caller;
        let node = self.node(parent, call);
        Ends {
            caller: node,
            innermost: node,
        }
    }
}
