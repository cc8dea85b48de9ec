// Containers that cross scratch marks, and what EASTL does with an allocator.
#include "common.hpp"

#include <algorithm>
#include <optional>
#include <thread>

LARDER_DEFINE_OPERATORS()
LARDER_DEFINE_EASTL_OPERATORS()

// Treats its allocator as EASTL 3.27's vector and deque do.
template <class Allocator> class EastlLike {
public:
    EastlLike(std::size_t size = 0, int value = 0, const Allocator &allocator = Allocator("like"))
        : allocator_(allocator) {
        assign(size, value);
    }
    EastlLike(const EastlLike &other) : EastlLike(other.size_, other.front(), other.allocator_) {}
    EastlLike(EastlLike &&other) : allocator_(std::move(other.allocator_)) { swap(other); }
    EastlLike &operator=(const EastlLike &other) { return assign(other.size_, other.front()); }
    EastlLike &operator=(EastlLike &&other) {
        EastlLike(0, 0, allocator_).swap(*this);
        swap(other);
        return *this;
    }
    ~EastlLike() { allocator_.deallocate(values_, size_ * sizeof(int)); }

    void swap(EastlLike &other) {
        std::swap(values_, other.values_);
        std::swap(size_, other.size_);
        std::swap(allocator_, other.allocator_);
    }
    EastlLike &assign(std::size_t size, int value) {
        int *values = size ? static_cast<int *>(allocator_.allocate(size * sizeof(int))) : nullptr;
        std::fill_n(values, size, value);
        allocator_.deallocate(std::exchange(values_, values), std::exchange(size_, size) * sizeof(int));
        return *this;
    }
    void shrink_to_fit() { EastlLike(size_, front()).swap(*this); }
    const int *begin() const { return values_; }
    const int *end() const { return values_ + size_; }

private:
    int front() const { return size_ ? *values_ : 0; }

    Allocator allocator_;
    int *values_ = nullptr;
    std::size_t size_ = 0;
};

template <class Container> static bool holds(const Container &values, std::size_t size, int value) {
    const auto count = std::count(values.begin(), values.end(), value);
    return std::size_t(count) == size && std::distance(values.begin(), values.end()) == count;
}

static void overwrite_free_scratch(std::size_t bytes = 40'000) {
    const larder::ScratchMark mark;
    for (std::size_t done = 0; done < bytes; done += 500) std::memset(mark.alloc<char>(500), 0xEE, 500);
}

static std::uint64_t scratch_capacity() {
    larder_pool_figures figures = LARDER_INIT(larder_pool_figures);
    CHECK_OK(larder_scratch_stats(&figures));
    return figures.capacity;
}

