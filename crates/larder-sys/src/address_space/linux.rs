//! Reads the process's regions from `/proc`.
//!
//! Where pages can be scanned a few at a time, only `maps` is read. `smaps` walks the page tables of
//! a whole mapping while the program's own calls to map memory wait, so only older kernels read it.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Seek};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::ptr;
use std::rc::Rc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::{Content, Region};
use crate::keeping_errno;
use crate::residency::Probe;
use crate::sandbox::unless_filtered;
pub(crate) use crate::system::mappings::own;
pub use crate::system::mappings::watch;
use crate::unix::mapping::page_size;

/// An inaccessible mapping of up to this size, just below a writable one, is a stack's guard.
const LARGEST_GUARD: usize = 64 << 10;
/// More than lies between a thread's list of robust mutexes and the end of its descriptor.
pub(crate) const DESCRIPTOR_BYTES: usize = 2048;

/// The descriptors of Larder's threads. The C library keeps the stack of one that has ended for reuse.
static OWN_STACKS: [AtomicUsize; 8] = [const { AtomicUsize::new(0) }; _];
const IS_RUNNING: usize = 1;

/// Says that one of Larder's threads has this descriptor, so that its stack is not the program's.
pub(crate) fn note_own_stack(descriptor: usize) {
    let claim = |is_free: &dyn Fn(usize) -> bool| {
        let running = |old| is_free(old).then_some(descriptor | IS_RUNNING);
        (OWN_STACKS.iter()).any(|it| it.try_update(Relaxed, Relaxed, running).is_ok())
    };
    if !claim(&|old| old & !IS_RUNNING == descriptor || old == 0) {
        claim(&|old| old & IS_RUNNING == 0);
    }
}

/// Runs the work of one of those threads.
pub(crate) fn on_own_stack(work: impl FnOnce()) {
    let descriptor = crate::thread::id();
    note_own_stack(descriptor);
    work();
    for place in &OWN_STACKS {
        _ = place.compare_exchange(descriptor | IS_RUNNING, descriptor, Relaxed, Relaxed);
    }
}

/// A forked child has none of those threads.
pub(crate) fn note_end_of_own_threads() {
    (OWN_STACKS.iter()).for_each(|it| _ = it.fetch_and(!IS_RUNNING, Relaxed));
}

fn stack_content(range: Range<usize>, has_thread: bool) -> Content {
    let mut own = OWN_STACKS.iter().map(|it| it.load(Relaxed));
    let is_threads = own.any(|it| range.contains(&it) && (it & IS_RUNNING != 0 || !has_thread));
    match is_threads || (!has_thread && crate::spare_stack::begins_at(range.start)) {
        true => Content::LardersStack,
        false => Content::Stack,
    }
}

/// One line of `maps`.
struct Mapping {
    region: Region,
    access: [u8; 3],
    offset: u64,
    inode: u64,
}

impl Mapping {
    fn parse(line: &[u8]) -> Option<Self> {
        let mut fields = line.splitn(6, |&byte| byte == b' ');
        let mut next = || str::from_utf8(fields.next()?).ok();
        let (start, end) = next()?.split_once('-')?;
        let [start, end] = [start, end].map(|it| usize::from_str_radix(it, 16).ok());
        let access = *next()?.as_bytes().first_chunk()?;
        let offset = u64::from_str_radix(next()?, 16).ok()?;
        let inode = next().and_then(|_device| next())?.parse().ok()?;
        let path = String::from_utf8_lossy(fields.next().unwrap_or_default().trim_ascii());
        let is_shared_memory = ["/dev/zero", "/memfd:", "/SYSV", "/anon_hugepage"];
        let content = match &*path {
            "[stack]" => Content::Stack,
            "[vdso]" => Content::Code,
            _ if is_shared_memory.iter().any(|it| path.starts_with(it)) => Content::Memory,
            _ if path.starts_with('[') || path.is_empty() => Content::Memory,
            _ => Content::File,
        };
        let region = Region {
            range: start?..end?,
            content,
            path: path.strip_suffix(" (deleted)").unwrap_or(&path).into(),
            resident: None,
        };
        Some(Self {
            region,
            access,
            offset,
            inode,
        })
    }

    fn is_plain_memory(&self) -> bool {
        self.region.content == Content::Memory && self.inode == 0
    }

    /// Takes the part below `end` off. The kernel merges mappings that are alike.
    fn take_below(&mut self, end: usize, content: Content, path: Rc<str>) -> Region {
        let range = self.region.range.start..end.min(self.region.range.end);
        self.region.range.start = range.end;
        let resident = self.region.resident.take();
        Region {
            range,
            content,
            path,
            resident: resident.filter(|_| self.region.range.is_empty()),
        }
    }
}

