//! The caps that keep a capture bounded. Their values may rise in later versions.

/// A larger file is refused.
pub const FILE_BYTES: u64 = 1 << 30;
/// More sites, or more named addresses, are refused.
pub const SITES: usize = 1 << 21;
/// More distinct addresses in the sites' stacks are refused.
pub const ADDRESSES: usize = 1 << 24;
/// More modules are refused.
pub const MODULES: usize = 1 << 16;
/// More categories are refused.
pub const CATEGORIES: usize = 1 << 16;
/// A deeper stack, or chain of inlined calls, loses its outer end.
pub const STACK_DEPTH: usize = 100;
/// A longer name or path is cut.
pub const TEXT_BYTES: usize = 4096;
/// A longer name of a mark or a thread is cut.
pub const MARK_BYTES: usize = 256;
/// Past this many frames, the older ones merge.
pub const FRAMES: usize = 1 << 19;
/// Past this many windows, the shortest merge.
pub const WINDOWS: usize = 1 << 16;
/// Past this many rows in all windows, plus two for each site and four for each category, the shortest windows merge.
pub const ROWS: usize = 1 << 19;
/// More records of threads are refused.
pub const THREADS: usize = 1 << 15;
/// Past this many pairs of a site and a thread that allocated there, further ones are left out.
pub const THREAD_SITES: usize = 1 << 19;
/// Past this many marks, the first and the latest are kept.
pub const MARKS: usize = 1 << 15;
/// Past this many memory samples, the highest of each stretch of time is kept.
pub const SAMPLES: usize = 1 << 15;
/// More owners of memory outside the heap are refused. A recording gathers further ones by kind.
pub const AREAS: usize = 1 << 14;
/// Past this many records of what areas held, or [`ROWS`] rows in them, one of each stretch of time is kept.
pub const AREA_RECORDS: usize = 1 << 15;
/// Later faults are only counted.
pub const FAULTS: usize = 1024;
/// Past this many pools, closed ones make room.
pub const POOLS: usize = 1024;
/// Past this many sites that waste memory in one way, the largest findings are kept.
pub const WASTEFUL_SITES: usize = 1024;
/// A longer block map is cut.
pub const POOL_RUNS: usize = 4096;
