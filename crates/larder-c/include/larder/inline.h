// The fast paths that are compiled into the caller. Include <larder.h> instead.
// Names that end in an underscore are private.
#ifndef LARDER_INLINE_H
#define LARDER_INLINE_H

#if defined(__GNUC__)
#define LARDER_THREAD_LOCAL_ __thread
#define LARDER_LIKELY_(condition) __builtin_expect(!!(condition), 1)
#define LARDER_COLD_ static __attribute__((cold, noinline, unused))
#else
#define LARDER_THREAD_LOCAL_ __declspec(thread)
#define LARDER_LIKELY_(condition) (condition)
#define LARDER_COLD_ static __declspec(noinline) inline
#endif

#ifdef __cplusplus
#define LARDER_NULL_ nullptr
#define LARDER_POINTER_(address) reinterpret_cast<void *>(address)
#else
#define LARDER_NULL_ NULL
#define LARDER_POINTER_(address) ((void *)(address))
#endif

// Each source file remembers the thread's cursors. A destructor would keep its library loaded.
static inline larder_cursors **larder_known_cursors_(void) {
    static LARDER_THREAD_LOCAL_ larder_cursors *cursors;
    return &cursors;
}

LARDER_COLD_ bool larder_find_cursors_(void) {
    larder_cursors **known = larder_known_cursors_();
    if (*known == LARDER_NULL_) {
        *known = larder_thread_cursors(0x10000u);
    }
    return *known != LARDER_NULL_;
}

// Takes a block from the top of the free part, which needs fewer steps than from the bottom.
static inline bool larder_bump_(larder_cursor *cursor, size_t size, size_t align, void **block) {
    const uintptr_t mask = (align != 0 ? align : LARDER_DEFAULT_ALIGN) - 1;
    const uintptr_t top = cursor->top, lowered = top - size, aligned = lowered & ~mask;
    // The second test fails both for a size of zero and for one that wraps around.
    if (LARDER_LIKELY_((align & mask) == 0 && lowered < top && aligned >= cursor->limit)) {
        cursor->top = aligned;
        *block = LARDER_POINTER_(aligned);
#if defined(__GNUC__)
        if (aligned == 0) {
            __builtin_unreachable(); // Spares the caller its test for null.
        }
#endif
        return true;
    }
    return false;
}

// Opens a mark in this thread's scratch arena. If the thread cannot be set up, the mark's `id` is 0.
static inline larder_mark_t larder_scratch_mark(void) {
    larder_cursors *cursors = *larder_known_cursors_();
    larder_mark_t mark = {0, 0, 0};
    if (LARDER_LIKELY_(cursors != LARDER_NULL_ && cursors->last_id != 0)) {
        mark.id = ++cursors->last_id;
        mark.outer = cursors->innermost;
        mark.top = cursors->scratch.top;
        cursors->innermost = mark.id;
    } else if (larder_find_cursors_()) {
        // A copy, so that `mark` can stay in registers.
        const larder_mark_t opened = larder_scratch_mark_call();
        mark.id = opened.id;
        mark.outer = opened.outer;
        mark.top = opened.top;
    }
    return mark;
}

// Allocates until the innermost open mark is released or, with none open, until the thread ends.
static inline void *larder_scratch_alloc(size_t size, size_t align) {
    larder_cursors *cursors = *larder_known_cursors_();
    void *block;
    if (LARDER_LIKELY_(cursors != LARDER_NULL_ &&
                       larder_bump_(&cursors->scratch, size, align, &block))) {
        return block;
    }
    return larder_find_cursors_() ? larder_scratch_alloc_call(size, align) : LARDER_NULL_;
}

// Frees all that was allocated since the mark, which must be this thread's innermost open one.
// Any other gives LARDER_STALE.
static inline larder_status larder_scratch_release(larder_mark_t mark) {
    larder_cursors *cursors = *larder_known_cursors_();
    if (LARDER_LIKELY_(cursors != LARDER_NULL_ && cursors->innermost == mark.id)) {
        cursors->innermost = mark.outer;
        cursors->scratch.top = mark.top;
        return LARDER_OK;
    }
    const larder_mark_t copy = {mark.id, mark.outer, mark.top};
    return larder_find_cursors_() ? larder_scratch_release_call(copy) : larder_last_status();
}

// Allocates until the next larder_frame_reset(), even if this thread ends first.
static inline void *larder_frame_alloc(size_t size, size_t align) {
    larder_cursors *cursors = *larder_known_cursors_();
    void *block;
    if (LARDER_LIKELY_(cursors != LARDER_NULL_ &&
                       larder_bump_(&cursors->frame, size, align, &block))) {
        return block;
    }
    return larder_find_cursors_() ? larder_frame_alloc_call(size, align) : LARDER_NULL_;
}

#endif
