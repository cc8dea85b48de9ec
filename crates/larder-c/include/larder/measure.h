// Tests of what a piece of work allocates.
//
// Each call aborts if `malloc` does not reach Larder's heap, or in C++ if `new` does not, since
// their blocks could not be seen. To test only the rest, define LARDER_MEASURE_WITHOUT_MALLOC or
// LARDER_MEASURE_WITHOUT_NEW before you include this.
#ifndef LARDER_MEASURE_H
#define LARDER_MEASURE_H

#include "../larder.h"

#include <stdio.h>
#include <stdlib.h>

#ifdef __cplusplus
#include <new>
#include <stdexcept>
#endif

#define LARDER_DETAIL_REPORT_BYTES 4096

// These ask in the caller's module, which may have a C library and operators of its own.

#ifdef LARDER_MEASURE_WITHOUT_MALLOC
static inline bool larder_detail_sees_malloc(void) { return true; }
#else
static inline void *larder_detail_malloc(void) { return malloc(1); }
static inline void larder_detail_free(void *block) { free(block); }
static inline bool larder_detail_sees_malloc(void) {
    return larder_measure_sees(larder_detail_malloc, larder_detail_free);
}
#endif

#if !defined(__cplusplus) || defined(LARDER_MEASURE_WITHOUT_NEW)
static inline bool larder_detail_sees_new(void) { return true; }
#else
static inline bool larder_detail_sees_new(void) {
    static const bool here = larder_measure_sees([] { return ::operator new(1); },
                                                 [](void *block) { ::operator delete(block); });
#if defined(LARDER_MEASURE_WITHOUT_MALLOC) && !defined(_MSC_VER)
    // The runtime's own code, which copies this text, may be bound to other operators.
    using Probe = std::runtime_error;
    alignas(Probe) static unsigned char place[sizeof(Probe)];
    static const bool in_runtime = larder_measure_sees(
        []() -> void * { return ::new (place) Probe("a text too long to be kept in the object"); },
        [](void *probe) { static_cast<Probe *>(probe)->~Probe(); });
    return here && in_runtime;
#else
    return here;
#endif
}
#endif

// Gives the reason why nothing can be measured, or null.
static inline const char *larder_detail_begin(bool allows_allocation, larder_measuring *measuring) {
    if (!larder_detail_sees_malloc())
        return "`malloc` does not reach Larder's heap, so its blocks cannot be seen: write "
               "LARDER_REPLACE_WITH_HEAP() in the test program, or define "
               "LARDER_MEASURE_WITHOUT_MALLOC to test only the rest";
    if (!larder_detail_sees_new())
        return "`new` does not reach Larder's heap, so its blocks cannot be seen: write "
               "LARDER_DEFINE_OPERATORS() in the test program, or define "
               "LARDER_MEASURE_WITHOUT_NEW to test only the rest";
    if (larder_measure_begin(allows_allocation, measuring) != LARDER_OK)
        return larder_last_message();
    return NULL;
}

// Gives the reason why the work has failed, or null.
static inline const char *larder_detail_end(larder_measuring measuring, larder_measurement *figures,
                                            char *report) {
    if (larder_measure_end(measuring, figures, report, LARDER_DETAIL_REPORT_BYTES) != LARDER_OK)
        return larder_last_message();
    return report[0] ? report : NULL;
}

static inline void larder_detail_abort_for(const char *failure) {
    if (!failure) return;
    fprintf(stderr, "larder: %s\n", failure);
    fflush(stderr);
    abort();
}

static inline larder_measurement larder_detail_run(bool allows_allocation, void (*work)(void *),
                                                   void *context) {
    larder_measuring measuring = {0, 0};
    larder_measurement figures = LARDER_INIT(larder_measurement);
    char report[LARDER_DETAIL_REPORT_BYTES];
    larder_detail_abort_for(work ? larder_detail_begin(allows_allocation, &measuring)
                                 : "`work` is null");
    work(context);
    larder_detail_abort_for(larder_detail_end(measuring, &figures, report));
    return figures;
}

// Calls `work`, and counts exactly what it allocates, at any tracking level. Jobs that run in its
// larder_context count too, and on Linux so do the threads that it creates. Other threads do not.
// It aborts if the work causes a fault for which there is no handler.
static inline larder_measurement larder_measure(void (*work)(void *context), void *context) {
    return larder_detail_run(true, work, context);
}

// The same, but it aborts if the work has allocated or reallocated, and prints the line that did so
// first. NDEBUG does not turn it off.
static inline void larder_assert_no_alloc(void (*work)(void *context), void *context) {
    larder_detail_run(false, work, context);
}

#endif
