// What a C++ game needs of a port. It runs on provider.c or in Emscripten, in 128 MiB either way.
#include <larder.h>
#include <larder/operators.hpp>

#include <algorithm>
#include <thread>
#include <vector>

#include "../../crates/larder-c/tests/c/programs/check.h"

#ifdef __EMSCRIPTEN__
static bool is_provided(const void *) { return true; }
#else
extern "C" bool is_provided(const void *address);
#endif

#if defined(__EMSCRIPTEN__) && !defined(__EMSCRIPTEN_PTHREADS__)
#define HAS_THREADS 0
#else
#define HAS_THREADS 1
#endif

LARDER_DEFINE_OPERATORS()

namespace {

constexpr size_t MIB = 1 << 20;

const std::vector<int> before_main(1000, 7);

larder_usage usage_of(larder_category category) {
    auto usage = LARDER_INIT(larder_usage);
    CHECK_OK(larder_category_stats(category, &usage));
    return usage;
}

larder_heap_figures heap() {
    auto figures = LARDER_INIT(larder_heap_figures);
    CHECK_OK(larder_heap_stats(&figures));
    return figures;
}

bool holds(const void *block, size_t size, char value) {
    const char *bytes = static_cast<const char *>(block);
    return bytes[0] == value && memcmp(bytes, bytes + 1, size - 1) == 0;
}

template <class Job> void run_four(Job job) {
#if HAS_THREADS
    std::thread threads[] = {std::thread(job, 0), std::thread(job, 1), std::thread(job, 2),
                             std::thread(job, 3)};
    for (auto &thread : threads) thread.join();
#else
    for (int index = 0; index < 4; index++) job(index);
#endif
}

void new_works_before_main() {
    CHECK(larder_heap_contains(before_main.data()) && is_provided(before_main.data()));
    CHECK(before_main.back() == 7);
}

void malloc_and_the_heap_grow_side_by_side() {
    void *theirs[4], *ours[4];
    for (int index = 0; index < 4; index++) {
        CHECK((theirs[index] = malloc(MIB)) && (ours[index] = larder_alloc_zeroed(6 * MIB, 0)));
        CHECK(holds(ours[index], 6 * MIB, 0));
        memset(theirs[index], 1 + index, MIB);
        memset(ours[index], 9 + index, 6 * MIB);
    }
    for (int index = 0; index < 4; index++) {
        CHECK(holds(theirs[index], MIB, 1 + index) && holds(ours[index], 6 * MIB, 9 + index));
        CHECK(!larder_heap_contains(theirs[index]) && is_provided(ours[index]));
        free(theirs[index]);
        larder_free(ours[index]);
    }
}

void categories_count_exactly() {
    CHECK_OK(larder_set_level(LARDER_LEVEL_CATEGORIES));
    const larder_category audio = larder_category_named("Audio");
    static char *clips[4][1000];
    run_four([audio](int index) {
        const larder_category outer = larder_scope_enter(audio);
        for (char *&clip : clips[index]) memset(clip = new char[64], index, 64);
        larder_scope_leave(outer);
    });
    CHECK(usage_of(audio).live_blocks == 4000 && usage_of(audio).live_bytes == 4000 * 64);
    run_four([](int index) {
        for (char *clip : clips[3 - index]) {
            CHECK(holds(clip, 64, 3 - index));
            delete[] clip;
        }
    });
    CHECK(usage_of(audio).live_bytes == 0 && usage_of(audio).frees == 4000);
}

void arenas_of_threads_that_end_are_reused() {
    for (int frame = 0; frame < 30; frame++) {
        void *results[4];
        run_four([&results](int index) {
            const larder_scratch_mark_t mark = larder_scratch_mark();
            void *temporary = larder_scratch_alloc(MIB, 0);
            CHECK(temporary && is_provided(temporary));
            CHECK((results[index] = larder_frame_alloc(1000, 0)));
            memcpy(results[index], memset(temporary, index, MIB), 1000);
            CHECK_OK(larder_scratch_release(mark));
        });
        for (int index = 0; index < 4; index++) CHECK(holds(results[index], 1000, index));
        CHECK_OK(larder_frame_reset());
        larder_mark_frame();
    }
    larder_trim();
    CHECK(heap().threads == 1 && heap().committed < 8 * MIB);
}

void a_full_memory_gives_a_refusal_and_recovers() {
    static void *blocks[128];
    for (int round = 0; round < 2; round++) {
        size_t count = 0;
        while ((blocks[count] = larder_alloc(MIB))) CHECK(++count < 128);
        CHECK(count >= 64 && larder_last_status() == LARDER_OUT_OF_MEMORY);
        std::for_each(blocks, blocks + count, larder_free);
    }
    CHECK_OK(larder_heap_check());
}

} // namespace

#define RUN(test) (test(), puts(#test " ... ok"))

int main() {
    RUN(new_works_before_main);
    RUN(malloc_and_the_heap_grow_side_by_side);
    RUN(categories_count_exactly);
    RUN(arenas_of_threads_that_end_are_reused);
    RUN(a_full_memory_gives_a_refusal_and_recovers);
}
