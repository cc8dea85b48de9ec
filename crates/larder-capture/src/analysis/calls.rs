//! What is known of each call in a capture's stacks, worked out once for each address.

use foldhash::HashMap;

use super::function::Function;
use super::stack;
use super::wrappers::{self, Names};
use crate::{Address, Capture, Location};

/// One call in a stack: the depth of its address, and which of the calls inlined there it is.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Position {
    pub(super) depth: u8,
    pub(super) inlined: u8,
}

#[derive(Clone, Copy)]
pub(super) struct Call {
    /// An index into [`Calls::functions`], if it has a name.
    pub(super) function: Option<u32>,
    /// Equal for calls that are one caller.
    pub(super) place: u32,
    /// Like `place`, but the same for all instances of a template.
    pub(super) line: u32,
    pub(super) module: Option<u32>,
    pub(super) has_line: bool,
    pub(super) is_inlined: bool,
    pub(super) is_larders: bool,
    /// By its name, or by the user's word.
    pub(super) is_wrapper: bool,
    /// The user has said that it is no wrapper.
    pub(super) is_kept: bool,
    /// It is `malloc` or the like.
    pub(super) is_allocator: bool,
}

/// An inlined function has many addresses, and so is known by its name and line.
#[derive(PartialEq, Eq, Hash)]
enum Place<'a> {
    Named(Option<u32>, Option<&'a str>, Option<&'a str>, Option<u32>),
    Line(u32, Option<u32>),
    Unnamed(Address),
}

pub(super) struct Calls {
    calls: Vec<Call>,
    /// By address index, where its calls start. One more entry ends the last.
    starts: Vec<usize>,
    pub(super) functions: Vec<Function>,
}

impl Calls {
    pub(super) fn of(capture: &Capture) -> Self {
        let (mut calls, mut starts, mut functions) = (Vec::new(), vec![0], Vec::new());
        let (mut places, mut by_name, mut by_path) =
            <(HashMap<_, _>, HashMap<_, _>, HashMap<_, _>)>::default();
        let mut id_of = |place| {
            let next = places.len() as u32;
            *places.entry(place).or_insert(next)
        };
        static UNKNOWN: [Location; 1] = [Location {
            function: None,
            file: None,
            line: None,
        }];
        for &address in capture.sites().addresses() {
            let module = stack::module_path(capture.modules(), address);
            let locations = match capture.locations(address) {
                [] => &UNKNOWN,
                known => known,
            };
            for (index, location) in locations.iter().enumerate() {
                let (name, file) = (location.function.as_deref(), location.file.as_deref());
                let function = name.map(|name| {
                    *by_name
                        .entry((name, file, location.line))
                        .or_insert_with(|| {
                            let function = Function::new(name, file);
                            // Nothing but its line tells one lambda from another.
                            let line = location.line.filter(|_| function.is_lambda);
                            *by_path
                                .entry((function.path.clone(), file, line))
                                .or_insert_with(|| {
                                    functions.push(function);
                                    functions.len() as u32 - 1
                                })
                        })
                });
                let place = id_of(match name.or(file) {
                    Some(_) => Place::Named(address.module, name, file, location.line),
                    None => Place::Unnamed(address),
                });
                let names = Names::of(location, module);
                let path = function.map(|id| functions[id as usize].path.as_str());
                let said = wrappers::users_word(&capture.wrappers, path, file, module);
                calls.push(Call {
                    function,
                    place,
                    line: function.map_or(place, |it| id_of(Place::Line(it, location.line))),
                    module: address.module,
                    has_line: location.line.is_some(),
                    is_inlined: index + 1 < locations.len(),
                    is_larders: names.is_larders(),
                    is_wrapper: names.is_larders() || said.unwrap_or_else(|| names.is_wrapper()),
                    is_kept: said == Some(false),
                    is_allocator: names.is_allocator(),
                });
            }
            starts.push(calls.len());
        }
        Self {
            calls,
            starts,
            functions,
        }
    }

    pub(super) fn function(&self, call: &Call) -> Option<&Function> {
        call.function.map(|id| &self.functions[id as usize])
    }

    /// The calls of a stack of address indices, outwards from `start`.
    pub(super) fn from<'a>(
        &'a self,
        stack: &'a [u32],
        start: Position,
    ) -> impl Iterator<Item = (Position, &'a Call)> {
        let addresses = (0..=u8::MAX).zip(stack).skip(start.depth.into());
        let calls = addresses.flat_map(|(depth, &index)| {
            let calls = &self.calls[self.starts[index as usize]..self.starts[index as usize + 1]];
            (0..=u8::MAX)
                .zip(calls)
                .map(move |(inlined, call)| (Position { depth, inlined }, call))
        });
        calls.skip(start.inlined.into())
    }
}
