// Larder's C API. Generated from the crate larder-c: do not edit.
//
// Every function keeps to these rules unless it says otherwise:
// - One that fails changes nothing, and returns a status or null. larder_last_status() and
//   larder_last_message() then say why. A null or invalid argument is such a failure.
// - An alignment is a power of two, or 0 for LARDER_DEFAULT_ALIGN.
// - A struct that starts with `struct_size` may grow in later versions: make it with LARDER_INIT.
// - Text is UTF-8, and is copied where it is kept.
// - A callback must not throw or jump out of Larder.

#ifndef LARDER_H
#define LARDER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "larder/base.h"

// A request that is larger than a block gets its own, which the rewind frees.
#define LARDER_OVERSIZED_OWN_BLOCK 0

// A request that is larger than a block gets a larger one, which is kept.
#define LARDER_OVERSIZED_KEEP 1

// A request that is larger than a block is refused, unless it fits a reserve.
#define LARDER_OVERSIZED_REFUSE 2

// The alignment of a request that passes zero.
#define LARDER_DEFAULT_ALIGN 16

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
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum larder_status larder_status;
#else
typedef int32_t larder_status;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// A linear or a block arena. One thread at a time may use it.
typedef struct larder_arena larder_arena;

// A whole `malloc` inside memory that you supply. Any thread may use it.
typedef struct larder_region larder_region;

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

// Private to `larder/inline.h`: the addresses from `limit` up to `top` are free.
typedef struct larder_cursor {
    size_t top;
    size_t limit;
} larder_cursor;

// Private to `larder/inline.h`: where a thread's arenas stand.
typedef struct larder_cursors {
    struct larder_cursor scratch;
    struct larder_cursor frame;
    // The mark that can be released without the library. Never 0.
    uint64_t innermost;
    // The newest mark, or 0 if only the library may open marks.
    uint64_t last_id;
} larder_cursors;

// A position in a thread's scratch arena. Do not change its fields.
typedef struct larder_mark_t {
    // 0 if the mark could not be opened.
    uint64_t id;
    uint64_t outer;
    size_t top;
} larder_mark_t;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// An arena over one fixed block: the caller's, which must outlast it, or with a null `block` one
// from the heap. `options` may be null.
struct larder_arena *larder_arena_create_linear(void *block,
                                                size_t size,
                                                const struct larder_arena_options *options);

// An arena that takes blocks from the heap as it needs them, and keeps them. `options` may be null.
struct larder_arena *larder_arena_create(const struct larder_arena_options *options);

// Frees an arena and all that is in it. Null is fine.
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

// Frees a block, and refuses any address at which no live one starts. Outside the pools this walks
// the region's heap.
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

// The code of this thread's last failed call. A call that works leaves it as it is.
larder_status larder_last_status(void);

// Why that call failed, in UTF-8. The text lasts until this thread's next failure.
const char *larder_last_message(void);

// For `larder/inline.h`: this thread's cursors, which stay where they are until it has ended.
struct larder_cursors *larder_thread_cursors(uint32_t abi_version);

// `larder_scratch_mark` as a function of the library, for languages that cannot use the header.
struct larder_mark_t larder_scratch_mark_call(void);

// `larder_scratch_alloc` as a function of the library.
void *larder_scratch_alloc_call(size_t size, size_t align);

// `larder_scratch_release` as a function of the library.
larder_status larder_scratch_release_call(struct larder_mark_t mark);

// Releases an open mark together with all later ones, such as those that a `longjmp` has skipped.
// Below the `guard` level, a mark that was released before is not always noticed.
larder_status larder_scratch_unwind(struct larder_mark_t mark);

// Makes sure that this thread can allocate `bytes` more of scratch, alignment padding included,
// with no call to the heap. The room is kept until `larder_scratch_trim`.
larder_status larder_scratch_reserve(size_t bytes);

// Gives the heap this thread's unused scratch blocks, and all those of threads that have ended.
larder_status larder_scratch_trim(void);

// The figures of all threads' scratch. `used` sums their high-water marks since they last trimmed,
// each rounded up to 1 KiB.
larder_status larder_scratch_stats(struct larder_pool_figures *figures);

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

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* LARDER_H */

#include "larder/inline.h"
