/* Programs for `--region`. The first argument names one, and the second how it ends. */
#include "check.h"
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#ifdef LIBRARY
/* Linked with `-z initfirst`, it starts before Larder's library does. */
void *early[4];

__attribute__((constructor)) static void start(void) {
    for (int i = 0; i < 4; i++) early[i] = memset(malloc(i < 2 ? 100 : 2 * MIB), 7, 100);
    CHECK(!pthread_atfork(churn, churn, churn));
}
#else
extern void *early[4] __attribute__((weak));

static void nothing(void) {}

static void leak(void) {
    for (int i = 0; i < 3; i++) CHECK(malloc(32));
    CHECK(malloc(MIB) && malloc(2 * MIB));
    free(malloc(3 * MIB));
}

/* In 8 MiB: three holes of 1 MiB, and a little under 2 MiB at the end. */
static void fragment(void) {
    void *blocks[7];
    for (int i = 0; i < 7; i++) CHECK((blocks[i] = malloc(i < 6 ? MIB : 4096)));
    for (int i = 0; i < 6; i += 2) free(blocks[i]);
    CHECK(!malloc(3 * MIB) && !calloc(1, 4 * MIB) && !realloc(blocks[1], 9 * MIB));
}

static void forked(void) {
    if (fork() == 0) {
        fragment();
        _exit(0);
    }
    int status;
    CHECK(wait(&status) > 0 && status == 0 && malloc(5 * MIB));
}

/* Prints how many blocks fit. */
static void count(void) {
    char text[32];
    int blocks = 0;
    while (malloc(48)) blocks++;
    CHECK(write(1, text, sprintf(text, "%d", blocks)) > 0);
}

static void trim(void) {
    void *kept = memset(malloc(100), 3, 100);
    churn();
    CHECK(malloc_trim(0) == 0 && holds(kept, 3, 100));
    churn();
}

/* In 1 MiB, which could not have held the large ones. */
static void from_before(void) {
    CHECK(malloc_usable_size(early[2]) >= 2 * MIB);
    CHECK(!realloc(early[2], 3 * MIB) && errno == ENOMEM);
    free(early[0]);
    free(early[3]);
    CHECK(holds(realloc(early[1], 5000), 7, 100) && holds(realloc(early[2], 200), 7, 100));
}

static void early_handlers(void) {
    int status;
    if (fork() == 0) exit(!early[0]);
    CHECK(wait(&status) > 0 && status == 0);
}

static void *guarded, *held[2];

static void use_malloc(int signal) {
    int status;
    CHECK(!mprotect(guarded, 1, PROT_READ | PROT_WRITE));
    churn();
    free(held[0]);
    CHECK(holds(held[1] = realloc(held[1], 5000), 7, 100));
    if (fork() == 0) _exit(!malloc(8));
    CHECK(wait(&status) > 0 && status == 0);
}

/* In 8 MiB. The region faults as it moves a block, and so while it holds its lock. */
static void interrupted(void) {
    char *block = memset(malloc(MIB), 3, MIB);
    held[0] = malloc(3 * MIB);
    held[1] = memset(malloc(100), 7, 100);
    guarded = (void *)((uintptr_t)(block + MIB / 2) & -(uintptr_t)65536);
    CHECK(signal(SIGSEGV, use_malloc) != SIG_ERR && !mprotect(guarded, 1, PROT_NONE));
    CHECK(holds(realloc(block, 2 * MIB), 3, MIB) && malloc_usable_size(held[1]) >= 5000);
    free(held[1]);
    CHECK(malloc(3 * MIB));
}

int main(int argc, char **argv) {
    CHECK(errno == 0 && argc > 1 && !setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}));
#define PART(name) if (!strcmp(argv[1], #name)) name(); else
    PART(nothing) PART(leak) PART(fragment) PART(forked) PART(count) PART(trim)
    PART(from_before) PART(early_handlers) PART(interrupted) return 2;
    const char *ending = argc > 2 ? argv[2] : "";
    if (!strcmp(ending, "abort")) abort();
    if (!strcmp(ending, "crash")) *(volatile int *)NULL = 0;
    if (!strcmp(ending, "_exit")) _exit(0);
}
#endif
