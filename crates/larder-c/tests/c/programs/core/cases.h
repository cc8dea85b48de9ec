// What the heap's and the tracker's tests share.
#ifndef CASES_H
#define CASES_H

#define _POSIX_C_SOURCE 200809L

#include "../check.h"
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define COUNT(array) (sizeof(array) / sizeof *(array))

// Levels, limits and categories are the process's, so each case gets a process of its own.
#define RUN(test)                                                                                  \
    do {                                                                                           \
        pid_t child = fork();                                                                      \
        if (child == 0) {                                                                          \
            alarm(300);                                                                            \
            test;                                                                                  \
            _Exit(0);                                                                              \
        }                                                                                          \
        int ending = -1;                                                                           \
        if (waitpid(child, &ending, 0) != child || ending != 0) {                                  \
            fprintf(stderr, "%s ended with wait status %#x\n", #test, (unsigned)ending);           \
            exit(1);                                                                               \
        }                                                                                          \
    } while (0)

// The call gives this result, and it is this call that leaves the status and the words.
#define FAILS(call, result, status, words)                                                         \
    do {                                                                                           \
        larder_check_abi(0);                                                                       \
        CHECK((call) == (result));                                                                 \
        CHECK_FAILURE(status, words);                                                              \
    } while (0)

#define INVALID(call, words) FAILS(call, LARDER_INVALID_ARGUMENT, LARDER_INVALID_ARGUMENT, words)

static inline larder_usage usage_of(const char *name) {
    larder_usage usage = LARDER_INIT(larder_usage);
    CHECK_OK(larder_category_stats(larder_category_named(name), &usage));
    return usage;
}

static inline larder_usage total_usage(void) {
    larder_usage usage = LARDER_INIT(larder_usage);
    CHECK_OK(larder_total_stats(&usage));
    return usage;
}

static inline larder_heap_figures heap_figures(void) {
    larder_heap_figures figures = LARDER_INIT(larder_heap_figures);
    CHECK_OK(larder_heap_stats(&figures));
    return figures;
}

static inline larder_tracker_figures tracker_figures(void) {
    larder_tracker_figures figures = LARDER_INIT(larder_tracker_figures);
    CHECK_OK(larder_tracker_stats(&figures));
    return figures;
}

static inline void on_a_new_thread(void *(*job)(void *), void *argument) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, job, argument) == 0 && pthread_join(thread, NULL) == 0);
}

static inline bool ends_with(const char *text, const char *end) {
    return text && strlen(text) >= strlen(end) && !strcmp(text + strlen(text) - strlen(end), end);
}

#endif
