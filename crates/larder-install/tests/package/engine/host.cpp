// host RELOADS CAPTURE
//
// In each frame the workers use one build of the plugins, while the main thread reloads the other.
#include "module.hpp"
#include "process.hpp"
#include "workers.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <optional>

LARDER_DEFINE_OPERATORS()

namespace {

// A leak of a page at each reload would come to 2400 KiB.
constexpr long resident_slack_kib = 1536;
// In a shorter run, the tracker is still meeting new call sites.
constexpr unsigned reloads_to_settle = 1000;

// Free memory would otherwise stay for some seconds.
long trimmed_kib() {
    larder_trim();
    return resident_kib();
}

Cell *make_own(std::size_t count, std::uint8_t fill) {
    LARDER_SCOPE("Host");
    return make(count, fill);
}

const Module host = {0, make, make_own, make_common, resize, destroy};

struct Plugins {
    explicit Plugins(unsigned build)
        : cpp("libcpp_plugin_" + std::to_string(build) + ".so"),
          rust("librust_plugin_" + std::to_string(build) + ".so") {
        CHECK(modules[1]->build == build && modules[2]->build == build);
        CHECK(extras.operators_use_heap());
    }

    const Library cpp, rust;
    const CppModule &extras = cpp.get<CppModule>("cpp_module");
    const std::array<const Module *, 3> modules = {&host, &cpp.get<Module>("module"),
                                                   &rust.get<Module>("module")};
};

struct Block {
    Cell *cells = nullptr;
    std::size_t count = 0;
    std::uint8_t fill = 0;

    void check() const {
        CHECK(cells != nullptr);
        const auto *bytes = reinterpret_cast<const std::uint8_t *>(cells);
        CHECK(bytes[0] == fill && std::memcmp(bytes, bytes + 1, count * sizeof(Cell) - 1) == 0);
    }
};

// Keeps blocks for a while, so that they pass to other threads and outlive their plugins.
class Shelf {
public:
    Shelf() = default;
    Shelf(const Shelf &) = delete;
    Shelf &operator=(const Shelf &) = delete;
    ~Shelf() {
        for (const Block &block : blocks_) {
            if (block.cells) block.check();
            larder_free(block.cells);
        }
    }

