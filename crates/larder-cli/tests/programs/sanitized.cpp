// Allocates on two threads, shows what its children would preload, and commits the bug that it is given.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char *volatile block;

static void *work(void *) {
    for (int i = 0; i < 1000; i++) {
        char *volatile mine = new char[24]();
        delete[] mine;
    }
    return nullptr;
}

struct Event {
    int kind;
};
struct Hit : Event {
    char data[200];
};

int main(int, char **arguments) {
    pthread_t thread;
    pthread_create(&thread, nullptr, work, nullptr);
    work(nullptr);
    pthread_join(thread, nullptr);
    puts(getenv("LD_PRELOAD"));
    if (!strcmp(arguments[1], "mismatch")) {
        block = new char[24];
        delete block;
    } else if (!strcmp(arguments[1], "wrong-size")) {
        Event *volatile event = new Hit;
        delete event;
    }
}
