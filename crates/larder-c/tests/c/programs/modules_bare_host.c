// A program with no Larder, which has the Rust guest allocate.
#include <dlfcn.h>
#include <stddef.h>

int main(int count, char **arguments) {
    char *(*resize)(char *, size_t, size_t);
    *(void **)&resize = dlsym(dlopen(arguments[count - 1], RTLD_NOW), "guest_resize");
    resize(NULL, 0, 50);
}
