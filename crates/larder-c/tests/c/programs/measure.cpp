// Measures work whose truth is known. Without REPLACE, or with an argument, it must abort instead.
#include "check.h"

#include <larder/measure.hpp>

#include <string>

#ifdef REPLACE
#include <larder/replace.h>

#include <future>
#include <thread>
#include <vector>

LARDER_REPLACE_WITH_HEAP()
#endif

static void *volatile sink;

template <class Work> static bool fails_with(const std::string &words, Work work) {
    try {
        larder::assert_no_alloc(work);
    } catch (const larder::TestFailure &failure) {
        fprintf(stderr, "%s\n", failure.what());
        const std::string text = failure.what();
        return text.substr(0, text.find('\n')).find(words) != std::string::npos;
    }
    return false;
}

#ifdef REPLACE

static void grow(void *) {
    sink = malloc(100);
    sink = realloc(sink, 5000);
    free(sink);
    sink = new char;
    delete static_cast<char *>(sink);
    sink = larder_alloc(30);
}

static void churn(int blocks) {
    while (blocks-- > 0) {
        sink = malloc(8);
        free(sink);
    }
}

static void counts_are_exact() {
    const larder_measurement got = larder_measure(grow, nullptr);
    CHECK(got.allocations == 4 && got.reallocations == 1 && got.frees == 3);
    CHECK(got.allocated_bytes == 5131 && got.peak_bytes == 5000);
    CHECK(got.live_blocks == 1 && got.live_bytes == 30);
    larder_assert_no_alloc([](void *block) { larder_free(block); }, sink);
}

static void work_is_followed() {
    std::promise<larder_context> job;
    std::thread worker([handed = job.get_future()]() mutable {
        const larder_context context = handed.get();
        churn(100);
        const larder::ContextScope scope(context);
        CHECK(larder_current_category() == larder_category_named("Job"));
        churn(7);
    });
    const larder_category outer = larder_scope_enter(larder_category_named("Job"));
    const larder_measurement handed = larder::measure([&] {
        job.set_value(larder_current_context());
        worker.join();
    });
    larder_scope_leave(outer);
    CHECK(handed.allocations == 7);
    // Starting a thread takes a few blocks.
    CHECK(larder::measure([] { std::thread(churn, 1000).join(); }).allocations / 100 == 10);
}

static void an_exception_ends_the_measurement() {
    try {
        larder::assert_no_alloc([] { throw 7; });
    } catch (int) {
    }
    CHECK(larder_current_context().measurement == 0);
    int value = 1;
    CHECK(&larder::assert_no_alloc([&]() -> int & { return value; }) == &value);
    CHECK(*larder::assert_no_alloc([&] { return &value; }) == 1);
}

int main(int count, char **) {
    if (count > 1) {
        std::vector<int> voices;
        CHECK(fails_with("measure.cpp:" + std::to_string(__LINE__), [&] { voices.push_back(1); }));
        printf("measure.cpp:%d\n", __LINE__ + 2);
        fflush(stdout);
        larder_assert_no_alloc([](void *) { sink = malloc(9); }, nullptr);
    }
    counts_are_exact();
    work_is_followed();
    an_exception_ends_the_measurement();
}

#else

int main() {
#ifdef LARDER_MEASURE_WITHOUT_MALLOC
    CHECK(fails_with("`new` does not reach", [] {}));
#else
    CHECK(fails_with("`malloc` does not reach", [] {}));
#endif
    larder_measure([](void *) { sink = nullptr; }, nullptr);
}

#endif
