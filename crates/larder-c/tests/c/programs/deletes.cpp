// Deletes that are given a wrong size, and blocks of the system's heap.
#include "check.h"

#include <larder/operators.hpp>

#ifdef __GLIBC__
#include <malloc.h>
static size_t system_bytes() { return size_t(mallinfo2().uordblks) + mallinfo2().hblkhd; }
#else
static size_t system_bytes() { return 0; }
#endif

LARDER_DEFINE_OPERATORS()

static int faults[16];
static void *volatile escaped;

// The compiler would warn if it saw where the block came from.
static void *from_system(size_t size) {
    escaped = malloc(size);
    return escaped;
}

static void count(void *, const larder_fault *fault) {
    faults[fault->kind]++;
    if (fault->kind == LARDER_FAULT_WRONG_SIZE) CHECK(strstr(fault->report, "freed as 4 bytes"));
}

static void wrong_sizes(bool is_guarded) {
    static const size_t sizes[] = {204, 5000, 100000};
    for (int round = 0; round < 10; round++) {
        for (size_t size : sizes) {
            void *block = escaped = ::operator new(size);
            ::operator delete(block, 4);
            void *small = escaped = ::operator new(4);
            CHECK(larder_usable_size(small) <= 16);
            ::operator delete(small, 4);
            block = escaped = ::operator new[](size, std::align_val_t(64));
            ::operator delete[](block, 4, std::align_val_t(64));
        }
    }
    CHECK(faults[LARDER_FAULT_WRONG_SIZE] == (is_guarded ? 60 : 0));
}

static void system_blocks(larder_level level) {
    static const size_t sizes[] = {16, 3000, 100000, 40 << 20};
    const size_t before = system_bytes();
    for (int round = 0; round < 10; round++) {
        for (size_t size : sizes) {
            ::operator delete(from_system(size));
            ::operator delete(from_system(size), size);
            if (level >= LARDER_LEVEL_FULL) continue;
            larder_free(from_system(size));
            char *text = strcpy(static_cast<char *>(malloc(size)), "kept");
            CHECK(larder_usable_size(text) >= size);
            text = static_cast<char *>(larder_realloc(text, 100));
            CHECK(larder_heap_contains(text) && !strcmp(text, "kept"));
            larder_free(text);
        }
    }
    CHECK(system_bytes() < before + 2000);
    CHECK(faults[LARDER_FAULT_FOREIGN_FREE] == (level == LARDER_LEVEL_GUARD ? 80 : 0));
}

// These are in no heap, whatever lies before them.
static void wild_addresses() {
    alignas(16) static size_t words[16] = {0x31, 0x31, 0x31, 0x31, 0x31, 0x31, 0x31, 0x31};
    const int before = faults[LARDER_FAULT_FOREIGN_FREE];
    void *const addresses[] = {words + 2, (void *)&before, (void *)16};
    for (void *address : addresses) ::operator delete(escaped = address);
    CHECK(faults[LARDER_FAULT_FOREIGN_FREE] == before + 3);
}

int main() {
    const larder_level level = larder_current_level();
    larder_set_fault_handler(count, nullptr);
#ifndef LARDER_TRUST_DELETE_SIZES
    wrong_sizes(level == LARDER_LEVEL_GUARD);
#else
    (void)wrong_sizes;
    for (size_t size = 0; size < 200000; size = size * 2 + 1) {
        ::operator delete(escaped = ::operator new(size), size);
    }
#endif
    system_blocks(level);
    if (level >= LARDER_LEVEL_FULL) wild_addresses();
    CHECK_OK(larder_heap_check());
}