    Block swap(std::size_t place, Block block) {
        const std::lock_guard lock(mutex_);
        return std::exchange(blocks_[place % blocks_.size()], block);
    }

private:
    std::mutex mutex_;
    std::array<Block, 251> blocks_;
};

// Any 27 steps in a row have every module allocate, resize and free for every other.
void pass_block(const Plugins &plugins, Shelf &shelf, std::size_t step) {
    const Module &maker = *plugins.modules[step % 3], &resizer = *plugins.modules[step / 3 % 3],
                 &freer = *plugins.modules[step / 9 % 3];
    const auto fill = static_cast<std::uint8_t>(step);
    const std::size_t count = 1 + step * 7 % 23, resized = 1 + step * 5 % 19;
    Cell *cells = (step % 2 ? maker.make_own : maker.make_common)(count, fill);
    const Block block = {resizer.resize(cells, count, resized, fill), resized, fill};
    block.check();
    if (const Block old = shelf.swap(step, block); old.cells) {
        old.check();
        freer.destroy(old.cells, old.count);
    }
}

void share_scratch(const Plugins &plugins) {
    void *ours;
    {
        const larder::ScratchMark mark;
        ours = larder_scratch_alloc(64, 0);
    }
    const larder::ScratchMark mark;
    CHECK(ours != nullptr && plugins.extras.scratch_alloc(64) == ours);
    CHECK(larder_scratch_alloc(64, 0) != ours);
}

void share_frame_arena(const Plugins &plugins) {
    CHECK(larder_frame_reset() == LARDER_OK);
    void *ours = larder_frame_alloc(64, 0);
    CHECK(larder_frame_reset() == LARDER_OK);
    CHECK(ours != nullptr && plugins.extras.frame_alloc(64) == ours);
    CHECK(larder_frame_alloc(64, 0) != ours);
}

void share_containers(const Plugins &plugins) {
    std::vector<std::string> names = {std::string(100, 'x')};
    plugins.extras.append_name(names);
    names[1] += names[0];
    CHECK(names[1].size() > 100 && larder_heap_contains(names[1].data()));
}

larder_usage usage_of(const char *category) {
    larder_usage usage = LARDER_INIT(larder_usage);
    CHECK((category ? larder_category_stats(larder_category_named(category), &usage)
                    : larder_total_stats(&usage)) == LARDER_OK);
    return usage;
}

// Small, large and huge blocks count under the host's scope, or under one that all modules name.
void share_categories(const Plugins &plugins) {
    // Under `larder run`, what glibc allocates for a thread's first use of a module counts too.
    for (const Module *module : plugins.modules) module->destroy(module->make_common(1, 0), 1);
    for (const std::size_t count : {1u, 1u << 14, 1u << 22}) {
        for (std::size_t maker = 0; maker < 3; ++maker) {
            const Module &from = *plugins.modules[maker], &to = *plugins.modules[(maker + 1) % 3];
            LARDER_SCOPE("Inherited");
            Cell *inherited = from.make(count, 1), *common = from.make_common(1, 2);
            CHECK(usage_of("Inherited").live_bytes >= count * sizeof(Cell));
            CHECK(usage_of("Common").live_blocks == 1);
            to.destroy(inherited, count);
            to.destroy(common, 1);
        }
    }
}

// Returns how far the resident memory rose above its highest in the first two fifths of the reloads.
// It also rises and falls by over a MiB meanwhile, so two single readings would say little.
long play(unsigned reloads) {
    std::optional<Plugins> builds[2] = {std::optional<Plugins>(1), std::optional<Plugins>(2)};
    Shelf shelf;
    Workers workers;
    std::size_t steps[Workers::count] = {0, 100, 200};
    long early = 0, late = 0;
    for (unsigned frame = 0; frame < reloads; ++frame) {
        const unsigned idle = frame % 2;
        const Plugins &plugins = *builds[1 - idle];
        std::atomic<bool> is_reloading = true;
        Block gathered[Workers::count];
        workers.start([&](unsigned worker) {
            const auto fill = static_cast<std::uint8_t>(frame + worker);
            void *memory = plugins.extras.frame_alloc(8 * sizeof(Cell));
            CHECK(memory != nullptr);
            gathered[worker] = {static_cast<Cell *>(std::memset(memory, fill, 8 * sizeof(Cell))), 8,
                                fill};
            share_scratch(plugins);
            share_containers(plugins);
            do {
                for (int i = 0; i < 9; ++i) pass_block(plugins, shelf, steps[worker]++);
                // Leaves the main thread a core.
                std::this_thread::sleep_for(std::chrono::microseconds(500));
            } while (is_reloading);
        });
        builds[idle].emplace(idle + 1);
        is_reloading = false;
        workers.wait();

        for (const Block &block : gathered) block.check();
        share_frame_arena(*builds[idle]);
        larder_mark_frame();
        long &highest = frame < reloads * 2 / 5 ? early : late;
        if (frame % 20 == 19) highest = std::max(highest, trimmed_kib());
    }
    return late - early;
}

larder_usage usage_at_rest() {
    CHECK(larder_frame_reset() == LARDER_OK && larder_frame_trim() == LARDER_OK);
    CHECK(larder_scratch_trim() == LARDER_OK);
    larder_trim();
    return usage_of(nullptr);
}

// A block from each plugin, with its call site.
std::array<Cell *, 2> keepsakes(unsigned build) {
    const Plugins plugins(build);
    const larder_level level = larder_current_level();
    CHECK(larder_set_level(LARDER_LEVEL_FULL) == LARDER_OK);
    const std::array cells = {plugins.modules[1]->make_own(1000, 3),
                              plugins.modules[2]->make_own(1000, 3)};
    CHECK(larder_set_level(level) == LARDER_OK);
    return cells;
}

} // namespace

int main(int count, char **arguments) {
    CHECK(count == 3 && larder_current_level() != LARDER_LEVEL_OFF);
    const auto reloads = static_cast<unsigned>(std::stoul(arguments[1]));
    // A huge page would be a step in the resident memory.
    larder_allow_huge_pages(false);
    for (const unsigned build : {1u, 2u}) share_categories(Plugins(build));
    const auto oldest = keepsakes(1);

    play(4);
    const larder_usage before = usage_at_rest();
    const long growth = play(reloads);
    const larder_usage after = usage_at_rest();
    std::printf("%u reloads, %zu allocations: live blocks %zu, then %zu; resident %+ld KiB\n",
                reloads, std::size_t(after.allocations - before.allocations),
                std::size_t(before.live_blocks), std::size_t(after.live_blocks), growth);
    std::fflush(stdout);
    CHECK(after.live_blocks == before.live_blocks && after.live_bytes == before.live_bytes);
    CHECK(growth <= resident_slack_kib || reloads < reloads_to_settle);

    const auto newest = keepsakes(2);
    CHECK(larder_capture_save(arguments[2]) == LARDER_OK);
    for (Cell *cells : {oldest[0], oldest[1], newest[0], newest[1]}) {
        Block{cells, 1000, 3}.check();
        delete[] cells;
    }
    for (const char *category : {"Host", "Common", "Inherited", "C++ plugin 1", "C++ plugin 2",
                                 "Rust plugin 1", "Rust plugin 2"}) {
        const larder_usage usage = usage_of(category);
        if (usage.allocations == 0 || usage.allocations != usage.frees || usage.live_bytes != 0) {
            fail(std::string(category) + " does not balance");
        }
    }
    larder_tracker_figures tracker = LARDER_INIT(larder_tracker_figures);
    CHECK(larder_tracker_stats(&tracker) == LARDER_OK);
    CHECK(tracker.faults == 0 && tracker.untracked == 0 && tracker.frames == reloads + 4);
    CHECK(larder_heap_check() == LARDER_OK);
}
