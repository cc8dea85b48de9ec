/* Takes memory outside the heap, by the steps on its standard input. A step is a word and four
   numbers: the line that makes the call, a slot for the mapping, and two sizes in pages. */
#include "check.h"
#include <alloca.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum { WRITABLE = PROT_READ | PROT_WRITE, PRIVATE = MAP_PRIVATE | MAP_ANONYMOUS };

static char step[16], *slots[4096], variables[16 << 20];
static size_t slot, first, second;
static sem_t has_run;
#define IS(text) (!strcmp(step, text))

static char *written(char *start, size_t size) {
    CHECK(start != MAP_FAILED);
    for (size_t at = 0; at < size; at += 4096) start[at] = 1;
    return start;
}

static inline __attribute__((always_inline)) void call(void) {
    char **own = &slots[slot];
    if (IS("mmap")) *own = written(mmap(NULL, first, WRITABLE, PRIVATE, -1, 0), second);
    if (IS("mmap64")) *own = written(mmap64(NULL, first, WRITABLE, PRIVATE, -1, 0), second);
    if (IS("shared")) {
        int file = memfd_create("shared", 0);
        CHECK(!ftruncate(file, first));
        *own = written(mmap(NULL, first, WRITABLE, MAP_SHARED, file, 0), second);
        close(file);
    }
    if (IS("reserve")) {
        *own = mmap(NULL, first, PROT_NONE, PRIVATE, -1, 0);
        CHECK(!mprotect(*own, second, WRITABLE));
        written(*own, second);
    }
    if (IS("commit")) CHECK(!mprotect(*own + first, second, WRITABLE) && written(*own + first, second));
    if (IS("close")) CHECK(!mprotect(*own + first, second, PROT_NONE));
    if (IS("discard")) CHECK(!madvise(*own + first, second, MADV_DONTNEED));
    if (IS("write")) written(*own + first, second);
    if (IS("malloc")) *own = written(malloc(first), second);
    if (IS("replace")) written(mmap(*own + first, second, WRITABLE, PRIVATE | MAP_FIXED, -1, 0), second);
    if (IS("grow")) *own = written(mremap(*own, first, second, MREMAP_MAYMOVE), second);
    if (IS("shrink")) CHECK(mremap(*own, first, second, 0) == *own);
    if (IS("unmap")) CHECK(!munmap(*own + first, second));
    if (IS("misalign")) CHECK(munmap(*own + 1, first) && errno == EINVAL);
    if (IS("sbrk")) written(sbrk(first), first), sbrk(-(first - second));
    if (IS("brk")) CHECK(!brk((*own = sbrk(0)) + first) && written(*own, first));
    if (IS("file")) {
        int file = open("asset.pak", O_RDWR | O_CREAT, 0600);
        CHECK(lseek(file, 0, SEEK_END) >= first || !ftruncate(file, first));
        CHECK((*own = mmap(NULL, first, PROT_READ, MAP_PRIVATE, file, 0)) != MAP_FAILED);
        close(file);
    }
}

#define LINE(number) static void line_##number(void) { call(); }
LINE(0) LINE(1) LINE(2) LINE(3) LINE(4) LINE(5)
static void (*lines[])(void) = {line_0, line_1, line_2, line_3, line_4, line_5};

static void *use_stack(void *stays) {
    written(alloca(first), first);
    if (stays) sem_post(&has_run), pause();
    return NULL;
}

void end_frame(void) { free(malloc(100)); }

int main(void) {
    pthread_t thread;
    size_t line, page = getpagesize();
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    sem_init(&has_run, 0, 0);
    while (scanf("%15s %zu %zu %zu %zu", step, &line, &slot, &first, &second) == 5) {
        first *= page, second *= page;
        lines[line]();
        if (IS("raw")) {
            char *raw = (char *)syscall(SYS_mmap, NULL, first, WRITABLE, PRIVATE, -1, 0);
            // Or else the system may merge it with a stack that happens to lie beside it.
            madvise(raw, first, MADV_DONTDUMP);
            written(raw, first);
        }
        if (IS("rawunmap")) CHECK(!syscall(SYS_munmap, slots[slot] + first, second));
        // The system drops a file's pages far less often if they are locked.
        if (IS("read")) mlock(slots[slot] + first, second);
        if (IS("read")) CHECK(holds(slots[slot] + first, 0, second));
        // This fails, once the recording has finished any measurement that is under way.
        if (IS("settle")) execve("/", (char *[]){"/", NULL}, (char *[]){NULL});
        if (IS("cache")) {
            int file = open("asset.pak", O_RDONLY);
            while (read(file, variables, 1 << 16) > 0) {}
            close(file);
        }
        if (IS("data")) written(variables, first);
        if (IS("heap")) written(malloc(first), first);
        if (IS("stack")) use_stack(NULL);
        if (IS("thread")) {
            pthread_attr_t attributes;
            pthread_attr_init(&attributes);
            pthread_attr_setstacksize(&attributes, 8 * MIB);
            pthread_attr_setguardsize(&attributes, second);
            CHECK(!pthread_create(&thread, &attributes, use_stack, &thread));
            while (sem_wait(&has_run)) {}
        }
        if (IS("frame")) end_frame();
        if (IS("fork") && fork()) {
            int status;
            wait(&status);
            _exit(status != 0);
        }
    }
}
