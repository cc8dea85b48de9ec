// Threads that allocate in every round of their destructors, some for the first time. Under the
// test's limit, a cache left behind by each thread would exhaust the heap.
#include "check.h"
#include <atomic>
#include <climits>
#include <pthread.h>
#include <string>

static pthread_key_t key;
static std::atomic<int> late_calls;

struct Local {
    std::string text = std::string(100, 'x');
    ~Local() { churn(); }
};

static void destroy(void *value) {
    churn();
    late_calls++;
    pthread_setspecific(key, value);  // asks for another round, after the heap's own destructor
}

static void *work(void *allocate_first) {
    if (allocate_first) {
        thread_local Local local;
        CHECK(local.text.size() == 100);
        CHECK(strerror(-1));  // glibc frees this text after all destructors
    }
    pthread_setspecific(key, &key);
    return nullptr;
}

int main() {
    CHECK(is_larders("malloc") && !pthread_key_create(&key, destroy));
    const int threads = 400;
    for (int i = 0; i < threads; i++) {
        pthread_t thread;
        CHECK(!pthread_create(&thread, nullptr, work, i % 2 ? &key : nullptr));
        CHECK(!pthread_join(thread, nullptr));
    }
    CHECK(late_calls == threads * PTHREAD_DESTRUCTOR_ITERATIONS);
}
