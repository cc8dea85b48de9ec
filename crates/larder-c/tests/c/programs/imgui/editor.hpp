// An editor with no window, which is read and clicked through ImGui's draw lists.
#ifndef EDITOR_HPP
#define EDITOR_HPP

#include "../check.h"
#include <larder/imgui.hpp>

#include <algorithm>
#include <chrono>
#include <map>
#include <string>
#include <thread>
#include <vector>

// ImGui allocates from Larder, as in an engine. What it does outside the panel is "Editor".
class Editor {
public:
    static constexpr int width = 880, height = 760;
    void (*draw)() = [] { larder::memory_window(); };

    Editor() {
        ImGui::SetAllocatorFunctions([](size_t size, void *) { return larder_alloc(size); },
                                     [](void *block, void *) { larder_free(block); });
        ImGui::CreateContext();
        ImGuiIO &io = ImGui::GetIO();
        io.IniFilename = nullptr;
        io.DisplaySize = ImVec2(width, height);
        io.Fonts->GetTexDataAsAlpha8(&atlas_, &atlas_width_, &atlas_height_);
#if IMGUI_VERSION_NUM >= 19200
        ImFontBaked *font = io.Fonts->Fonts[0]->GetFontBaked(13);
#else
        ImFont *font = io.Fonts->Fonts[0];
#endif
        for (ImWchar letter = '!'; letter <= '~'; letter++) {
            const ImFontGlyph *glyph = font->FindGlyph(letter);
            glyphs_[{glyph->U0, glyph->V0}] = *glyph;
        }
    }

    ~Editor() { ImGui::DestroyContext(); }

    // Returns the milliseconds that the panel's call took.
    double step() {
        const larder_category outer = larder_scope_enter(larder_category_named("Editor"));
        ImGui::NewFrame();
        larder_scope_enter(larder_category_named("Drawing"));
        const auto start = std::chrono::steady_clock::now();
        draw();
        const auto end = std::chrono::steady_clock::now();
        larder_scope_enter(larder_category_named("Editor"));
        ImGui::Render();
        larder_scope_leave(outer);
        return std::chrono::duration<double, std::milli>(end - start).count();
    }

    // Where the first of these words is on the screen. Any gap in a line reads as one space.
    bool find(const std::string &words, ImVec2 *place = nullptr) const {
        for (const Line &line : lines()) {
            const size_t at = line.text.find(words);
            if (at != std::string::npos && place) *place = ImVec2(line.xs[at] + 2, line.y + 6);
            if (at != std::string::npos) return true;
        }
        return false;
    }

    // Its patience is in frames, so that a slow machine gets more time.
    ImVec2 wait_for(const std::string &words) {
        ImVec2 place;
        for (int frame = 0; frame < 1500; frame++) {
            step();
            if (find(words, &place)) return place;
            std::this_thread::sleep_for(std::chrono::milliseconds(std::min(10 + 5 * frame, 200)));
        }
        for (const Line &line : lines()) fprintf(stderr, "%s\n", line.text.c_str());
        fprintf(stderr, "no \"%s\" is shown\n", words.c_str());
        _Exit(1);
    }

    // The pointer follows the words, in case the layout moves meanwhile.
    void click(const std::string &words) {
        ImGuiIO &io = ImGui::GetIO();
        for (bool has_clicked = false; !has_clicked;) {
            const ImVec2 place = io.MousePos = wait_for(words);
            has_clicked = true;
            for (const bool is_down : {false, true, false}) {
                io.MouseDown[0] = is_down;
                note(step());
                ImVec2 now;
                has_clicked &= !find(words, &now) || (now.x == place.x && now.y == place.y);
            }
        }
        io.MousePos = ImVec2(0, 0);
        note(step());
    }

    // The longest frame of any click.
    double slowest_click = 0;

    // Each pixel's colour, as 0xRRGGBB.
    std::vector<unsigned> picture() const {
        std::vector<unsigned> pixels(width * height, 0x202020);
        const ImDrawData *data = ImGui::GetDrawData();
        for (int index = 0; index < data->CmdListsCount; index++) {
            const ImDrawList *list = data->CmdLists[index];
            for (const ImDrawCmd &command : list->CmdBuffer) {
                const ImDrawVert *vertices = list->VtxBuffer.Data + command.VtxOffset;
                const ImDrawIdx *at = list->IdxBuffer.Data + command.IdxOffset;
                for (const ImDrawIdx *end = at + command.ElemCount; at != end; at += 3) {
                    paint(pixels, command.ClipRect, vertices[at[0]], vertices[at[1]], vertices[at[2]]);
                }
            }
        }
        return pixels;
    }

