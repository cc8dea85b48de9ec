// Category scopes. Defining LARDER_NO_SCOPES removes them.
#ifndef LARDER_SCOPE_HPP
#define LARDER_SCOPE_HPP

#include "support.hpp"

#include <atomic>

// The inline namespaces let files that differ in the flag be linked together.
#ifdef LARDER_NO_SCOPES

#define LARDER_SCOPE(name) static_assert(sizeof("" name) > 0)

namespace larder {
inline namespace without_scopes {

class [[maybe_unused]] Scope {
public:
    explicit Scope(larder_category) noexcept {}
    template <class = void> explicit Scope(const char *) noexcept {}
    Scope(const Scope &) = delete;
    Scope &operator=(const Scope &) = delete;
};

} // namespace without_scopes
} // namespace larder

#else

// Counts this thread's allocations under a category until the block ends. The name is a literal,
// and is looked up once.
#define LARDER_SCOPE(name)                                                                         \
    const ::larder::Scope LARDER_DETAIL_JOIN(larder_scope_, __COUNTER__)(                          \
        ::larder::detail::category_at([] {}, "" name))

#define LARDER_DETAIL_JOIN(left, right) LARDER_DETAIL_PASTE(left, right)
#define LARDER_DETAIL_PASTE(left, right) left##right

namespace larder {
inline namespace with_scopes {

// A scope whose category is chosen at run time.
class Scope {
public:
    explicit Scope(larder_category category) noexcept : outer_(larder_scope_enter(category)) {}
    // A template, or LARDER_CATEGORY_NONE would suit it as well, being a null pointer constant.
    template <class = void>
    explicit Scope(const char *name) noexcept : Scope(larder_category_named(name)) {}
    Scope(const Scope &) = delete;
    Scope &operator=(const Scope &) = delete;
    ~Scope() { larder_scope_leave(outer_); }

private:
    larder_category outer_;
};

} // namespace with_scopes

namespace detail {

// Each use has a `Site` type of its own. The static is here, with internal linkage, because GCC
// would make one in the caller's inline function a unique symbol, which keeps a plugin loaded.
template <class Site> static larder_category category_at(Site, const char *name) noexcept {
    constexpr larder_category unknown = ~larder_category{0};
    static std::atomic<larder_category> known{unknown};
    larder_category category = known.load(std::memory_order_acquire);
    if (category == unknown) {
        category = larder_category_named(name);
        known.store(category, std::memory_order_release);
    }
    return category;
}

} // namespace detail
} // namespace larder

#endif

#endif
