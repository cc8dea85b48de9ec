// Checks, loaded libraries, and what Linux says about this process.
#ifndef PROCESS_HPP
#define PROCESS_HPP

#include <larder.h>

#include <cstdio>
#include <cstdlib>
#include <dlfcn.h>
#include <fstream>
#include <string>

[[noreturn]] inline void fail(const std::string &why) {
    std::fprintf(stderr, "%s\nLarder's last message: %s\n", why.c_str(), larder_last_message());
    std::_Exit(1);
}

#define CHECK(condition)                                                                           \
    ((condition) ? void() : fail(__FILE__ ":" + std::to_string(__LINE__) + ": " #condition))

// The first line of the file that holds these words, or an empty one.
inline std::string line_with(const char *path, const std::string &words) {
    std::ifstream file(path);
    CHECK(file.is_open());
    for (std::string line; std::getline(file, line);) {
        if (line.find(words) != std::string::npos) return line;
    }
    return "";
}

inline long resident_kib() {
    const std::string field = "Anonymous:";
    return std::stol(line_with("/proc/self/smaps_rollup", field).substr(field.size()));
}

// A library in the current folder. It must be mapped while this lives, and no longer.
class Library {
public:
    explicit Library(const std::string &file) : file_("/" + file) {
        handle_ = dlopen(("." + file_).c_str(), RTLD_NOW);
        if (!handle_) fail(dlerror());
        CHECK(is_mapped());
        CHECK(larder_check_modules() == LARDER_OK);
    }
    Library(const Library &) = delete;
    Library &operator=(const Library &) = delete;
    ~Library() {
        CHECK(dlclose(handle_) == 0);
        if (is_mapped()) fail(file_ + " is still mapped");
    }

    template <class T> const T &get(const char *name) const {
        const void *symbol = dlsym(handle_, name);
        if (!symbol) fail(dlerror());
        return *static_cast<const T *>(symbol);
    }

private:
    bool is_mapped() const { return !line_with("/proc/self/maps", file_).empty(); }

    std::string file_;
    void *handle_;
};

#endif
