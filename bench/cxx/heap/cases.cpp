// The heap suite's kinds of case, through whichever global operators are linked in.
#include "kit.hpp"

#include <algorithm>
#include <atomic>
#include <map>
#include <memory>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

namespace {

using kit::Rng;
using kit::Span;
using std::size_t;
using std::uint32_t;

constexpr size_t HOT_PAIRS = 4096;
constexpr size_t HOT_ROUNDS = 1500;

// Made and freed as std::allocator does it, with a byte in every 4 KiB written.
struct Block {
    volatile char *start;
    uint32_t size;

    static Block make(uint32_t size) {
        volatile char *start = static_cast<char *>(::operator new(size));
        for (size_t offset = 0; offset < size; offset += 4096) start[offset] = 1;
        return {start, size};
    }
    void free() const { ::operator delete(const_cast<char *>(start), size); }
};

struct Replacement {
    uint32_t slot, size;
};

Span<Block> empty_slots(size_t count) {
    return kit::table(count, [] { return Block{}; });
}

Span<uint32_t> sizes_between(double smallest, double largest, size_t count, uint32_t seed = 1) {
    Rng rng(seed);
    return kit::table(count, [&] { return rng.log_uniform(smallest, largest); });
}

void fill(Span<Block> slots, Span<uint32_t> sizes) {
    for (size_t index = 0; index < slots.size; ++index) slots[index] = Block::make(sizes[index]);
}

[[gnu::noinline]] void replace_all(Span<Block> slots, Span<Replacement> requests) {
    for (const Replacement request : requests) {
        slots[request.slot].free();
        slots[request.slot] = Block::make(request.size);
    }
}

template <size_t Size> void new_and_delete() {
    struct Object {
        char bytes[Size];
    };
    Object *object = new Object;
    object->bytes[0] = 1;
    kit::escape(object);
    delete object;
}

double hot_constant(size_t scale) {
    const auto round = [] {
        for (size_t turn = 0; turn < HOT_PAIRS / 4; ++turn) {
            new_and_delete<16>();
            new_and_delete<32>();
            new_and_delete<64>();
            new_and_delete<128>();
        }
    };
    return kit::time_rounds(HOT_ROUNDS * scale, round) / HOT_PAIRS;
}

// Here `delete[]` is not told the size.
double hot_runtime(size_t scale) {
    const auto round = [sizes = sizes_between(16, 128, HOT_PAIRS)] {
        for (const uint32_t size : sizes) {
            char *bytes = new char[size];
            bytes[0] = 1;
            kit::escape(bytes);
            delete[] bytes;
        }
    };
    return kit::time_rounds(HOT_ROUNDS * scale, round) / HOT_PAIRS;
}

enum class Order { lifo, fifo, random };

template <Order Frees> double batch(size_t scale) {
    constexpr size_t BATCH = 10'000;
    const auto sizes = sizes_between(16, 512, BATCH);
    const auto order = kit::table(BATCH, [next = uint32_t{0}]() mutable { return next++; });
    if (Frees == Order::lifo) std::reverse(order.begin(), order.end());
    if (Frees == Order::random) {
        Rng rng(2);
        for (size_t left = BATCH; left > 1; --left) std::swap(order[left - 1], order[rng.below(left)]);
    }
    const auto round = [=, slots = empty_slots(BATCH)] {
        fill(slots, sizes);
        for (const uint32_t index : order) slots[index].free();
    };
    return kit::time_rounds(200 * scale, round) / BATCH;
}

double churn(size_t scale) {
    const auto draw = [](Rng &rng) {
        return rng.share() < 0.995 ? rng.log_uniform(16, 4 << 10) : rng.log_uniform(4 << 10, 64 << 10);
    };
    Rng rng(1), rehearsal = rng;
    size_t live = 0;
    for (size_t bytes = 0; bytes < 100 << 20; ++live) bytes += draw(rehearsal);
    const auto first = kit::table(live, [&] { return draw(rng); });
    const auto request = [&] { return Replacement{rng.below(live), draw(rng)}; };
    const auto warm_up = kit::table(250'000, request), timed = kit::table(500'000, request);
    const auto slots = empty_slots(live);

    fill(slots, first);
    replace_all(slots, warm_up);
    const auto round = [&] { replace_all(slots, timed); };
    return kit::time([&] { kit::repeat(scale, round); }) / double(scale * timed.size);
}

// Blocks travel in parcels through a ring. Neither side sleeps, which would time the scheduler.
double producer_consumer(size_t scale) {
    constexpr size_t PARCEL = 256, IN_FLIGHT = 16, PARCELS = 64;
    const auto sizes = sizes_between(16, 256, PARCELS * PARCEL);
    const auto ring = empty_slots(IN_FLIGHT * PARCEL);
    alignas(128) std::atomic<size_t> sent{0};
    alignas(128) std::atomic<size_t> received{0};
    alignas(128) std::atomic<bool> done{false};

    std::thread consumer([&, ring] {
        for (size_t next = 0;; received.store(++next, std::memory_order_release)) {
            while (sent == next) {
                if (done) return;
                std::this_thread::yield();
            }
            for (const Block block : ring.part(next % IN_FLIGHT, PARCEL)) {
                if (*block.start != 1) std::abort();
                block.free();
            }
        }
    });
    const double round = kit::time_rounds(100 * scale, [&, next = size_t{0}]() mutable {
        for (size_t parcel = 0; parcel < PARCELS; ++parcel) {
            while (next - received == IN_FLIGHT) std::this_thread::yield();
            fill(ring.part(next % IN_FLIGHT, PARCEL), sizes.part(parcel, PARCEL));
            sent.store(++next, std::memory_order_release);
        }
    });
    done = true;
    consumer.join();
    return round / double(sizes.size);
}

double larson(size_t scale) {
    constexpr size_t LIVE = 5000, PAIRS = 50'000, DISTINCT_GENERATIONS = 4;
    Rng rng(2);
    const auto slots = empty_slots(2 * LIVE);
    fill(slots, sizes_between(16, 1024, slots.size));
    const auto requests = kit::table(2 * DISTINCT_GENERATIONS * PAIRS, [&] {
        return Replacement{rng.below(LIVE), rng.log_uniform(16, 1024)};
    });
    const auto generation = [=, turn = size_t{0}]() mutable {
        const size_t first = 2 * (turn++ % DISTINCT_GENERATIONS);
        std::thread left(replace_all, slots.part(0, LIVE), requests.part(first, PAIRS));
        std::thread right(replace_all, slots.part(1, LIVE), requests.part(first + 1, PAIRS));
        left.join();
        right.join();
    };
    return kit::time_rounds(30 * scale, generation) / (2 * PAIRS);
}

struct Entity {
    std::vector<std::string> tags;
    std::vector<std::vector<uint32_t>> paths;
    std::shared_ptr<uint32_t> model;

