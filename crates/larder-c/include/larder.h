// Larder's C API. Generated from the crate larder-c: do not edit.
//
// Every function keeps to these rules unless it says otherwise:
// - One that fails changes nothing, and returns a status or null. larder_last_status() and
//   larder_last_message() then say why. A null or invalid argument is such a failure.
// - Freeing or destroying null does nothing.
// - An alignment is a power of two, or 0 for LARDER_DEFAULT_ALIGN.
// - A struct that starts with `struct_size` may grow in later versions: make it with LARDER_INIT.
//   No other struct will.
// - Text is UTF-8, and is copied where it is kept.
// - A callback must not throw or jump out of Larder.
// - What is marked as for another header is not for programs to use.

#ifndef LARDER_H
#define LARDER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "larder/base.h"

// The version of the ABI that this header describes: the major part in the upper 16 bits, the
// minor in the lower. A library serves its own major version, up to its own minor version.
#define LARDER_ABI_VERSION 65540

// A request that is larger than a block gets its own, which the rewind frees.
#define LARDER_OVERSIZED_OWN_BLOCK 0

// A request that is larger than a block gets a larger one, which is kept.
#define LARDER_OVERSIZED_KEEP 1

// A request that is larger than a block is refused, unless it fits a reserve.
#define LARDER_OVERSIZED_REFUSE 2

// The alignment of a request that passes zero.
#define LARDER_DEFAULT_ALIGN 16

// Separate chunks for each class of size, and a dedicated one for a request above them all.
#define LARDER_RANGES_TIERED 1

// Keep `kept_chunks` empty chunks in each tier, in place of one.
#define LARDER_RANGES_SET_KEPT_CHUNKS 2

// Never purged, though it may be moved.
#define LARDER_KEEP_PERMANENT 0

// Purged first: a prefetch, or something cheap to make again.
#define LARDER_KEEP_LOW 1

// An ordinary cached asset.
#define LARDER_KEEP_NORMAL 2

// An asset that is slow to load.
#define LARDER_KEEP_HIGH 3

// Purged only when little else will do.
#define LARDER_KEEP_HIGHEST 4

// For what lasts as long as the program.
#define LARDER_TAG_STATIC 0

// For what lasts until the level ends.
#define LARDER_TAG_LEVEL 1

// For sounds and music.
#define LARDER_TAG_SOUND 2

// The outcome of a call. Later versions may add codes.
enum larder_status
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : int32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // It worked.
    LARDER_OK = 0,
    // An argument is null, out of range, or not what its type says.
    LARDER_INVALID_ARGUMENT = 1,
    // There is no room, or a limit has been reached.
    LARDER_OUT_OF_MEMORY = 2,
    // The handle or mark is no longer valid, or is another allocator's.
    LARDER_STALE = 3,
    // The block is pinned, or the resource is in use.
    LARDER_BUSY = 4,
    // The process's heap was built without this, or it is too late to choose it.
    LARDER_UNSUPPORTED = 5,
    // A file could not be written.
    LARDER_IO_ERROR = 6,
    // A module was built for another version of the ABI.
    LARDER_ABI_MISMATCH = 7,
    // A check found an allocator's records damaged.
    LARDER_CORRUPT = 8,
    // A defect in Larder. Please report it.
    LARDER_INTERNAL_ERROR = 9,
    // The zone has purged the block. Its handle can be refilled or freed.
    LARDER_PURGED = 10,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum larder_status larder_status;
#else
typedef int32_t larder_status;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// What a zone has done. Later versions may add kinds.
enum larder_zone_event_kind
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // A block has been moved, and its owner updated.
    LARDER_ZONE_MOVED = 1,
    // A block has been purged, and its owner nulled.
    LARDER_ZONE_PURGED = 2,
    // A step of compaction has left a block, which is larger than its whole budget.
    LARDER_ZONE_SKIPPED = 3,
    // Blocks are about to be moved: by a compaction, or to make room.
    LARDER_ZONE_BEFORE_COMPACTION = 4,
    // Those moves are over.
    LARDER_ZONE_AFTER_COMPACTION = 5,
    // The zone has begun to thrash. `size` is an estimate of the capacity that would be enough.
    LARDER_ZONE_THRASHING_BEGAN = 6,
    // It has stopped.
    LARDER_ZONE_THRASHING_ENDED = 7,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum larder_zone_event_kind larder_zone_event_kind;
#else
typedef uint32_t larder_zone_event_kind;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// A linear or a block arena. One thread at a time may use it. A handler that runs while it grows
// may allocate from it, but gets `LARDER_BUSY` from a call that would free its memory.
typedef struct larder_arena larder_arena;

// A capture that is being written. A process has one at a time.
typedef struct larder_capture larder_capture;

// One fiber's category, no-allocation scopes and scratch memory.
typedef struct larder_fiber larder_fiber;

// A fixed number of blocks of one size. Any thread may use it.
typedef struct larder_fixed_pool larder_fixed_pool;

// Shows an allocator in the tracker and its captures. Any thread may publish to it.
typedef struct larder_pool larder_pool;

// Divides memory that it never touches, such as a GPU's. Any thread may use it.
typedef struct larder_ranges larder_ranges;

// A whole `malloc` inside memory that you supply. Any thread may use it.
typedef struct larder_region larder_region;

// A call stack, lent to a callback.
typedef struct larder_stack larder_stack;

// Blocks in one fixed budget, which are purged and moved to make room. Any thread may use it.
typedef struct larder_zone larder_zone;

// Zero is the default of each field. A linear arena heeds only the name.
typedef struct larder_arena_options {
    // Set by `LARDER_INIT`.
    size_t struct_size;
    // If it is not null, the tracker shows the arena as a pool of this name.
    const char *name;
    // How many bytes each new block can hand out: about 64 KiB by default.
    size_t block_size;
    // The most that all blocks can hand out together: no limit by default.
    size_t limit;
    // One of `LARDER_OVERSIZED_…`.
    size_t oversized;
} larder_arena_options;

// A position in an arena. Do not change its fields.
typedef struct larder_arena_mark_t {
    // 0 if the mark could not be taken.
    uint64_t arena;
    uint64_t used;
} larder_arena_mark_t;

// An allocator's figures, in bytes.
typedef struct larder_pool_figures {
    // Set by `LARDER_INIT`.
    size_t struct_size;
    // How much it could hand out without growing.
    uint64_t capacity;
    // How much it has handed out. If it is reset every frame, this is the last frame's peak.
    uint64_t used;
    // The most that `used` has been.
    uint64_t peak;
    // Its longest free run.
    uint64_t largest_free;
    // How many requests it has refused.
    uint64_t failures;
    // How many requests it could serve only by growing.
    uint64_t overflows;
    // How many of those were in the last frame, if it is reset every frame.
    uint64_t frame_overflows;
} larder_pool_figures;

// What allocations are attributed to. The numbers run from 0 without a gap, and are the same in
// every module. A block stays with the category that allocated it, whoever resizes or frees it.
typedef uint32_t larder_category;

// How a fixed-size pool is made.
typedef struct larder_fixed_pool_options {
    // Set by `LARDER_INIT`.
    size_t struct_size;
    // The name under which the tracker shows it, or null for it not to be shown.
    const char *name;
} larder_fixed_pool_options;

// The heap's use of memory, in bytes. These figures need no tracking.
typedef struct larder_heap_figures {
    // Set by `LARDER_INIT`.
    size_t struct_size;
    // Address space held now. Most of it costs no memory until it is committed.
    uint64_t mapped;
    // The most that `mapped` has been.
    uint64_t peak_mapped;
    // Memory held now, in use or cached, with the heap's own records. The limit applies to this.
    uint64_t committed;
    // The most that `committed` has been.
    uint64_t peak_committed;
    // The part of `committed` that is free for reuse, `thread_cached` included.
    uint64_t cached;
    // Free blocks in live threads' caches.
    uint64_t thread_cached;
    // The part of `committed` in huge blocks, each of which has its own mapping.
    uint64_t huge_bytes;
    // The size of the reserve, used or not.
    uint64_t reserved;
    // How many threads have a cache now.
    uint64_t threads;
    // All address space ever mapped.
    uint64_t total_mapped;
    // All address space ever unmapped.
    uint64_t total_unmapped;
    // How many requests the heap has refused.
    uint64_t failures;
} larder_heap_figures;

// Is told of a request that is about to be refused for want of memory. It may free something and
// return true to have the request retried, up to 256 times.
typedef bool (*larder_low_memory_handler)(void *context, size_t size, size_t align);

