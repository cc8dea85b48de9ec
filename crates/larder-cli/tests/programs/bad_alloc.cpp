// Failing `new`, as a program or as a plug-in. It expects a limit of 64 MiB.
#include "check.h"
#include <new>

static const std::align_val_t ALIGN{256};
static void *(*const FORMS[])(size_t) = {
    [](size_t size) { return operator new(size); },
    [](size_t size) { return operator new[](size); },
    [](size_t size) { return operator new(size, ALIGN); },
    [](size_t size) { return operator new[](size, ALIGN); },
    [](size_t size) { return operator new(size, std::nothrow); },
    [](size_t size) { return operator new[](size, std::nothrow); },
    [](size_t size) { return operator new(size, ALIGN, std::nothrow); },
    [](size_t size) { return operator new[](size, ALIGN, std::nothrow); },
};

struct Custom : std::bad_alloc {};
static int calls;
static void *spare;

// Whether the form fails as it should: the first four by throwing, the rest with null.
template <class Exception> static bool fails(int form, size_t size) {
    try {
        return !FORMS[form](size) && form >= 4;
    } catch (const Exception &) {
        return form < 4;
    }
}

// Takes every last block, so that reporting the failure cannot allocate either.
static void fail_with_nothing_left() {
    void **list = nullptr, **block;
    for (size_t size = MIB; size >= 16; size -= size > 1024 ? size / 16 : 16)
        for (; (block = (void **)malloc(size)); list = block) *block = list;
    for (int form = 0; form < 8; form++) CHECK(fails<std::bad_alloc>(form, 1000));
    for (; list; list = block) {
        block = (void **)*list;
        free(list);
    }
}

extern "C" int run() {
    // glibc allocates the runtime's thread-local state on first use, and aborts if it cannot.
    try { throw 0; } catch (int) {}
    fail_with_nothing_left();
    for (int form = 0; form < 8; form++) {
        CHECK(fails<std::bad_alloc>(form, SIZE_MAX) && fails<std::bad_alloc>(form, 100 * MIB));

        calls = 0;
        std::set_new_handler([] { if (++calls == 3) std::set_new_handler(nullptr); });
        CHECK(fails<std::bad_alloc>(form, 100 * MIB) && calls == 3);

        std::set_new_handler([] { throw Custom(); });
        CHECK(fails<Custom>(form, 100 * MIB));

        calls = 0;
        CHECK((spare = malloc(40 * MIB)));
        std::set_new_handler([] { if (++calls == 2) free(spare); });
        void *block = FORMS[form](40 * MIB);
        CHECK(block && calls == 2);
        free(block);
        std::set_new_handler(nullptr);
    }
    return 0;
}

int main() {
    CHECK(is_larders("malloc"));
    return run();
}
