// Larder's inline scratch and frame allocation, beside the standard library's bump allocator.
#include <larder.h>

#include <algorithm>
#include <memory_resource>

#include "kit.hpp"

namespace {

constexpr std::size_t capacity = 1 << 20; // More than any round needs.
constexpr std::size_t batch = 1024;       // Steps in a round.
constexpr std::size_t slices = 32, rounds_in_slice = 128;

void require(bool has_worked) {
    if (__builtin_expect(!has_worked, 0)) std::abort();
}

// As with the peer, a request that fails does not return.
void *required(void *block) {
    require(block != nullptr);
    return block;
}

struct Scratch {
    Scratch() { require(larder_scratch_reserve(capacity) == LARDER_OK); }
    void *take(std::size_t size, std::size_t align) {
        return required(larder_scratch_alloc(size, align));
    }
    template <class Work> void scope(Work work) {
        larder_scratch_mark_t mark = larder_scratch_mark();
        work(*this);
        larder_scratch_release(mark);
    }
};

struct Frame {
    Frame() { require(larder_frame_reserve(capacity) == LARDER_OK); }
    void *take(std::size_t size, std::size_t align) {
        return required(larder_frame_alloc(size, align));
    }
    template <class Work> void scope(Work work) {
        work(*this);
        larder_frame_reset();
    }
};

// It never goes upstream, and is inlined with no virtual call.
struct Monotonic final : std::pmr::monotonic_buffer_resource {
    Monotonic() : monotonic_buffer_resource(buffer, capacity) {}
    void *take(std::size_t size, std::size_t align) {
        return monotonic_buffer_resource::do_allocate(size, align);
    }
    template <class Work> void scope(Work work) {
        work(*this);
        release();
    }

    alignas(64) static inline std::byte buffer[capacity];
};

// One of four copies of a loop, at each position that it can have in a cache line.
template <int Shift, class Subject, class Round>
[[gnu::noinline, gnu::flatten]] void repeat(std::size_t rounds, Subject &subject, Round round) {
#if defined(__x86_64__)
    constexpr int nops = Shift;
#else
    constexpr int nops = Shift / 4;
#endif
    asm volatile(".balign 64\n.rept %c0\nnop\n.endr" : : "i"(nops));
    kit::escape(&subject);
    while (rounds-- > 0) round(subject);
}

// The time of a step: the mean, over the four positions, of the fastest slice.
template <class Subject, class Round> double time_steps(std::size_t scale, Round round) {
    Subject subject;
    const auto copies = {repeat<0, Subject, Round>, repeat<16, Subject, Round>,
                         repeat<32, Subject, Round>, repeat<48, Subject, Round>};
    const std::size_t rounds = scale * rounds_in_slice;
    double fastest[] = {HUGE_VAL, HUGE_VAL, HUGE_VAL, HUGE_VAL}, sum = 0;
    for (std::size_t slice = 0; slice < slices; slice++) {
        double *best = fastest;
        for (const auto copy : copies) {
            *best = std::min(*best, kit::time([&] { copy(rounds, subject, round); }));
            best++;
        }
    }
    for (const double best : fastest) sum += best;
    return sum / static_cast<double>(copies.size() * rounds * batch);
}

template <class Subject> void put(Subject &subject, std::uint64_t value) {
    kit::escape(new (subject.take(sizeof value, alignof(std::uint64_t))) std::uint64_t(value));
}

template <class Subject> double values(std::size_t scale) {
    return time_steps<Subject>(scale, [](Subject &arena) {
        arena.scope([](Subject &subject) {
            for (std::uint64_t value = 0; value < batch; value++) put(subject, value);
        });
    });
}

struct Layout {
    std::size_t size, align;
};

Layout small(kit::Rng &rng) { return {rng.log_uniform(1, 128), std::size_t{1} << rng.below(5)}; }

// Draw commands, of a few fixed types.
Layout command(kit::Rng &rng) {
    constexpr Layout types[] = {{16, 4}, {24, 8}, {64, 16}, {96, 16}};
    return types[rng.below(4)];
}

// Shader constants, aligned as a GPU wants them, and now and then a page.
Layout constant(kit::Rng &rng) {
    return rng.below(50) == 0 ? Layout{4096, 4096} : Layout{rng.log_uniform(16, 1024), 256};
}

template <class Subject, Layout (*draw)(kit::Rng &)> double layouts(std::size_t scale) {
    kit::Rng rng(1);
    const auto requests = kit::table(batch, [&] { return draw(rng); });
    return time_steps<Subject>(scale, [requests](Subject &arena) {
        arena.scope([requests](Subject &subject) {
            for (const Layout &layout : requests) {
                kit::escape(new (subject.take(layout.size, layout.align)) char(1));
            }
        });
    });
}

template <class Subject> double scopes(std::size_t scale) {
    return time_steps<Subject>(scale, [](Subject &arena) {
        for (std::uint64_t value = 0; value < batch; value++) {
            arena.scope([value](Subject &subject) { put(subject, value); });
        }
    });
}

template <class ScratchSubject, class FrameSubject> int run(int count, char **arguments) {
    return kit::main(count, arguments,
                     {{"cxx-scratch-u64", values<ScratchSubject>},
                      {"cxx-scratch-layouts", layouts<ScratchSubject, small>},
                      {"cxx-frame-u64", values<FrameSubject>},
                      {"cxx-frame-layouts", layouts<FrameSubject, small>},
                      {"cxx-frame-commands", layouts<FrameSubject, command>},
                      {"cxx-frame-constants", layouts<FrameSubject, constant>},
                      {"cxx-scratch-scope", scopes<ScratchSubject>}});
}

} // namespace

int main(int count, char **arguments) {
    const auto is = [&](const char *name) { return count > 1 && !std::strcmp(arguments[1], name); };
    if (is("larder")) return run<Scratch, Frame>(count - 1, arguments + 1);
    if (is("pmr")) return run<Monotonic, Monotonic>(count - 1, arguments + 1);
    std::fputs("usage: WORKER larder|pmr CASE [SCALE]\n", stderr);
    return 2;
}
