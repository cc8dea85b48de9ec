// Each frame throws exceptions, and makes one temporary block that scratch memory could hold.
#include <cstdlib>
#include <stdexcept>
#include <vector>

extern "C" void end_frame() {}

static void throw_number() { throw 7; }
static void throw_message() { throw std::runtime_error("the file ends in the middle of a mesh"); }
static void throw_from_library() { std::vector<int>().at(1); }
static void use_temporary() { free(malloc(300)); }

int main() {
    for (int frame = 0; frame < 200; frame++) {
        for (auto work : {throw_number, throw_message, throw_from_library, use_temporary}) {
            try {
                work();
            } catch (...) {
            }
        }
        end_frame();
    }
}
