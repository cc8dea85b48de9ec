/* Preloaded, it writes a program's first CALLS calls to the file that RECORD_TO names, and then ends
 * the program. A call is four 64-bit words: the old block, the new block, its size and alignment. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

void *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t), __libc_free(void *);

typedef struct { uint64_t old, new, size, align; } call;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static call *next, *end;

static void stop_in_child(void) {
    next = NULL;
    pthread_mutex_init(&lock, NULL);
}

__attribute__((constructor)) static void start(void) {
    const char *path = getenv("RECORD_TO");
    if (!path) return;
    int file = open(path, O_RDWR | O_CREAT | O_TRUNC, 0600);
    if (file < 0 || ftruncate(file, CALLS * sizeof(call))) abort();
    call *calls = mmap(NULL, CALLS * sizeof(call), PROT_WRITE, MAP_SHARED, file, 0);
    if (calls == MAP_FAILED) abort();
    close(file);
    unsetenv("RECORD_TO");
    pthread_atfork(NULL, NULL, stop_in_child);
    next = calls, end = calls + CALLS;
}

/* The lock spans each call and its record, so an address is never reused before its free is written. */
static void *record(void *old, void *new, size_t size, size_t align) {
    if (next && (new || (old && !size))) {
        *next++ = (call){(uintptr_t)old, (uintptr_t)new, size, align};
        if (next == end) _exit(0);
    }
    pthread_mutex_unlock(&lock);
    return new;
}

#define LOCKED(result) (pthread_mutex_lock(&lock), result)

void *malloc(size_t size) { return record(NULL, LOCKED(__libc_memalign(16, size)), size, 16); }
void *calloc(size_t n, size_t size) { return record(NULL, LOCKED(__libc_calloc(n, size)), n * size, 16); }
void *realloc(void *old, size_t size) { return record(old, LOCKED(__libc_realloc(old, size)), size, 16); }
void *memalign(size_t align, size_t size) { return record(NULL, LOCKED(__libc_memalign(align, size)), size, align); }
void *aligned_alloc(size_t align, size_t size) { return memalign(align, size); }
void free(void *old) { record(old, LOCKED((__libc_free(old), NULL)), 0, 0); }

int posix_memalign(void **result, size_t align, size_t size) {
    void *block = memalign(align, size);
    if (block) *result = block;
    return block ? 0 : ENOMEM;
}
