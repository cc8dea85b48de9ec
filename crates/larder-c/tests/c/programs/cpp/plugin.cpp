// A plugin that uses every part of the C++ API that has statics or virtual functions.
#include "common.hpp"

LARDER_DEFINE_OPERATORS()

struct Asset : larder::RefCounted {};

// GCC makes an inline function's statics unique symbols.
inline void use_everything() {
    LARDER_SCOPE("plugin");
    const larder::ScratchMark mark;
    larder::ScratchResource scratch;
    std::pmr::memory_resource *resources[] = {larder::heap_resource(), larder::frame_resource(), &scratch};
    for (auto *resource : resources) {
        resource->deallocate(resource->allocate(100), 100);
    }
    CHECK(*larder::MakeShared<int>(3) == *larder::MakeUnique<int>(3));
    CHECK(larder::MakeRef<Asset>()->ref_count() == 1);
    CHECK(larder::scratch::vector<int>(5).size() == larder::frame::string("hello").size());
}

extern "C" bool plugin_uses_heap() { return larder::operators_use_heap(); }

extern "C" int *plugin_work() {
    use_everything();
    std::string text(100, 'x');
    text.append(1000, 'y');
    return larder::New<int>(int(text.size()));
}
