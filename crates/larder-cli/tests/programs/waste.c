// Wastes memory in each way that `larder advise` knows, beside much that only looks like waste.
// The functions whose names begin with `waste_` are to blame, and no others.

#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

enum { KIB = 1024, MIB = KIB * KIB, MANY = 64, ASSET = 256 * KIB, NODES = 40000 };

static const char SECRET[] = "the dragon's name is Mildred";

static char *filled(char *block, size_t size, uint64_t seed) {
    for (size_t at = 0; at < size; at++) {
        seed = seed * 6364136223846793005u + 1442695040888963407u;
        block[at] = 'a' + (seed >> 60);
    }
    memcpy(block, SECRET, sizeof SECRET);
    return block;
}

// Overwrites the copies of pointers that earlier calls have left on the stack.
static void scrub(void) {
    char stack[64 * KIB];
    explicit_bzero(stack, sizeof stack);
}

static char *reserve, *assets[3], *nodes[NODES];

static void waste_reserve(void) { reserve = filled(malloc(32 * MIB), 16 * KIB, 1); }

// The heap hands out the memory of the file again, which is resident and has been written.
static void read_file(void) { free(memset(malloc(12 * MIB), 7, 12 * MIB)); }
static char *waste_reused(void) { return filled(malloc(8 * MIB), 16 * KIB, 6); }
static char *waste_reused_and_freed(void) { return filled(malloc(8 * MIB), 16 * KIB, 7); }

static char *touch_each_page(void) {
    char *block = malloc(8 * MIB);
    for (size_t at = 1000; at < 8 * MIB; at += 4096) block[at] = 1;
    return block;
}

static void load_first(void) { assets[0] = filled(malloc(ASSET), ASSET, 2); }

static void waste_reload(void) {
    for (int index = 1; index < 3; index++) assets[index] = filled(malloc(ASSET), ASSET, 2);
}

// It writes nothing, so the blocks hold whatever the heap left in them.
static void waste_lose(void) {
    for (int index = 0; index < 500; index++) malloc(1000);
}

static void waste_cycles(void) {
    for (int index = 0; index < 200; index++) {
        void **pair[2];
        for (int side = 0; side < 2; side++) pair[side] = calloc(1, 400);
        *pair[0] = pair[1];
        *pair[1] = pair[0];
    }
}

static void waste_list(void) {
    void *head, **last = &head;
    for (int index = 0; index < 1000; index++) last = *last = calloc(1, 200);
}

static void waste_large(void) {
    for (int index = 0; index < 3; index++) memset(malloc(MIB / 4), 1, MIB / 4);
}

// The owner is freed with its pointer still in it.
static void waste_orphan(void) {
    void **owner = calloc(1, 2500);
    owner[100] = calloc(1, 30000);
    free(owner);
}

static void waste_survivors(void) {
    for (int index = 0; index < NODES; index++) nodes[index] = malloc(64);
    for (int index = 0; index < NODES; index++) {
        if (index % 32 != 0) free(nodes[index]), nodes[index] = NULL;
    }
}

static __thread char *in_thread[MANY];
static char *inside[MANY], *cleared[8], *tiny[1000], *alike[2], *twins[2], *late;
static uint64_t tagged[MANY];
static struct __attribute__((packed)) { char kind; char *block; } packed[MANY];
static void **chain;

static void hide_pointers(void) {
    char **mapped = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int watcher = epoll_create1(0);
    for (int index = 0; index < MANY; index++) {
        in_thread[index] = calloc(1, 1500);
        mapped[index] = calloc(1, 1500);
        inside[index] = (char *)calloc(1, 1500) + 23 * index;
        tagged[index] = (uintptr_t)calloc(1, 1500) | (uint64_t)0xfffb << 48 | 3;
        packed[index].block = calloc(1, 1500);
        struct epoll_event event = {EPOLLIN, {.ptr = calloc(1, 1500)}};
        epoll_ctl(watcher, EPOLL_CTL_ADD, eventfd(0, 0), &event);
        void **link = calloc(1, 1500);
        *link = chain;
        chain = link;
    }
    mprotect(mapped, 4096, PROT_READ);
}