// Answers a request that the heap has refused. Unlike other callbacks, it may throw.
typedef void *(*larder_fallback)(size_t size, size_t align);

// An allocation of a range allocator, wherever it is moved. All zeros is never one.
typedef struct larder_range_handle {
    // Private. Handles are equal if these are.
    uint32_t bits[3];
} larder_range_handle;

// An allocation, and where it is now.
typedef struct larder_range {
    // Its handle.
    struct larder_range_handle handle;
    // The number that the back end gave its chunk.
    uint64_t chunk;
    // Where it starts in that chunk.
    uint64_t offset;
    // Its size, with the padding to the minimum alignment.
    uint64_t size;
    // What the back end's `attach` made for it, or null.
    void *data;
} larder_range;

// A copy for you to make. Its two ranges are in different chunks, and overlap no other move's.
typedef struct larder_range_move {
    // The allocation, which keeps this handle.
    struct larder_range_handle handle;
    // The chunk that it is in.
    uint64_t from_chunk;
    // Where it starts there.
    uint64_t from_offset;
    // The chunk that it will be in.
    uint64_t to_chunk;
    // Where it will start there.
    uint64_t to_offset;
    // Its size.
    uint64_t size;
} larder_range_move;

// Supplies a range allocator's chunks. The callbacks run under its lock, and a call that they make
// to it fails with `LARDER_BUSY`.
typedef struct larder_range_backend {
    // Set by `LARDER_INIT`.
    size_t struct_size;
    // Passed to each callback.
    void *context;
    // The size of a chunk: a multiple of the minimum alignment.
    uint64_t chunk_size;
    // The power of two that every offset and size is rounded up to, or 0 for 16.
    uint64_t min_alignment;
    // What a chunk's start is aligned to, or 0 if that does not limit requests.
    uint64_t max_alignment;
    // Creates a chunk, sets `*chunk` to a number that no other live one has, and returns 0. Any
    // other result is a failure, whose message gives it.
    int32_t (*create_chunk)(void *context, uint64_t size, uint64_t *chunk);
    // Releases a chunk that was created with this size.
    void (*release_chunk)(void *context, uint64_t chunk, uint64_t size);
    // Optional: makes the data of a new allocation.
    void *(*attach)(void *context, uint64_t chunk, uint64_t offset, uint64_t size);
    // Optional: takes an allocation's data back, when its memory is free.
    void (*detach)(void *context, void *data);
    // Optional: brings an allocation's data up to date after a move.
    void (*moved)(void *context, void **data, uint64_t chunk, uint64_t offset);
} larder_range_backend;

// A class of requests, which has its own chunks.
typedef struct larder_range_tier {
    // The largest request that it serves.
    uint64_t limit;
    // The size of its chunks.
    uint64_t chunk_size;
} larder_range_tier;

// How a range allocator is made.
typedef struct larder_ranges_options {
    // Set by `LARDER_INIT`.
    size_t struct_size;
    // The name under which the tracker shows it, or null for it not to be shown.
    const char *name;
    // Tiers of your own, by rising limit, or null.
    const struct larder_range_tier *tiers;
    // How many there are, up to 32.
    size_t tier_count;
    // Any of the `LARDER_RANGES_` flags.
    uint32_t flags;
    // See `LARDER_RANGES_SET_KEPT_CHUNKS`.
    uint32_t kept_chunks;
} larder_ranges_options;

// One pool of a region's layout.
typedef struct larder_region_pool {
    // Blocks are aligned to the largest power of two that divides this, up to 64.
    size_t block_size;
    // How many blocks it has.
    size_t count;
} larder_region_pool;

// How a region is made.
typedef struct larder_region_options {
    // Set by `LARDER_INIT`.
    size_t struct_size;
    // The name under which the tracker shows it, or null for it not to be shown.
    const char *name;
    // Exactly these pools, set aside at the start. With null, pools are automatic.
    const struct larder_region_pool *pools;
    // How many there are, up to 64. With `pools` set and none, the region is a heap alone.
    size_t pool_count;
    // Unless 0, every free and reallocation is checked as by `larder_region_free_checked`.
    size_t checks_frees;
} larder_region_options;

// A live block of a region.
typedef struct larder_region_block {
    // Its address.
    void *start;
    // Its usable size, which is at least what was asked for.
    size_t size;
    // The block size of its pool, or 0 if it is in the region's heap.
    size_t pool;
} larder_region_block;

#if defined(__linux__)
// Gives the block that replaces `malloc`, sets `*size`, and may fill in `*options`. It is called
// once, at the first allocation, which may come before any constructor.
typedef void *(*larder_region_supplier)(size_t *size, struct larder_region_options *options);
#endif

// Private to `larder/inline.h`: the addresses between `limit` and `top`, both left out, are free.
typedef struct larder_cursor {
    size_t top;
    size_t limit;
} larder_cursor;

// Private to `larder/inline.h`: where a thread's arenas stand. Fields that are written together lie
// apart, or compilers would join them into slower vector stores.
typedef struct larder_cursors {
    struct larder_cursor scratch;
    // The mark that can be released without the library. Never 0.
    uint64_t innermost;
    struct larder_cursor frame;
    // The newest mark, or 0 if only the library may open marks.
    uint64_t last_id;
} larder_cursors;

// A position in a thread's scratch arena. Do not change its fields.
typedef struct larder_scratch_mark_t {
    // 0 if the mark could not be opened.
    uint64_t id;
    uint64_t outer;
    size_t top;
} larder_scratch_mark_t;

// Is told that a category has risen above its budget: once, until it has been within it again.
typedef void (*larder_budget_handler)(void *context,
                                      larder_category category,
                                      uint64_t budget,
                                      uint64_t live_bytes);

// What a profiler of your own is told. Any function may be null. They run on the thread that made
// the call, on several at once, and with none of Larder's locks held. They may call Larder, and what
// they allocate is the tracker's own and no event.
//
// For each address, allocations and frees alternate. A reallocation is a free and then an
// allocation in the same category, also if it fails. Sizes are those that were asked for.
typedef struct larder_callbacks {
    // Set it with `LARDER_INIT`.
    size_t struct_size;
    // Is passed to each function.
    void *context;
    // A block has been allocated. Returns whether `on_free` is to hear of it too.
    bool (*on_allocation)(void *context, const void *block, size_t size, larder_category category);
    // Such a block ends. It may be gone already, so do not read it.
    void (*on_free)(void *context, const void *block, size_t size, larder_category category);
    // A frame ends.
    void (*on_frame)(void *context);
} larder_callbacks;

// What kind of misuse a fault is: a `LARDER_FAULT_` value. Later versions may add kinds.
typedef uint32_t larder_fault_kind;

// One case of misuse. It and all that it points to last until the handler returns.
typedef struct larder_fault {
    // How much of this struct the library knows.
    size_t struct_size;
    // What happened.
    larder_fault_kind kind;
    // The address in question.
    const void *address;
    // The bytes that were asked for, or `SIZE_MAX` if that is not known.
    size_t size;
    // The whole report, with its stacks, as it would have been printed.
    const char *report;
    // The offending call, or the one that noticed.
    const struct larder_stack *stack;
    // Where the block was allocated, or null if that is not known.
    const struct larder_stack *allocated_at;
    // Where the block was freed, or null.
    const struct larder_stack *freed_at;
} larder_fault;

// Is told of each fault.
typedef void (*larder_fault_handler)(void *context, const struct larder_fault *fault);

// The heap's use by one category, or by all. Bytes are usable bytes, and a reallocation counts as a
// free and an allocation. The figures are exact while no other thread allocates.
typedef struct larder_usage {
    // Set by `LARDER_INIT`.
    size_t struct_size;
    // Blocks that are live now.
    uint64_t live_blocks;
    // Their bytes.
    uint64_t live_bytes;
    // The most that `live_bytes` has been, to within 32 KiB for each thread and category.
    uint64_t peak_bytes;
    // The bytes that were asked for, of the live blocks that were allocated under full tracking.
    uint64_t requested_bytes;
    // Blocks ever allocated.
    uint64_t allocations;
    // Blocks ever freed.
    uint64_t frees;
    // Bytes ever allocated.
    uint64_t allocated_bytes;
    // Bytes ever freed.
    uint64_t freed_bytes;
} larder_usage;

// The tracker's own figures.
typedef struct larder_tracker_figures {
    // Set by `LARDER_INIT`.
    size_t struct_size;
    // How many things could not be recorded. If this is not 0, other figures are incomplete.
    uint64_t untracked;
    // The memory that the tracker itself holds. It is in no other figure.
    uint64_t tracker_bytes;
    // How many frames have been marked.
    uint64_t frames;
    // How many faults there have been.
    uint64_t faults;
} larder_tracker_figures;

