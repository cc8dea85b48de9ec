// Threads that last through many frames, and get a job in each.
#ifndef WORKERS_HPP
#define WORKERS_HPP

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

class Workers {
public:
    static constexpr unsigned count = 3;
    using Job = std::function<void(unsigned worker)>;

    Workers() {
        for (unsigned worker = 0; worker < count; ++worker) {
            threads_.emplace_back([this, worker] { serve(worker); });
        }
    }

    ~Workers() {
        start(nullptr);
        for (std::thread &thread : threads_) thread.join();
    }

    // Has every worker run the job once. No job ends them.
    void start(Job job) {
        const std::lock_guard lock(mutex_);
        job_ = std::move(job);
        busy_ = count;
        ++round_;
        changed_.notify_all();
    }

    void wait() {
        std::unique_lock lock(mutex_);
        changed_.wait(lock, [this] { return busy_ == 0; });
    }

private:
    void serve(unsigned worker) {
        std::unique_lock lock(mutex_);
        for (unsigned done = 0;; ++done) {
            changed_.wait(lock, [&] { return round_ != done; });
            if (!job_) return;
            lock.unlock();
            job_(worker);
            lock.lock();
            if (--busy_ == 0) changed_.notify_all();
        }
    }

    std::mutex mutex_;
    std::condition_variable changed_;
    Job job_;
    unsigned round_ = 0, busy_ = 0;
    std::vector<std::thread> threads_;
};

#endif
