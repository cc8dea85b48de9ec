// The fast paths that are compiled into the caller. Include <larder.h> instead.
// Names that end in an underscore are private.
#ifndef LARDER_INLINE_H
#define LARDER_INLINE_H

#if defined(__GNUC__)
#define LARDER_THREAD_LOCAL_ __thread
#define LARDER_LIKELY_(condition) __builtin_expect(!!(condition), 1)
// Unoptimised builds would keep an unused function that is not inline.
#ifdef __OPTIMIZE__
#define LARDER_COLD_ static __attribute__((cold, noinline, unused))
#define LARDER_OPAQUE_ static __attribute__((noinline, unused))
#else
#define LARDER_COLD_ static inline
#define LARDER_OPAQUE_ static inline
#endif
#define LARDER_ALIGN_(align)                                                                       \
    (__builtin_constant_p(align) && (align) == 0 ? LARDER_DEFAULT_ALIGN : (align))
#else
#define LARDER_THREAD_LOCAL_ __declspec(thread)
#define LARDER_LIKELY_(condition) (condition)
#define LARDER_COLD_ static __declspec(noinline) inline
#define LARDER_OPAQUE_ LARDER_COLD_
#define LARDER_ALIGN_(align) ((align) == 0 ? LARDER_DEFAULT_ALIGN : (align))
#endif

#ifdef __cplusplus
#define LARDER_NULL_ nullptr
#define LARDER_CAST_(type, value) reinterpret_cast<type>(value)
#else
#define LARDER_NULL_ NULL
#define LARDER_CAST_(type, value) ((type)(value))
#endif

// No cursor stands below this address, so sizes up to it cannot wrap around.
#define LARDER_LOWEST_TOP_ 65536

// With these cursors, every fast path fails.
#define LARDER_UNKNOWN_                                                                            \
    {{LARDER_LOWEST_TOP_, LARDER_LOWEST_TOP_}, 1, {LARDER_LOWEST_TOP_, LARDER_LOWEST_TOP_}, 0}

// A thread-local word points at the thread's cursors, with no destructor to keep a library loaded.
// larder_cursors_() reads it, and larder_keep_cursors_() writes it.
//
// A compiler may work out a thread-local's address once in a function, and a fiber that moves to
// another thread would go on using it. So no inline code here lets the compiler see that address.
#if defined(__GNUC__) && defined(__linux__) && defined(__LP64__) && !defined(__ANDROID__) &&       \
    (defined(__x86_64__) || (defined(__aarch64__) && (!defined(__PIC__) || defined(__PIE__))))

// An executable has a word of its own. A shared library uses one of Larder's, since only that lies
// at the same offset from the thread pointer on every thread.
#if !defined(__PIC__) || defined(__PIE__)
#define LARDER_OWN_WORD_
#ifdef __cplusplus
extern "C" {
#endif
extern larder_cursors larder_unknown_;
extern __thread larder_cursors *larder_word_;
__attribute__((weak, visibility("hidden"))) larder_cursors larder_unknown_ = LARDER_UNKNOWN_;
__attribute__((weak, used, visibility("hidden"))) __thread larder_cursors *larder_word_ =
    &larder_unknown_;
#ifdef __cplusplus
}
#endif
#endif

#if defined(__x86_64__) && defined(__clang__)
// Address space 257 is the thread's segment. Clang may merge reads of it, but not across a call.
typedef larder_cursors *__attribute__((address_space(257))) *larder_place_t_;

static inline larder_place_t_ larder_place_(void) {
#ifdef LARDER_OWN_WORD_
    ptrdiff_t offset;
    __asm__("lea {larder_word_@tpoff, %0|%0, [larder_word_@tpoff]}" : "=r"(offset));
    return LARDER_CAST_(larder_place_t_, offset);
#else
    return LARDER_CAST_(larder_place_t_, larder_cursors_offset());
#endif
}