/// What many readings share.
pub struct Reader {
    /// Kept open, since `chroot` hides it.
    file: Option<File>,
    /// By a module's start and inode: the addresses of its variables.
    variables: HashMap<(usize, u64), Option<Range<usize>>>,
}

/// The process's own files are empty once its main thread has ended.
fn open(name: &str) -> Option<File> {
    let open = |folder| File::open(format!("/proc/{folder}/{name}"));
    open("thread-self").or_else(|_| open("self")).ok()
}

fn open_list(probe: &Probe) -> Option<File> {
    open(if probe.is_exact() { "maps" } else { "smaps" })
}

impl Reader {
    pub fn new() -> Self {
        Self {
            file: None,
            variables: HashMap::new(),
        }
    }

    /// For a thread that has a descriptor table of its own.
    pub fn keep_open(&mut self, probe: &Probe) {
        self.file = open_list(probe);
    }

    fn mappings(&self, probe: &Probe) -> Option<Vec<Mapping>> {
        let opened = self.file.is_none().then(|| open_list(probe)).flatten();
        let mut file = self.file.as_ref().or(opened.as_ref())?;
        file.rewind().ok()?;
        let (mut lines, mut line, mut all) =
            (BufReader::new(file), Vec::new(), Vec::<Mapping>::new());
        while lines.read_until(b'\n', &mut line).ok()? > 0 {
            if let (Some(figure), Some(last)) = (line.strip_prefix(b"Rss:"), all.last_mut()) {
                let figure = str::from_utf8(figure).ok()?.split_whitespace().next()?;
                last.region.resident = Some(figure.parse::<usize>().ok()? << 10);
            } else if !line[0].is_ascii_uppercase() {
                let mapping = Mapping::parse(line.trim_ascii_end())?;
                // One that has changed since an earlier line comes again.
                let start = mapping.region.range.start;
                all.truncate(all.partition_point(|it| it.region.range.start < start));
                if let Some(last) = all.last_mut().filter(|it| it.region.range.end > start) {
                    (last.region.range.end, last.region.resident) = (start, None);
                }
                all.push(mapping);
            }
            line.clear();
        }
        Some(all).filter(|all| !all.is_empty())
    }

    /// All that is mapped, in order of address.
    pub fn regions(&mut self, probe: &Probe) -> Option<Vec<Region>> {
        let mut mappings = self.mappings(probe)?;
        let mut modules = self.modules(&mappings).into_iter().peekable();
        let mut tops = stack_tops().into_iter().peekable();
        let (mut regions, mut guard_end) = (Vec::new(), 0);
        for mapping in &mut mappings {
            let whole = mapping.region.range.clone();
            while modules.next_if(|it| it.0.end <= whole.start).is_some() {}
            while tops.next_if(|&top| top < whole.start).is_some() {}
            if let Some((module, variables, path)) =
                modules.peek().filter(|it| it.0.contains(&whole.start))
            {
                let is_data = variables.contains(&whole.start) || mapping.access[1] == b'w';
                let content = if is_data {
                    Content::Data
                } else {
                    Content::Code
                };
                regions.push(mapping.take_below(module.end, content, path.clone()));
            } else if mapping.is_plain_memory() && mapping.access[1] == b'w' {
                // A thread that has ended still has its guard, and one with no guard still has its top.
                let mut is_guarded = guard_end == whole.start;
                while let Some(top) = tops.next_if(|&top| top < whole.end) {
                    let end = (top + DESCRIPTOR_BYTES).next_multiple_of(page_size());
                    let content = stack_content(mapping.region.range.start..end, true);
                    regions.push(mapping.take_below(end, content, "".into()));
                    is_guarded = false;
                }
                if is_guarded {
                    mapping.region.content = stack_content(whole.clone(), false);
                }
            }
            if mapping.is_plain_memory()
                && mapping.access == *b"---"
                && whole.len() <= LARGEST_GUARD
            {
                guard_end = whole.end;
            }
            let Region { content, path, .. } = &mapping.region;
            regions.push(mapping.take_below(whole.end, *content, path.clone()));
        }
        regions.retain(|it| !it.range.is_empty());
        Some(regions)
    }