// What all threads did between two frame marks. Bytes are usable bytes.
typedef struct larder_frame_usage {
    // Set by `LARDER_INIT`.
    size_t struct_size;
    // Blocks allocated.
    uint64_t allocations;
    // Blocks freed.
    uint64_t frees;
    // Bytes allocated.
    uint64_t allocated_bytes;
    // Bytes freed.
    uint64_t freed_bytes;
    // Bytes live at the frame's end.
    uint64_t live_bytes;
} larder_frame_usage;

// A category, and the measurement that the work is in, if any. All zeros is neither.
typedef struct larder_context {
    // A number that only Larder reads, or 0.
    uint64_t measurement;
    // The category.
    larder_category category;
} larder_context;

// For `larder/measure.h`.
typedef struct larder_measuring {
    // The measurement.
    uint64_t id;
    // The one that the thread was in.
    uint64_t outer;
} larder_measuring;

// What a piece of work allocated. Sizes are those that were asked for.
typedef struct larder_measurement {
    // Set by `LARDER_INIT`.
    size_t struct_size;
    // How often it allocated or reallocated.
    uint64_t allocations;
    // How many of those calls were reallocations.
    uint64_t reallocations;
    // How often it freed or reallocated a block, whoever had allocated that.
    uint64_t frees;
    // The sum of the sizes of its allocations.
    uint64_t allocated_bytes;
    // How many of its blocks no thread had freed when it ended.
    uint64_t live_blocks;
    // Their size.
    uint64_t live_bytes;
    // The most bytes of its own blocks that were live at once.
    uint64_t peak_bytes;
} larder_measurement;

// For `<larder/imgui.hpp>`: a `LARDER_ITEM_` value.
typedef uint32_t larder_item;

// For `<larder/imgui.hpp>`: a rectangle on the screen.
typedef struct larder_rect {
    float left;
    float top;
    float right;
    float bottom;
} larder_rect;

// For `<larder/imgui.hpp>`: a place to paint in.
typedef struct larder_area {
    struct larder_rect rect;
    float pointer[2];
    bool is_hovered;
    bool has_focus;
    bool is_clicked;
} larder_area;

// For `<larder/imgui.hpp>`: a filled rectangle.
typedef struct larder_patch {
    struct larder_rect rect;
    uint32_t colour;
} larder_patch;

// For `<larder/imgui.hpp>`: the colours, sizes, controls and painting of an immediate-mode toolkit.
// No function is null. Only a `label` is free of the user's text.
typedef struct larder_toolkit {
    size_t struct_size;
    void *context;
    uint32_t text_colour;
    uint32_t strong_colour;
    uint32_t warning_colour;
    uint32_t error_colour;
    uint32_t plot_colour;
    uint32_t rule_colour;
    uint32_t hovered_colour;
    uint32_t chosen_colour;
    float text_height;
    float scroll_bar_width;
    // Gives the width and height that are left.
    void (*room)(void *context, float *size);
    float (*text_width)(void *context, const char *text);
    // Says whether the layout is shown, and so must be ended.
    bool (*begin)(void *context, larder_item layout);
    // Gives the first row in sight, and the one after the last.
    void (*begin_list)(void *context,
                       const char *label,
                       size_t rows,
                       float row_height,
                       float max_height,
                       size_t *in_sight);
    void (*end)(void *context, larder_item layout);
    void (*separator)(void *context);
    void (*text)(void *context, larder_item style, const char *text, uint32_t colour);
    // Says whether it was clicked.
    bool (*control)(void *context, larder_item control, const char *label, bool state);
    // Says whether the text has changed.
    bool (*text_field)(void *context, const char *label, char *text, size_t capacity);
    void (*copy)(void *context, const char *text);
    // Says whether it is in sight. Unless its number is negative, it can be clicked.
    bool (*area)(void *context, float width, float height, int32_t number, struct larder_area *area);
    void (*fill)(void *context, const struct larder_patch *patches, size_t count);
    // Fills between two lines. Each point is three numbers: an x with its lower and its upper y.
    void (*band)(void *context, const float *points, size_t count, uint32_t colour);
    // Says whether the text had to be cut.
    bool (*paint_text)(void *context,
                       const struct larder_rect *rect,
                       bool is_on_right,
                       const char *text,
                       uint32_t colour);
} larder_toolkit;

// What a stretch of a pool's memory is doing: a `LARDER_RUN_` value.
typedef uint32_t larder_run_state;

// A stretch of a pool's memory. This struct will not grow.
typedef struct larder_run {
    // Where it starts.
    uint64_t offset;
    // Its bytes.
    uint64_t size;
    // What it is doing.
    larder_run_state state;
} larder_run;

// What a pool's owner last published.
typedef struct larder_pool_snapshot {
    // How much of this struct the library knows.
    size_t struct_size;
    // The pool's name.
    const char *name;
    // Its figures.
    const struct larder_pool_figures *figures;
    // Its map.
    const struct larder_run *runs;
    // How many runs that has.
    size_t run_count;
} larder_pool_snapshot;

// Is lent a pool's snapshot, and returns whether to go on. It may call Larder.
typedef bool (*larder_pool_visitor)(void *context, const struct larder_pool_snapshot *pool);

// How much the tracker records: a `LARDER_LEVEL_` value. Each includes those before it.
typedef uint32_t larder_level;

// What call sites are ranked by: a `LARDER_RANK_` value.
typedef uint32_t larder_rank;

// One stack under one category. Bytes are requested bytes; under sampling, all figures are estimates.
typedef struct larder_site {
    // How much of this struct the library knows.
    size_t struct_size;
    // The category.
    larder_category category;
    // The stack. It is empty for allocations whose own site could not be recorded.
    const struct larder_stack *stack;
    // Blocks that are live now.
    uint64_t live_blocks;
    // Their bytes.
    uint64_t live_bytes;
    // The most that `live_blocks` has been.
    uint64_t peak_blocks;
    // Blocks ever allocated, by reallocation too.
    uint64_t allocations;
    // Bytes ever allocated.
    uint64_t allocated_bytes;
    // How many of the allocations were reallocations.
    uint64_t reallocs;
    // Blocks that were freed in the frame that allocated them.
    uint64_t freed_in_frame;
    // Blocks that were freed on the thread that allocated them.
    uint64_t freed_on_thread;
} larder_site;

// Is lent a site, and returns whether to go on. It may call Larder.
typedef bool (*larder_site_visitor)(void *context, const struct larder_site *site);

// One call in a stack.
typedef struct larder_call {
    // How much of this struct the library knows.
    size_t struct_size;
    // As much as is known, on one line with no control characters. It is never null.
    const char *text;
    // The calling function's name, demangled, or null if that is not known.
    const char *function;
    // Its source file, or null.
    const char *file;
    // The line in that file, or 0.
    uint32_t line;
    // The path of its executable or library, or null.
    const char *module;
    // The return address or the one that was asked about, as the module's file counts it.
    uint64_t offset;
} larder_call;

// Is lent a call, and returns whether to go on. It may call Larder.
typedef bool (*larder_call_visitor)(void *context, const struct larder_call *call);

// How a zone is made.
typedef struct larder_zone_options {
    // Set by `LARDER_INIT`.
    size_t struct_size;
    // The name under which the tracker shows it, or null for it not to be shown.
    const char *name;
    // Memory of the zone's capacity, its own until it is destroyed. With null, it is the heap's.
    void *block;
} larder_zone_options;

// A block of a zone, wherever it is moved. All zeros is never one.
typedef struct larder_zone_handle {
    // Private. Handles are equal if these are.
    uint32_t bits[3];
} larder_zone_handle;

// One event. Fields that do not apply are zero.
typedef struct larder_zone_event {
    // How much of this struct the library knows.
    size_t struct_size;
    // What has happened.
    larder_zone_event_kind kind;
    // The block's tag.
    uint32_t tag;
    // The block.
    struct larder_zone_handle handle;
    // Its size.
    size_t size;
    // Its address before the event.
    const void *from;
    // Its address after it.
    void *to;
} larder_zone_event;

// Hears of each event, under the zone's lock. A call that it makes to the zone fails with
// `LARDER_BUSY`, except `larder_zone_free_when_unpinned`.
typedef void (*larder_zone_callback)(void *context, const struct larder_zone_event *event);

