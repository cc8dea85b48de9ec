// The tracker's settings, categories, frames, budgets, pools and captures.
#include "cases.h"

static void settings(void) {
    CHECK(larder_current_level() == LARDER_LEVEL_OFF);
    void *early = larder_malloc_in("Audio", 64);
    for (larder_level level = LARDER_LEVEL_OFF; level <= LARDER_LEVEL_FULL; level++) {
        CHECK_OK(larder_set_level(level));
        CHECK(larder_current_level() == level);
    }
    larder_free(early);
    CHECK(usage_of("Audio").frees == 0);
    INVALID(larder_set_level(5), "5 is no tracking level");
    INVALID(larder_set_stack_depth(11), "12");
    INVALID(larder_set_stack_depth(65), "64");
    INVALID(larder_set_sample_interval(0), "1");
    CHECK(larder_current_level() == LARDER_LEVEL_FULL);
}

static void names(void) {
    CHECK(larder_category_count() == 2);
    CHECK(!strcmp(larder_category_name(LARDER_CATEGORY_NONE), "(none)"));
    CHECK(larder_category_named("") == 2 && !strcmp(larder_category_name(2), ""));
    CHECK(!strcmp(larder_category_name(larder_category_named("a\xff")), "a\xef\xbf\xbd"));

    char name[258] = {0};
    CHECK(larder_category_named(memset(name, 'x', 257)) == LARDER_CATEGORY_OVERFLOW);
    name[256] = 0;
    CHECK(!strcmp(larder_category_name(larder_category_named(name)), name));

    // One buffer for every name: its text decides, and not its address.
    for (int pass = 0; pass < 2; pass++)
        for (larder_category number = 5; number < 260; number++) {
            sprintf(name, "Category %u", number);
            CHECK(larder_category_named(name) == number);
            CHECK(!strcmp(larder_category_name(number), name));
        }
    CHECK(larder_category_count() == 260);
}

static void bad_arguments(void) {
    const larder_status invalid = LARDER_INVALID_ARGUMENT;
    larder_usage usage = LARDER_INIT(larder_usage);
    larder_category audio = larder_category_named("Audio");
    larder_scope_enter(audio);
    const larder_category unknown[] = {audio + 1, 252, 256 + audio, UINT32_MAX};
    for (size_t index = 0; index < COUNT(unknown); index++) {
        INVALID(larder_category_stats(unknown[index], &usage), "is no category");
        INVALID(larder_set_budget(unknown[index], 1), "is no category");
        FAILS(larder_category_budget(unknown[index]), SIZE_MAX, invalid, "is no category");
        FAILS(larder_category_name(unknown[index]), NULL, invalid, "is no category");
        FAILS(larder_scope_enter(unknown[index]), audio, invalid, "is no category");
        larder_scope_leave(unknown[index]);
        CHECK(larder_current_category() == audio);
    }
    FAILS(larder_category_named(NULL), LARDER_CATEGORY_NONE, invalid, "`name` is null");
    INVALID(larder_category_stats(audio, NULL), "`usage` is null");
    INVALID(larder_total_stats(NULL), "`usage` is null");
    INVALID(larder_last_frame(NULL), "`usage` is null");
    INVALID(larder_tracker_stats(NULL), "`figures` is null");
    INVALID(larder_total_stats(&(larder_usage){0}), "`usage->struct_size` is 0");
    INVALID(larder_mark_moment(NULL), "`name` is null");
    INVALID(larder_no_allocation_leave(), "in no no-allocation scope");
    INVALID(larder_list_pools(NULL, NULL), "`visitor` is null");
    INVALID(larder_capture_save(NULL), "`path` is null");
    INVALID(larder_capture_finish(NULL), "`larder_capture` is null");
    CHECK_OK(larder_pool_destroy(NULL));
    FAILS(larder_capture_start(NULL), NULL, invalid, "`path` is null");
    FAILS(larder_pool_create(NULL), NULL, invalid, "`name` is null");
}

static void *free_elsewhere(void *block) {
    CHECK(larder_current_category() == LARDER_CATEGORY_NONE);
    larder_free(block);
    return NULL;
}

