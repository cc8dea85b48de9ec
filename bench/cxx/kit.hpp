// What the C++ workers share, after the Rust workers' kit: entry point, requests and clocks.
#pragma once

#include <sys/mman.h>

#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>

namespace kit {

// Makes the optimiser assume that the address is kept, and that any memory is read and written.
inline void escape(const void *address) { asm volatile("" : : "r"(address) : "memory"); }

// The nanoseconds that `work` takes.
template <class Work> double time(Work &&work) {
    const auto start = std::chrono::steady_clock::now();
    work();
    const auto elapsed = std::chrono::steady_clock::now() - start;
    return std::chrono::duration<double, std::nano>(elapsed).count();
}

// Out of line, so that the warm-up warms the very code that is timed.
template <class Round> [[gnu::noinline]] void repeat(std::size_t rounds, Round &round) {
    while (rounds-- > 0) round();
}

// The mean nanoseconds of `rounds` calls, after a tenth as many to warm up.
template <class Round> double time_rounds(std::size_t rounds, Round round) {
    repeat((rounds + 9) / 10, round);
    return time([&] { repeat(rounds, round); }) / static_cast<double>(rounds);
}

// A seeded linear congruential generator.
class Rng {
public:
    explicit Rng(std::uint64_t seed) : state_(seed) {}

    std::uint32_t next() {
        state_ = state_ * 6364136223846793005u + 1442695040888963407u;
        return static_cast<std::uint32_t>(state_ >> 32);
    }
    double share() { return next() / 4294967296.0; }
    std::uint32_t below(std::size_t bound) {
        return static_cast<std::uint32_t>(std::uint64_t{next()} * bound >> 32);
    }
    std::uint32_t log_uniform(double smallest, double largest) {
        const double value = smallest * std::pow(largest / smallest, share());
        return static_cast<std::uint32_t>(std::lround(value));
    }

private:
    std::uint64_t state_;
};

template <class T> struct Span {
    T *data;
    std::size_t size;

    T *begin() const { return data; }
    T *end() const { return data + size; }
    T &operator[](std::size_t index) const { return data[index]; }
    Span part(std::size_t index, std::size_t length) const { return {data + index * length, length}; }
};

// Values mapped straight from the OS for the life of the process, so that no subject places them.
template <class Make> auto table(std::size_t size, Make make) {
    using T = decltype(make());
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS;
    void *start = mmap(nullptr, size * sizeof(T), PROT_READ | PROT_WRITE, flags, -1, 0);
    if (start == MAP_FAILED) {
        std::perror("cannot map a table");
        std::exit(1);
    }
    const Span<T> values{static_cast<T *>(start), size};
    for (T &value : values) value = make();
    return values;
}

// One measurement in nanoseconds, with its timed part repeated `scale` times.
struct Case {
    const char *name;
    double (*run)(std::size_t scale);
};

// `WORKER CASE [SCALE]`. A worker with several subjects passes the arguments from SUBJECT on.
inline int main(int count, char **arguments, std::initializer_list<Case> cases) {
    const long scale = count == 2 ? 1 : count == 3 ? std::strtol(arguments[2], nullptr, 10) : 0;
    for (const Case &each : cases) {
        if (scale > 0 && scale <= 65535 && std::strcmp(each.name, arguments[1]) == 0) {
            std::printf("ns %f\n", each.run(static_cast<std::size_t>(scale)));
            return 0;
        }
    }
    std::fputs("usage: WORKER CASE [SCALE], with a SCALE of 1 to 65535 and a CASE of:\n", stderr);
    for (const Case &each : cases) std::fprintf(stderr, "  %s\n", each.name);
    return 2;
}

} // namespace kit
