// The allocator for standard containers.
#ifndef LARDER_ALLOCATOR_HPP
#define LARDER_ALLOCATOR_HPP

#include "sources.hpp"

#include <type_traits>

namespace larder {

// `Source` is Heap, Scratch, Frame, Region or Arena. The last two are made from their C pointers.
template <class T, class Source = Heap> class Allocator : private Source {
public:
    using value_type = T;
    using is_always_equal = std::is_empty<Source>;
    // A container takes its region or arena along. Between marks it moves its elements instead, so
    // that the inner mark's memory can be reused.
    using propagate_on_container_move_assignment = std::negation<std::is_same<Source, Scratch>>;
    using propagate_on_container_swap = std::true_type;

    using Source::Source;
    Allocator() = default;
    template <class U>
    Allocator(const Allocator<U, Source> &other) noexcept
        : Source(static_cast<const Source &>(other)) {}

    [[nodiscard]] T *allocate(std::size_t count) {
        return static_cast<T *>(this->take(detail::array_bytes(count, sizeof(T)), alignof(T)));
    }
    void deallocate(T *values, std::size_t count) noexcept {
        this->give_back(values, count * sizeof(T), alignof(T));
    }

    // A copy of a scratch container belongs to the mark that it is made under.
    Allocator select_on_container_copy_construction() const noexcept {
        if constexpr (std::is_same_v<Source, Scratch>) {
            return Allocator();
        } else {
            return *this;
        }
    }

    template <class U> bool operator==(const Allocator<U, Source> &other) const noexcept {
        return this->is_same(other);
    }
    template <class U> bool operator!=(const Allocator<U, Source> &other) const noexcept {
        return !this->is_same(other);
    }

private:
    template <class, class> friend class Allocator;
};

} // namespace larder

#endif
