// Unusual uses of the calls and the memory that a recording handles. The argument chooses one.
#include "check.h"
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static int is_unwound;
static sigjmp_buf outside;

static void note_unwinding(int *unused) { is_unwound = 1; }

// Only an unwinder that gets past the call runs this kind of clean-up.
static void *wait_until_cancelled(void *unused) {
    int guard __attribute__((cleanup(note_unwinding)));
    for (;;) pause();
}

static void jump_out(int signal) { siglongjmp(outside, 1); }

static void leave_calls(void) {
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, wait_until_cancelled, NULL));
    CHECK(!pthread_cancel(thread) && !pthread_join(thread, NULL) && is_unwound);

    // The signal waits until `ppoll` lets it in.
    sigset_t none, one;
    CHECK(!sigemptyset(&none) && !sigemptyset(&one) && !sigaddset(&one, SIGUSR1));
    signal(SIGUSR1, jump_out);
    CHECK(!sigprocmask(SIG_BLOCK, &one, NULL) && !raise(SIGUSR1));
    if (!sigsetjmp(outside, 1)) {
        ppoll(NULL, 0, NULL, &none);
        CHECK(!"left");
    }
}

// The last of these seven arguments is on the stack, and must not be zero.
static void pass_arguments(void) {
    int word = 0;
    for (long mask = 0; mask < 2; mask++) {
        CHECK(syscall(SYS_futex, &word, FUTEX_WAIT_BITSET_PRIVATE, 1, NULL, NULL, mask) == -1);
        CHECK(errno == (mask ? EAGAIN : EINVAL));
    }
}

static void use_odd_stacks(void) {
    // The call is the first on a stack above which nothing can be read.
    char *stack = mmap(NULL, 2 * MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(!mprotect(stack, MIB, PROT_READ | PROT_WRITE));
    int status, child = clone((int (*)(void *))usleep, stack + MIB, SIGCHLD, (void *)1);
    CHECK(waitpid(child, &status, 0) == child && !status);
#ifdef __x86_64__
    // Generated code does not always align its stack.
    long result = (long)poll;
    __asm__ volatile("mov %%rsp, %%rbx; sub $128, %%rsp; and $-16, %%rsp; sub $8, %%rsp;"
                     "xor %%edi, %%edi; xor %%esi, %%esi; xor %%edx, %%edx; call *%%rax; mov %%rbx, %%rsp"
                     : "+a"(result)
                     :
                     : "rbx", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "memory");
    CHECK((int)result == 0);
#endif
}

// Each block is freed with most of its pages protected. glibc unmaps such a block.
static void free_protected_blocks(void) {
    for (int i = 0; i < 2; i++) {
        size_t size = (2 + i) * MIB, edge = 64 << 10;
        char *block = memset(aligned_alloc(4096, size), 1, size);
        CHECK(!mprotect(block + edge, size - 2 * edge, i ? PROT_READ : PROT_NONE));
        free(block);
        free(aligned_alloc(4096, size));
        mprotect(block + edge, size - 2 * edge, PROT_READ | PROT_WRITE);
    }
}

int main(int count, char **arguments) {
    if (!strcmp(arguments[1], "leave")) leave_calls();
    if (!strcmp(arguments[1], "arguments")) pass_arguments();
    if (!strcmp(arguments[1], "stack")) use_odd_stacks();
    if (!strcmp(arguments[1], "protect")) free_protected_blocks();
    return 0;
}
