// What the host and its plugins offer each other, and the way that C++ does it.
#ifndef MODULE_HPP
#define MODULE_HPP

#include <larder.hpp>

#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

struct alignas(16) Cell {
    std::uint8_t bytes[16];
};

// Every byte of a block is `fill`.
struct Module {
    std::uint32_t build;
    // Under the caller's category, the module's own, and "Common".
    Cell *(*make)(std::size_t count, std::uint8_t fill);
    Cell *(*make_own)(std::size_t count, std::uint8_t fill);
    Cell *(*make_common)(std::size_t count, std::uint8_t fill);
    Cell *(*resize)(Cell *cells, std::size_t count, std::size_t to, std::uint8_t fill);
    void (*destroy)(Cell *cells, std::size_t count);
};

// What only the C++ plugin has.
struct CppModule {
    void *(*scratch_alloc)(std::size_t size);
    void *(*frame_alloc)(std::size_t size);
    void (*append_name)(std::vector<std::string> &names);
    bool (*operators_use_heap)();
};

// Each module gets a copy of these.
namespace {

Cell *make(std::size_t count, std::uint8_t fill) {
    return static_cast<Cell *>(std::memset(new Cell[count], fill, count * sizeof(Cell)));
}

Cell *make_common(std::size_t count, std::uint8_t fill) {
    LARDER_SCOPE("Common");
    return make(count, fill);
}

Cell *resize(Cell *cells, std::size_t count, std::size_t to, std::uint8_t fill) {
    cells = static_cast<Cell *>(larder_realloc(cells, to * sizeof(Cell)));
    if (cells && to > count) std::memset(cells + count, fill, (to - count) * sizeof(Cell));
    return cells;
}

void destroy(Cell *cells, std::size_t) { delete[] cells; }

} // namespace

#endif