    /// Each module's addresses, those of its variables, and its path. The loader's own list would
    /// take a lock that a thread which crashes or forks may hold.
    fn modules(&mut self, mappings: &[Mapping]) -> Vec<(Range<usize>, Range<usize>, Rc<str>)> {
        let (mut modules, mut memory) = (Vec::new(), None);
        let mut known = std::mem::take(&mut self.variables);
        let is_one = |a: &Mapping, b: &Mapping| a.inode == b.inode || b.inode == 0;
        let starts =
            (0..mappings.len()).filter(|&it| mappings[it].inode != 0 && mappings[it].offset == 0);
        let mut done = 0;
        for index in starts {
            let first = &mappings[index];
            let start = first.region.range.start;
            // A loader maps a few segments, and gaps between them.
            let own = mappings[index..]
                .iter()
                .take(16)
                .take_while(|it| is_one(first, it));
            if start < done || !own.clone().any(|it| it.inode != 0 && it.access[2] == b'x') {
                continue;
            }
            let key = (start, first.inode);
            let variables = known.remove(&key).unwrap_or_else(|| {
                match memory.get_or_insert_with(|| open("mem")) {
                    Some(memory) => variables_at(memory, start),
                    // The zeroed variables follow those from the file.
                    None => {
                        let mut rest = own.skip_while(|it| it.access[1] != b'w' || it.inode == 0);
                        let data = &rest.next()?.region.range;
                        let zeroed = rest.next().filter(|it| it.region.range.start == data.end);
                        Some(data.start..zeroed.map_or(data.end, |it| it.region.range.end))
                    }
                }
            });
            self.variables.insert(key, variables.clone());
            if let Some(variables) = variables {
                done = variables.end;
                modules.push((start..done, variables, first.region.path.clone()));
            }
        }
        modules
    }
}

/// From the first writable segment to the end of the ELF image that starts here, if one does.
fn variables_at(memory: &File, start: usize) -> Option<Range<usize>> {
    const WORD: usize = size_of::<usize>();
    /// Where a program header has its flags, its address and its size in memory, and its own size.
    const FIELDS: [usize; 4] = if WORD == 8 {
        [4, 16, 40, 56]
    } else {
        [24, 8, 20, 32]
    };
    let mut page = [0; 4096];
    memory.read_exact_at(&mut page, start as u64).ok()?;
    let word =
        |bytes: &[u8], at: usize| Some(usize::from_ne_bytes(*bytes.get(at..)?.first_chunk()?));
    let half = |bytes: &[u8], at: usize| Some(u32::from_ne_bytes(*bytes.get(at..)?.first_chunk()?));
    page.starts_with(b"\x7fELF").then_some(())?;
    let count = u16::from_ne_bytes(*page[32 + 3 * WORD..].first_chunk()?);
    let headers = page.get(word(&page, 24 + WORD)?..)?.chunks_exact(FIELDS[3]);
    let (mut base, mut first_writable, mut end) = (None, None, 0);
    for header in headers
        .take(count.into())
        .filter(|it| half(it, 0) == Some(libc::PT_LOAD))
    {
        let (address, len) = (word(header, FIELDS[1])?, word(header, FIELDS[2])?);
        let base = *base.get_or_insert(address / page_size() * page_size());
        let at = start.checked_add(address.checked_sub(base)?)?;
        if half(header, FIELDS[0])? & libc::PF_W != 0 {
            first_writable.get_or_insert(at / page_size() * page_size());
        }
        end = at.checked_add(len)?.checked_next_multiple_of(page_size())?;
    }
    (end > start).then(|| first_writable.unwrap_or(end)..end)
}

/// For any thread but the first, an address in its descriptor, which is at the top of its stack.
pub(crate) fn in_descriptor(id: u32) -> Option<usize> {
    let (mut list, mut len) = (0usize, 0usize);
    // SAFETY: the kernel writes one word to each pointer.
    let ask =
        || unsafe { libc::syscall(libc::SYS_get_robust_list, id, &raw mut list, &raw mut len) };
    (id != std::process::id() && keeping_errno(ask) == 0).then_some(list)
}

fn stack_tops() -> Vec<usize> {
    let top = |entry: fs::DirEntry| in_descriptor(entry.file_name().to_str()?.parse().ok()?);
    let threads = fs::read_dir("/proc/self/task")
        .into_iter()
        .flatten()
        .flatten();
    let mut tops = Vec::from_iter(threads.filter_map(top));
    tops.sort_unstable();
    tops
}

/// About how many bytes of a range are resident, from a bounded number of its pages. It allocates
/// nothing, and opens no file.
pub fn resident_estimate(range: Range<usize>) -> usize {
    const PAGES: usize = 256;
    const PLACES: usize = 64;
    let page = page_size();
    let step = (range.len() / page).div_ceil(PLACES).max(PAGES) * page;
    let at = |start: usize| {
        let (mut flags, len) = ([0u8; PAGES], step.min(range.end - start));
        let asked = (len / page).clamp(1, PAGES);
        let start = ptr::without_provenance_mut(start);
        // SAFETY: the kernel checks the range, and writes one flag for each of its pages.
        unsafe { libc::mincore(start, asked * page, flags.as_mut_ptr().cast()) };
        len / asked * flags.iter().filter(|&&flag| flag & 1 != 0).count()
    };
    let sum = || range.clone().step_by(step).map(at).sum();
    keeping_errno(|| unless_filtered(sum)).unwrap_or(0)
}

/// How long the calling thread has run.
pub fn cpu_time() -> Duration {
    // SAFETY: zeros are a valid time, which the call overwrites.
    let time = unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time);
        time
    };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}
