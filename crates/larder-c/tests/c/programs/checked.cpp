// Commits the bugs that its arguments name, for a sanitizer or Valgrind to find. `none` is correct.
#include "check.h"

#include <atomic>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef REPLACE
#include <larder/replace.h>
LARDER_REPLACE_WITH_HEAP()
#else
#include <larder/operators.hpp>
LARDER_DEFINE_OPERATORS()
#endif

static char *volatile p;
static volatile char sink;
alignas(16) static char memory[1 << 20];

static char *bytes(void *block) { return p = static_cast<char *>(block); }
static larder_region *new_region() { return larder_region_create(memory, sizeof memory, nullptr); }

static larder_zone_handle in_zone(larder_zone *zone, size_t size, uint32_t keep, void **owner) {
    larder_zone_request request = LARDER_INIT(larder_zone_request);
    request.size = size, request.keep = keep, request.owner = owner;
    larder_zone_handle handle;
    CHECK_OK(larder_zone_alloc(zone, &request, &handle));
    return handle;
}

static larder_usage usage_of(larder_category category) {
    larder_usage usage = LARDER_INIT(larder_usage);
    CHECK_OK(larder_category_stats(category, &usage));
    return usage;
}

// Runs the two on threads of their own, in turn, without ThreadSanitizer seeing an order.
static void in_turn(void (*first)(), void (*second)()) {
    static std::atomic<int> turn;
    static void (*steps[2])();
    steps[0] = first, steps[1] = second, turn = 0;
    pthread_t threads[2];
    for (intptr_t index = 0; index < 2; index++) {
        const auto take_turn = [](void *number) -> void * {
            while (turn.load(std::memory_order_relaxed) != intptr_t(number)) sched_yield();
            steps[intptr_t(number)]();
            turn.fetch_add(1, std::memory_order_relaxed);
            while (turn.load(std::memory_order_relaxed) != 2) sched_yield();
            return nullptr;
        };
        CHECK(pthread_create(&threads[index], nullptr, take_turn, (void *)index) == 0);
    }
    for (pthread_t thread : threads) pthread_join(thread, nullptr);
}

static void churn() {
    for (size_t size = 1; size < 400000; size = size * 3 + 1) {
        char *volatile block = new char[size]();
        delete[] block;
        block = static_cast<char *>(larder_realloc(larder_alloc_zeroed(size, 64), size + 9));
        CHECK(block[size - 1] == 0 && larder_usable_size(block) >= size + 9);
        larder_free(block);
    }
    larder_trim();
}

static void counts_are_right() {
    const larder_category meshes = larder_category_named("meshes");
    const larder_category outer = larder_scope_enter(meshes);
    void *block = larder_alloc(64);
    // Valgrind puts its own operators in the place of the program's.
    const unsigned by_new = getenv("NEW_IS_UNCOUNTED") ? 0 : 1;
    bytes(new char[32]);
    larder_scope_leave(outer);
    CHECK(usage_of(meshes).live_blocks == 1 + by_new && larder_heap_contains((char *)block + 9));
    block = larder_realloc(block, 128);
    CHECK(usage_of(meshes).live_bytes == 128 + 32 * by_new);
    delete[] p;
    larder_free(block);
    CHECK(usage_of(meshes).live_blocks == 0 && usage_of(meshes).frees == 2 + by_new);

    larder_set_limit(1 << 20);
    CHECK(!larder_alloc(64 << 20) && larder_last_status() == LARDER_OUT_OF_MEMORY);
    larder_set_limit(SIZE_MAX);
}

