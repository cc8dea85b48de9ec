// Built twice, with BUILD as 1 and as 2.
#include "module.hpp"

LARDER_DEFINE_OPERATORS()

namespace {

// Not a static object, since glibc's table of those grows when plugins' lives overlap.
const std::string *name;

[[gnu::constructor]] void at_load() { name = new std::string(50, 'n'); }

[[gnu::destructor]] void at_unload() { delete name; }

Cell *make_own(std::size_t count, std::uint8_t fill) {
    const larder::Scope scope(BUILD == 1 ? "C++ plugin 1" : "C++ plugin 2");
    return make(count, fill);
}

void *scratch_alloc(std::size_t size) { return larder_scratch_alloc(size, 0); }

void *frame_alloc(std::size_t size) { return larder_frame_alloc(size, 0); }

void append_name(std::vector<std::string> &names) { names.push_back(*name); }

} // namespace

extern "C" {
Module module = {BUILD, make, make_own, make_common, resize, destroy};
CppModule cpp_module = {scratch_alloc, frame_alloc, append_name, larder::operators_use_heap};
}