// What a block is asked for with.
typedef struct larder_zone_request {
    // Set by `LARDER_INIT`.
    size_t struct_size;
    // Its size.
    size_t size;
    // Its alignment, which is kept across moves.
    size_t align;
    // One of the `LARDER_KEEP_` levels.
    uint32_t keep;
    // Its lifetime: a `LARDER_TAG_` or any other number up to 65535.
    uint32_t tag;
    // Null, or a pointer that the zone sets now, updates on a move and nulls on a purge or free.
    void **owner;
    // Null, or where to put the block's address. The block is then pinned from the start.
    void **pinned;
} larder_zone_request;

// What a compaction, or a step of one, has done.
typedef struct larder_zone_compaction {
    // Set by `LARDER_INIT`.
    size_t struct_size;
    // How many blocks it moved.
    size_t moved_blocks;
    // How many bytes they had.
    size_t moved_bytes;
    // How many blocks it left, as each was larger than the whole budget.
    size_t skipped_blocks;
    // The size of the largest of those.
    size_t largest_skipped;
    // 1 if it reached the end of the zone. The next step starts again from the beginning.
    size_t is_done;
} larder_zone_compaction;

// What a zone holds, in bytes, and what it has done.
typedef struct larder_zone_figures {
    // Set by `LARDER_INIT`.
    size_t struct_size;
    // In no block.
    uint64_t free_bytes;
    // In pinned blocks.
    uint64_t pinned_bytes;
    // In other permanent blocks.
    uint64_t permanent_bytes;
    // In other purgeable blocks.
    uint64_t purgeable_bytes;
    // How many blocks have been purged.
    uint64_t purges;
    // Their bytes.
    uint64_t purged_bytes;
    // How many purged blocks have been filled again.
    uint64_t reloads;
    // Their bytes.
    uint64_t reloaded_bytes;
    // How many times a block has been moved.
    uint64_t moves;
    // The bytes that were moved.
    uint64_t moved_bytes;
    // 1 if blocks are being reloaded, frame after frame, soon after their last use.
    uint64_t is_thrashing;
    // An estimate of the capacity that would have avoided all such reloads, and all refusals.
    uint64_t enough;
} larder_zone_figures;

// What is allocated outside any scope.
#define LARDER_CATEGORY_NONE 0

// Stands for every name after the first 65,000, or longer than 256 bytes.
#define LARDER_CATEGORY_OVERFLOW 1

// Is no category: the parent of an outermost one, or the backing of memory outside the heap.
#define LARDER_NO_CATEGORY 4294967295

// One that only a later version has a name for. The report says what it is.
#define LARDER_FAULT_OTHER 0

// A block was freed or resized after it had been freed. The call did nothing.
#define LARDER_FAULT_DOUBLE_FREE 1

// An address at which the heap has no block was freed or resized. The call did nothing.
#define LARDER_FAULT_FOREIGN_FREE 2

// A thread allocated in a no-allocation scope. It got its block.
#define LARDER_FAULT_FORBIDDEN_ALLOCATION 3

// Bytes just after a block were written.
#define LARDER_FAULT_OVERFLOW 4

// Bytes just before a block were written.
#define LARDER_FAULT_UNDERFLOW 5

// A block was written after it had been freed.
#define LARDER_FAULT_WRITE_AFTER_FREE 6

// A scratch mark was released while a later one was open, twice, or by another thread or fiber.
#define LARDER_FAULT_SCRATCH_ORDER 7

// Frame memory was used after its reset.
#define LARDER_FAULT_STALE_FRAME_MEMORY 8

// A sized `delete` or free was given another size than the block has.
#define LARDER_FAULT_WRONG_SIZE 9

// A fiber context was entered or destroyed while a thread still had it. The call did nothing.
#define LARDER_FAULT_MISSED_FIBER_SWITCH 10

// A layout whose items go left to right, and wrap.
#define LARDER_ITEM_ROW 0

// A layout that is shown only while the pointer is over the last item.
#define LARDER_ITEM_TOOLTIP 1

// A layout of rows that scroll.
#define LARDER_ITEM_LIST 2

// Text that wraps.
#define LARDER_ITEM_TEXT 3

// Text on one line, cut to fit.
#define LARDER_ITEM_LINE 4

// Lines of text that scroll.
#define LARDER_ITEM_CODE 5

// A control whose state is whether it can be clicked.
#define LARDER_ITEM_BUTTON 6

// A control whose state is whether it is the chosen one.
#define LARDER_ITEM_CHOICE 7

// A control whose state is whether it is checked.
#define LARDER_ITEM_CHECKBOX 8

// It can be handed out.
#define LARDER_RUN_FREE 0

// It has been handed out.
#define LARDER_RUN_USED 1

// It is in use, but may be taken back.
#define LARDER_RUN_PURGEABLE 2

// It is in use, and may not move.
#define LARDER_RUN_PINNED 3

// New blocks are not tracked. Those that were still count until they are freed.
#define LARDER_LEVEL_OFF 0

// Exact figures for each category and frame.
#define LARDER_LEVEL_CATEGORIES 1

// Call stacks for a random sample, weighted by bytes.
#define LARDER_LEVEL_SAMPLED 2

// The stack of every allocation; bad frees are reported.
#define LARDER_LEVEL_FULL 3

// Also checks each block's surroundings, and freed blocks. It lasts until the process ends.
#define LARDER_LEVEL_GUARD 4

// The bytes that a site holds now.
#define LARDER_RANK_LIVE_BYTES 0

// The blocks that it holds now.
#define LARDER_RANK_LIVE_BLOCKS 1

// All the bytes that it has ever allocated.
#define LARDER_RANK_ALLOCATED_BYTES 2

// All the blocks that it has ever allocated.
#define LARDER_RANK_ALLOCATIONS 3

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Whether the library serves code that was compiled with this `LARDER_ABI_VERSION`.
larder_status larder_check_abi(uint32_t version);

// Looks for a loaded module, in C, C++ or Rust, that was built for an ABI that this process cannot
// serve. Call it after loading a plugin and before using it, and unload the plugin if it is refused.
larder_status larder_check_modules(void);

// An arena over one fixed block: the caller's, which must outlast it, or with a null `block` one
// from the heap. `options` may be null.
struct larder_arena *larder_arena_create_linear(void *block,
                                                size_t size,
                                                const struct larder_arena_options *options);

// An arena that takes blocks from the heap as it needs them, and keeps them. `options` may be null.
struct larder_arena *larder_arena_create(const struct larder_arena_options *options);

// Frees an arena and all that is in it.
larder_status larder_arena_destroy(struct larder_arena *arena);

// Allocates until the arena is reset or rewound. A size of 0 takes one byte.
void *larder_arena_alloc(struct larder_arena *arena, size_t size, size_t align);

// The arena's position now. A mark can be restored many times, or never.
struct larder_arena_mark_t larder_arena_mark(const struct larder_arena *arena);

// Frees what was allocated after the mark. Another arena's, or one past the arena's position, gives
// `LARDER_STALE`.
larder_status larder_arena_restore(struct larder_arena *arena, struct larder_arena_mark_t mark);

// Frees everything in the arena, which keeps its blocks.
larder_status larder_arena_reset(struct larder_arena *arena);

// Makes sure that `bytes` more, alignment padding included, can be allocated with no call to the
// heap. A linear arena cannot grow, and only says whether it has the room.
larder_status larder_arena_reserve(struct larder_arena *arena, size_t bytes);

// Gives unused blocks back to the heap, until the capacity is at most `keep` or none is left.
larder_status larder_arena_trim(struct larder_arena *arena, size_t keep);

// The arena's figures. `used` includes alignment padding.
larder_status larder_arena_stats(const struct larder_arena *arena,
                                 struct larder_pool_figures *figures);

// Verifies the arena's records.
larder_status larder_arena_check(const struct larder_arena *arena);

// Renews the figures and the map that the tracker shows under the arena's name.
larder_status larder_arena_publish(const struct larder_arena *arena);

// Keeps the bytes that were last published as used charged to a category. See `larder_charge`.
larder_status larder_arena_charge_to(const struct larder_arena *arena,
                                     larder_category category,
                                     larder_category backing);

// Makes a context for one fiber. It starts with no category and with empty scratch memory.
struct larder_fiber *larder_fiber_create(void);

// Makes `next` this thread's context or, with null, returns to the thread's own. Call it whenever
// the thread changes fibers. A context that is current on another thread is a fault, and gives
// `LARDER_BUSY`.
larder_status larder_fiber_switch(struct larder_fiber *next);

// This thread's context, or null if it has its own.
struct larder_fiber *larder_fiber_current(void);

// Frees a context and its scratch memory. One that is current on any thread is a fault, and gives
// `LARDER_BUSY`.
larder_status larder_fiber_destroy(struct larder_fiber *context);

