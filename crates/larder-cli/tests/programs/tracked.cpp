// Allocates through `new` and a container, from functions that the compiler inlines and mangles.
#include <vector>

namespace engine {
struct Mesh {
    std::vector<float> vertices;
    __attribute__((always_inline)) void grow(int count) { vertices.resize(count); }
};

template <class Asset> __attribute__((noinline)) Asset *load(int count) {
    Asset *asset = new Asset;
    asset->grow(count);
    return asset;
}
} // namespace engine

engine::Mesh *volatile kept;

int main(int argc, char **) { kept = engine::load<engine::Mesh>(argc << 20); }
