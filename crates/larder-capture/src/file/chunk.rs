//! Turns an update into chunks, and a chunk back into an update.

use std::io::Write;

use postcard::ser_flavors::Flavor;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Dropped, Error, Sites, Totals, Update, limits};

// The kinds of chunk. A number never changes, and its records only grow at their end.
pub(super) const PROCESS: u32 = 1;
const STATE: u32 = 2;
const CATEGORIES: u32 = 3;
const MODULES: u32 = 4;
const SITES: u32 = 5;
const SITE_STATS: u32 = 6;
const FRAMES: u32 = 7;
const MARKS: u32 = 8;
const WINDOWS: u32 = 9;
const SAMPLES: u32 = 10;
const FAULTS: u32 = 11;
const POOLS: u32 = 12;
const SYMBOLS: u32 = 13;
const DROPPED: u32 = 14;
pub(super) const END: u32 = 15;
const INTERRUPTED: u32 = 16;
const THREADS: u32 = 17;
const AREAS: u32 = 21;
const AREAS_HELD: u32 = 22;
const AREAS_RESIDENT: u32 = 23;
const WATCHED: u32 = 24;
const NAMED_THREADS: u32 = 26;
const THREAD_SITES: u32 = 27;
const CATEGORY_RECORDS: u32 = 30;
const PEAK_CHARGES: u32 = 31;
const SCAN: u32 = 34;
const PEAK: u32 = 18;
const PEAK_SITES: u32 = 19;
const PEAK_CATEGORIES: u32 = 20;

pub(super) const HEAD_LEN: usize = 16;
pub(super) const MAX_PAYLOAD: usize = 64 << 20;
/// Small chunks mean that a file that is cut short loses little.
const USUAL_PAYLOAD: usize = 32 << 10;
const MAX_RECORDS: usize = 4096;
const SITES_PER_BATCH: usize = 512;
/// Only a window may be larger. Records grow in memory, so this bounds what a bad one can cost.
const MAX_RECORD: usize = 1 << 20;

/// The level, the sample interval, whether sites are estimated, and the totals.
type State = (String, u64, bool, Totals);

/// What precedes a chunk's payload.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Head {
    pub(super) kind: u32,
    pub(super) len: u32,
    pub(super) checksum: u32,
}

impl Head {
    /// Its own checksum tells a damaged length from a truncated file. It covers the chunk's
    /// offset too, so that a lost or repeated chunk is noticed.
    fn encode(&self, offset: u64) -> [u8; HEAD_LEN] {
        let mut words = [self.kind, self.len, self.checksum, 0].map(u32::to_le_bytes);
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(&offset.to_le_bytes());
        hasher.update(words[..3].as_flattened());
        words[3] = hasher.finalize().to_le_bytes();
        std::array::from_fn(|index| words[index / 4][index % 4])
    }

    pub(super) fn decode(bytes: &[u8; HEAD_LEN], offset: u64) -> Option<Self> {
        let word = |index: usize| u32::from_le_bytes(bytes.as_chunks().0[index]);
        let head = Self {
            kind: word(0),
            len: word(1),
            checksum: word(2),
        };
        (head.encode(offset) == *bytes).then_some(head)
    }
}

