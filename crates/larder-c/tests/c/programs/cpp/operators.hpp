// All twenty operators, and what they do when the heap refuses.
#pragma once

#include "common.hpp"

#include <sstream>

inline void every_operator_pairs_up() {
    const auto &tag = std::nothrow;
    for (const std::size_t size : {0u, 1u, 16u, 17u, 1000u, 65536u, 65537u, 3'000'000u}) {
        const auto used = [size](void *block, std::size_t align = 16) {
            CHECK(larder_heap_contains(block) && is_aligned(block, align));
            CHECK(larder_usable_size(block) >= size);
            return std::memset(block, 7, size);
        };
        operator delete(used(operator new(size)));
        operator delete[](used(operator new[](size)));
        operator delete(used(operator new(size)), size);
        operator delete[](used(operator new[](size)), size);
        operator delete(used(operator new(size, tag)), tag);
        operator delete[](used(operator new[](size, tag)), tag);
        for (const std::size_t bytes : {1u, 16u, 64u, 4096u, 1u << 20}) {
            const std::align_val_t align{bytes};
            operator delete(used(operator new(size, align), bytes), align);
            operator delete[](used(operator new[](size, align), bytes), align);
            operator delete(used(operator new(size, align), bytes), size, align);
            operator delete[](used(operator new[](size, align), bytes), size, align);
            operator delete(used(operator new(size, align, tag), bytes), align, tag);
            operator delete[](used(operator new[](size, align, tag), bytes), align, tag);
        }
    }
    operator delete(nullptr, std::size_t{8});
    operator delete[](nullptr);
    CHECK(larder_heap_check() == LARDER_OK);
}

inline void blocks_cross_into_the_runtime() {
    CHECK(larder::operators_use_heap());
    std::ostringstream stream;
    for (int line = 0; line < 1000; ++line) stream << "line " << line << '\n';
    const std::string text = stream.str();
    CHECK(larder_heap_contains(text.data()));
}

inline void the_new_handler_is_asked_until_it_helps() {
    static int calls;
    const std::align_val_t align{256};
    const auto helped = [](auto allocate) {
        calls = 0;
        larder_set_limit(1);
        std::set_new_handler([] {
            if (++calls == 3) larder_set_limit(SIZE_MAX);
        });
        void *block = allocate(std::size_t{100} << 20);
        CHECK(block && calls == 3);
        std::set_new_handler(nullptr);
        return block;
    };
    operator delete(helped([](std::size_t size) { return operator new(size); }));
    operator delete(helped([](std::size_t size) { return operator new(size, std::nothrow); }));
    operator delete(helped([=](std::size_t size) { return operator new(size, align); }), align);
}

inline void refusals_throw_or_give_null() {
    const std::align_val_t align{256};
    CHECK(!operator new(too_much(), std::nothrow));
    CHECK(!operator new[](too_much(), align, std::nothrow));
    CHECK(!larder_alloc_or_else(too_much(), nullptr));
#if __cpp_exceptions
    CHECK(throws<std::bad_alloc>([] { operator delete(operator new(too_much())); }));
    CHECK(throws<std::bad_alloc>([=] { operator delete[](operator new[](too_much(), align), align); }));

    struct Spent : std::bad_alloc {};
    std::set_new_handler([] { throw Spent(); });
    CHECK(throws<Spent>([] { operator delete(operator new(too_much())); }));
    CHECK(!operator new(too_much(), std::nothrow));
    CHECK(!operator new(too_much(), align, std::nothrow));
    std::set_new_handler(nullptr);
#endif
}
