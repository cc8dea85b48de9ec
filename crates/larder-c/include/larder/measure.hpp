// Tests of what a piece of work allocates, and contexts for jobs. larder/measure.h says what the
// tests need.
#ifndef LARDER_MEASURE_HPP
#define LARDER_MEASURE_HPP

#include "measure.h"
#include "support.hpp"

#include <type_traits>
#include <utility>

namespace larder {

// Runs the rest of the block in a context that larder_current_context() gave, on any thread.
class ContextScope {
public:
    explicit ContextScope(larder_context context) noexcept
        : outer_(larder_context_enter(context)) {}
    ContextScope(const ContextScope &) = delete;
    ContextScope &operator=(const ContextScope &) = delete;
    ~ContextScope() { larder_context_leave(outer_); }

private:
    larder_context outer_;
};

// What the tests below throw. Without exceptions they print its text and abort.
class TestFailure : public std::logic_error {
public:
    using std::logic_error::logic_error;
};

namespace detail {

// Ends a measurement with no verdict if the work throws.
struct Measuring {
    larder_measuring open = {0, 0};

    Measuring() = default;
    Measuring(const Measuring &) = delete;
    Measuring &operator=(const Measuring &) = delete;
    ~Measuring() {
        if (open.id != 0) larder_measure_end(open, nullptr, nullptr, 0);
    }
};

// These are static because files may differ in their macros, and in having exceptions.
[[maybe_unused]] static inline void fail_for(const char *failure) {
#if LARDER_DETAIL_EXCEPTIONS
    if (failure) throw TestFailure(failure);
#else
    larder_detail_abort_for(failure);
#endif
}

[[maybe_unused]] static inline larder_measurement end_measuring(Measuring &measuring) {
    larder_measurement figures = LARDER_INIT(larder_measurement);
    char report[LARDER_DETAIL_REPORT_BYTES];
    fail_for(larder_detail_end(std::exchange(measuring.open, {0, 0}), &figures, report));
    return figures;
}

} // namespace detail

// Calls `work`, and counts exactly what it allocates, as larder_measure does. What it returns is
// destroyed before the count ends.
template <class Work> [[nodiscard]] static larder_measurement measure(Work &&work) {
    detail::Measuring measuring;
    detail::fail_for(larder_detail_begin(true, &measuring.open));
    static_cast<void>(std::forward<Work>(work)());
    return detail::end_measuring(measuring);
}

// Calls `work` and returns its result, but fails with the line that allocated first, if any did.
template <class Work> static std::invoke_result_t<Work> assert_no_alloc(Work &&work) {
    using Result = std::invoke_result_t<Work>;
    detail::Measuring measuring;
    detail::fail_for(larder_detail_begin(false, &measuring.open));
    if constexpr (std::is_void_v<Result>) {
        std::forward<Work>(work)();
        detail::end_measuring(measuring);
    } else {
        Result result = std::forward<Work>(work)();
        detail::end_measuring(measuring);
        if constexpr (std::is_reference_v<Result>) {
            return static_cast<Result>(result);
        } else {
            return result;
        }
    }
}

} // namespace larder

#endif
