// What a fiber keeps when it yields, and resumes on another thread.
#ifndef LARDER_FIBER_HPP
#define LARDER_FIBER_HPP

#include "support.hpp"

#include <utility>

namespace larder {

// One fiber's category, no-allocation scopes and scratch memory. The scheduler keeps one for each.
class FiberContext {
public:
    FiberContext() : context_(larder_fiber_create()) { detail::granted(context_, sizeof context_); }
    FiberContext(FiberContext &&other) noexcept : context_(std::exchange(other.context_, nullptr)) {}
    FiberContext &operator=(FiberContext other) noexcept {
        std::swap(context_, other.context_);
        return *this;
    }
    ~FiberContext() { larder_fiber_destroy(context_); }

    // Gives this thread the fiber's context while `resume` runs, and then the one that it had.
    template <class Resume> decltype(auto) run(Resume &&resume) {
        struct SwitchBack {
            larder_fiber *outer = larder_fiber_current();
            ~SwitchBack() { larder_fiber_switch(outer); }
        } const switch_back;
        if (larder_fiber_switch(context_) != LARDER_OK) cannot_switch();
        return std::forward<Resume>(resume)();
    }

    // For larder_fiber_switch, where fibers switch straight to one another.
    larder_fiber *get() const noexcept { return context_; }

private:
    // A fiber that went on would use another's scratch.
    [[noreturn]] LARDER_DETAIL_COLD static void cannot_switch() noexcept {
        std::fprintf(stderr, "larder: cannot switch to a fiber: %s\n", larder_last_message());
        std::abort();
    }

    larder_fiber *context_;
};

} // namespace larder

#endif