    // The names are too long for a string's own buffer.
    explicit Entity(uint32_t id) : paths((id >> 8) % 6), model(std::make_shared<uint32_t>(id)) {
        for (uint32_t n = 0; n <= id % 3; ++n) {
            tags.push_back("gameplay/tags/tag-" + std::to_string((id >> n) % 500));
        }
        for (size_t n = 0; n < paths.size(); ++n) {
            for (uint32_t step = 0; step < (id >> n) % 40; ++step) {
                if (step % 3 > 0) paths[n].push_back(step);
            }
        }
    }
};

double containers(size_t scale) {
    constexpr size_t ENTITIES = 5000;
    Rng rng(1);
    const auto round = [ids = kit::table(ENTITIES, [&] { return rng.next(); })] {
        std::unordered_map<std::string, Entity> world;
        for (const uint32_t id : ids) world.try_emplace("world/entity/" + std::to_string(id), id);
        const auto snapshot = world;
        for (auto at = world.begin(); at != world.end();) {
            at = at->second.paths.size() % 2 == 0 ? std::next(at) : world.erase(at);
        }
        std::map<std::string, std::vector<std::string>> by_tag;
        for (const auto &[name, entity] : world) {
            for (const std::string &tag : entity.tags) by_tag[tag].push_back(name);
        }
        kit::escape(&snapshot);
        kit::escape(&by_tag);
    };
    return kit::time_rounds(8 * scale, round) / ENTITIES;
}

} // namespace

int main(int count, char **arguments) {
    return kit::main(count, arguments,
                     {
                         {"cxx-hot-constant", hot_constant},
                         {"cxx-hot-runtime", hot_runtime},
                         {"cxx-batch-lifo", batch<Order::lifo>},
                         {"cxx-batch-fifo", batch<Order::fifo>},
                         {"cxx-batch-random", batch<Order::random>},
                         {"cxx-churn", churn},
                         {"cxx-producer-consumer", producer_consumer},
                         {"cxx-larson", larson},
                         {"cxx-containers", containers},
                     });
}