// Seeded moves, swaps and copies among containers that outlive any of the marks.
template <class Container> class Shuffle {
public:
    void play(unsigned depth) {
        const larder::ScratchMark mark;
        for (int step = 0; step < 6; ++step) {
            Slot &to = slots_[below(4)], &from = slots_[below(4)];
            const unsigned action = &to == &from || !to.values || !from.values ? below(3) : below(9);
            if (action == 0) {
                to.values.reset();
            } else if (action == 1) {
                to.values.emplace(to.size = below(8) ? below(50) : below(6000), to.value = ++last_);
            } else if (action == 2) {
                if (depth > 0) play(depth - 1);
            } else if (action == 3) {
                to.values->swap(*from.values);
                std::swap(to.size, from.size);
                std::swap(to.value, from.value);
            } else if (action == 4) {
                to.values->assign(to.size = below(200), to.value = ++last_);
            } else {
                if (action == 5) *to.values = *from.values;
                if (action == 6) to.values.emplace(*from.values);
                if (action == 7) *to.values = std::move(*from.values);
                if (action == 8) to.values.emplace(std::move(*from.values));
                to.size = from.size, to.value = from.value;
                if (action > 6) from.values.reset();
            }
            if (below(8) == 0) CHECK_OK(larder_scratch_trim());
            overwrite_free_scratch(below(20'000));
            for (const Slot &slot : slots_) CHECK(!slot.values || holds(*slot.values, slot.size, slot.value));
        }
    }
    // Lets the pins end, so that later containers take scratch again.
    void clear() {
        for (Slot &slot : slots_) slot.values.reset();
    }

private:
    struct Slot {
        std::optional<Container> values;
        std::size_t size = 0;
        int value = 0;
    };

    unsigned below(unsigned bound) { return ((seed_ = seed_ * 1664525 + 1013904223) >> 8) % bound; }

    Slot slots_[4];
    unsigned seed_ = 1;
    int last_ = 0;
};

template <class Container> static void nothing_dangles() {
    Shuffle<Container> shuffle;
    for (int round = 0; round < (larder_current_level() == LARDER_LEVEL_GUARD ? 10 : 50); ++round) {
        shuffle.play(3);
        if (round % 2) shuffle.clear();
    }
    CHECK_OK(larder_scratch_trim());
    CHECK(scratch_capacity() == 0);
}

static larder::scratch::vector<int> returned(int value) {
    const larder::ScratchMark mark;
    larder::scratch::vector<int> values(1000, value);
    return values;
}

static void containers_that_leave_take_bounded_memory() {
    const larder::ScratchMark outer;
    larder::scratch::vector<int> last;
    std::vector<larder::scratch::vector<int>> all;
    for (int value = 0; value < 500; ++value) {
        last.swap(all.emplace_back(returned(value)));
        overwrite_free_scratch(5000);
        CHECK(holds(last, 1000, value));
    }
    CHECK(scratch_capacity() < 100'000);
}

static void containers_outlive_threads_and_fibers() {
#if !defined(__GLIBCXX__) || defined(_GLIBCXX_HAS_GTHREADS) // Some MinGWs have no std::thread.
    std::optional<larder::scratch::vector<int>> of_thread, of_fiber;
    std::thread([&] { of_thread.emplace(returned(1)); }).join();
    larder::FiberContext().run([&] { of_fiber.emplace(returned(2)); });
    for (int turn = 0; turn < 2; ++turn) {
        std::thread([] { overwrite_free_scratch(); }).join();
        CHECK_OK(larder_scratch_trim());
    }
    of_thread->push_back(1);
    CHECK(holds(*of_thread, 1001, 1) && holds(*of_fiber, 1000, 2));
#endif
}

static void a_reserve_serves_containers() {
    larder::FiberContext().run([] {
        CHECK_OK(larder_scratch_reserve(1 << 20));
        static int faults;
        larder_set_fault_handler([](void *, const larder_fault *) { ++faults; }, nullptr);
        larder_no_allocation_enter();
        for (int turn = 0; turn < 3; ++turn) {
            CHECK(holds(returned(turn), 1000, turn));
            const larder::ScratchMark mark;
            larder::scratch::vector<char> all(1 << 20, 'a', mark.allocator());
            // A block that is never freed ends with its mark.
            CHECK(mark.eastl_allocator().allocate(100) != nullptr);
        }
        CHECK_OK(larder_no_allocation_leave());
        larder_set_fault_handler(nullptr, nullptr);
        CHECK(faults == 0);
    });
}

static void a_mark_allocates_typed_arrays() {
    struct alignas(64) Light {
        int lumens = 7;
    };
    const larder::ScratchMark outer;
    const Light *lights = outer.alloc<Light>(1000);
    CHECK(is_aligned(lights, 64) && lights[999].lumens == 7 && outer.alloc<int>(0) != nullptr);
    CHECK(throws<std::bad_array_new_length>([&] { (void)outer.alloc<Light>(too_much()); }));
    const larder::scratch::eastl_allocator first = outer.eastl_allocator("lights");
    const larder::ScratchMark inner;
    CHECK(throws<std::bad_alloc>([&] { (void)outer.alloc<int>(); }));
    CHECK(outer.eastl_allocator() == first && inner.eastl_allocator() != first);
    CHECK(std::strcmp(first.get_name(), "lights") == 0);
}

template <class Allocator> static void shrinks_as_a_deque_does(const Allocator &allocator) {
    EastlLike<Allocator> values(100, 5, allocator);
    values.shrink_to_fit();
    overwrite_free_scratch();
    CHECK(holds(values, 100, 5) && holds(values.assign(200, 6), 200, 6));
}

static void eastl_may_default_construct_any_allocator() {
    alignas(16) static char block[1 << 16];
    larder_region *region = larder_region_create(block, sizeof block, nullptr);
    larder_arena *arena = larder_arena_create(nullptr);
    shrinks_as_a_deque_does(larder::region::eastl_allocator(region));
    shrinks_as_a_deque_does(larder::arena::eastl_allocator(arena));
    shrinks_as_a_deque_does(larder::scratch::eastl_allocator());
    CHECK_OK(larder_region_destroy(region));
    CHECK_OK(larder_arena_destroy(arena));
}

static void eastls_default_allocator_has_its_operators() {
    const char *none = nullptr;
    delete[] new (none, 0, 0u, none, 0) char[100];
    for (const std::size_t align : {8u, 16u}) {
        char *block = new (align, align, none, 0, 0u, none, 0) char[100];
        CHECK(is_aligned(block, align));
        delete[] block;
    }
    char *wide = new (std::size_t{256}, std::size_t{0}, none, 0, 0u, none, 0) char[100];
    CHECK(is_aligned(wide, 256));
    delete[] wide;
    CHECK(throws<std::bad_alloc>([&] { (void)new (std::size_t{64}, std::size_t{8}, none, 0, 0u, none, 0) char[9]; }));
}

int main() {
    CHECK_OK(larder_current_level() == LARDER_LEVEL_OFF ? larder_set_level(LARDER_LEVEL_CATEGORIES) : LARDER_OK);
    LARDER_SCOPE("test");
    nothing_dangles<larder::scratch::vector<int>>();
    nothing_dangles<larder::scratch::list<int>>();
    nothing_dangles<EastlLike<larder::scratch::eastl_allocator>>();
    containers_that_leave_take_bounded_memory();
    a_mark_allocates_typed_arrays();
    eastl_may_default_construct_any_allocator();
    CHECK(usage_of("test").live_blocks == 0);
    if (larder_current_level() != LARDER_LEVEL_GUARD) a_reserve_serves_containers();
    containers_outlive_threads_and_fibers();
    eastls_default_allocator_has_its_operators();
}
