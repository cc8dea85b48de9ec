// Programs that a tracker could crash, hang or lose track of. The arguments choose one.
#include "check.h"
#include <assert.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>

static const char *how;
static void *volatile last;
#define IS(text) (!strcmp(how, text))

static unsigned roll(unsigned long long *seed) {
    *seed = *seed * 6364136223846793005 + 1442695040888963407;
    return *seed >> 33;
}

// Too little for the writer to notice by itself.
static void runaway(void) {
    for (int i = 0; i < 10; i++) last = malloc(1 << 20);
}

static void map_and_unmap(size_t size) {
    char *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(start != MAP_FAILED);
    start[0] = 1;
    start = mremap(start, size, 2 * size, MREMAP_MAYMOVE);
    CHECK(start != MAP_FAILED && start[0] == 1 && !munmap(start, 2 * size));
}

static void *use_heap(void *unused) {
    for (int i = 0; i < 1500; i++) {
        char *block = realloc(calloc(1, 16 + i * 60), 99 + i * 90);
        block[0] = 1;
        if (i % 4) free(block);
    }
    free(realloc(malloc(9 << 20), 70 << 20));
    malloc_trim(0);
    map_and_unmap(2 << 20);
    return NULL;
}

// Stacks

static void on_fiber(void) {
    if (IS("mapping")) map_and_unmap(4096);
    use_heap(NULL);
    if (IS("fault")) {
        last = malloc(10);
        free(last);
        free(last);
    }
}

static void *measure_fiber(void *unused) {
    static unsigned char stack[1 << 20];
    static ucontext_t home, fiber;
    memset(stack, 0xa5, sizeof stack);
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    fiber.uc_link = &home;
    makecontext(&fiber, on_fiber, 0);
    swapcontext(&home, &fiber);
    size_t used = sizeof stack;
    while (stack[sizeof stack - used] == 0xa5) used--;
    printf("%zu\n", used);
    return NULL;
}

// The fiber makes the first allocation of its process, thread or forked child.
static int stack(void) {
    pthread_t thread;
    int status = 0;
    if (IS("thread")) {
        last = malloc(1);
        CHECK(!pthread_create(&thread, NULL, measure_fiber, NULL) && !pthread_join(thread, NULL));
    } else if (IS("child") && fork()) {
        wait(&status);
    } else {
        measure_fiber(NULL);
    }
    return status != 0;
}

// Signal handlers

static char *blocks[256];
static volatile int handled;
static pthread_t worker;

static void replace(char **list, int count, unsigned long long *seed) {
    unsigned at = roll(seed) % count, size = 8 + roll(seed) % (roll(seed) % 4 ? 4000 : 400000);
    char *old = list[at];
    list[at] = NULL;
    if (old) CHECK(*(char ***)old == list + at);
    if (size % 2) free(old), old = NULL;
    char *block = size % 3 || old ? realloc(old, size) : calloc(1, size);
    CHECK(block && malloc_usable_size(block) >= size);
    if (old) CHECK(*(char ***)block == list + at);
    *(char ***)block = list + at;
    list[at] = block;
    if (size % 16 == 0) map_and_unmap(size);
}

static void allocate_in_handler(int signal) {
    static char *own[16];
    static unsigned long long seed = 2;
    for (int i = 0; i < 3; i++) replace(own, 16, &seed);
    handled++;
}

static void tidy_up(void) {
    for (int i = 0; i < 256; i++) free(blocks[i]);
    free(malloc(100000));
}

static void exit_in_handler(int signal) { exit(0); }

static int handler(void) {
    unsigned long long seed = 1;
    int exits = IS("exit");
    atexit(tidy_up);
    signal(SIGALRM, exits ? exit_in_handler : allocate_in_handler);
    struct itimerval timer = {{0, exits ? 0 : 300}, {0, 10000 + getpid() % 1000}};
    setitimer(ITIMER_REAL, &timer, NULL);
    while (handled < 1500) replace(blocks, 256, &seed);
    signal(SIGALRM, SIG_IGN);
    return 0;
}

// Collectors

static sem_t is_stopped, may_go_on, may_collect, has_collected;

static void stand_still(int signal) {
    sem_post(&is_stopped);
    while (sem_wait(&may_go_on)) {}
}

static void *mutate(void *unused) {
    while (!IS("heap")) map_and_unmap(4096);
    for (;;) mallinfo();
}

// Under this filter Larder must do without most calls, though it allows them all.
static void enter_lax_sandbox(void) {
    struct sock_filter rule = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    struct sock_fprog program = {1, &rule};
    CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) && !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program));
}

