// Makers of the standard smart pointers, on the heap.
#ifndef LARDER_POINTERS_HPP
#define LARDER_POINTERS_HPP

#include "new.hpp"

#include <memory>

namespace larder {

// Calls Delete. It converts to a base's deleter only if that base can destroy the object.
template <class T> struct Deleter {
    Deleter() = default;
    template <class U,
              std::enable_if_t<std::is_convertible_v<U *, T *> &&
                                   std::disjunction_v<std::is_same<const U, const T>,
                                                      std::has_virtual_destructor<T>>,
                               int> = 0>
    Deleter(const Deleter<U> &) noexcept {}

    void operator()(T *object) const noexcept { larder::Delete(object); }
};

template <class T> struct Deleter<T[]> {
    void operator()(T *values) const noexcept {
        static_assert(std::is_trivially_destructible_v<T>, "use a vector for such elements");
        larder_free(const_cast<std::remove_cv_t<T> *>(values));
    }
};

template <class T> using UniquePtr = std::unique_ptr<T, Deleter<T>>;

template <class T, class... Args>
[[nodiscard]] std::enable_if_t<!std::is_array_v<T>, UniquePtr<T>> MakeUnique(Args &&...args) {
    return UniquePtr<T>(larder::New<T>(std::forward<Args>(args)...));
}

// MakeUnique<T[]>: `count` value-initialised elements that need no destructor.
template <class T>
[[nodiscard]] std::enable_if_t<std::is_array_v<T> && std::extent_v<T> == 0, UniquePtr<T>>
MakeUnique(std::size_t count) {
    using Element = std::remove_cv_t<std::remove_extent_t<T>>;
    detail::PendingBlock block(detail::array_bytes(count, sizeof(Element)), alignof(Element));
    auto *values = static_cast<Element *>(block.get());
    std::uninitialized_value_construct_n(values, count);
    block.keep();
    return UniquePtr<T>(values);
}

namespace detail {

// MakeShared puts the object and its control block in one allocation, as std::allocate_shared does.
// It cannot call that: libstdc++'s brings a unique symbol, which keeps a plugin loaded for good.
// The control block holds a vtable pointer, two counts, the object's address and its allocator.
enum : std::size_t { CONTROL_BYTES = 5 * sizeof(void *) };

template <class T> constexpr std::size_t control_offset() {
    return (sizeof(T) + alignof(void *) - 1) / alignof(void *) * alignof(void *);
}

// Hands out the room behind an Object, and frees the whole block when that room comes back.
template <class Control, class Object> struct ControlAllocator {
    using value_type = Control;

    explicit ControlAllocator(void *start) noexcept : block(start) {}
    template <class Other>
    ControlAllocator(const ControlAllocator<Other, Object> &other) noexcept : block(other.block) {}

    Control *allocate(std::size_t) const noexcept {
        static_assert(sizeof(Control) <= CONTROL_BYTES && alignof(Control) <= alignof(void *),
                      "this library's control block does not fit: use std::allocate_shared");
        void *room = static_cast<char *>(block) + control_offset<Object>();
        return static_cast<Control *>(room);
    }
    void deallocate(Control *, std::size_t) const noexcept { larder_free(block); }

    template <class Other> bool operator==(const ControlAllocator<Other, Object> &other) const {
        return block == other.block;
    }
    template <class Other> bool operator!=(const ControlAllocator<Other, Object> &other) const {
        return block != other.block;
    }

    void *block;
};

struct Destroy {
    template <class T> void operator()(T *object) const noexcept { std::destroy_at(object); }
};

} // namespace detail

template <class T, class... Args> [[nodiscard]] std::shared_ptr<T> MakeShared(Args &&...args) {
    detail::PendingBlock block(detail::control_offset<T>() + detail::CONTROL_BYTES,
                               alignof(T) > alignof(void *) ? alignof(T) : alignof(void *));
    T *object = detail::construct<T>(block.get(), std::forward<Args>(args)...);
    const detail::ControlAllocator<char, T> allocator(block.get());
    block.keep();
    return std::shared_ptr<T>(object, detail::Destroy{}, allocator);
}

} // namespace larder

#endif
