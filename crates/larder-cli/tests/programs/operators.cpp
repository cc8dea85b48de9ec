// All twenty operators. With REPLACED, the program defines the four basic ones, and the other
// sixteen must reach them.
#include "check.h"
#include <new>

static int live, made;

#ifdef REPLACED
// These blocks start inside one of malloc's, after a mark.
void *operator new(size_t size, std::align_val_t align) {
    if (size > 100 * MIB) throw std::bad_alloc();
    live++, made++;
    return (char *)memset(aligned_alloc(4096, 4096 + size), 0xab, 4096) + 4096;
}
void operator delete(void *block, std::align_val_t) noexcept {
    CHECK(holds((char *)block - 4096, 0xab, 4096));
    live--;
    free((char *)block - 4096);
}
void *operator new(size_t size) { return operator new(size, std::align_val_t(16)); }
void operator delete(void *block) noexcept { operator delete(block, std::align_val_t(16)); }
#endif

static void *checked(void *block, size_t size, size_t align) {
    CHECK(is_aligned(block, align));
    return memset(block, 1, size);
}

int main() {
#ifndef REPLACED
    const char *names[] = {
        "_Znw%s", "_Zna%s", "_Znw%sRKSt9nothrow_t", "_Zna%sRKSt9nothrow_t",
        "_Znw%sSt11align_val_t", "_Zna%sSt11align_val_t",
        "_Znw%sSt11align_val_tRKSt9nothrow_t", "_Zna%sSt11align_val_tRKSt9nothrow_t",
        "_ZdlPv", "_ZdaPv", "_ZdlPv%s", "_ZdaPv%s", "_ZdlPvRKSt9nothrow_t", "_ZdaPvRKSt9nothrow_t",
        "_ZdlPvSt11align_val_t", "_ZdaPvSt11align_val_t", "_ZdlPv%sSt11align_val_t", "_ZdaPv%sSt11align_val_t",
        "_ZdlPvSt11align_val_tRKSt9nothrow_t", "_ZdaPvSt11align_val_tRKSt9nothrow_t"};
    static_assert(sizeof names / sizeof *names == 20);
    for (const char *pattern : names) {
        char name[64];
        snprintf(name, sizeof name, pattern, sizeof(size_t) == 8 ? "m" : "j");
        CHECK(is_larders(name));
    }
#endif
    using std::nothrow;
    const std::align_val_t align{4096};
    const size_t sizes[] = {0, 24, 5000, MIB};
    // Under the test's limit, this runs out if any form of delete frees nothing.
    for (int round = 0; round < 80; round++) {
        for (size_t size : sizes) {
#ifdef RIGHT_SIZES
            const size_t claimed = size;
#else
            const size_t claimed = 3;
#endif
            operator delete(checked(operator new(size), size, 16));
            operator delete(checked(operator new(size), size, 16), claimed);
            operator delete(checked(operator new(size, nothrow), size, 16), nothrow);
            operator delete[](checked(operator new[](size), size, 16));
            operator delete[](checked(operator new[](size), size, 16), claimed);
            operator delete[](checked(operator new[](size, nothrow), size, 16), nothrow);
            operator delete(checked(operator new(size, align), size, 4096), align);
            operator delete(checked(operator new(size, align), size, 4096), claimed, align);
            operator delete(checked(operator new(size, align, nothrow), size, 4096), align, nothrow);
            operator delete[](checked(operator new[](size, align), size, 4096), align);
            operator delete[](checked(operator new[](size, align), size, 4096), claimed, align);
            operator delete[](checked(operator new[](size, align, nothrow), size, 4096), align, nothrow);
        }
    }
    CHECK(!operator new(SIZE_MAX / 2, nothrow) && !operator new[](SIZE_MAX / 2, align, nothrow));
    CHECK(!operator new(200 * MIB, nothrow));
    CHECK(live == 0);
#ifdef REPLACED
    CHECK(made == 80 * 4 * 12);
#endif
}
