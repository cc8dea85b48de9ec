// Call sites, faults, and the names in their stacks.
#include "cases.h"

static uint32_t line_of_mesh;

static void *load_mesh(void) {
    return line_of_mesh = __LINE__, larder_malloc_in("Meshes", 100000);
}

static void *spawn_particle(void) {
    return larder_alloc(10);
}

static void *decode_image(void) {
    return larder_realloc_in("Images", larder_calloc_in("Images", 1, 1), 900000);
}

typedef struct {
    char function[64];
    uint32_t line;
} Caller;

static bool is_this_module(const char *path) {
    return ends_with(path, "/stacks") || ends_with(path, "\\stacks.exe") ||
           ends_with(path, "\\stacks.dll");
}

static bool keep_caller(void *context, const larder_call *call) {
    Caller *caller = context;
    CHECK(call->struct_size == sizeof *call && caller->line == 0);
    if (!ends_with(call->file, "stacks.c")) fprintf(stderr, "the first call is %s\n", call->text);
    CHECK(ends_with(call->file, "stacks.c") && is_this_module(call->module));
    CHECK(call->offset > 0 && strstr(call->text, call->function) == call->text);
    snprintf(caller->function, sizeof caller->function, "%s", call->function);
    caller->line = call->line;
    return false;
}

static Caller caller_of(const larder_stack *stack) {
    Caller caller = {0};
    CHECK_OK(larder_stack_calls(stack, keep_caller, &caller));
    return caller;
}

typedef struct {
    larder_site site;
    Caller caller;
    int visits;
} Top;

static bool keep_top(void *context, const larder_site *site) {
    Top *top = context;
    CHECK(site->struct_size == sizeof *site);
    if (top->visits++ == 0) {
        top->site = *site;
        top->caller = caller_of(site->stack);
    }
    return true;
}

static Top top_by(larder_rank rank, size_t count) {
    Top top = {0};
    CHECK_OK(larder_top_sites(rank, count, keep_top, &top));
    return top;
}

static void ranks(void) {
    CHECK(top_by(LARDER_RANK_LIVE_BYTES, 10).visits == 0);
    CHECK_OK(larder_set_level(LARDER_LEVEL_FULL));
    CHECK(load_mesh() != NULL);
    larder_free(decode_image());
    for (int count = 0; count < 20; count++) CHECK(spawn_particle() != NULL);
    for (int count = 0; count < 50; count++) larder_free(spawn_particle());

    Top top = top_by(LARDER_RANK_LIVE_BYTES, SIZE_MAX);
    CHECK(top.visits == 2 && top.site.live_bytes == 100000 && top.site.live_blocks == 1);
    CHECK(top.site.category == larder_category_named("Meshes"));
    CHECK(!strcmp(top.caller.function, "load_mesh") && top.caller.line == line_of_mesh);
    top = top_by(LARDER_RANK_LIVE_BLOCKS, 1);
    CHECK(top.visits == 1 && top.site.live_blocks == 20 && top.site.peak_blocks == 20);
    CHECK(!strcmp(top.caller.function, "spawn_particle"));
    top = top_by(LARDER_RANK_ALLOCATED_BYTES, 10);
    CHECK(top.site.allocated_bytes == 900000 && top.site.reallocs == 1);
    CHECK(!strcmp(top.caller.function, "decode_image"));
    top = top_by(LARDER_RANK_ALLOCATIONS, 10);
    CHECK(top.site.allocations == 50 && top.site.peak_blocks == 1);
    CHECK(top.site.freed_in_frame == 50 && top.site.freed_on_thread == 50);

    CHECK(top_by(LARDER_RANK_ALLOCATIONS, 0).visits == 0 && total_usage().allocations == 73);
    INVALID(larder_top_sites(4, 1, keep_top, &top), "4 is no rank");
    INVALID(larder_top_sites(LARDER_RANK_LIVE_BYTES, 1, NULL, NULL), "`visitor` is null");
}

static void sampling(void) {
    CHECK_OK(larder_set_level(LARDER_LEVEL_SAMPLED));
    CHECK_OK(larder_set_sample_interval(100));
    for (int count = 0; count < 20000; count++) CHECK(spawn_particle() != NULL);
    Top top = top_by(LARDER_RANK_LIVE_BYTES, 1);
    CHECK(top.site.live_bytes > 150000 && top.site.live_bytes < 250000);
    CHECK(!strcmp(top.caller.function, "spawn_particle"));
}

static void *descend(int depth) {
    return depth ? descend(depth - 1) : spawn_particle();
}

static bool count_call(void *count, const larder_call *call) {
    *(int *)count += call->function && !strcmp(call->function, "descend");
    return true;
}

static bool read_deep_stack(void *visits, const larder_site *site) {
    int calls = 0;
    CHECK_OK(larder_stack_calls(site->stack, count_call, &calls));
    CHECK(calls == 41);

    char whole[16 * KIB], cut[] = "#########";
    size_t length = 0;
    CHECK_OK(larder_stack_text(site->stack, NULL, 0, &length));
    CHECK_OK(larder_stack_text(site->stack, whole, sizeof whole, NULL));
    CHECK(strlen(whole) == length && strstr(whole, "    spawn_particle at ") == whole);
    CHECK_OK(larder_stack_text(site->stack, cut, 8, &length));
    CHECK(strlen(whole) == length && !memcmp(cut, "    spa\0#", 9));

    INVALID(larder_stack_text(site->stack, NULL, 1, NULL), "`buffer` is null");
    INVALID(larder_stack_text(NULL, cut, 1, NULL), "`larder_stack` is null");
    INVALID(larder_stack_calls(site->stack, NULL, NULL), "`visitor` is null");
    INVALID(larder_stack_calls((const larder_stack *)site, count_call, &calls), "is no live");
    ++*(int *)visits;
    return false;
}