// Its first call is to map memory.
static void *collect(void *unused) {
    while (sem_wait(&may_collect)) {}
    map_and_unmap(4096);
    sem_post(&has_collected);
    return NULL;
}

static int stop_the_world(void) {
    if (IS("sandbox")) enter_lax_sandbox();
    signal(SIGUSR1, stand_still);
    CHECK(!pthread_create(&worker, NULL, mutate, NULL));
    for (int round = 0; round < (IS("heap") ? 12 : 40); round++) {
        pthread_t collector;
        CHECK(!pthread_create(&collector, NULL, collect, NULL));
        usleep(1000);
        pthread_kill(worker, SIGUSR1);
        while (sem_wait(&is_stopped)) {}
        sem_post(&may_collect);
        while (sem_wait(&has_collected)) {}
        sem_post(&may_go_on);
        CHECK(!pthread_join(collector, NULL));
    }
    return 0;
}

// No fork handler runs, so each child may inherit locks that the worker holds.
static int clone_barely(void) {
    if (IS("sandbox")) enter_lax_sandbox();
    CHECK(!pthread_create(&worker, NULL, mutate, NULL));
    for (int round = 0, status; round < 30; round++) {
        pid_t child = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
        if (!child) map_and_unmap(4096), syscall(SYS_exit_group, 0);
        CHECK(waitpid(child, &status, 0) == child && !status);
    }
    return 0;
}

// Seccomp

#define ALLOW(name) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

static volatile int is_confined, has_worked;

static void *work_throughout(void *unused) {
    do use_heap(NULL);
    while (!is_confined);
    use_heap(NULL);
    has_worked = 1;
    for (;;) usleep(100000);
}

static int confine(void) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        ALLOW(mmap), ALLOW(munmap), ALLOW(mremap), ALLOW(mprotect), ALLOW(madvise), ALLOW(futex),
        ALLOW(clock_gettime), ALLOW(clock_nanosleep), ALLOW(write), ALLOW(exit_group),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    };
    struct sock_fprog program = {sizeof rules / sizeof *rules, rules};
    CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    if (IS("all threads")) {
        // Both threads are busy, so the heap starts its own.
        use_heap(NULL);
        CHECK(!pthread_create(&worker, NULL, work_throughout, NULL));
        usleep(50000);
        CHECK(!syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program));
        is_confined = 1;
        while (!has_worked) usleep(100000);
    } else {
        CHECK(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program));
    }
    use_heap(NULL);
    runaway();
    if (IS("_exit")) _exit(0);
    return 0;
}

// It has no more use for memory, so its filter allows no call that maps any.
static int confine_and_exit(void) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        ALLOW(clock_gettime), ALLOW(exit_group),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    };
    struct sock_fprog program = {sizeof rules / sizeof *rules, rules};
    runaway();
    CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) && !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program));
    if (IS("_exit")) _exit(0);
    return 0;
}

// As a service manager does, it installs the filter and then starts the program.
static int inherit_filter(void) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mincore, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof rules / sizeof *rules, rules};
    if (IS("started")) {
        use_heap(NULL);
        for (int i = 0; i < 4; i++) free(memset(calloc(1, 3 << 20), 1, 3 << 20));
        runaway();
        return 0;
    }
    CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) && !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program));
    return execl("./harm", "./harm", "inherit", "started", NULL);
}

// Namespaces

static void *sleep_for_good(void *unused) {
    for (;;) pause();
}

// A child makes the namespaces, and this process joins them.
static void join_namespaces(void) {
    int gate[2], opened[2];
    char path[64];
    CHECK(!pipe(gate));
    int child = fork();
    if (!child) {
        CHECK(!unshare(CLONE_NEWUSER | CLONE_NEWNS) && write(gate[1], "", 1) == 1);
        pause();
    }
    CHECK(!close(gate[1]) && read(gate[0], path, 1) == 1);
    for (int i = 0; i < 2; i++) {
        snprintf(path, sizeof path, "/proc/%d/ns/%s", child, i ? "mnt" : "user");
        opened[i] = open(path, O_RDONLY);
    }
    CHECK(!kill(child, SIGKILL) && wait(NULL) == child);
    CHECK(!setns(opened[0], CLONE_NEWUSER) && !setns(opened[1], CLONE_NEWNS));
}