/// Writes `update` at `offset` in a file, and returns the new offset. Whatever a chunk refers to
/// comes before it, so the file is valid wherever it is cut.
pub(super) fn encode(update: &Update, out: impl Write, offset: u64) -> Result<u64, Error> {
    let mut encoder = Encoder { out, offset };
    encoder.list(PROCESS, update.process.as_slice())?;
    if update.interrupted {
        encoder.chunk(INTERRUPTED, &[])?;
    }
    // Before the peaks, so that a cut never leaves one with too small an error.
    encoder.list(THREADS, &update.threads)?;
    if !update.level.is_empty() || update.estimated {
        let state: State = (
            update.level.clone(),
            update.sample_interval,
            update.estimated,
            update.totals,
        );
        encoder.list(STATE, &[state])?;
    }
    if !update.category_totals.is_empty() {
        encoder.list(CATEGORIES, &[&update.category_totals])?;
    }
    encoder.list(CATEGORY_RECORDS, &update.category_records)?;
    if update.dropped != Dropped::default() {
        encoder.list(DROPPED, &[update.dropped])?;
    }
    encoder.list(MODULES, &update.modules)?;
    encoder.list(FRAMES, &update.frames)?;
    encoder.list(MARKS, &update.marks)?;
    encoder.list(WATCHED, update.areas.watched.as_slice())?;
    encoder.list(AREAS, &update.areas.list)?;
    encoder.list(AREAS_HELD, &update.areas.held)?;
    encoder.list(AREAS_RESIDENT, &update.areas.resident)?;
    encoder.list(SAMPLES, &update.samples)?;
    encoder.list(FAULTS, &update.faults)?;
    encoder.list(POOLS, &update.pools)?;
    encoder.list(SYMBOLS, &update.symbols)?;
    for batch in update.sites.batches(SITES_PER_BATCH) {
        encoder.list(SITES, &[batch])?;
    }
    // A site's figures stand for its peak's until this says otherwise.
    encoder.list(PEAK_SITES, &update.at_peak.sites)?;
    encoder.list(SITE_STATS, &update.site_stats)?;
    encoder.list(SCAN, update.scan.as_slice())?;
    encoder.list(NAMED_THREADS, &update.named_threads)?;
    encoder.list(THREAD_SITES, &update.thread_sites)?;
    encoder.list(PEAK_CATEGORIES, &update.at_peak.categories)?;
    encoder.list(PEAK_CHARGES, &update.at_peak.charges)?;
    encoder.list(PEAK, update.at_peak.peak.as_slice())?;
    encoder.list(WINDOWS, &update.windows)?;
    if update.finished {
        encoder.chunk(END, &[])?;
    }
    encoder.out.flush()?;
    Ok(encoder.offset)
}

struct Encoder<W> {
    out: W,
    offset: u64,
}

impl<W: Write> Encoder<W> {
    fn list<T: Serialize>(&mut self, kind: u32, records: &[T]) -> Result<(), Error> {
        let invalid = |error: postcard::Error| Error::Invalid(error.to_string());
        let (mut payload, mut fields, mut count) = (Vec::new(), Vec::new(), 0);
        for (index, record) in records.iter().enumerate() {
            fields.clear();
            postcard::serialize_with_flavor(record, Appender(&mut fields)).map_err(invalid)?;
            if fields.len() > max_record(kind) {
                return Err(Error::Invalid("a record is too large".into()));
            }
            postcard::serialize_with_flavor(&fields.len(), Appender(&mut payload))
                .map_err(invalid)?;
            payload.extend_from_slice(&fields);
            count += 1;
            if payload.len() >= USUAL_PAYLOAD || count == MAX_RECORDS || index + 1 == records.len()
            {
                self.chunk(kind, &payload)?;
                payload.clear();
                count = 0;
            }
        }
        Ok(())
    }

    fn chunk(&mut self, kind: u32, payload: &[u8]) -> Result<(), Error> {
        let end = self.offset + (HEAD_LEN + payload.len()) as u64;
        if end > limits::FILE_BYTES {
            return Err(Error::TooLarge);
        }
        let head = Head {
            kind,
            len: payload.len() as u32,
            checksum: crc32fast::hash(payload),
        };
        self.out.write_all(&head.encode(self.offset))?;
        self.out.write_all(payload)?;
        self.offset = end;
        Ok(())
    }
}

/// Postcard's own vectors call `memmove` for each number, though most are one byte long.
struct Appender<'a>(&'a mut Vec<u8>);

impl Flavor for Appender<'_> {
    type Output = ();

    #[inline]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.0.push(byte);
        Ok(())
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}

fn max_record(kind: u32) -> usize {
    if kind == WINDOWS {
        MAX_PAYLOAD - 2 * USUAL_PAYLOAD
    } else {
        MAX_RECORD
    }
}

