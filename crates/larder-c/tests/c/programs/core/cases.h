// What the heap's and the tracker's tests share.
#ifndef CASES_H
#define CASES_H

#define _POSIX_C_SOURCE 200809L

#include "../check.h"
#include <pthread.h>

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <windows.h>
#else
#include <sys/wait.h>
#include <unistd.h>
#endif

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define COUNT(array) (sizeof(array) / sizeof *(array))

// Levels, limits and categories are the process's, so each case gets a process of its own.
#ifdef _WIN32

// Whether this process was started for the case. If it was started for none, it starts one.
static inline bool is_case(const char *name) {
    if (getenv("CASE")) return strcmp(getenv("CASE"), name) == 0;
    STARTUPINFOW start = {.cb = sizeof start};
    PROCESS_INFORMATION child;
    DWORD ending = 1;
    CHECK(SetEnvironmentVariableA("CASE", name));
    CHECK(CreateProcessW(NULL, GetCommandLineW(), NULL, NULL, TRUE, 0, NULL, NULL, &start, &child));
    CHECK(SetEnvironmentVariableA("CASE", NULL));
    WaitForSingleObject(child.hProcess, 300 * 1000);
    // A child that met no case would end with 0.
    if (!GetExitCodeProcess(child.hProcess, &ending) || ending != 42) {
        fprintf(stderr, "%s ended with code %#lx\n", name, ending);
        TerminateProcess(child.hProcess, 1);
        exit(1);
    }
    return false;
}

#define RUN(test)                                                                                  \
    do {                                                                                           \
        if (is_case(#test)) {                                                                      \
            test;                                                                                  \
            exit(42);                                                                              \
        }                                                                                          \
    } while (0)

#else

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

#endif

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