static void scopes_and_frames(void) {
    larder_frame_usage frame = LARDER_INIT(larder_frame_usage);
    frame.frees = 9;
    CHECK_OK(larder_last_frame(&frame));
    CHECK(frame.frees == 0);
    CHECK_OK(larder_set_level(LARDER_LEVEL_FULL));
    CHECK(larder_alloc(16) != NULL);
    larder_mark_frame();

    larder_category audio = larder_category_named("Audio");
    larder_category outer = larder_scope_enter(audio);
    larder_category middle = larder_scope_enter(larder_category_named("Voices"));
    void *voice = larder_alloc(100);
    larder_scope_leave(middle);
    CHECK(outer == LARDER_CATEGORY_NONE && larder_current_category() == audio);
    CHECK(larder_alloc(60) && larder_alloc(60));
    on_a_new_thread(free_elsewhere, voice);
    larder_scope_leave(outer);
    larder_mark_frame();

    larder_usage voices = usage_of("Voices"), total = total_usage();
    CHECK(voices.live_blocks == 0 && voices.peak_bytes == 112 && voices.freed_bytes == 112);
    CHECK(total.live_blocks == 3 && total.live_bytes == 144 && total.requested_bytes == 136);
    CHECK(total.allocations == 4 && total.frees == 1 && total.allocated_bytes == 256);
    CHECK_OK(larder_last_frame(&frame));
    CHECK(frame.allocations == 3 && frame.allocated_bytes == 240 && frame.live_bytes == 144);
    CHECK(frame.frees == 1 && frame.freed_bytes == 112);
    larder_tracker_figures own = tracker_figures();
    CHECK(own.frames == 2 && own.faults == 0 && own.untracked == 0 && own.tracker_bytes > 0);
}

static void note_crossing(void *count, larder_category category, uint64_t budget, uint64_t live) {
    CHECK(!strcmp(larder_category_name(category), "Audio") && budget == 1000 && live == 2048);
    ++*(int *)count;
}

static void budgets(void) {
    int crossings = 0;
    larder_category audio = larder_category_named("Audio");
    CHECK_OK(larder_set_level(LARDER_LEVEL_CATEGORIES));
    CHECK_OK(larder_set_budget(audio, 1000));
    CHECK(larder_category_budget(audio) == 1000);
    larder_set_budget_handler(note_crossing, &crossings);
    for (int round = 1; round <= 3; round++) {
        if (round == 3) CHECK_OK(larder_set_budget(audio, SIZE_MAX));
        void *block = larder_malloc_in("Audio", 2048);
        larder_mark_frame();
        larder_mark_frame();
        CHECK(block && crossings == (round < 3 ? round : 2));
        larder_free(block);
        larder_mark_frame();
    }
    CHECK(larder_category_budget(audio) == SIZE_MAX);
}

static bool check_particles(void *count, const larder_pool_snapshot *pool) {
    const larder_pool_figures *figures = pool->figures;
    CHECK(pool->struct_size == sizeof *pool && !strcmp(pool->name, "Particles"));
    CHECK(figures->capacity == 1 && figures->used == 2 && figures->peak == 3);
    CHECK(figures->largest_free == 4 && figures->failures == 5 && figures->overflows == 6);
    CHECK(figures->frame_overflows == 7 && pool->run_count == 4 && pool->runs[0].size == 16);
    for (larder_run_state state = 0; state < 4; state++) CHECK(pool->runs[state].state == state);
    ++*(int *)count;
    return false;
}

static void pools(void) {
    CHECK_OK(larder_set_level(LARDER_LEVEL_CATEGORIES));
    larder_pool *pool = larder_pool_create("Particles"), *second = larder_pool_create("Second");
    struct {
        larder_pool_figures known;
        uint64_t later;
    } newer = {{sizeof newer, 1, 2, 3, 4, 5, 6, 7}, 8};
    const larder_run runs[] = {{0, 8, LARDER_RUN_FREE},
                               {8, 8, LARDER_RUN_FREE},
                               {16, 8, LARDER_RUN_USED},
                               {24, 8, LARDER_RUN_PURGEABLE},
                               {32, 8, LARDER_RUN_PINNED}};
    CHECK_OK(larder_pool_publish(pool, &newer.known));
    CHECK_OK(larder_pool_publish_map(pool, runs, COUNT(runs)));
    CHECK_OK(larder_pool_publish_map(second, NULL, 0));

    INVALID(larder_pool_publish(pool, NULL), "`figures` is null");
    INVALID(larder_pool_publish(pool, &(larder_pool_figures){0}), "LARDER_INIT");
    INVALID(larder_pool_publish_map(pool, NULL, 1), "`runs` is null");
    INVALID(larder_pool_publish_map(pool, runs, SIZE_MAX), "no array holds");
    const larder_run bad_state = {0, 8, 4}, endless = {8, UINT64_MAX, 0};
    const larder_run unordered[] = {runs[1], runs[0]};
    INVALID(larder_pool_publish_map(pool, &bad_state, 1), "`runs[0]` has no valid state");
    INVALID(larder_pool_publish_map(pool, &endless, 1), "`runs[0]` ends past");
    INVALID(larder_pool_publish_map(pool, unordered, 2), "`runs[1]` starts before");
    INVALID(larder_capture_finish((larder_capture *)pool), "is no live larder_capture");

    int visits = 0;
    CHECK_OK(larder_list_pools(check_particles, &visits));
    CHECK_OK(larder_pool_destroy(pool));
    CHECK_OK(larder_pool_destroy(second));
    CHECK_OK(larder_list_pools(check_particles, &visits));
    CHECK(visits == 1 && total_usage().allocations == 0);
}

