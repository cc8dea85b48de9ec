// A job system in which a job that yields always resumes on another thread.
#pragma once

#include "fiber.hpp"

#include <larder.hpp>

#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>

class Job {
public:
    explicit Job(std::function<void(Job &)> body) : fiber_([this, body] { body(*this); }) {}

    void yield() { fiber_.yield(); }

private:
    friend class Jobs;
    Fiber fiber_;
    larder::FiberContext context_;
};

class Jobs {
public:
    Jobs() {
        for (int worker = 0; worker < WORKERS; ++worker) threads_[worker] = std::thread(&Jobs::work, this, worker);
    }

    ~Jobs() {
        for (int worker = 0; worker < WORKERS; ++worker) push(worker, nullptr);
        for (std::thread &thread : threads_) thread.join();
    }

    // Runs them all to their ends.
    void run(std::list<Job> &jobs) {
        int started = 0;
        for (Job &job : jobs) push(started++ % WORKERS, &job);
        std::unique_lock lock(mutex_);
        changed_.wait(lock, [&] { return ended_ == started; });
        ended_ = 0;
    }

private:
    static constexpr int WORKERS = 3;

    // It allocates, which must not count under any job's category.
    void push(int worker, Job *job) {
        const std::lock_guard lock(mutex_);
        queues_[worker].push_back(job);
        changed_.notify_all();
    }

    Job *pop(int worker) {
        std::unique_lock lock(mutex_);
        changed_.wait(lock, [&] { return !queues_[worker].empty(); });
        Job *job = queues_[worker].front();
        queues_[worker].pop_front();
        return job;
    }

    void work(int worker) {
        LARDER_SCOPE("Scheduler");
        while (Job *job = pop(worker)) {
            if (!job->context_.run([job] { return job->fiber_.resume(); })) {
                push((worker + 1) % WORKERS, job);
                continue;
            }
            const std::lock_guard lock(mutex_);
            ++ended_;
            changed_.notify_all();
        }
    }

    std::mutex mutex_;
    std::condition_variable changed_;
    std::list<Job *> queues_[WORKERS];
    int ended_ = 0;
    std::thread threads_[WORKERS];
};