static inline larder_cursors *larder_cursors_(void) { return *larder_place_(); }
static inline void larder_keep_cursors_(larder_cursors *cursors) { *larder_place_() = cursors; }

#else

static inline larder_cursors *larder_cursors_(void) {
    larder_cursors *cursors;
#if defined(__aarch64__)
    __asm__ volatile("mrs %0, tpidr_el0\n\t"
                     "add %0, %0, #:tprel_hi12:larder_word_, lsl #12\n\t"
                     "ldr %0, [%0, #:tprel_lo12_nc:larder_word_]"
                     : "=r"(cursors));
#elif defined(LARDER_OWN_WORD_)
    __asm__ volatile("mov {%%fs:larder_word_@tpoff, %0|%0, QWORD PTR fs:[larder_word_@tpoff]}"
                     : "=r"(cursors));
#else
    __asm__ volatile("mov {%%fs:(%1), %0|%0, QWORD PTR fs:[%1]}"
                     : "=r"(cursors)
                     : "r"(larder_cursors_offset()));
#endif
    return cursors;
}

static inline void larder_keep_cursors_(larder_cursors *cursors) {
#ifdef LARDER_OWN_WORD_
    larder_word_ = cursors;
#else
    __asm__ volatile("mov {%0, %%fs:(%1)|QWORD PTR fs:[%1], %0}"
                     :
                     : "r"(cursors), "r"(larder_cursors_offset()));
#endif
}

#endif

#else

#if defined(__MINGW64__) && !defined(__clang__)
extern const uint32_t larder_tls_index_ __asm__("_tls_index");
extern const char larder_tls_start_ __asm__("_tls_start");

// GCC emulates `__thread` here, with a call for each use and a key that outlives an unloaded DLL.
// So this finds the thread's copy of the image's own block, as other compilers do.
static inline larder_cursors **larder_word_(void) {
    static larder_cursors unknown = LARDER_UNKNOWN_;
    __attribute__((used, section(".tls$"))) static larder_cursors *pattern = &unknown;
    const uintptr_t *blocks;
    __asm__ volatile("mov {%%gs:0x58, %0|%0, QWORD PTR gs:0x58}" : "=r"(blocks));
    const uintptr_t offset =
        LARDER_CAST_(uintptr_t, &pattern) - LARDER_CAST_(uintptr_t, &larder_tls_start_);
    return LARDER_CAST_(larder_cursors **, blocks[larder_tls_index_] + offset);
}
#else
// Elsewhere it takes a call. The volatile keeps a compiler from merging two of them.
LARDER_OPAQUE_ larder_cursors **larder_word_(void) {
    static larder_cursors unknown = LARDER_UNKNOWN_;
    static LARDER_THREAD_LOCAL_ larder_cursors *cursors = &unknown;
    larder_cursors **volatile word = &cursors;
#ifdef __GNUC__
    __asm__ volatile("");
#endif
    return word;
}
#endif

static inline larder_cursors *larder_cursors_(void) { return *larder_word_(); }
static inline void larder_keep_cursors_(larder_cursors *cursors) { *larder_word_() = cursors; }

#endif

LARDER_COLD_ bool larder_find_cursors_(void) {
    if (larder_cursors_()->last_id == 0) {
        larder_cursors *cursors = larder_thread_cursors(LARDER_ABI_VERSION);
        if (cursors == LARDER_NULL_) {
            return false;
        }
        larder_keep_cursors_(cursors);
    }
    return true;
}

// Takes a block from the top of the free part, which needs fewer steps than from the bottom.
// A size or an alignment of zero fails here, at no cost to other requests.
static inline bool larder_bump_(larder_cursor *cursor, size_t size, size_t align, void **block) {
#ifdef __clang__ // It would turn the usual test into a count of bits, which takes 15 instructions.
    const bool is_power_of_two = (align ^ (align - 1)) > align - 1;
#else
    const bool is_power_of_two = (align & (align - 1)) == 0;
#endif
    if (LARDER_LIKELY_(size - 1 < LARDER_LOWEST_TOP_) && LARDER_LIKELY_(is_power_of_two)) {
        const uintptr_t aligned = (cursor->top - size) & (0 - align);
        if (LARDER_LIKELY_(aligned > cursor->limit)) {
            cursor->top = aligned;
            *block = LARDER_CAST_(void *, aligned);
            return true;
        }
    }
    return false;
}