static void look_alike(void) {
    for (int index = 0; index < 8; index++) cleared[index] = memset(malloc(100000), index / 4 * 255, 100000);
    for (int index = 0; index < 1000; index++) tiny[index] = filled(malloc(256), 256, 3);
    for (int index = 0; index < 2; index++) {
        alike[index] = filled(malloc(200000), 200000, 4);
        alike[index][199999] = index;
    }
}

static void prepare(void) {
    late = malloc(4 * MIB);
    for (int index = 0; index < 2; index++) twins[index] = filled(malloc(150000), 150000, 5);
}

static void use_what_was_prepared(void) {
    memset(late, 1, 4 * MIB);
    twins[1][0] = 1;
}

static _Atomic int must_stop;
static char *volatile near[MANY];

// Each pointer is in one place at a time. Memory also comes and goes under the scans.
static void *move_pointers(void *unused) {
    char *volatile far[MANY] = {0};
    for (int index = 0; index < MANY; index++) near[index] = calloc(1, 3000);
    scrub();
    while (!must_stop) {
        for (int index = 0; index < MANY; index++) far[index] = near[index], near[index] = NULL;
        char *mapping = mmap(NULL, 64 * KIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        memset(mapping, 1, 64 * KIB);
        usleep(500);
        munmap(mapping, 64 * KIB);
        for (int index = 0; index < MANY; index++) near[index] = far[index], far[index] = NULL;
        usleep(500);
    }
    return unused;
}

// Calls `work` while the only pointer to a block is in a register. It takes the address inverted.
void hold_in_register(uintptr_t inverted, void (*work)(void));
#ifdef __x86_64__
__asm__(".text\nhold_in_register: push %r14; mov %rdi, %r14; not %r14; call *%rsi; pop %r14; ret");
#else
void hold_in_register(uintptr_t inverted, void (*work)(void)) {
    volatile uintptr_t held = ~inverted;
    work();
}
#endif

static uintptr_t inverted_block(void) { return ~(uintptr_t)memset(malloc(50000), 0, 50000); }

static void sleep_for_good(void) {
    for (;;) pause();
}

static void *sleep_holding(void *unused) {
    uintptr_t inverted = inverted_block();
    scrub();
    hold_in_register(inverted, sleep_for_good);
    return unused;
}

static void play_until_input_ends(void) {
    struct pollfd input = {0, POLLIN};
    while (poll(&input, 1, 2) <= 0) free(malloc(24));
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
static sem_t empty, taken;

static void doze(void) {
    for (;;) usleep(100000);
}

static void await_signal(void) {
    for (pthread_mutex_lock(&lock);;) pthread_cond_wait(&never, &lock);
}

static void await_post(void) {
    for (;;) sem_wait(&empty);
}

static void await_futex(void) {
    for (int word = 0;;) syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, NULL);
}

// Sleeps without the C library, so nothing saves its registers.
static void doze_unseen(void) {
#ifdef __x86_64__
    for (struct timespec time = {0, 2000000};;) {
        long number = SYS_nanosleep;
        __asm__ volatile("syscall" : "+a"(number) : "D"(&time), "S"(0L) : "rcx", "r11", "memory");
    }
#endif
}

static _Atomic uintptr_t handed_over;

static void *take_and_hold(void *wait) {
    uintptr_t inverted = handed_over;
    sem_post(&taken);
    hold_in_register(inverted, (void (*)(void))wait);
    return NULL;
}

// Starts a thread that has the only pointer to a block which it did not allocate.
static void hand_over(size_t size, void (*wait)(void)) {
    pthread_t thread;
    handed_over = ~(uintptr_t)memset(malloc(size), 0, size);
    scrub();
    pthread_create(&thread, NULL, take_and_hold, (void *)wait);
    sem_wait(&taken);
}

static void unlock(void *unused) { pthread_mutex_unlock(&lock); }

static void *wait_until_cancelled(void *unused) {
    pthread_cleanup_push(unlock, NULL);
    await_signal();
    pthread_cleanup_pop(0);
    return unused;
}

static char *past_end;

static int play_in_crowd(void) {
    pthread_t thread;
    void *result;
    pthread_create(&thread, NULL, wait_until_cancelled, NULL);
    pthread_cancel(thread);
    pthread_join(thread, &result);

    void (*waits[])(void) = {doze, await_signal, await_post, await_futex, sleep_for_good};
    for (int index = 0; index < 5; index++) hand_over(50000, waits[index]);
    past_end = (char *)calloc(1, 20000) + 20000;
    uintptr_t inverted = inverted_block();
    waste_list();
    waste_large();
    waste_orphan();
    scrub();
    hold_in_register(inverted, play_until_input_ends);
    free((void *)~inverted);
    return result != PTHREAD_CANCELED;
}

// Loses a block, and leaves its address all over the stack below the caller.
static void waste_below(size_t size) {
    void *volatile copies[2 * KIB];
    copies[0] = calloc(1, size);
    for (int index = 1; index < 2 * KIB - 16; index++) copies[index] = copies[0];
}

static void *lose_and_sleep(void *unused) {
    waste_below(100000);
    for (;;) pause();
}

// The next two wait on a stack that is a local array, while a frame below it holds a block.
static void hold_and_call(void (*work)(void)) {
    void *volatile held[KIB] = {calloc(1, 300000)};
    work();
}

static ucontext_t fiber;

static void enter_fiber(void) { setcontext(&fiber); }
static void raise_signal(void) { raise(SIGUSR1); }

static void tell_and_sleep(void) {
    sem_post(&taken);
    sleep_for_good();
}

static void *sleep_on_local_stack(void *is_fiber) {
    char stack[64 * KIB];
    stack_t local = {.ss_sp = stack, .ss_size = sizeof stack};
    if (is_fiber) {
        getcontext(&fiber);
        fiber.uc_stack = local;
        makecontext(&fiber, tell_and_sleep, 0);
    } else {
        struct sigaction action = {.sa_handler = (void (*)(int))tell_and_sleep, .sa_flags = SA_ONSTACK};
        sigaltstack(&local, NULL);
        sigaction(SIGUSR1, &action, NULL);
    }
    hold_and_call(is_fiber ? enter_fiber : raise_signal);
    return NULL;
}

static int play_over_dead_stack(void) {
    pthread_t thread;
    for (long is_fiber = 0; is_fiber < 2; is_fiber++) {
        pthread_create(&thread, NULL, sleep_on_local_stack, (void *)is_fiber);
        sem_wait(&taken);
    }
    pthread_create(&thread, NULL, lose_and_sleep, NULL);
    struct pollfd input = {0, POLLIN};
    waste_below(200000);
    poll(&input, 1, -1);
    scrub();
    return 0;
}

int main(int count, char **arguments) {
    sem_init(&empty, 0, 0);
    sem_init(&taken, 0, 0);
    if (!strcmp(arguments[1], "crowd")) return play_in_crowd();
    if (!strcmp(arguments[1], "dead")) return play_over_dead_stack();
    if (!strcmp(arguments[1], "reuse")) {
        read_file();
        free(touch_each_page());
        read_file();
        free(waste_reused_and_freed());
        read_file();
        assets[0] = waste_reused();
        read_file();
        assets[1] = touch_each_page();
        return 0;
    }
    if (!strcmp(arguments[1], "unseen")) {
        hand_over(MIB / 2, doze_unseen);
        play_until_input_ends();
        return 0;
    }
    if (!strcmp(arguments[1], "alone")) {
        uintptr_t inverted = inverted_block();
        waste_list();
        scrub();
        hold_in_register(inverted, play_until_input_ends);
        free((void *)~inverted);
        return 0;
    }
    waste_reserve();
    load_first();
    waste_reload();
    waste_lose();
    waste_cycles();
    hide_pointers();
    look_alike();
    scrub();
    if (!strcmp(arguments[1], "short")) return 0;

    pthread_t mover, sleeper;
    pthread_create(&mover, NULL, move_pointers, NULL);
    pthread_create(&sleeper, NULL, sleep_holding, NULL);
    waste_survivors();
    prepare();
    play_until_input_ends();
    use_what_was_prepared();
    must_stop = 1;
    pthread_join(mover, NULL);
    free(late);
    free(reserve);
    for (int index = 0; index < 3; index++) free(assets[index]);
    for (int index = 0; index < NODES; index++) free(nodes[index]);
    return 0;
}