    // Leaves NAME.ppm in the working directory, to be looked at.
    void save_picture(const std::string &name) const {
        std::string bytes;
        for (const unsigned pixel : picture()) {
            for (const int shift : {16, 8, 0}) bytes += static_cast<char>(pixel >> shift);
        }
        FILE *file = fopen((name + ".ppm").c_str(), "wb");
        CHECK(file && fprintf(file, "P6 %d %d 255\n", width, height) > 0);
        CHECK(fwrite(bytes.data(), bytes.size(), 1, file) == 1 && fclose(file) == 0);
    }

private:
    struct Line {
        float y;
        std::string text;
        std::vector<float> xs;
    };

    unsigned char *atlas_;
    int atlas_width_, atlas_height_;
    // By their corner in the atlas.
    std::map<std::pair<float, float>, ImFontGlyph> glyphs_;

    void note(double milliseconds) { slowest_click = std::max(slowest_click, milliseconds); }

    std::vector<Line> lines() const {
        std::map<std::pair<float, float>, const ImFontGlyph *> letters;
        const ImDrawData *data = ImGui::GetDrawData();
        for (int index = 0; index < data->CmdListsCount; index++) {
            for (const ImDrawVert &vertex : data->CmdLists[index]->VtxBuffer) {
                const auto known = glyphs_.find({vertex.uv.x, vertex.uv.y});
                if (known == glyphs_.end()) continue;
                const ImFontGlyph &glyph = known->second;
                letters[{vertex.pos.y - glyph.Y0, vertex.pos.x - glyph.X0}] = &glyph;
            }
        }
        std::vector<Line> found;
        for (const auto &[place, glyph] : letters) {
            const auto [y, x] = place;
            if (found.empty() || found.back().y != y) found.push_back({y, {}, {}});
            Line &line = found.back();
            if (!line.xs.empty() && x - line.xs.back() > glyph->AdvanceX + 1) line.text += ' ';
            line.text += static_cast<char>(glyph->Codepoint);
            line.xs.resize(line.text.size(), x);
        }
        return found;
    }

    void paint(std::vector<unsigned> &pixels, ImVec4 clip, ImDrawVert a, ImDrawVert b,
               ImDrawVert c) const {
        const auto cross = [](ImVec2 p, ImVec2 q, float x, float y) {
            return (q.x - p.x) * (y - p.y) - (q.y - p.y) * (x - p.x);
        };
        const float whole = cross(a.pos, b.pos, c.pos.x, c.pos.y);
        const auto [left, right] = std::minmax({a.pos.x, b.pos.x, c.pos.x});
        const auto [top, bottom] = std::minmax({a.pos.y, b.pos.y, c.pos.y});
        const float x_end = std::min(right, clip.z), y_end = std::min(bottom, clip.w);
        for (int row = int(std::max(top, clip.y)); whole != 0 && row < y_end; row++) {
            for (int column = int(std::max(left, clip.x)); column < x_end; column++) {
                // A little off the centre, so that no pixel lies on the edge between two triangles.
                const float x = column + 0.493f, y = row + 0.511f;
                const float u = cross(b.pos, c.pos, x, y) / whole;
                const float v = cross(c.pos, a.pos, x, y) / whole;
                const float w = cross(a.pos, b.pos, x, y) / whole;
                if (u < 0 || v < 0 || w < 0) continue;
                const int s = int((u * a.uv.x + v * b.uv.x + w * c.uv.x) * atlas_width_);
                const int t = int((u * a.uv.y + v * b.uv.y + w * c.uv.y) * atlas_height_);
                const float opacity = (u * (a.col >> 24) + v * (b.col >> 24) + w * (c.col >> 24)) *
                                      atlas_[t * atlas_width_ + s] / (255 * 255);
                unsigned &pixel = pixels[row * width + column], blended = 0;
                for (const int shift : {0, 8, 16}) {
                    const float under = pixel >> shift & 255, over = a.col >> (16 - shift) & 255;
                    blended |= unsigned(under + (over - under) * opacity + 0.5f) << shift;
                }
                pixel = blended;
            }
        }
    }
};

#endif