// Makes a pool of `count` blocks of `size` bytes, in memory from the heap. `options` may be null.
struct larder_fixed_pool *larder_fixed_pool_create(size_t size,
                                                   size_t align,
                                                   size_t count,
                                                   const struct larder_fixed_pool_options *options);

// Makes a pool of as many blocks of `size` bytes as fit `bytes` at `memory`, which are its own until
// it is destroyed. `options` may be null.
struct larder_fixed_pool *larder_fixed_pool_create_in(void *memory,
                                                      size_t bytes,
                                                      size_t size,
                                                      size_t align,
                                                      const struct larder_fixed_pool_options *options);

// How many bytes hold at least `count` blocks, wherever they lie: `SIZE_MAX` if that overflows, and
// 0 on failure.
size_t larder_fixed_pool_bytes_for(size_t size, size_t align, size_t count);

// Ends a pool, whatever is still allocated in it.
larder_status larder_fixed_pool_destroy(struct larder_fixed_pool *pool);

// Takes a block, or gives null if all are in use.
void *larder_fixed_pool_alloc(struct larder_fixed_pool *pool);

// Frees a block, or null. It refuses any address at which no live block of this pool starts.
larder_status larder_fixed_pool_free(struct larder_fixed_pool *pool, void *block);

// Whether an address lies in one of the pool's blocks, live or not.
bool larder_fixed_pool_contains(const struct larder_fixed_pool *pool, const void *address);

// Sets `*count` to the number of live blocks, and lists the first `capacity` of them by address.
larder_status larder_fixed_pool_outstanding(const struct larder_fixed_pool *pool,
                                            void **blocks,
                                            size_t capacity,
                                            size_t *count);

// The pool's figures. A block counts with its padding to the alignment.
larder_status larder_fixed_pool_stats(const struct larder_fixed_pool *pool,
                                      struct larder_pool_figures *figures);

// Verifies the pool's records.
larder_status larder_fixed_pool_check(const struct larder_fixed_pool *pool);

// Renews the figures and the map that the tracker shows under the pool's name.
larder_status larder_fixed_pool_publish(const struct larder_fixed_pool *pool);

// Keeps the bytes that were last published as used charged to a category. See `larder_charge`.
larder_status larder_fixed_pool_charge_to(const struct larder_fixed_pool *pool,
                                          larder_category category,
                                          larder_category backing);

// Allocates a block aligned to 16, which any thread or module may free. A size of 0 gives a unique
// block.
void *larder_alloc(size_t size);

// Allocates a block with an alignment of up to 1 GiB. The size need not be a multiple of it.
void *larder_alloc_aligned(size_t size, size_t align);

// Allocates a block of zeros, without touching pages that are fresh from the OS.
void *larder_alloc_zeroed(size_t size, size_t align);

// `larder_realloc_aligned` with an alignment of 16.
void *larder_realloc(void *block, size_t size);

// Gives a block a new size and alignment, and keeps as much of its contents as fits. A null block
// allocates. A size of 0 gives a unique block, so null always means failure and an untouched block.
void *larder_realloc_aligned(void *block, size_t size, size_t align);

// Frees a block, or hands one of the system's `malloc` back to it. Null does nothing.
void larder_free(void *block) LARDER_NOEXCEPT_;

// Frees a block faster, given the size and alignment that were last asked for it, which must be
// right. Null does nothing.
void larder_free_sized(void *block, size_t size, size_t align) LARDER_NOEXCEPT_;

// Frees the block that a pointer of any type leads to, and nulls that pointer:
// `larder_free_and_null(&mesh)`.
larder_status larder_free_and_null(void *address_of_pointer);

// How many bytes of a block may be used: at least as many as were asked for. Null gives 0.
size_t larder_usable_size(const void *block);

// Gives the heap's figures.
larder_status larder_heap_stats(struct larder_heap_figures *figures);

// Hands free memory back to the OS now, and returns how many bytes that was. It empties every
// thread's cache. The reserve stays.
size_t larder_trim(void);

// Faults in free memory and keeps it, so that frames which stay within it make no system call and
// take no page fault. This replaces any earlier reserve, and 0 gives it up.
larder_status larder_reserve(size_t bytes);

// Sets up the calling thread's cache now, rather than in its first allocation.
larder_status larder_warm_thread(void);

// Whether the calling thread has a cache.
bool larder_is_thread_warm(void);

// Whether an address lies in the heap's memory, in a live block or not. This takes a lock.
bool larder_heap_contains(const void *address);

// Verifies the heap's records. `LARDER_CORRUPT` names the first broken invariant.
larder_status larder_heap_check(void);

// Chooses whether memory that is committed from now on may use huge pages. At first it may.
void larder_allow_huge_pages(bool allow);

// Does the heap's pending work for up to so many microseconds, and says whether some is left. Call
// it where the engine would otherwise wait. While it keeps up, allocations do none of that work.
bool larder_use_idle_time(uint64_t microseconds);

// Chooses whether the heap may keep a thread that hands memory back while the program's threads
// sleep. At first it may, but only on Linux and in a process that has several threads already.
void larder_allow_background_thread(bool allow);

// Sets a hard limit on committed memory, or lifts it with `SIZE_MAX`. A request that would pass it
// is refused, after the heap has trimmed itself and asked the low-memory handler.
void larder_set_limit(size_t bytes);

// Sets the process's low-memory handler, or removes it with null. It runs inside the allocation, so
// it should only try locks. It may allocate, and is not called again for that.
void larder_set_low_memory_handler(larder_low_memory_handler handler, void *context);

// `larder_alloc` under the category of this name. The text decides, not its address.
void *larder_malloc_in(const char *name, size_t size);

// Allocates `count` times `size` zero bytes under the category of this name.
void *larder_calloc_in(const char *name, size_t count, size_t size);

// `larder_realloc` under the category of this name. A block that has a category keeps it.
void *larder_realloc_in(const char *name, void *block, size_t size);

// `larder_free` in the same shape. The name is not read, since a block knows its category.
void larder_free_in(const char *name, void *block);

// For a `z_stream`'s `zalloc`. Its `opaque` is a category's name, or null for "zlib".
void *larder_zlib_alloc(void *name, unsigned int count, unsigned int size);

// For a `z_stream`'s `zfree`.
void larder_zlib_free(void *name, void *block);

// For `lua_newstate`. Its `ud` is a category's name, or null for "Lua".
void *larder_lua_alloc(void *name, void *block, size_t old_size, size_t new_size);

// For `SDL_SetMemoryFunctions`, with the next two and `larder_free`. The category is "SDL".
void *larder_sdl_malloc(size_t size);

// SDL's `calloc`.
void *larder_sdl_calloc(size_t count, size_t size);

// SDL's `realloc`.
void *larder_sdl_realloc(void *block, size_t size);

// `larder_alloc`, but a refusal gives the result of `fallback`, unless that is null. A wrapper that
// has nothing left to test compiles to one jump.
void *larder_alloc_or_else(size_t size, larder_fallback fallback);

// For `larder/operators.hpp`. It frees by the address, and only `guard` looks at `size`, which is
// `SIZE_MAX` if it is not known.
void larder_free_sized_default(void *block, size_t size) LARDER_NOEXCEPT_;

// For `larder/operators.hpp`. The same, for a module that may have a C library of its own.
void larder_delete_or_else(void *block,
                           size_t size,
                           void (*system_free)(void *block))
LARDER_NOEXCEPT_;

// For `larder/operators.hpp`. The same, but `size` must be right.
void larder_delete_trusting(void *block,
                            size_t size,
                            void (*system_free)(void *block))
LARDER_NOEXCEPT_;

// For `larder/operators.hpp`. Counts a block of a sanitizer's until the sanitizer frees it, or
// refuses it as the heap would.
bool larder_sanitizer_adopt(void *block, size_t size) LARDER_NOEXCEPT_;

// For `larder/operators.hpp`. From now on, counts every block of a sanitizer's.
void larder_sanitizer_adopt_all(void);

// Allocates a range of at least one byte, in a new chunk if no free run holds it.
larder_status larder_ranges_alloc(struct larder_ranges *ranges,
                                  uint64_t size,
                                  uint64_t align,
                                  struct larder_range *range);

// Says where an allocation is now.
larder_status larder_ranges_get(const struct larder_ranges *ranges,
                                struct larder_range_handle handle,
                                struct larder_range *range);

// Finds the allocation that starts at an offset. The first call builds an index, which every later
// allocation and free keeps up.
larder_status larder_ranges_find(struct larder_ranges *ranges,
                                 uint64_t chunk,
                                 uint64_t offset,
                                 struct larder_range *range);

