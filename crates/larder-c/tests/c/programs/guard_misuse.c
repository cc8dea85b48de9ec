// Commits each misuse of the heap, and checks what the fault handler is told at the guard level.
// It is built as a program, and as a plugin for `guard_host.c`.
#include "check.h"

enum { SIZE = 21 };

static struct {
    int count;
    larder_fault fault;
    char report[16384];
} seen;

static void remember(void *context, const larder_fault *fault) {
    (void)context;
    seen.count++;
    seen.fault = *fault;
    snprintf(seen.report, sizeof seen.report, "%s", fault->report);
}

static char *load_texture(void) { return larder_alloc(SIZE); }
static void unload_texture(char *texture) { larder_free(texture); }
static void release(char *texture) { larder_free_sized(texture, SIZE, 0); }

// There has been one fault since the last call. Its report has these words, in this order.
static void expect(larder_fault_kind kind, const void *address, const char *const *words) {
    CHECK(seen.count == 1);
    seen.count = 0;
    fprintf(stderr, "%s\n", seen.report);
    CHECK(seen.fault.kind == kind && seen.fault.address == address);
    for (const char *rest = seen.report; *words; words++) {
        rest = strstr(rest, *words);
        CHECK(rest != NULL);
    }
}

#define EXPECT(kind, address, ...) expect(kind, address, (const char *const[]){__VA_ARGS__, NULL})
#define ALLOCATED "the block was allocated at", "load_texture"
#define FREED "and freed at", "unload_texture"

static void free_twice(void) {
    char *texture = load_texture();
    unload_texture(texture);
    release(texture);
    EXPECT(LARDER_FAULT_DOUBLE_FREE, texture, "double free", "release", ALLOCATED, FREED);
    CHECK(seen.fault.size == SIZE && seen.fault.allocated_at && seen.fault.freed_at);

    CHECK(larder_realloc(texture, 100) == NULL);
    CHECK(larder_last_status() == LARDER_INVALID_ARGUMENT);
    EXPECT(LARDER_FAULT_DOUBLE_FREE, texture, "double free", "free_twice", ALLOCATED, FREED);
}

static void free_what_malloc_gave(void) {
    char *theirs = malloc(SIZE);
    release(theirs);
    EXPECT(LARDER_FAULT_FOREIGN_FREE, theirs, "foreign free", "without Larder's operators",
           "release");
    CHECK(seen.fault.size == SIZE_MAX && !seen.fault.allocated_at && !seen.fault.freed_at);
    free(theirs);
}

static void write_past_each_end(void) {
    char *texture = load_texture();
    CHECK(larder_usable_size(texture) == SIZE);
    texture[SIZE] = 0;
    release(texture);
    EXPECT(LARDER_FAULT_OVERFLOW, texture, "write past the end", "the byte at offset 21", "release",
           ALLOCATED);

    texture = load_texture();
    texture[-1] = 0;
    release(texture);
    EXPECT(LARDER_FAULT_UNDERFLOW, texture, "write before the start", "the byte at offset -1",
           "release", ALLOCATED);
}

static void write_after_free(void) {
    char *texture = load_texture();
    unload_texture(texture);
    memset(texture + 8, 0, 4);
    CHECK(larder_heap_check() == LARDER_CORRUPT);
    EXPECT(LARDER_FAULT_WRITE_AFTER_FREE, texture, "write after free", "from offset 8 to 11",
           ALLOCATED, FREED);
}

// Returns how many faults it has caused.
int commit_misuse(void) {
    CHECK(larder_current_level() == LARDER_LEVEL_GUARD);
    larder_set_fault_handler(remember, NULL);
    free_twice();
    free_what_malloc_gave();
    write_past_each_end();
    write_after_free();
    CHECK_OK(larder_heap_check());
    CHECK(seen.count == 0);
    larder_set_fault_handler(NULL, NULL);
    return 6;
}

int main(void) { commit_misuse(); }
