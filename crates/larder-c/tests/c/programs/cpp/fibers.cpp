// A job system whose fibers change threads, on Boost.Context or else on ucontext. The schedule is
// seeded, and the workers meet after each round.
#include <larder/allocator.hpp>
#include <larder/fiber.hpp>
#include <larder/scope.hpp>
#include <larder/scratch.hpp>

#include "../check.h"

#include <atomic>
#include <pthread.h>
#include <thread>
#include <vector>

#ifdef WITH_BOOST

#include <boost/context/fiber.hpp>

class Fiber {
public:
    void start(void (*body)(Fiber &)) {
        fiber_ = boost::context::fiber([this, body](boost::context::fiber &&worker) {
            worker_ = std::move(worker);
            body(*this);
            return std::move(worker_);
        });
    }
    void resume() { fiber_ = std::move(fiber_).resume(); }
    void yield() { worker_ = std::move(worker_).resume(); }

private:
    boost::context::fiber fiber_, worker_;
};

#else

#include <ucontext.h>

class Fiber {
public:
    void start(void (*body)(Fiber &)) {
        body_ = body;
        CHECK(getcontext(&fiber_) == 0);
        fiber_.uc_stack = {stack_, 0, sizeof stack_};
        makecontext(&fiber_, enter, 0);
    }
    void resume() {
        resumed = this;
        CHECK(swapcontext(&worker_, &fiber_) == 0);
    }
    void yield() { CHECK(swapcontext(&fiber_, &worker_) == 0); }

private:
    static void enter() {
        Fiber &fiber = *resumed;
        fiber.body_(fiber);
        fiber.yield();
    }

    static inline thread_local Fiber *resumed;
    void (*body_)(Fiber &);
    ucontext_t fiber_, worker_;
    char stack_[128 << 10];
};

#endif

constexpr unsigned WORKERS = 3, JOBS = 24, YIELDS = 40;

struct Job : Fiber {
    larder::FiberContext context;
    unsigned number = 0;
    larder_category category = LARDER_CATEGORY_NONE;
    // What the worker took from its frame arena just before it resumed the job.
    std::uintptr_t probe = 0;
    bool is_done = false;
};

// Only with an argument, since naming the functions in a report can take seconds.
static bool commits_faults;
static std::atomic<unsigned> faults[16];

static void count_fault(void *, const larder_fault *fault) {
    ++faults[fault->kind];
    CHECK(fault->kind != LARDER_FAULT_SCRATCH_ORDER || strstr(fault->report, "larder_fiber_switch"));
}

static unsigned mixed(unsigned job, unsigned round) {
    return ((job * 7919 + round) * 2654435761u) >> 16;
}

static std::uintptr_t frame_block() {
    return reinterpret_cast<std::uintptr_t>(larder_frame_alloc(16, 16));
}

// Small, so that a compiler would find the thread-local once, before the loop.
[[gnu::noinline]] static void follows_its_thread(Job &job) {
    // At that level all threads share their frame memory.
    const bool is_guarded = larder_current_level() == LARDER_LEVEL_GUARD;
    for (unsigned turn = 0; turn < YIELDS / 2; ++turn) {
        const auto block = reinterpret_cast<std::uintptr_t>(larder_frame_alloc(16, 16));
        CHECK(job.probe - block - 1 < 32 || is_guarded);
        job.yield();
    }
}

static void nest(Job &job, unsigned depth) {
    const larder::ScratchMark mark;
    const unsigned count = 1 + mixed(job.number, depth) % 3000, value = job.number << 8 | depth;
    std::vector<unsigned, larder::Allocator<unsigned, larder::Scratch>> list(count, value);
    job.yield();
    unsigned *array = mark.alloc<unsigned>(count);
    std::fill_n(array, count, value);
    if (depth > 1) nest(job, depth - 1);
    job.yield();
    CHECK(std::equal(list.begin(), list.end(), array) && array[count - 1] == value);
    CHECK(larder_current_category() == job.category);
}

static void work(Fiber &fiber) {
    Job &job = static_cast<Job &>(fiber);
    CHECK(larder_current_category() == LARDER_CATEGORY_NONE && larder_scratch_innermost() == 0);
    {
        const larder::Scope scope(job.category);
        nest(job, YIELDS / 4 - 1);
        follows_its_thread(job);
        larder_free(larder_alloc(100));
        larder_no_allocation_enter();
        job.yield();
        if (commits_faults) larder_free(larder_alloc(100));
        CHECK_OK(larder_no_allocation_leave());
    }
    job.is_done = true;
}

