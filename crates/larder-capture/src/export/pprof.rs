//! The sites of a capture as a pprof heap profile.

use std::io::{self, BufWriter, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use foldhash::HashMap;
use prost::Message;

use super::Extent;
use super::profile::{Function, Label, Line, Location, Mapping, Profile, Sample, ValueType};
use crate::analysis::live;
use crate::analysis::stack;
use crate::analysis::wrappers::file_name;
use crate::{Address, Analysis, Capture, Counts};

/// The names that Go's heap profiles use, which viewers know.
const SAMPLE_TYPES: [(&str, &str); 4] = [
    ("alloc_objects", "count"),
    ("alloc_space", "bytes"),
    ("inuse_objects", "count"),
    ("inuse_space", "bytes"),
];

fn signed(figure: u64) -> i64 {
    figure.try_into().unwrap_or(i64::MAX)
}

/// All of a profile but its samples, with each entry made once.
struct Tables<'a> {
    capture: &'a Capture,
    profile: Profile,
    strings: HashMap<String, i64>,
    functions: HashMap<(i64, i64), u64>,
    /// By address index, and by how many of the calls inlined there are left out.
    locations: HashMap<(u32, usize), u64>,
    stackless_location: Option<u64>,
}

impl<'a> Tables<'a> {
    fn new(capture: &'a Capture) -> Self {
        let mut tables = Self {
            capture,
            profile: Profile::default(),
            strings: HashMap::default(),
            functions: HashMap::default(),
            locations: HashMap::default(),
            stackless_location: None,
        };
        tables.string("");
        for (id, module) in (1..).zip(capture.modules()) {
            let build_id = String::from_iter(module.build_id.iter().map(|it| format!("{it:02x}")));
            let mapping = Mapping {
                id,
                file: tables.string(&module.path),
                build_id: tables.string(&build_id),
                // Every address gets a name here, so pprof need not look for the binaries.
                has_functions: true,
                ..Mapping::default()
            };
            tables.profile.mappings.push(mapping);
        }
        tables
    }

    fn string(&mut self, text: &str) -> i64 {
        if let Some(&index) = self.strings.get(text) {
            return index;
        }
        let index = self.profile.strings.len() as i64;
        self.profile.strings.push(text.to_owned());
        self.strings.insert(text.to_owned(), index);
        index
    }

    fn value_type(&mut self, (name, unit): (&str, &str)) -> ValueType {
        let (name, unit) = (self.string(name), self.string(unit));
        ValueType { name, unit }
    }

    fn line(&mut self, function: &str, file: Option<&str>, line: Option<u32>) -> Line {
        let (name, file) = (self.string(function), self.string(file.unwrap_or_default()));
        let functions = &mut self.profile.functions;
        let function_id = *self.functions.entry((name, file)).or_insert_with(|| {
            let id = functions.len() as u64 + 1;
            functions.push(Function { id, name, file });
            id
        });
        let line = line.map_or(0, i64::from);
        Line { function_id, line }
    }

    fn add_location(&mut self, address: Address, lines: Vec<Line>) -> u64 {
        let id = self.profile.locations.len() as u64 + 1;
        self.profile.locations.push(Location {
            id,
            mapping_id: address.module.map_or(0, |it| u64::from(it) + 1),
            address: address.offset,
            lines,
        });
        id
    }

    fn location(&mut self, index: u32, skipped: usize) -> u64 {
        if let Some(&id) = self.locations.get(&(index, skipped)) {
            return id;
        }
        let capture = self.capture;
        let address = capture.sites().addresses()[index as usize];
        let calls = stack::expand(capture.modules(), [address].into_iter(), |it| {
            capture.locations(it)
        });
        if let Some(module) = address.module {
            let mapping = &mut self.profile.mappings[module as usize];
            mapping.memory_limit = mapping.memory_limit.max(address.offset.saturating_add(1));
            mapping.has_files |= calls.iter().any(|it| it.file.is_some());
            mapping.has_lines |= calls.iter().any(|it| it.line.is_some());
            mapping.has_inlined_calls |= calls.len() > 1;
        }
        let calls = calls.iter().skip(skipped);
        let lines =
            Vec::from_iter(calls.map(|it| self.line(&it.name(), it.file.as_deref(), it.line)));
        let id = self.add_location(address, lines);
        self.locations.insert((index, skipped), id);
        id
    }