// Frees an allocation now. If a move of it is planned, its memory waits for the plan's end.
larder_status larder_ranges_free(struct larder_ranges *ranges, struct larder_range_handle handle);

// Ends a handle now, but keeps its memory and data until `larder_ranges_retire` reaches `fence`.
larder_status larder_ranges_free_after(struct larder_ranges *ranges,
                                       struct larder_range_handle handle,
                                       uint64_t fence);

// Frees all that waited for a fence of at most `completed`. `ended`, unless null, gets the number of
// allocations.
larder_status larder_ranges_retire(struct larder_ranges *ranges,
                                   uint64_t completed,
                                   size_t *ended);

// Releases the empty chunks that were being kept. `released`, unless null, gets their bytes.
larder_status larder_ranges_trim(struct larder_ranges *ranges, uint64_t *released);

// The allocator's figures. `used` includes deferred frees and the targets of planned moves, and an
// overflow is a request that needed a new chunk.
larder_status larder_ranges_stats(const struct larder_ranges *ranges,
                                  struct larder_pool_figures *figures);

// Verifies the allocator's records.
larder_status larder_ranges_check(const struct larder_ranges *ranges);

// Renews the figures and the map that the tracker shows under the allocator's name.
larder_status larder_ranges_publish(const struct larder_ranges *ranges);

// Keeps the bytes that were last published as used charged to a category. See `larder_charge`.
larder_status larder_ranges_charge_to(const struct larder_ranges *ranges,
                                      larder_category category,
                                      larder_category backing);

// Plans up to `budget` bytes of copies that empty the emptiest chunks. Make them, and then commit or
// cancel. The array lasts until the next plan, or the allocator's end.
larder_status larder_ranges_plan_moves(struct larder_ranges *ranges,
                                       uint64_t budget,
                                       const struct larder_range_move **moves,
                                       size_t *count);

// Gives the planned allocations their new places, and frees the old. The copies must have finished.
larder_status larder_ranges_commit_moves(struct larder_ranges *ranges);

// Gives them their new places now, and frees the old at `fence`. The copies need only be queued.
larder_status larder_ranges_commit_moves_after(struct larder_ranges *ranges, uint64_t fence);

// Leaves every allocation where it is. No copy may be running.
larder_status larder_ranges_cancel_moves(struct larder_ranges *ranges);

// Leaves one allocation out of the commit.
larder_status larder_ranges_skip_move(struct larder_ranges *ranges,
                                      struct larder_range_handle handle);

// Says whether an allocation may be moved, as at first it may.
larder_status larder_ranges_set_movable(struct larder_ranges *ranges,
                                        struct larder_range_handle handle,
                                        bool is_movable);

// Makes a range allocator, which has no chunk yet. `options` may be null.
struct larder_ranges *larder_ranges_create(const struct larder_range_backend *backend,
                                           const struct larder_ranges_options *options);

// Detaches all data and releases all chunks, without waiting for any fence.
larder_status larder_ranges_destroy(struct larder_ranges *ranges);

// Makes a region in `size` bytes at `block`, which are its own until it is destroyed. `options` may
// be null.
struct larder_region *larder_region_create(void *block,
                                           size_t size,
                                           const struct larder_region_options *options);

// Ends a region, whatever is still allocated in it, and gives its memory back to you.
larder_status larder_region_destroy(struct larder_region *region);

// Gives a region more memory, from anywhere. No allocation spans two blocks.
larder_status larder_region_add_block(struct larder_region *region, void *block, size_t size);

// Allocates a block. A size of zero gives a unique one.
void *larder_region_alloc(struct larder_region *region, size_t size, size_t align);

// Gives a block a new size and alignment, in place where there is room. A null block is allocated,
// and a size of zero does not free. On failure the block is untouched.
void *larder_region_realloc(struct larder_region *region, void *block, size_t size, size_t align);

// Frees a live block, or null, in constant time. An address outside the region is refused.
larder_status larder_region_free(struct larder_region *region, void *block);

// Frees a block, and refuses any address at which no live one starts.
larder_status larder_region_free_checked(struct larder_region *region, void *block);

// Hands the automatic pools' empty pages back to the region's heap, as happens before any refusal.
larder_status larder_region_collect(struct larder_region *region);

// Whether an address lies in the region's memory, in a live block or not.
bool larder_region_contains(const struct larder_region *region, const void *address);

// How many bytes of a live block may be used, or 0 on failure.
size_t larder_region_usable_size(const struct larder_region *region, const void *block);

// The region's figures. `used` counts headers too, and an overflow is a spill from a full pool.
larder_status larder_region_stats(const struct larder_region *region,
                                  struct larder_pool_figures *figures);

// The figures of the region's pool with this block size.
larder_status larder_region_pool_stats(const struct larder_region *region,
                                       size_t block_size,
                                       struct larder_pool_figures *figures);

// Sets `*count` to the number of live blocks, and lists the first `capacity` of them.
larder_status larder_region_outstanding(const struct larder_region *region,
                                        struct larder_region_block *blocks,
                                        size_t capacity,
                                        size_t *count);

// Verifies the region's records. It finds most writes past a block's end or into a freed one.
larder_status larder_region_check(const struct larder_region *region);

// Renews the figures and the map that the tracker shows under the region's name.
larder_status larder_region_publish(const struct larder_region *region);

// Keeps the bytes that were last published as used charged to a category. See `larder_charge`.
larder_status larder_region_charge_to(const struct larder_region *region,
                                      larder_category category,
                                      larder_category backing);

#if defined(__linux__)
// For `larder/replace.h`.
void *larder_replace_malloc(larder_region_supplier supplier, size_t size);
#endif

#if defined(__linux__)
// For `larder/replace.h`.
void *larder_replace_calloc(larder_region_supplier supplier, size_t count, size_t size);
#endif

#if defined(__linux__)
// For `larder/replace.h`.
void *larder_replace_realloc(larder_region_supplier supplier, void *block, size_t size);
#endif

#if defined(__linux__)
// For `larder/replace.h`.
void larder_replace_free(larder_region_supplier supplier, void *block);
#endif

#if defined(__linux__)
// For `larder/replace.h`.
void larder_replace_free_sized(larder_region_supplier supplier, void *block, size_t size);
#endif

#if defined(__linux__)
// For `larder/replace.h`.
void *larder_replace_aligned_alloc(larder_region_supplier supplier, size_t align, size_t size);
#endif

#if defined(__linux__)
// For `larder/replace.h`.
int32_t larder_replace_posix_memalign(larder_region_supplier supplier,
                                      void **out,
                                      size_t align,
                                      size_t size);
#endif

#if defined(__linux__)
// For `larder/replace.h`.
void *larder_replace_memalign(larder_region_supplier supplier, size_t align, size_t size);
#endif

#if defined(__linux__)
// For `larder/replace.h`.
void *larder_replace_valloc(larder_region_supplier supplier, size_t size);
#endif

#if defined(__linux__)
// For `larder/replace.h`.
void *larder_replace_pvalloc(larder_region_supplier supplier, size_t size);
#endif

#if defined(__linux__)
// For `larder/replace.h`.
size_t larder_replace_usable_size(larder_region_supplier supplier, void *block);
#endif

#if defined(__linux__)
// For `larder/replace.h`.
int32_t larder_replace_trim(larder_region_supplier supplier);
#endif

#if defined(__linux__)
// Says whether this process lists its outstanding blocks at exit. At first it does, and the child of
// a `fork` does not.
void larder_replace_list_at_exit(bool lists);
#endif

#if defined(__linux__)
// For `larder/replace.h`.
void larder_replace_start(larder_region_supplier supplier);
#endif

#if defined(__linux__)
// For `larder/replace.h`. `empty_runtimes` may be called after the last destructor, by a lone thread.
void larder_replace_stop(void (*empty_runtimes)(void));
#endif

#if defined(__linux__)
// The region that stands in for `malloc`, or null if there is none. It cannot be destroyed.
struct larder_region *larder_replace_region(void);
#endif

#if defined(__linux__)
// For `larder/replace.h`.
int32_t larder_replace_mallopt(int32_t option, int32_t value);
#endif

#if defined(__linux__)
// For `larder/replace.h`.
void larder_replace_mallinfo(void *out);
#endif

#if defined(__linux__)
// For `larder/replace.h`.
void larder_replace_mallinfo2(void *out);
#endif

#if defined(__linux__)
// For `larder/replace.h`.
void larder_replace_malloc_stats(void);
#endif

#if defined(__linux__)
// For `larder/replace.h`.
int32_t larder_replace_malloc_info(int32_t options, void *stream);
#endif

