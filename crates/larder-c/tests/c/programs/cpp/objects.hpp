// New and Delete, and the smart pointers.
#pragma once

#include "common.hpp"

#include <pthread.h>

struct Counted {
    static inline int live = 0;
    Counted() { ++live; }
    Counted(const Counted &) { ++live; }
    ~Counted() { --live; }
};

struct First {
    virtual ~First() = default;
    char padding[40] = {};
};
struct Second {
    virtual ~Second() = default;
};
struct alignas(256) Both : First, Second {
    Counted counted;
};
struct Virtual : First, virtual Second {
    Counted counted;
};
struct Point {
    int x, y;
};

inline void new_and_delete() {
    Both *both = larder::New<Both>();
    Second *second = both;
    CHECK(is_aligned(both, 256) && static_cast<void *>(second) != both);
    larder::Delete(second);
    CHECK(!second && Counted::live == 0);
    larder::Delete(second);
    larder::Delete(static_cast<const Second *>(larder::New<Virtual>()));
    CHECK(Counted::live == 0);

    // The second object lies over the first one's memory, and leaves it as it finds it.
    struct Untouched {
        Untouched() {}
        virtual ~Untouched() = default;
        char bytes[400];
    };
    struct Far final : Untouched, Second {
        Far() {}
    };
    struct alignas(64) Near : Second {
        char bytes[300];
    };
    for (int turn = 0; turn < 100; ++turn) {
        larder::Delete(static_cast<Second *>(larder::New<Near>()));
        larder::Delete(static_cast<Second *>(larder::New<Far>()));
        larder::Delete(larder::New<Far>());
    }

    const Point *point = larder::New<const Point>(3, 4);
    CHECK(point->x == 3 && point->y == 4);
    larder::Delete(point);

    struct Loop {
        Loop *self = this;
    };
    larder::Delete(larder::New<Loop>()->self);
}

inline void a_constructor_that_throws_leaks_nothing() {
#if __cpp_exceptions
    struct Throws : larder::RefCounted {
        Counted counted;
        Throws() { throw 7; }
    };
    CHECK(throws<int>([] { larder::Delete(larder::New<Throws>()); }));
    CHECK(throws<int>([] { (void)larder::MakeUnique<Throws>(); }));
    CHECK(throws<int>([] { (void)larder::MakeShared<Throws>(); }));
    CHECK(throws<int>([] { (void)larder::MakeRef<Throws>(); }));
    CHECK(throws<std::bad_array_new_length>([] { (void)larder::MakeUnique<Point[]>(too_much()); }));
    CHECK(Counted::live == 0 && usage_of("test").allocations >= 4);
#endif
}

inline void unique_pointers() {
    struct Plain : Point {};
    static_assert(sizeof(larder::UniquePtr<Point>) == sizeof(void *));
    static_assert(!std::is_convertible_v<larder::UniquePtr<Plain>, larder::UniquePtr<Point>>);
    static_assert(std::is_convertible_v<larder::UniquePtr<Point>, larder::UniquePtr<const Point>>);
    larder::UniquePtr<Second> second = larder::MakeUnique<Both>();
    CHECK(Counted::live == 1);
    second.reset();
    CHECK(Counted::live == 0);

    std::memset(larder::MakeUnique<Point[]>(100).get(), 1, 100 * sizeof(Point));
    CHECK(larder::MakeUnique<Point[]>(100)[99].y == 0);
}

inline void shared_pointers() {
    struct Node : Both, std::enable_shared_from_this<Node> {};
    const std::uint64_t before = usage_of("test").allocations;
    auto node = larder::MakeShared<Node>();
    CHECK(usage_of("test").allocations == before + 1 && is_aligned(node.get(), 256));
    CHECK(node->shared_from_this() == node);
    std::weak_ptr<Second> weak = node;
    node.reset();
    CHECK(Counted::live == 0 && weak.expired() && usage_of("test").live_blocks == 1);
    weak.reset();
    CHECK(*larder::MakeShared<const char>('x') == 'x');

    // This object holds the last weak pointer to its own block.
    larder::MakeShared<Node>().reset();
}

inline void counted_references() {
    struct Link : First, larder::RefCounted {
        Counted counted;
        larder::Ref<Link> next;
        Link() { larder::Ref<Link>(this).reset(); }
        Link(const Link &) = default;
        ~Link() override { larder::Ref<Link>(this).reset(); }
    };
    auto head = larder::MakeRef<Link>();
    head->next = larder::MakeRef<Link>();
    CHECK(head->ref_count() == 1 && Counted::live == 2);
    CHECK(larder::MakeRef<Link>(*head)->ref_count() == 1);
    head = head->next;
    CHECK(Counted::live == 1 && head->next == nullptr);
    head = larder::Ref<Link>::adopt(head.detach());

    larder::Ref<const larder::RefCounted> base = head;
    CHECK(base == head && head->ref_count() == 2);
    CHECK((larder::heap::unordered_set<larder::Ref<Link>>{head, head}.size() == 1));
    const auto copy_often = [](void *ref) {
        for (int turn = 0; turn < 100'000; ++turn) {
            CHECK(larder::Ref<const larder::RefCounted>(*static_cast<decltype(base) *>(ref)));
        }
        return ref;
    };
    // MinGW may have no std::thread.
    pthread_t other;
    void *lent = const_cast<void *>(static_cast<const void *>(&base));
    CHECK(pthread_create(&other, nullptr, copy_often, lent) == 0);
    copy_often(lent);
    CHECK(pthread_join(other, nullptr) == 0);
    CHECK(head->ref_count() == 2);

    Link on_the_stack;
    larder::Ref<Link>(&on_the_stack).reset();
    CHECK(Counted::live == 2);
}