// The test that runs this program reads the two files.
static void captures(void) {
    const larder_status unwritten = LARDER_IO_ERROR;
    CHECK_OK(larder_set_level(LARDER_LEVEL_FULL));
    FAILS(larder_capture_start("missing/a"), NULL, unwritten, "writing the capture missing/a");
    FAILS(larder_capture_save("missing/b"), unwritten, unwritten, "(os error ");
    char long_path[5000] = {0};
    memset(long_path, 'x', sizeof long_path - 1);
    FAILS(larder_capture_save(long_path), unwritten, unwritten, "writing the capture xxx");
    CHECK(strlen(larder_last_message()) == 511);

    larder_capture *capture = larder_capture_start("recorded.larder");
    CHECK(capture != NULL);
    FAILS(larder_capture_start("second.larder"), NULL, LARDER_BUSY, "another capture");
    for (int frame = 0; frame < 3; frame++) {
        CHECK(larder_malloc_in("Levels", 4096) != NULL);
        larder_mark_frame();
    }
    CHECK_OK(larder_mark_moment("level loaded"));
    CHECK_OK(larder_capture_save("saved.larder"));
    CHECK_OK(larder_capture_finish(capture));
    CHECK(total_usage().allocations == 3);
}

static void charges(void) {
    CHECK_OK(larder_set_level(LARDER_LEVEL_CATEGORIES));
    char name[32];
    for (int number = 0; number < 300; number++) {
        sprintf(name, "Assets/%d", number);
        CHECK(larder_malloc_in(name, 16) != NULL);
    }
    const larder_category late = larder_category_named(name), all = larder_category_parent(late);
    CHECK(all == larder_category_named("Assets"));
    CHECK(larder_category_parent(all) == LARDER_NO_CATEGORY);
    CHECK_OK(larder_charge(all, LARDER_NO_CATEGORY, 1000));
    INVALID(larder_charge(all, LARDER_NO_CATEGORY, -1001), "below 0");
    INVALID(larder_charge(all, LARDER_NO_CATEGORY, INT64_MIN), "below 0");
    INVALID(larder_charge(all, late, -1), "below 0");
    INVALID(larder_charge(all, 5000, 1), "is no category");
    larder_usage own = LARDER_INIT(larder_usage);
    CHECK_OK(larder_category_own_stats(all, &own));
    CHECK(own.live_bytes == 1000 && usage_of("Assets").live_bytes == 1000 + 300 * 16);

    larder_arena_options options = LARDER_INIT(larder_arena_options);
    options.name = "Level";
    larder_arena *arena = larder_arena_create_linear(NULL, MIB, &options);
    const uint64_t backing = usage_of("Arenas").live_bytes;
    CHECK_OK(larder_arena_charge_to(arena, late, larder_category_named("Arenas")));
    CHECK(larder_arena_alloc(arena, 4096, 16) != NULL);
    CHECK_OK(larder_arena_publish(arena));
    CHECK(usage_of(name).live_bytes == 4112 && usage_of("Arenas").live_bytes == backing - 4096);
    CHECK_OK(larder_arena_destroy(arena));
    CHECK(usage_of(name).live_bytes == 16);
}

static void take_frame_memory(const char *name, size_t size) {
    const larder_category outer = larder_scope_enter(larder_category_named(name));
    CHECK(larder_frame_alloc(size, 16) != NULL);
    larder_scope_leave(outer);
}

static void frame_memory(larder_level level) {
    CHECK_OK(larder_set_level(level));
    take_frame_memory("Render", 16 * MIB);
    CHECK(usage_of("Render").live_bytes == 16 * MIB);
    for (int frame = 0; frame < 3; frame++) {
        CHECK_OK(larder_frame_reset());
        for (int job = 0; job < 10; job++) {
            take_frame_memory("Render/Culling", 64);
            take_frame_memory("Audio", 16);
            CHECK(larder_frame_alloc(32, 16) != NULL);
        }
    }
    CHECK(usage_of("Render").live_bytes == 640 && usage_of("Render").peak_bytes == 16 * MIB);
    CHECK(usage_of("Audio").live_bytes == 160);
    CHECK(level == LARDER_LEVEL_GUARD || usage_of("Arenas").live_bytes + 800 == total_usage().live_bytes);
}

int main(void) {
    RUN(settings());
    RUN(names());
    RUN(bad_arguments());
    RUN(scopes_and_frames());
    RUN(budgets());
    RUN(pools());
    RUN(charges());
    RUN(frame_memory(LARDER_LEVEL_CATEGORIES));
    RUN(frame_memory(LARDER_LEVEL_GUARD));
    RUN(captures());
    return 0;
}