// The code of this thread's last failed call. A call that works leaves it as it is.
larder_status larder_last_status(void);

// Why that call failed, in UTF-8. The text lasts until this thread's next failure.
const char *larder_last_message(void);

// For `larder/inline.h`: this thread's cursors, which stay where they are until it has ended.
struct larder_cursors *larder_thread_cursors(uint32_t abi_version);

// `larder_scratch_mark` as a function of the library, for languages that cannot use the header.
struct larder_scratch_mark_t larder_scratch_mark_call(void);

// The `id` of this thread's innermost open scratch mark, or 0 if there is none.
uint64_t larder_scratch_innermost(void);

// `larder_scratch_alloc` as a function of the library.
void *larder_scratch_alloc_call(size_t size, size_t align);

// `larder_scratch_release` as a function of the library.
larder_status larder_scratch_release_call(struct larder_scratch_mark_t mark);

// Releases an open mark together with all later ones, such as those that a `longjmp` has skipped.
// Below the `guard` level, a mark that was released before is not always noticed.
larder_status larder_scratch_unwind(struct larder_scratch_mark_t mark);

// Makes sure that this thread can allocate `bytes` more of scratch, alignment padding included,
// with no call to the heap. The room is kept until `larder_scratch_trim`.
larder_status larder_scratch_reserve(size_t bytes);

// Gives the heap this thread's unused scratch blocks, and all those of threads that have ended.
larder_status larder_scratch_trim(void);

// The figures of all threads' scratch. `used` sums their high-water marks since they last trimmed,
// each rounded up to 1 KiB.
larder_status larder_scratch_stats(struct larder_pool_figures *figures);

// For `larder/lease.hpp`: holds the lease of a mark, or with 0 of the innermost. Null means that
// containers must use the heap.
void *larder_scratch_lease(uint64_t mark);

// For `larder/lease.hpp`: allocates under a lease that the caller holds. Null means that this block
// must come from the heap.
void *larder_scratch_lease_alloc(void *lease, size_t size, size_t align);

// For `larder/lease.hpp`: frees a block of a lease that the caller holds, unless it is the heap's.
bool larder_scratch_lease_free(void *lease, void *block, size_t size);

// `larder_frame_alloc` as a function of the library.
void *larder_frame_alloc_call(size_t size, size_t align);

// Frees the frame memory of every thread. Meanwhile no other thread may allocate or reserve any.
larder_status larder_frame_reset(void);

// Makes sure that this thread can allocate `bytes` more of frame memory, alignment padding
// included, with no call to the heap. The room is kept until `larder_frame_trim`.
larder_status larder_frame_reserve(size_t bytes);

// Gives the heap every thread's unused frame blocks. Meanwhile no other thread may allocate or
// reserve frame memory.
larder_status larder_frame_trim(void);

// The figures of all threads' frame arenas. `used` is that of the frame that was last reset.
larder_status larder_frame_stats(struct larder_pool_figures *figures);

// For `larder/inline.h` on x86-64 Linux: where, from the thread pointer, it keeps the cursors.
ptrdiff_t larder_cursors_offset(void) LARDER_CONST_;

// Sets a category's budget of live bytes, or lifts it with `SIZE_MAX`. Allocations past it succeed.
larder_status larder_set_budget(larder_category category, size_t bytes);

// A category's budget: `SIZE_MAX` if it has none, and on failure.
size_t larder_category_budget(larder_category category);

// Sets the process's budget handler. With null, a line goes to standard error instead. It runs
// inside an allocation or a frame mark, so it should only try locks. It may allocate and free.
void larder_set_budget_handler(larder_budget_handler handler, void *context);

// Sets the process's callbacks, at any tracking level, or with null removes them. The struct is
// copied. The old ones first get a free for each block that they take to be live. When this
// returns, none of them is running, so hold no lock that they take. A callback cannot call it.
larder_status larder_set_callbacks(const struct larder_callbacks *callbacks);

// Removes these callbacks, if they are the present ones, without those last frees. It suits the
// end of the program, where a profiler is to show what was never freed.
larder_status larder_abandon_callbacks(const struct larder_callbacks *callbacks);

// Starts recording to a file, which is replaced, and brought up to date twice a second. The tracking
// level stays as it is. It fails with `LARDER_BUSY` during another of the program's. While `larder run`
// is recording, it succeeds, says so on standard error, and writes nothing.
struct larder_capture *larder_capture_start(const char *path);

// Writes the rest, and destroys the capture object. It does so too when the result says why the
// recording stopped early.
larder_status larder_capture_finish(struct larder_capture *capture);

// Writes a capture of the present moment: totals, categories, sites and pools, but no frames.
larder_status larder_capture_save(const char *path);

// The category of this name, which is registered if it is new. Names nest: `Render/Textures` lies
// in `Render`, which is registered first, and whose figures and budget include it. Null gives `LARDER_CATEGORY_NONE`.
larder_category larder_category_named(const char *name);

// A category's name. It lasts as long as the process.
const char *larder_category_name(larder_category category);

// The category that this one lies in. It is `LARDER_NO_CATEGORY` for an outermost one, and on failure.
larder_category larder_category_parent(larder_category category);

// How many categories there are, the two built-in ones included.
uint32_t larder_category_count(void);

// The category that this thread allocates under. Enter it on another thread to take it along.
larder_category larder_current_category(void);

// Makes this the thread's category, and returns the one before, to pass to `larder_scope_leave`.
// It returns that on failure too.
larder_category larder_scope_enter(larder_category category);

// Ends a scope, given what `larder_scope_enter` returned.
void larder_scope_leave(larder_category outer);

// Adds bytes to a category's live bytes, peak and budget, or with a negative `change` takes them
// back. They are never in the heap's totals. It does not allocate, but may call the budget handler.
//
// If the bytes lie inside blocks of the heap, `backing` is the category of those blocks. The bytes
// then move out of that category, so that they count only once. For other memory, such as the
// GPU's, it is `LARDER_NO_CATEGORY`. A category's charges must stay between 0 and 2^48 bytes.
larder_status larder_charge(larder_category category, larder_category backing, int64_t change);

// Sets the process's fault handler. With null, the first 32 faults go to standard error instead. It
// runs inside the offending call, so it should only try locks.
void larder_set_fault_handler(larder_fault_handler handler, void *context);

// Opens a no-allocation scope: at every level, each allocation on this thread succeeds and is a
// fault. Frees are allowed. These scopes nest.
void larder_no_allocation_enter(void);

// Ends the last no-allocation scope that this thread opened, in the module that opened it.
larder_status larder_no_allocation_leave(void);

// Gives one category's figures, with those of all categories nested in it. The live bytes and
// their peak include charges.
larder_status larder_category_stats(larder_category category, struct larder_usage *usage);

// The same without the nested categories. Only the peak still includes them.
larder_status larder_category_own_stats(larder_category category, struct larder_usage *usage);

// Gives the figures of the whole heap.
larder_status larder_total_stats(struct larder_usage *usage);

// Gives the tracker's own figures.
larder_status larder_tracker_stats(struct larder_tracker_figures *figures);

// Ends a frame in the tracker. Call it once a frame, from any thread. It frees nothing.
void larder_mark_frame(void);

// Gives the figures of the last frame that ended since tracking began: zeros if none has.
larder_status larder_last_frame(struct larder_frame_usage *usage);

// Names this moment in the capture that is being recorded, if there is one.
larder_status larder_mark_moment(const char *name);

// This thread's context. Take it where a job is handed out. It may outlast its measurement.
struct larder_context larder_current_context(void);

// Makes this the thread's context, and returns the one before, to pass to `larder_context_leave`.
struct larder_context larder_context_enter(struct larder_context context);

// Ends a job, given what `larder_context_enter` returned.
void larder_context_leave(struct larder_context outer);

// For `larder/measure.h`. Whether a measurement would see the blocks that `allocate` gives.
bool larder_measure_sees(void *(*allocate)(void), void (*release)(void *block));

// For `larder/measure.h`. Puts this thread in a new measurement.
larder_status larder_measure_begin(bool allows_allocation, struct larder_measuring *out);

// For `larder/measure.h`. Ends the measurement, even on failure. Unless `report` is null, it gets as
// much as fits of why the work has failed, or an empty text.
larder_status larder_measure_end(struct larder_measuring measuring,
                                 struct larder_measurement *figures,
                                 char *report,
                                 size_t capacity);

// Runs a tool that shows the tracker's figures, and so must not change them. What this thread
// allocates meanwhile is the tracker's own: it is in no category, is not guarded, and is not held
// to the heap's limit. Any thread may free it later. `work` must not switch fibers.
larder_status larder_run_uncounted(void (*work)(void *context), void *context);