static int isolate(void) {
    runaway();
    if (IS("thread")) for (int i = 0; i < 3; i++) CHECK(!unshare(CLONE_THREAD));
    if (IS("syscall")) CHECK(!syscall(SYS_unshare, CLONE_VM));
    if (IS("two threads")) {
        CHECK(!pthread_create(&worker, NULL, sleep_for_good, NULL));
        CHECK(unshare(CLONE_THREAD) == -1 && errno == EINVAL);
    }
    if (IS("user")) CHECK(!unshare(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID) && geteuid() == 65534);
    if (IS("join")) join_namespaces();
    runaway();
    return 0;
}

// Endings

static void do_nothing(int signal) {}

static void report_and_die(int number) {
    signal(number, SIG_DFL);
    raise(number);
}

static int recurse(int depth) { return depth < 0 ? 0 : recurse(depth + 1) + 1; }

static pthread_barrier_t together;

static volatile int crasher;

static void *crash(void *unused) {
    crasher = syscall(SYS_gettid);
    pthread_barrier_wait(&together);
    *(volatile int *)8 = 0;
}

// Whether the crashing thread is asleep in a handler, and so has told the tracker of its signal.
static int waits_in_handler(void) {
    char path[64], status[4096] = "";
    snprintf(path, sizeof path, "/proc/self/task/%d/status", crasher);
    FILE *file = fopen(path, "r");
    fread(status, 1, sizeof status - 1, file);
    fclose(file);
    unsigned long long blocked = strtoull(strstr(status, "SigBlk:") + 7, NULL, 16);
    return blocked >> (SIGSEGV - 1) & 1 && strstr(status, "State:\tS");
}

static int end(void) {
    struct sigaction once = {.sa_handler = do_nothing, .sa_flags = SA_RESETHAND}, seen;
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    for (int number = 1; number < SIGPIPE; number++) {
        CHECK(!sigaction(number, NULL, &seen) && (seen.sa_handler == SIG_DFL || seen.sa_handler == SIG_IGN));
    }
    if (IS("handled abort")) signal(SIGABRT, do_nothing);
    if (IS("handled crash")) CHECK(signal(SIGSEGV, report_and_die) == SIG_DFL);
    if (IS("crash handled once")) {
        sigaction(SIGSEGV, &once, NULL);
        CHECK(!sigaction(SIGSEGV, NULL, &seen) && seen.sa_handler == do_nothing);
    }
    if (IS("vfork") && !vfork()) _exit(0);
    // By now the writer pauses for longer than the rest takes.
    usleep(60000);
    runaway();
    if (IS("_exit") || IS("vfork")) _exit(0);
    if (IS("_Exit")) _Exit(0);
    if (IS("quick_exit")) quick_exit(0);
    if (IS("terminated")) raise(SIGTERM);
    if (IS("overflow")) recurse(0);
    if (IS("exit during a crash")) {
        pthread_barrier_init(&together, NULL, 1);
        CHECK(!pthread_create(&worker, NULL, crash, NULL));
        while (!crasher || !waits_in_handler()) {}
        _exit(0);
    }
    if (IS("two threads crash")) {
        pthread_barrier_init(&together, NULL, 2);
        CHECK(!pthread_create(&worker, NULL, crash, NULL));
        crash(NULL);
    }
    if (strstr(how, "crash")) *(volatile int *)8 = 0;
    if (strstr(how, "abort")) abort();
    assert(!IS("assert"));
    return 1;
}

// Servers

static int serve(void) {
    struct stat tasks;
    if (strstr(how, "daemon")) {
        runaway();
        CHECK(!daemon(1, 1));
        for (int descriptor = 3; descriptor < 64; descriptor++) close(descriptor);
    }
    if (strstr(how, "chroot")) CHECK(!chroot("jail") && !chdir("/"));
    if (strstr(how, "setuid")) CHECK(!setgid(65534) && !setuid(65534));
    runaway();
    if (IS("pthread_exit")) {
        // Enough for the heap to start a thread, if it took the recording's for the program's.
        use_heap(NULL);
        CHECK(!stat("/proc/self/task", &tasks) && tasks.st_nlink == 2 + 3);
        pthread_exit(NULL);
    }
    return 0;
}

int main(int count, char **arguments) {
    how = arguments[1];
    int (*program)(void) = IS("stack") ? stack : IS("handler") ? handler : IS("confine") ? confine : IS("end") ? end : serve;
    if (IS("collector")) program = stop_the_world;
    if (IS("tight")) program = confine_and_exit;
    if (IS("inherit")) program = inherit_filter;
    if (IS("isolate")) program = isolate;
    if (IS("clone")) program = clone_barely;
    how = arguments[2];
    return program();
}