    fn stack(&mut self, analysis: &Analysis, site: u32) -> Vec<u64> {
        let Some((depth, inlined)) = analysis.callers.position(self.capture, site) else {
            let id = self.stackless_location.unwrap_or_else(|| {
                let line = self.line("(no stack was recorded)", None, None);
                self.add_location(Address::default(), vec![line])
            });
            return vec![*self.stackless_location.insert(id)];
        };
        let calls = &self.capture.sites().at(site as usize).address_indices()[depth..];
        let skipped = [inlined].into_iter().chain(std::iter::repeat(0));
        Vec::from_iter(
            (calls.iter().zip(skipped)).map(|(&call, skipped)| self.location(call, skipped)),
        )
    }

    fn finish(mut self, analysis: &Analysis) -> Profile {
        let capture = self.capture;
        self.profile.sample_types = SAMPLE_TYPES.map(|it| self.value_type(it)).into();
        // What is in use at the end is next to nothing for a program that tidies up.
        self.profile.default_sample_type = self.string("alloc_space");
        self.profile.period_type = Some(self.value_type(("space", "bytes")));
        self.profile.period = match capture.is_estimated() {
            true => signed(capture.sample_interval()),
            false => 1,
        };
        self.profile.duration_ns = signed(capture.totals().time_us.saturating_mul(1000));
        for warning in analysis.warnings() {
            let comment = self.string(&format!("warning: {warning}"));
            self.profile.comments.push(comment);
        }
        if let Some(process) = capture.process() {
            self.profile.time_ns = signed(process.started_at.saturating_mul(1_000_000_000));
            // pprof takes the first mapping for the program, which may have run by way of a link.
            let program = process.command.first().map(|it| file_name(it));
            self.profile.mappings.sort_by_key(|mapping| {
                let name = file_name(&capture.modules()[mapping.id as usize - 1].path);
                (Some(name) != program, name.contains(".so"))
            });
        }
        self.profile
    }
}

/// By site, the figures of `SAMPLE_TYPES`. What is in use is that at the extent's end.
fn values(analysis: &Analysis, extent: Extent) -> Vec<[u64; 4]> {
    let capture = analysis.capture;
    let with_live = |[objects, space]: [u64; 2], live: &Counts| {
        [objects, space, live.live_blocks(), live.live_bytes()]
    };
    let (Extent::Selection, Some(last)) = (extent, analysis.selection.ranges().last()) else {
        let all = capture.site_stats().iter().map(|it| &it.counts);
        return Vec::from_iter(all.map(|it| with_live([it.allocations, it.allocated_bytes], it)));
    };
    let next = (capture.windows()).partition_point(|it| it.frames.start < last.end);
    let (activity, live) = (analysis.activity(), live::sites_before(capture, next));
    Vec::from_iter(activity.iter().zip(&live).map(|(activity, live)| {
        let allocated = [activity.allocations, activity.bytes];
        with_live(allocated.map(|it| it.round() as u64), live)
    }))
}

pub(super) fn write(analysis: &Analysis, extent: Extent, out: impl Write) -> io::Result<()> {
    let mut out = BufWriter::new(GzEncoder::new(out, Compression::fast()));
    let mut tables = Tables::new(analysis.capture);
    let key = tables.string("category");
    for (site, values) in (0..).zip(values(analysis, extent)) {
        if values == [0; 4] {
            continue;
        }
        let text = tables.string(analysis.category_name(site));
        // One at a time, as there can be millions.
        let part = Profile {
            samples: vec![Sample {
                location_ids: tables.stack(analysis, site),
                values: values.map(signed).into(),
                labels: vec![Label { key, text }],
            }],
            ..Profile::default()
        };
        out.write_all(&part.encode_to_vec())?;
    }
    out.write_all(&tables.finish(analysis).encode_to_vec())?;
    out.into_inner()?.finish()?.flush()
}
