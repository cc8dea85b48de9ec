// A fiber on Boost.Context, which tells the sanitizers of each switch.
#pragma once

#include <boost/context/detail/fcontext.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>

#include <functional>

#if __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#elif __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#endif

class Fiber {
public:
    explicit Fiber(std::function<void()> body) : body_(std::move(body)) {
        inside_.registers = boost::context::detail::make_fcontext(stack_.sp, stack_.size, start);
        inside_.stack = static_cast<char *>(stack_.sp) - stack_.size;
        inside_.stack_size = stack_.size;
#if __SANITIZE_THREAD__
        inside_.sanitizer = __tsan_create_fiber(0);
#endif
    }
    Fiber(const Fiber &) = delete;

    ~Fiber() {
#if __SANITIZE_ADDRESS__
        __asan_unpoison_memory_region(inside_.stack, inside_.stack_size);
#elif __SANITIZE_THREAD__
        __tsan_destroy_fiber(inside_.sanitizer);
#endif
        boost::context::protected_fixedsize_stack().deallocate(stack_);
    }

    // Runs the body until it yields or ends, and says whether it has ended.
    bool resume() {
#if __SANITIZE_THREAD__
        outside_.sanitizer = __tsan_get_current_fiber();
#endif
        jump(outside_, inside_);
        return has_ended_;
    }

    void yield() { jump(inside_, outside_); }

private:
    struct Side {
        boost::context::detail::fcontext_t registers = nullptr;
        const void *stack = nullptr;
        size_t stack_size = 0;
        void *sanitizer = nullptr;
    };

    static void start(boost::context::detail::transfer_t caller) {
        Fiber &self = *static_cast<Fiber *>(caller.data);
        arrive(self.inside_, self.outside_, caller);
        self.body_();
        self.has_ended_ = true;
        self.yield();
    }

    void jump(Side &here, Side &there) {
        const boost::context::detail::fcontext_t target = there.registers;
#if __SANITIZE_ADDRESS__
        __sanitizer_start_switch_fiber(has_ended_ ? nullptr : &here.sanitizer, there.stack, there.stack_size);
#elif __SANITIZE_THREAD__
        __tsan_switch_to_fiber(there.sanitizer, 0);
#endif
        arrive(here, there, boost::context::detail::jump_fcontext(target, this));
    }

    static void arrive([[maybe_unused]] Side &here, Side &there, boost::context::detail::transfer_t from) {
#if __SANITIZE_ADDRESS__
        __sanitizer_finish_switch_fiber(here.sanitizer, &there.stack, &there.stack_size);
#endif
        there.registers = from.fctx;
    }

    std::function<void()> body_;
    boost::context::stack_context stack_ = boost::context::protected_fixedsize_stack(1 << 20).allocate();
    Side inside_, outside_;
    bool has_ended_ = false;
};
