// Allocations that are freed at once, for callgrind to count: `pairs malloc-free|new-delete PAIRS`.
#include "kit.hpp"
#include <ctime>

namespace {

using Allocate = void *(*)(std::size_t);
using Release = void (*)(void *);

// About what a pair takes without callgrind.
constexpr long PAIR_NS = 5, SECOND_NS = 1'000'000'000;
volatile long now_ns = SECOND_NS;

std::size_t size_of(long turn) { return 16 + 16 * static_cast<std::size_t>(turn % 8); }

[[gnu::always_inline]] inline void run(Allocate allocate, Release release, long pairs) {
    for (long turn = 0; turn < pairs; ++turn) {
        void *block = allocate(size_of(turn));
        kit::escape(block);
        release(block);
        now_ns = now_ns + PAIR_NS;
    }
}

} // namespace

// Allocators keep house by the clock. Callgrind's slow and uneven pace must not add to that work.
extern "C" int clock_gettime(clockid_t, timespec *time) noexcept {
    *time = {now_ns / SECOND_NS, now_ns % SECOND_NS};
    return 0;
}

// The driver adds up the calls that this function makes, so the loop itself is not counted.
extern "C" [[gnu::noinline]] void counted(Allocate allocate, Release release, long pairs) {
    run(allocate, release, pairs);
}

int main(int count, char **arguments) {
    const bool is_c = count == 3 && std::strcmp(arguments[1], "malloc-free") == 0;
    if (!is_c && (count != 3 || std::strcmp(arguments[1], "new-delete") != 0)) {
        std::fputs("usage: pairs malloc-free|new-delete PAIRS\n", stderr);
        return 2;
    }
    // Volatile, so that the compiler neither removes the calls nor specialises `counted`.
    const volatile Allocate allocate = is_c ? Allocate{std::malloc} : Allocate{::operator new};
    const volatile Release release = is_c ? Release{std::free} : Release{::operator delete};
    const long pairs = std::atol(arguments[2]);

    // A block of each size stays, or a peer would be counted emptying a page at every free.
    for (long turn = 0; turn < 8; ++turn) kit::escape(allocate(size_of(turn)));
    run(allocate, release, pairs / 10);
    counted(allocate, release, pairs);
}
