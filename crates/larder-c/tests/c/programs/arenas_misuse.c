// Commits the misuse that its argument names. The tests look for these functions in the report.
#define _DEFAULT_SOURCE
#include "check.h"

#include <signal.h>

static larder_scratch_mark_t open_outer(void) { return larder_scratch_mark(); }
static larder_scratch_mark_t open_inner(void) { return larder_scratch_mark(); }
static void release_well(larder_scratch_mark_t mark) { CHECK_OK(larder_scratch_release(mark)); }
static void release_badly(larder_scratch_mark_t mark) {
    CHECK(larder_scratch_release(mark) == LARDER_STALE);
    puts(larder_last_message());
}

static char *make_list(void) { return larder_frame_alloc(48, 0); }
static void end_frame(void) { CHECK_OK(larder_frame_reset()); }
static char read_list(volatile char *list) { return list[5]; }

static void other_frames(int count) {
    while (count-- > 0) {
        memset(larder_frame_alloc(100, 0), 1, 100);
        CHECK_OK(larder_frame_reset());
    }
}

static void use_after_reset(int frames_later) {
    CHECK(larder_frame_alloc(7, 1) != NULL);
    char *list = make_list();
    CHECK(larder_frame_alloc(9, 1) != NULL);
    end_frame();
    other_frames(frames_later);
    read_list(list);
}

#ifdef _WIN32

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

static LONG WINAPI end_quietly(EXCEPTION_POINTERS *fault) {
    return TerminateProcess(GetCurrentProcess(), fault->ExceptionRecord->ExceptionCode);
}

static void leave_no_dump(void) { SetUnhandledExceptionFilter(end_quietly); }
static char *foreign_page(void) { return VirtualAlloc(NULL, 1, MEM_RESERVE, PAGE_READWRITE); }

// As a program does that commits its own pages on demand.
static LONG WINAPI recover(EXCEPTION_POINTERS *fault) {
    void *address = (void *)fault->ExceptionRecord->ExceptionInformation[1];
    CHECK(VirtualAlloc(address, 1, MEM_COMMIT, PAGE_READWRITE) != NULL);
    return EXCEPTION_CONTINUE_EXECUTION;
}

static void survive_foreign_fault(void) {
    CHECK(AddVectoredExceptionHandler(1, recover) != NULL);
    other_frames(1);
    read_list(foreign_page());
}

static long mapped_pages(void) {
    MEMORY_BASIC_INFORMATION found;
    long pages = 0;
    for (char *at = NULL; VirtualQuery(at, &found, sizeof found); at += found.RegionSize)
        if (found.State != MEM_FREE) pages += found.RegionSize / 4096;
    return pages;
}

#else

#include <setjmp.h>
#include <sys/mman.h>
#include <sys/resource.h>

static void leave_no_dump(void) { CHECK(setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) == 0); }
static char *foreign_page(void) { return mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }

static sigjmp_buf recovery;
static volatile sig_atomic_t has_recovered;

static void recover(int signal, siginfo_t *info, void *context) {
    CHECK(!has_recovered++ && signal == SIGSEGV && info->si_addr != NULL && context != NULL);
    siglongjmp(recovery, 1);
}

// As a crash reporter has it, on a small stack of its own.
static void survive_foreign_fault(void) {
    static char stack[32 << 10];
    CHECK(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL) == 0);
    struct sigaction action = {.sa_sigaction = recover, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    CHECK(sigaction(SIGSEGV, &action, NULL) == 0);
    other_frames(1);
    if (sigsetjmp(recovery, 1) == 0) read_list(foreign_page());
    CHECK(has_recovered);
}

static long mapped_pages(void) {
    long pages;
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(file != NULL && fscanf(file, "%ld", &pages) == 1 && fclose(file) == 0);
    return pages;
}

#endif

int main(int count, char **arguments) {
    CHECK(count == 2);
    leave_no_dump();
    const char *misuse = arguments[1];
    if (strcmp(misuse, "order") == 0) {
        larder_scratch_mark_t outer = open_outer(), inner = open_inner();
        release_badly(outer);
        release_well(inner);
        release_well(outer);
    } else if (strcmp(misuse, "twice") == 0) {
        larder_scratch_mark_t mark = open_outer();
        release_well(mark);
        open_inner();
        release_badly(mark);
    } else if (strcmp(misuse, "stale") == 0) {
        use_after_reset(20);
    } else if (strcmp(misuse, "foreign") == 0) {
        other_frames(1);
        read_list(foreign_page());
    } else if (strcmp(misuse, "sent") == 0) {
        other_frames(1);
        raise(SIGSEGV);
    } else if (strcmp(misuse, "handled") == 0) {
        survive_foreign_fault();
        fputs("recovered\n", stderr);
        fflush(stderr);
        use_after_reset(0);
    } else {
        other_frames(1100);
        long pages = mapped_pages();
        other_frames(1000);
        CHECK(mapped_pages() < pages + 25000);
    }
}