// For `<larder/imgui.hpp>`. Draws the panel, which the first call starts.
larder_status larder_panel_draw(const struct larder_toolkit *toolkit);

// Ends the Memory panel's two threads, once a capture that is being saved is complete, and forgets
// its history. Only a plugin that links Larder statically needs this, before it is unloaded.
larder_status larder_panel_stop(void);

// Adds a pool. Names need not be unique, and are cut to 256 bytes. Past 1,024 at once, a pool shows
// nothing and counts as `untracked`.
struct larder_pool *larder_pool_create(const char *name);

// Removes a pool.
larder_status larder_pool_destroy(struct larder_pool *pool);

// Replaces a pool's figures. It does not allocate, and is cheap enough for every frame.
larder_status larder_pool_publish(struct larder_pool *pool,
                                  const struct larder_pool_figures *figures);

// Replaces a pool's map with runs in rising order, which may be null if there are none. Like
// neighbours are merged, and others too until at most 4,096 are left.
larder_status larder_pool_publish_map(struct larder_pool *pool,
                                      const struct larder_run *runs,
                                      size_t count);

// Keeps the bytes that were last published as used charged to a category. See `larder_charge`.
larder_status larder_pool_charge_to(struct larder_pool *pool,
                                    larder_category category,
                                    larder_category backing);

// Visits every pool in the process, oldest first.
larder_status larder_list_pools(larder_pool_visitor visitor, void *context);

// Changes the level. Blocks keep counting the way they were allocated.
larder_status larder_set_level(larder_level level);

// The present level. It starts as `LARDER_TRACK` says, or else off.
larder_level larder_current_level(void);

// Sets how many of the program's calls a stack holds: 12 to 64.
larder_status larder_set_stack_depth(size_t calls);

// Sets the mean number of bytes between samples: 1 to 1 GiB.
larder_status larder_set_sample_interval(size_t bytes);

// Visits the `count` sites that rank highest, highest first, but none that scores 0. Sites are
// recorded from `LARDER_LEVEL_SAMPLED` up.
larder_status larder_top_sites(larder_rank rank,
                               size_t count,
                               larder_site_visitor visitor,
                               void *context);

// Visits a stack's calls, innermost first, with those that were inlined and without Larder's own.
// The first look-up in a module reads its debug information, which can take long.
larder_status larder_stack_calls(const struct larder_stack *stack,
                                 larder_call_visitor visitor,
                                 void *context);

// Writes a stack as text, with an indented line for each call, cut to fit and ending in a zero.
// Unless it is null, `length` gets the whole text's bytes, without the zero. The buffer may be null
// if its capacity is 0.
larder_status larder_stack_text(const struct larder_stack *stack,
                                char *buffer,
                                size_t capacity,
                                size_t *length);

// Visits what lies at an address, innermost first: all but the last were inlined. Any address will
// do, and is not read, but its module must stay loaded meanwhile. For the line of a call, pass its
// return address less one. The first look-up in a module reads its debug information.
larder_status larder_address_calls(const void *address, larder_call_visitor visitor, void *context);

// Writes those calls as text, with a line for each, in the way of `larder_stack_text`.
larder_status larder_address_text(const void *address,
                                  char *buffer,
                                  size_t capacity,
                                  size_t *length);

// Makes a zone of `capacity` bytes. Its records lie outside those, in the heap. `options` may be
// null. A plugin that links Larder statically must destroy its zones before it is unloaded.
struct larder_zone *larder_zone_create(size_t capacity, const struct larder_zone_options *options);

// Ends a zone and all its blocks, pinned or not. It writes to no owner pointer.
larder_status larder_zone_destroy(struct larder_zone *zone);

// Holds a block still, and gives its address. Pins nest, and each counts as a use. A purged block
// gives `LARDER_PURGED`. `address` may be null.
larder_status larder_zone_pin(struct larder_zone *zone,
                              struct larder_zone_handle handle,
                              void **address);

// Takes one pin away. Without any, the block may be moved or purged.
larder_status larder_zone_unpin(struct larder_zone *zone, struct larder_zone_handle handle);

// Counts as a use of a block, for one that is reached through its owner pointer.
larder_status larder_zone_touch(struct larder_zone *zone, struct larder_zone_handle handle);

// Gives a block's size. Asking is not a use.
larder_status larder_zone_size(const struct larder_zone *zone,
                               struct larder_zone_handle handle,
                               size_t *size);

// Gives a block that is not pinned a new size, and keeps as much of its contents as fits.
larder_status larder_zone_resize(struct larder_zone *zone,
                                 struct larder_zone_handle handle,
                                 size_t size);

// Frees a block that is not pinned, and nulls its owner. A purged block keeps a small record until
// it is freed too.
larder_status larder_zone_free(struct larder_zone *zone, struct larder_zone_handle handle);

// Frees a block now, or if it is pinned, when its last pin is taken away. Its owner is nulled now,
// and not written again. If the zone's callback calls this, the block lasts until the zone's call ends.
larder_status larder_zone_free_when_unpinned(struct larder_zone *zone,
                                             struct larder_zone_handle handle);

// Gives a block another owner pointer and sets it, or with null takes its owner away. The old one is
// left as it is.
larder_status larder_zone_set_owner(struct larder_zone *zone,
                                    struct larder_zone_handle handle,
                                    void **owner);

// Finds the block, purged or not, that an owner pointer belongs to.
larder_status larder_zone_find(const struct larder_zone *zone,
                               void *const *owner,
                               struct larder_zone_handle *handle);

// Sets the function that hears of each event, or with null takes it away.
larder_status larder_zone_set_callback(struct larder_zone *zone,
                                       larder_zone_callback callback,
                                       void *context);

// Makes a block permanent, or purgeable at some level.
larder_status larder_zone_set_keep(struct larder_zone *zone,
                                   struct larder_zone_handle handle,
                                   uint32_t keep);

// Gives a block another tag.
larder_status larder_zone_set_tag(struct larder_zone *zone,
                                  struct larder_zone_handle handle,
                                  uint32_t tag);

// Gives all the blocks of one tag another. `count`, unless null, gets their number.
larder_status larder_zone_retag(struct larder_zone *zone,
                                uint32_t from,
                                uint32_t to,
                                size_t *count);

// Frees the blocks of a tag and nulls their owners, except those that are pinned. `freed` and
// `skipped`, unless null, get the two numbers.
larder_status larder_zone_free_tag(struct larder_zone *zone,
                                   uint32_t tag,
                                   size_t *freed,
                                   size_t *skipped);

// Allocates a block, by purging and sliding others if no hole fits. If the request's owner is that
// of a purged block, this refills that block. `handle` may be null if there is an owner.
larder_status larder_zone_alloc(struct larder_zone *zone,
                                const struct larder_zone_request *request,
                                struct larder_zone_handle *handle);

// Gives a purged block memory again, under its old handle. It keeps its owner unless the request
// has one.
larder_status larder_zone_refill(struct larder_zone *zone,
                                 struct larder_zone_handle handle,
                                 const struct larder_zone_request *request);

// Slides every block that may move towards the start of the zone. `result` may be null.
larder_status larder_zone_compact(struct larder_zone *zone, struct larder_zone_compaction *result);

// Goes on compacting from where the last step stopped, and moves at most `bytes`.
larder_status larder_zone_compact_step(struct larder_zone *zone,
                                       size_t bytes,
                                       struct larder_zone_compaction *result);

// Goes on compacting for about this long.
larder_status larder_zone_compact_for(struct larder_zone *zone,
                                      uint64_t microseconds,
                                      struct larder_zone_compaction *result);

// Ends a frame. The zone needs frames to notice thrashing.
larder_status larder_zone_end_frame(struct larder_zone *zone);

// The figures that every allocator gives. An overflow is a request that had to purge or slide.
larder_status larder_zone_stats(const struct larder_zone *zone,
                                struct larder_pool_figures *figures);

// The figures that only a zone has.
larder_status larder_zone_usage(const struct larder_zone *zone,
                                struct larder_zone_figures *figures);

// Verifies the zone's records.
larder_status larder_zone_check(const struct larder_zone *zone);

// Renews the figures and the map that the tracker shows under the zone's name.
larder_status larder_zone_publish(const struct larder_zone *zone);

// Keeps the bytes that were last published as used charged to a category. See `larder_charge`.
larder_status larder_zone_charge_to(const struct larder_zone *zone,
                                    larder_category category,
                                    larder_category backing);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* LARDER_H */

#include "larder/stamp.h"
#include "larder/inline.h"