/// Reads one chunk; `None` if it is malformed. A kind from a later version gives an empty update.
pub(super) fn decode(kind: u32, payload: &[u8]) -> Option<Update> {
    let mut update = Update::default();
    match kind {
        PROCESS => update.process = Some(single(kind, payload)?),
        STATE => {
            (
                update.level,
                update.sample_interval,
                update.estimated,
                update.totals,
            ) = single::<State>(kind, payload)?;
        }
        CATEGORIES => update.category_totals = single(kind, payload)?,
        CATEGORY_RECORDS => update.category_records = list(kind, payload)?,
        THREADS => update.threads = list(kind, payload)?,
        NAMED_THREADS => update.named_threads = list(kind, payload)?,
        THREAD_SITES => update.thread_sites = list(kind, payload)?,
        DROPPED => update.dropped = single(kind, payload)?,
        MODULES => update.modules = list(kind, payload)?,
        SITES => update.sites = Sites::from_batch(single(kind, payload)?)?,
        SITE_STATS => update.site_stats = list(kind, payload)?,
        PEAK => update.at_peak.peak = Some(single(kind, payload)?),
        PEAK_SITES => update.at_peak.sites = list(kind, payload)?,
        PEAK_CATEGORIES => update.at_peak.categories = list(kind, payload)?,
        PEAK_CHARGES => update.at_peak.charges = list(kind, payload)?,
        FRAMES => update.frames = list(kind, payload)?,
        MARKS => update.marks = list(kind, payload)?,
        WINDOWS => update.windows = list(kind, payload)?,
        SAMPLES => update.samples = list(kind, payload)?,
        AREAS => update.areas.list = list(kind, payload)?,
        AREAS_HELD => update.areas.held = list(kind, payload)?,
        AREAS_RESIDENT => update.areas.resident = list(kind, payload)?,
        WATCHED => update.areas.watched = Some(single(kind, payload)?),
        FAULTS => update.faults = list(kind, payload)?,
        SCAN => update.scan = Some(single(kind, payload)?),
        POOLS => update.pools = list(kind, payload)?,
        SYMBOLS => update.symbols = list(kind, payload)?,
        END => update.finished = true,
        INTERRUPTED => update.interrupted = true,
        _ => {}
    }
    Some(update)
}

/// Reads of one chunk only what naming needs: of sites, their addresses; of figures, nothing.
#[cfg(feature = "symbols")]
pub(super) fn decode_for_naming(
    kind: u32,
    payload: &[u8],
) -> Option<(Update, Vec<crate::Address>)> {
    Some(match kind {
        SITES => (Update::default(), single(kind, payload)?),
        PROCESS | MODULES | AREAS | FAULTS | SYMBOLS => (decode(kind, payload)?, Vec::new()),
        _ => Default::default(),
    })
}

fn single<T: DeserializeOwned>(kind: u32, payload: &[u8]) -> Option<T> {
    let (record, len) = first(kind, payload)?;
    (len == payload.len()).then_some(record)
}

fn list<T: DeserializeOwned>(kind: u32, mut payload: &[u8]) -> Option<Vec<T>> {
    let mut records = Vec::new();
    while !payload.is_empty() && records.len() < MAX_RECORDS {
        let (record, len) = first(kind, payload)?;
        records.push(record);
        payload = &payload[len..];
    }
    payload.is_empty().then_some(records)
}

/// The payload's first record, and its length. Fields from a later version are passed over.
fn first<T: DeserializeOwned>(kind: u32, payload: &[u8]) -> Option<(T, usize)> {
    let (fields, rest) = postcard::take_from_bytes::<&[u8]>(payload).ok()?;
    if fields.len() > max_record(kind) {
        return None;
    }
    // Older records end before their later fields. A zero reads as an empty one.
    let fields = match kind {
        FAULTS | POOLS => &[fields, &[0, 0]].concat(),
        WINDOWS => &[fields, &[0; 4]].concat(),
        FRAMES => &[fields, &[0; 13]].concat(),
        SITE_STATS | PROCESS => &[fields, &[0; 4]].concat(),
        SAMPLES => &[fields, &[0; 9]].concat(),
        SCAN => &[fields, &[0]].concat(),
        _ => fields,
    };
    let (record, _) = postcard::take_from_bytes(fields).ok()?;
    Some((record, payload.len() - rest.len()))
}