static void deep_stacks_and_their_text(void) {
    CHECK_OK(larder_set_level(LARDER_LEVEL_FULL));
    CHECK_OK(larder_set_stack_depth(64));
    CHECK(descend(40) && larder_alloc(1));
    int visits = 0;
    CHECK_OK(larder_top_sites(LARDER_RANK_LIVE_BYTES, 2, read_deep_stack, &visits));
    CHECK(visits == 1);
}

typedef struct {
    larder_fault fault;
    Caller caller, allocator;
    int count;
} Faults;

static void keep_fault(void *context, const larder_fault *fault) {
    Faults *faults = context;
    *faults = (Faults){*fault, caller_of(fault->stack), .count = faults->count + 1};
    if (fault->allocated_at) faults->allocator = caller_of(fault->allocated_at);
    CHECK(fault->struct_size == sizeof *fault && strstr(fault->report, faults->caller.function));
}

static void bad_frees(void) {
    Faults faults = {0};
    CHECK_OK(larder_set_level(LARDER_LEVEL_FULL));
    larder_set_fault_handler(keep_fault, &faults);
    void *particle = spawn_particle();
    larder_free(particle);
    larder_free(particle);
    CHECK(faults.count == 1 && faults.fault.kind == LARDER_FAULT_DOUBLE_FREE);
    CHECK(faults.fault.address == particle && !strcmp(faults.caller.function, "bad_frees"));
    CHECK(!strcmp(faults.allocator.function, "spawn_particle"));

    FAILS(larder_realloc(&particle, 8), NULL, LARDER_INVALID_ARGUMENT, "is not live");
    CHECK(faults.count == 2 && faults.fault.kind == LARDER_FAULT_FOREIGN_FREE);
    CHECK(!faults.fault.allocated_at && !faults.fault.freed_at && tracker_figures().faults == 2);
    CHECK_OK(larder_heap_check());
}

static void no_allocation_scopes(void) {
    Faults faults = {0};
    larder_set_fault_handler(keep_fault, &faults);
    void *early = spawn_particle();
    larder_no_allocation_enter();
    larder_no_allocation_enter();
    larder_free(early);
    CHECK_OK(larder_no_allocation_leave());
    CHECK(larder_category_name(larder_category_named("Audio")) && !larder_category_name(99));
    CHECK(faults.count == 0);
    CHECK(spawn_particle() && faults.count == 1 && faults.fault.size == 10);
    CHECK(faults.fault.kind == LARDER_FAULT_FORBIDDEN_ALLOCATION);
    CHECK_OK(larder_no_allocation_leave());
    CHECK(spawn_particle() && faults.count == 1);

    // The test that runs this program expects this one on standard error.
    larder_set_fault_handler(NULL, NULL);
    larder_no_allocation_enter();
    CHECK(load_mesh() && faults.count == 1);
}

static const void *return_address;

__attribute__((noinline)) static void note_caller(void) {
    return_address = __builtin_return_address(0);
}

__attribute__((always_inline)) static inline uint32_t inlined(void) {
    return note_caller(), __LINE__;
}

static void any_address_has_a_name(void) {
    static char data[100];
    char text[2048], expected[64];
    Caller caller = {0};
    // A function's first byte is its own, and not that of the one before.
    CHECK_OK(larder_address_calls((void *)(uintptr_t)spawn_particle, keep_caller, &caller));
    CHECK(strcmp(caller.function, "spawn_particle") == 0 && caller.line == 10);

    snprintf(expected, sizeof expected, "stacks.c:%u\nany_address_has_a_name at ", inlined());
    CHECK_OK(larder_address_text((const char *)return_address - 1, text, sizeof text, NULL));
    CHECK(strstr(text, "inlined at ") == text && strstr(text, expected));

    // Two bytes of data are as far apart in their module's file.
    unsigned long long offsets[2];
    for (size_t index = 0; index < 2; index++) {
        CHECK_OK(larder_address_text(data + 99 * index, text, sizeof text, NULL));
        CHECK(strstr(text, "stacks") == text && sscanf(strchr(text, '+'), "+%llx", &offsets[index]));
    }
    CHECK(offsets[1] - offsets[0] == 99);

    const uintptr_t outside[] = {0, 1, (uintptr_t)text, (uintptr_t)larder_alloc(1), UINTPTR_MAX};
    for (size_t index = 0; index < COUNT(outside); index++) {
        size_t length;
        snprintf(expected, sizeof expected, "0x%llx", (unsigned long long)outside[index]);
        CHECK_OK(larder_address_text((void *)outside[index], text, sizeof text, &length));
        CHECK(strcmp(text, expected) == 0 && length == strlen(expected));
    }
    INVALID(larder_address_calls(data, NULL, NULL), "`visitor` is null");
    INVALID(larder_address_text(data, NULL, 1, NULL), "`buffer` is null");
}

int main(void) {
    RUN((any_address_has_a_name(), ranks()));
    RUN(sampling());
    RUN(deep_stacks_and_their_text());
    RUN(bad_frees());
    RUN(no_allocation_scopes());
    return 0;
}
