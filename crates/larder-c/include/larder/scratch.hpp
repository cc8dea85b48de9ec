// A mark in the thread's scratch that releases itself.
#ifndef LARDER_SCRATCH_HPP
#define LARDER_SCRATCH_HPP

#include "support.hpp"

namespace larder {

// Frees, as it ends, all the scratch that this thread has allocated since it began.
class ScratchMark {
public:
    ScratchMark() noexcept : mark_(larder_scratch_mark()) {}
    ScratchMark(const ScratchMark &) = delete;
    ScratchMark &operator=(const ScratchMark &) = delete;
    ~ScratchMark() { larder_scratch_release(mark_); }

private:
    larder_scratch_mark_t mark_;
};

} // namespace larder

#endif