LARDER_COLD_ void *larder_scratch_alloc_slowly_(size_t size, size_t align) {
    void *block = LARDER_NULL_;
    larder_cursor *cursor = &larder_cursors_()->scratch;
    if (align == 0 && larder_bump_(cursor, size, LARDER_DEFAULT_ALIGN, &block)) {
        return block;
    }
    return larder_find_cursors_() ? larder_scratch_alloc_call(size, align) : block;
}

LARDER_COLD_ void *larder_frame_alloc_slowly_(size_t size, size_t align) {
    void *block = LARDER_NULL_;
    larder_cursor *cursor = &larder_cursors_()->frame;
    if (align == 0 && larder_bump_(cursor, size, LARDER_DEFAULT_ALIGN, &block)) {
        return block;
    }
    return larder_find_cursors_() ? larder_frame_alloc_call(size, align) : block;
}

// These two pass a mark's fields one by one, so that the fast paths can keep them in registers.
LARDER_COLD_ uint64_t larder_scratch_mark_slowly_(uint64_t *outer) {
    larder_scratch_mark_t mark = {0, 0, 0};
    if (larder_find_cursors_()) {
        mark = larder_scratch_mark_call();
    }
    *outer = mark.outer;
    return mark.id;
}

LARDER_COLD_ larder_status larder_scratch_release_slowly_(uint64_t id, uint64_t outer, size_t top) {
    const larder_scratch_mark_t mark = {id, outer, top};
    return larder_find_cursors_() ? larder_scratch_release_call(mark) : larder_last_status();
}

// Opens a mark in this thread's or fiber's scratch arena. If that fails, the mark's `id` is 0.
static inline larder_scratch_mark_t larder_scratch_mark(void) {
    larder_cursors *cursors = larder_cursors_();
    uint64_t id = cursors->last_id, outer = cursors->innermost;
    size_t top = cursors->scratch.top;
    if (LARDER_LIKELY_(id != 0)) {
        cursors->innermost = cursors->last_id = ++id;
    } else {
        uint64_t found;
        id = larder_scratch_mark_slowly_(&found);
        outer = found;
        top = larder_cursors_()->scratch.top;
    }
    // GCC keeps a const struct in memory.
    larder_scratch_mark_t mark = {id, outer, top};
    return mark;
}

// Allocates until the innermost open mark is released or, with none open, until the thread ends.
static inline void *larder_scratch_alloc(size_t size, size_t align) {
    void *block;
    if (larder_bump_(&larder_cursors_()->scratch, size, LARDER_ALIGN_(align), &block)) {
        return block;
    }
    return larder_scratch_alloc_slowly_(size, align);
}

// Frees all that was allocated since the mark, which must be this thread's innermost open one.
// Any other is a fault, and gives LARDER_STALE.
static inline larder_status larder_scratch_release(larder_scratch_mark_t mark) {
    larder_cursors *cursors = larder_cursors_();
    if (LARDER_LIKELY_(cursors->innermost == mark.id)) {
        cursors->innermost = mark.outer;
        cursors->scratch.top = mark.top;
        return LARDER_OK;
    }
    return larder_scratch_release_slowly_(mark.id, mark.outer, mark.top);
}

// Allocates until the next larder_frame_reset(), even if this thread ends first.
static inline void *larder_frame_alloc(size_t size, size_t align) {
    void *block;
    if (larder_bump_(&larder_cursors_()->frame, size, LARDER_ALIGN_(align), &block)) {
        return block;
    }
    return larder_frame_alloc_slowly_(size, align);
}

#endif
