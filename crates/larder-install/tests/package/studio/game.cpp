// Plays frames of jobs, and checks Larder's figures and its panel against what the jobs did. An
// argument names a bug to commit instead, which a sanitizer is to catch.
#include "imgui/editor.hpp"
#include "jobs.hpp"
#include "physics.hpp"

#include <unistd.h>

LARDER_DEFINE_OPERATORS()

constexpr int FRAMES = 5, JOBS = 4, STEPS = 6, KIB = 1024;
static const char *const SYSTEMS[] = {"Audio", "Animation", "Navigation"};

// What the jobs of one system leave behind.
using Results = std::unique_ptr<char[]>[FRAMES][JOBS][STEPS];
static Results results[std::size(SYSTEMS)];
static std::optional<Physics> physics;

static larder_usage usage_of(const char *name) {
    larder_usage usage = LARDER_INIT(larder_usage);
    CHECK_OK(larder_category_stats(larder_category_named(name), &usage));
    return usage;
}

static void move_to_another_thread(Job &job) {
    const pid_t before = gettid();
    job.yield();
    CHECK(gettid() != before);
}

// System n keeps n + 1 KiB at each step. Its temporaries hold a number that no other job's do.
static void compute(Job &job, int system, int frame, int number) {
    const larder::Scope scope(SYSTEMS[system]);
    const int own = (frame * 10 + system) * 10 + number;
    const auto is_own = [own](int value) { return value == own; };
    const larder::ScratchMark mark;
    larder::scratch::vector<int> gathered;
    larder::frame::vector<int> for_the_frame;
    for (int step = 0; step < STEPS; ++step) {
        gathered.insert(gathered.end(), 3000, own);
        for_the_frame.insert(for_the_frame.end(), 500, own);
        const larder::ScratchMark inner;
        int *brief = inner.alloc<int>(1000);
        std::fill_n(brief, 1000, own);

        move_to_another_thread(job);
        CHECK(std::all_of(brief, brief + 1000, is_own));
        CHECK(std::all_of(gathered.begin(), gathered.end(), is_own));
        CHECK(std::all_of(for_the_frame.begin(), for_the_frame.end(), is_own));
        results[system][frame][number][step].reset(new char[(system + 1) * KIB]);
    }
}

// Bullet's hooks name no category: its memory counts under that of the job that calls it.
static void simulate(Job &job) {
    LARDER_SCOPE("Physics");
    if (!physics) physics.emplace();
    for (int step = 0; step < STEPS; ++step) {
        move_to_another_thread(job);
        physics->step();
    }
}

static void play(Jobs &workers, int frame) {
    std::list<Job> jobs;
    jobs.emplace_back(simulate);
    for (int system = 0; system < int(std::size(SYSTEMS)); ++system) {
        for (int number = 0; number < JOBS; ++number) {
            jobs.emplace_back([=](Job &job) { compute(job, system, frame, number); });
        }
    }
    workers.run(jobs);
    CHECK_OK(larder_frame_reset());
    larder_mark_frame();
}

static std::string row(const char *name, double amount, const char *unit) {
    char text[100];
    snprintf(text, sizeof text, "%s %.1f %s", name, amount, unit);
    return text;
}

static void the_figures_are_what_the_jobs_did(Editor &editor) {
    // The systems are charged their frame memory, until frames without any have passed.
    for (int frame = 0; frame < 4; ++frame) CHECK_OK(larder_frame_reset());
    for (size_t system = 0; system < std::size(SYSTEMS); ++system) {
        const larder_usage usage = usage_of(SYSTEMS[system]);
        constexpr uint64_t blocks = FRAMES * JOBS * STEPS;
        CHECK(usage.allocations == blocks && usage.live_bytes == blocks * (system + 1) * KIB);
        editor.wait_for(row(SYSTEMS[system], double(blocks * (system + 1)), "KiB"));
    }
    CHECK(physics->contacts() >= 40 && physics->height() > 0.4f && physics->height() < 0.52f);
    const larder_usage usage = usage_of("Physics");
    CHECK(usage.live_blocks == bullet_blocks && bullet_blocks > 40);
#if __SANITIZE_ADDRESS__ || __SANITIZE_THREAD__
    // A block's usable size is then what was asked for, though it is still counted as rounded up.
    CHECK(usage.live_bytes >= bullet_bytes && usage.live_bytes < bullet_bytes + bullet_bytes / 20);
    CHECK(larder_current_level() != LARDER_LEVEL_FULL || usage.requested_bytes == bullet_bytes);
#else
    CHECK(usage.live_bytes == bullet_bytes);
#endif
    editor.wait_for(row("Physics", double(usage.live_bytes) / KIB / KIB, "MiB"));
}

// This thread frees what the workers allocated, under no category.
static void everything_returns_to_zero(Editor &editor) {
    physics.reset();
    for (auto &system : results) {
        for (auto &frame : system) {
            for (auto &job : frame) std::fill_n(job, STEPS, nullptr);
        }
    }
    for (const char *name : {"Physics", SYSTEMS[0], SYSTEMS[1], SYSTEMS[2], "Scheduler"}) {
        CHECK(usage_of(name).live_bytes == 0 && usage_of(name).allocations > 0);
        editor.wait_for(std::string(name) + " 0 B");
    }
    CHECK(bullet_blocks == 0);
}

static void commit(const std::string &bug) {
    static volatile int *volatile place;
    if (bug == "stale-scratch") {
        Jobs workers;
        std::list<Job> jobs;
        jobs.emplace_back([](Job &job) {
            {
                const larder::ScratchMark mark;
                place = mark.alloc<int>(10);
                move_to_another_thread(job);
            }
            *place = 1;
        });
        workers.run(jobs);
    } else if (bug == "race") {
        // The writes take turns, but by a relaxed atomic, which orders nothing else.
        static std::atomic<int> turn{0};
        const auto write_in_turn = [](int own) {
            while (turn.load(std::memory_order_relaxed) != own) usleep(1000);
            *place = own;
            turn.store(own + 1, std::memory_order_relaxed);
        };
        place = new int;
        std::thread other([=] { write_in_turn(0), write_in_turn(2); });
        write_in_turn(1);
        other.join();
    }
}

int main(int count, char **arguments) {
    if (count > 1) return commit(arguments[1]), 0;
    hook_bullet();
    Editor editor;
    {
        Jobs workers;
        for (int frame = 0; frame < FRAMES; ++frame) {
            play(workers, frame);
            editor.step();
        }
        the_figures_are_what_the_jobs_did(editor);
    }
    everything_returns_to_zero(editor);
    CHECK_OK(larder_heap_check());
}
