// An engine with strings, buffers and containers of its own, whose names give nothing away.
// Each line that ends in `// caller` must be a real caller, and no other line.
extern "C" {
#include "graphics.h"
}
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

#define APART __attribute__((noinline))

size_t taken;
void *volatile seen;

APART void *grab(size_t size) {
    void *block = malloc(size);
    taken += size;
    return block;
}

struct Words {
    char *letters = nullptr;
    size_t length = 0;

    Words(const char *text) { glue(text); }
    ~Words() { free(letters); }
    void glue(const char *text) {
        size_t more = strlen(text);
        widen(length + more + 1);
        memcpy(letters + length, text, more + 1);
        length += more;
    }
    void widen(size_t size) { seen = letters = (char *)realloc(letters, size); }
};

template <class T> struct Row {
    T *items = nullptr;
    size_t count = 0, room = 0;

    ~Row() { free(items); }
    void tack(T item) {
        if (count == room) {
            room = room ? room * 2 : 4;
            T *larger = (T *)grab(room * sizeof(T));
            if (count) memcpy(larger, items, count * sizeof(T));
            free(items);
            seen = items = larger;
        }
        items[count++] = item;
    }
};

template <class T> struct Chain {
    struct Link { Link *next; T item; } *first = nullptr;

    void hang(T item) { seen = first = new Link{first, item}; }
};

struct Tape {
    std::vector<char> bytes;

    void feed(int count) {
        while (count--) bytes.push_back(1);
        seen = bytes.data();
    }
};

// As C has them.
struct blob { char *bytes; size_t length; };
static void stretch(blob *it, size_t length) { seen = it->bytes = (char *)realloc(it->bytes, it->length = length); }
APART void scribble(blob *it, size_t more) { stretch(it, it->length + more); }

// A library that takes an allocator.
void *(*volatile hook)(size_t, void *);
APART void script_call() {
    free(seen = hook(40, nullptr)); // caller
    free(seen = hook(700, nullptr)); // caller
}

struct Bullet { float place[9]; };
APART void make_bullet() {
    delete (Bullet *)(seen = new Bullet); // caller
}
APART void read_file(size_t size) {
    free(seen = malloc(size)); // caller
}
APART void carve_terrain(int frame) {
    free(seen = malloc(1000 + frame * 100)); // caller
}
APART void show_label(size_t length) {
    std::string label(length, 'x'); // caller
    seen = &label[0];
}

Chain<int> hits;
Chain<Bullet> shots;

APART void hud() {
    Words score("score: "); // caller
    score.glue("1,000,000 points"); // caller
    Tape tape;
    tape.feed(20); // caller
    hits.hang(1); // caller
    make_bullet(), read_file(100), show_label(20);
}

APART void cull() {
    Row<int> visible;
    for (int i = 0; i < 100; i++) visible.tack(i); // caller
    Tape tape;
    tape.feed(200); // caller
    blob bits{};
    for (int i = 0; i < 3; i++) scribble(&bits, 16); // caller
    free(bits.bytes);
    free(seen = grab(48)); // caller
    make_bullet(), read_file(2000), show_label(40);
}

APART void network() {
    Words address("a host of the same game"); // caller
    Tape tape;
    tape.feed(70); // caller
    blob packet{};
    for (int i = 0; i < 5; i++) scribble(&packet, 100); // caller
    free(packet.bytes);
    free(seen = grab(96)); // caller
    shots.hang({}); // caller
    make_bullet(), read_file(30000), show_label(80);
}

int main() {
    hook = [](size_t size, void *) {
        void *block = malloc(size);
        taken += size;
        return block;
    };
    for (int frame = 0; frame < 30; frame++) {
        hud(), cull(), network(), script_call(), carve_terrain(frame);
        SDL_RenderPresent(A);
    }
}