// Each block of the system's is referenced only from Larder's memory.
static void references_are_seen() {
    static void *volatile roots[4];
    const auto hold = [](void *place) { *static_cast<void **>(place) = malloc(1000); };
    const auto map = [] {
        return mmap(nullptr, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    };
    hold(roots[0] = larder_alloc(8));
    hold(larder_arena_alloc((larder_arena *)(roots[1] = larder_arena_create(nullptr)), 8, 0));
    roots[2] = larder_region_create(map(), 1 << 20, nullptr);
    hold(larder_region_alloc((larder_region *)roots[2], 8, 0));
    roots[3] = larder_arena_create_linear(map(), 1 << 20, nullptr);
    hold(larder_arena_alloc((larder_arena *)roots[3], 8, 0));
    hold(larder_frame_alloc(8, 0));
    // On another thread, so that this one's stack keeps no pointer to the zone's own records.
    static larder_zone *zone;
    zone = larder_zone_create(1000, nullptr);
    in_turn([] { in_zone(zone, 16, LARDER_KEEP_PERMANENT, nullptr); }, [] {});
}

static void memory_is_reused() {
    static larder_region *region;
    region = new_region();
    const auto use_region = [] {
        char *blocks[40];
        for (size_t i = 0; i < 40; i++) {
            blocks[i] = (char *)memset(larder_region_alloc(region, 1 + i * i, 0), 1, 1 + i * i);
        }
        for (size_t i = 0; i < 40; i++) {
            blocks[i] = (char *)larder_region_realloc(region, blocks[i], 1 + (i ^ 9) * 50, 0);
            CHECK(blocks[i][0] == 1);
            memset(blocks[i], 2, 1 + (i ^ 9) * 50);
        }
        CHECK_OK(larder_region_check(region));
        for (char *block : blocks) CHECK_OK(larder_region_free_checked(region, block));
    };
    in_turn(use_region, use_region);
    larder_region_destroy(region);
    memset(memory, 3, sizeof memory);

    static larder_fixed_pool *pool;
    pool = larder_fixed_pool_create_in(memory, 1000, 21, 1, nullptr);
    const auto use_pool = [] {
        larder_fixed_pool_free(pool, memset(larder_fixed_pool_alloc(pool), 1, 21));
    };
    in_turn(use_pool, use_pool);
    larder_fixed_pool_destroy(pool);
    memset(memory, 3, 1000);

    larder_zone *zone = larder_zone_create(1000, nullptr);
    void *owners[2];
    const larder_zone_handle first = in_zone(zone, 101, LARDER_KEEP_PERMANENT, &owners[0]);
    const larder_zone_handle second = in_zone(zone, 300, LARDER_KEEP_PERMANENT, &owners[1]);
    memset(owners[1], 4, 300);
    CHECK_OK(larder_zone_free(zone, first));
    CHECK_OK(larder_zone_resize(zone, second, 990));
    CHECK(bytes(owners[1])[299] == 4);
    memset(owners[1], 5, 990);
    larder_zone_destroy(zone);
}

// The lists of scopes grow, so that one thread is given the memory of the other's.
static void frame_memory_is_charged() {
    const auto use_scopes = [] {
        for (int number = 20; number > 0; number--) {
            char name[16];
            snprintf(name, sizeof name, "jobs/%d", number);
            larder_category_named(name);
        }
        for (int number = 1; number <= 20; number++) {
            char name[16];
            snprintf(name, sizeof name, "jobs/%d", number);
            const larder_category outer = larder_scope_enter(larder_category_named(name));
            CHECK(larder_frame_alloc(16, 0) != nullptr);
            larder_scope_leave(outer);
        }
    };
    in_turn(use_scopes, use_scopes);
    CHECK_OK(larder_frame_reset());
    CHECK(usage_of(larder_category_named("jobs/7")).live_bytes >= 32);
}

struct Event {
    int kind;
};
struct Hit : Event {
    char data[200];
};

__attribute__((noinline)) static void lose_a_block() { bytes(larder_alloc(1000))[0] = 1; }

static void commit(const char *bug) {
    const auto is = [&](const char *name) { return !strcmp(bug, name); };
    void *owner;
    if (is("none")) {
        counts_are_right();
        in_turn(churn, churn);
        memory_is_reused();
        frame_memory_is_charged();
        references_are_seen();
        CHECK_OK(larder_heap_check());
    } else if (is("overflow")) {
        bytes(new char[24])[24] = 1;
        delete[] p;
    } else if (is("underflow")) {
        bytes(larder_alloc(24))[-1] = 1;
        larder_free(p);
    } else if (is("read-after-free")) {
        larder_free(bytes(larder_alloc(24)));
        sink = p[8];
    } else if (is("read-after-realloc")) {
        larder_free(larder_realloc(bytes(larder_alloc(24)), 25));
        sink = p[8];
    } else if (is("double-free")) {
        larder_free(bytes(larder_alloc(24)));
        larder_free(p);
    } else if (is("mismatch")) {
        bytes(new char[24]);
        delete p;
    } else if (is("wrong-size")) {
        Event *volatile event = new Hit;
        delete event;
    } else if (is("uninitialised")) {
        if (*bytes(larder_alloc(24)) == 7) puts("seven");
        larder_free(p);
    } else if (is("leak")) {
        // A stale register may still hold one.
        for (int i = 0; i < 20; i++) lose_a_block();
    } else if (is("race")) {
        bytes(larder_alloc(24));
        in_turn([] { p[0] = 1, churn(); }, [] { churn(), p[0] = 2; });
    } else if (is("race-with-an-ended-thread")) {
        static std::atomic<pid_t> first;
        bytes(larder_alloc(24));
        pthread_t threads[2];
        const auto end_first = [](void *) -> void * {
            p[0] = 1, churn();
            first.store(gettid(), std::memory_order_relaxed);
            return nullptr;
        };
        const auto follow = [](void *) -> void * {
            while (!first.load(std::memory_order_relaxed)) sched_yield();
            while (tgkill(getpid(), first.load(std::memory_order_relaxed), 0) == 0) sched_yield();
            churn(), p[0] = 2;
            return nullptr;
        };
        CHECK(!pthread_create(&threads[0], nullptr, end_first, nullptr));
        CHECK(!pthread_create(&threads[1], nullptr, follow, nullptr));
        pthread_join(threads[1], nullptr), pthread_join(threads[0], nullptr);
    } else if (is("stale-arena")) {
        larder_arena *arena = larder_arena_create(nullptr);
        bytes(larder_arena_alloc(arena, 24, 0));
        larder_arena_reset(arena);
        sink = p[0];
        larder_arena_destroy(arena);
    } else if (is("stale-region")) {
        larder_region *region = new_region();
        larder_region_free(region, bytes(larder_region_alloc(region, 24, 0)));
        sink = p[0];
        larder_region_destroy(region);
    } else if (is("stale-pool")) {
        larder_fixed_pool *pool = larder_fixed_pool_create(24, 0, 10, nullptr);
        larder_fixed_pool_free(pool, bytes(larder_fixed_pool_alloc(pool)));
        sink = p[0];
        larder_fixed_pool_destroy(pool);
    } else if (is("region-double-free")) {
        larder_region *region = new_region();
        larder_region_free(region, bytes(larder_region_alloc(region, 24, 0)));
        larder_region_free(region, p);
        larder_region_destroy(region);
    } else if (is("stale-zone")) {
        larder_zone *zone = larder_zone_create(1000, nullptr);
        const larder_zone_handle first = in_zone(zone, 400, LARDER_KEEP_PERMANENT, nullptr);
        in_zone(zone, 100, LARDER_KEEP_PERMANENT, &owner);
        bytes(owner);
        larder_zone_free(zone, first);
        larder_zone_compact(zone, nullptr);
        sink = p[0];
        larder_zone_destroy(zone);
    } else {
        CHECK(!"the bug has a name");
    }
}

int main(int count, char **bugs) {
    for (int index = 1; index < count; index++) {
        fprintf(stderr, "bug %s\n", bugs[index]);
        commit(bugs[index]);
    }
    fputs("bug end\n", stderr);
}