static void work_without_a_context(Fiber &fiber) {
    {
        const larder::ScratchMark mark;
        CHECK(larder_scratch_alloc(100, 0) != nullptr);
        fiber.yield();
    }
    static_cast<Job &>(fiber).is_done = true;
}

static void schedule(std::vector<Job> &jobs, bool switches_contexts) {
    pthread_barrier_t barrier;
    CHECK(pthread_barrier_init(&barrier, nullptr, WORKERS) == 0);
    const auto worker = [&](unsigned me) {
        LARDER_SCOPE("worker");
        CHECK_OK(larder_frame_reserve(1 << 20));
        const larder_scratch_mark_t mark = larder_scratch_mark();
        auto *own = static_cast<unsigned *>(larder_scratch_alloc(sizeof me, 0));
        *own = me;
        for (unsigned round = 0; round <= YIELDS; ++round) {
            for (Job &job : jobs) {
                if (mixed(job.number, round) % WORKERS != me || job.is_done) continue;
                job.probe = frame_block();
                switches_contexts ? job.context.run([&] { job.resume(); }) : job.resume();
                CHECK(larder_current_category() == larder_category_named("worker"));
                larder_free(larder_alloc(100));
            }
            pthread_barrier_wait(&barrier);
        }
        CHECK(*own == me && larder_fiber_current() == nullptr);
        CHECK_OK(switches_contexts ? larder_scratch_release(mark) : larder_scratch_unwind(mark));
    };
    std::vector<std::thread> threads;
    for (unsigned me = 0; me < WORKERS; ++me) threads.emplace_back(worker, me);
    for (std::thread &thread : threads) thread.join();
    CHECK(pthread_barrier_destroy(&barrier) == 0);
}

static void run_jobs(void (*body)(Fiber &), bool switches_contexts) {
    std::vector<Job> jobs(JOBS);
    for (unsigned number = 0; number < JOBS; ++number) {
        jobs[number].number = number;
        jobs[number].category = larder_category_named(number % 2 ? "odd" : "even");
        jobs[number].start(body);
    }
    schedule(jobs, switches_contexts);
    for (const Job &job : jobs) CHECK(job.is_done);
}

static void a_context_is_on_one_thread_at_a_time() {
    larder::FiberContext first, second;
    CHECK_OK(larder_fiber_switch(first.get()));
    const larder_scratch_mark_t mark = larder_scratch_mark();
    std::thread([&] {
        CHECK(larder_fiber_switch(first.get()) == LARDER_BUSY && larder_fiber_current() == nullptr);
        CHECK_FAILURE(LARDER_BUSY, "has not switched away");
    }).join();
    CHECK(larder_fiber_destroy(first.get()) == LARDER_BUSY);
    CHECK(faults[LARDER_FAULT_MISSED_FIBER_SWITCH].exchange(0) == 2);

    // Straight from one fiber to another, and then one inside the other.
    CHECK_OK(larder_fiber_switch(second.get()));
    CHECK(larder_scratch_innermost() == 0);
    CHECK_OK(first.run([&] { return larder_scratch_release(mark); }));
    CHECK(larder_fiber_current() == second.get());
    CHECK_OK(larder_fiber_switch(nullptr));

    std::uint64_t other = 0;
    CHECK(larder_fiber_switch(reinterpret_cast<larder_fiber *>(&other)) == LARDER_INVALID_ARGUMENT);
}

int main(int count, char **) {
    commits_faults = count > 1;
    larder_set_fault_handler(count_fault, nullptr);
    if (larder_current_level() == LARDER_LEVEL_OFF) {
        if (commits_faults) run_jobs(work_without_a_context, false);
        CHECK((faults[LARDER_FAULT_SCRATCH_ORDER].exchange(0) > 0) == commits_faults);
        CHECK_OK(larder_set_level(LARDER_LEVEL_CATEGORIES));
    }
    run_jobs(work, true);
    for (const char *name : {"odd", "even"}) {
        larder_usage usage = LARDER_INIT(larder_usage);
        CHECK_OK(larder_category_stats(larder_category_named(name), &usage));
        CHECK(usage.allocations == (commits_faults ? JOBS : JOBS / 2));
    }
    if (commits_faults) {
        CHECK(faults[LARDER_FAULT_FORBIDDEN_ALLOCATION].exchange(0) == JOBS);
        a_context_is_on_one_thread_at_a_time();
    }
    for (const auto &kind : faults) CHECK(kind == 0);
}
