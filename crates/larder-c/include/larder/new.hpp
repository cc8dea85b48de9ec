// Single objects on the heap, whatever the global operators are.
#ifndef LARDER_NEW_HPP
#define LARDER_NEW_HPP

#include "object_start.hpp"
#include "support.hpp"

#include <type_traits>
#include <utility>

namespace larder {

namespace detail {

// A block that is freed unless it is kept, as when a constructor throws.
class PendingBlock {
public:
    PendingBlock(std::size_t size, std::size_t align) : block_(allocate(size, align)) {}
    PendingBlock(const PendingBlock &) = delete;
    PendingBlock &operator=(const PendingBlock &) = delete;
    ~PendingBlock() {
        if (block_) larder_free(block_);
    }

    void *get() const noexcept { return block_; }
    void keep() noexcept { block_ = nullptr; }

private:
    void *block_;
};

template <class T, class... Args> T *construct(void *place, Args &&...args) {
    static_assert(!std::is_array_v<T>, "for an array use a vector, or MakeUnique<T[]>");
    if constexpr (std::is_aggregate_v<T> && !std::is_constructible_v<T, Args...>) {
        return ::new (place) T{std::forward<Args>(args)...};
    } else {
        return ::new (place) T(std::forward<Args>(args)...);
    }
}

} // namespace detail

// Makes a T, at any alignment. It fails as `new` does, and a class's own operators are not used.
template <class T, class... Args> [[nodiscard]] T *New(Args &&...args) {
    constexpr std::size_t prefix = detail::prefix_bytes<T>();
    // A packed class asks for less alignment than its marker needs.
    detail::PendingBlock block(prefix + sizeof(T), prefix > 0 ? prefix : alignof(T));
    void *place = static_cast<char *>(block.get()) + prefix;
    T *object = detail::construct<T>(place, std::forward<Args>(args)...);
    detail::mark_block<T>(block.get());
    block.keep();
    return object;
}

// Destroys what New made, and nulls the pointer, which may be null already. It may point to any
// base that has a virtual destructor.
template <class T> void Delete(T *&pointer) noexcept {
    static_assert(sizeof(T) > 0, "Delete needs a complete type");
    static_assert(!std::is_polymorphic_v<T> || std::has_virtual_destructor_v<T> ||
                      std::is_final_v<T>,
                  "Delete needs a polymorphic class to be final or have a virtual destructor");
    // Nulled first, since the pointer may itself lie in what the object owns.
    T *object = std::exchange(pointer, nullptr);
    if (!object) return;
    void *block = detail::take_block(object);
    object->~T();
    larder_free(block);
}

// The same for a pointer that is no variable, such as `this`.
template <class T> void Delete(T *&&pointer) noexcept { larder::Delete(pointer); }

} // namespace larder

#endif
