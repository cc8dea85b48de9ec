// The Memory panel for Dear ImGui 1.86 and later. Call larder::memory_window() once a frame.
//
// The library gathers the figures and lays them out. This header lends it ImGui's controls and draw
// lists. Text that may be the user's never becomes a label or a format, so `%` and `##` stay text.
#ifndef LARDER_IMGUI_HPP
#define LARDER_IMGUI_HPP

#include "../larder.h"

// An engine that keeps ImGui under another path includes it first.
#ifndef IMGUI_VERSION
#include <imgui.h>
#endif

#include <cstring>

namespace larder {
namespace detail {

class ImGuiToolkit {
public:
    larder_toolkit table() {
        const ImVec4 ink = ImGui::GetStyleColorVec4(ImGuiCol_Text);
        const bool is_dark = ink.x + ink.y + ink.z > 1.5f;
        larder_toolkit it = LARDER_INIT(larder_toolkit);
        it.context = this;
        it.text_colour = themed(ImGuiCol_Text, 0.8f);
        it.strong_colour = themed(ImGuiCol_Text);
        it.warning_colour = is_dark ? 0xff30a8ffu : 0xff0060b0u;
        it.error_colour = is_dark ? 0xff5858ffu : 0xff1010d0u;
        it.plot_colour = themed(ImGuiCol_Text, 0.05f);
        it.rule_colour = themed(ImGuiCol_Separator);
        it.hovered_colour = themed(ImGuiCol_HeaderHovered, 0.3f);
        it.chosen_colour = themed(ImGuiCol_Header);
        it.text_height = ImGui::GetTextLineHeight();
        it.scroll_bar_width = ImGui::GetStyle().ScrollbarSize;
        it.room = forward<&ImGuiToolkit::room>;
        it.text_width = forward<&ImGuiToolkit::text_width>;
        it.begin = forward<&ImGuiToolkit::begin>;
        it.begin_list = forward<&ImGuiToolkit::begin_list>;
        it.end = forward<&ImGuiToolkit::end>;
        it.separator = forward<&ImGuiToolkit::separator>;
        it.text = forward<&ImGuiToolkit::text>;
        it.control = forward<&ImGuiToolkit::control>;
        it.text_field = forward<&ImGuiToolkit::text_field>;
        it.copy = forward<&ImGuiToolkit::copy>;
        it.area = forward<&ImGuiToolkit::area>;
        it.fill = forward<&ImGuiToolkit::fill>;
        it.band = forward<&ImGuiToolkit::band>;
        it.paint_text = forward<&ImGuiToolkit::paint_text>;
        return it;
    }

private:
    struct Row {
        bool is_open, has_items;
    };
    Row row_{}, outside_tooltip_{};
    bool is_in_list_ = false, is_in_tooltip_ = false;

    template <auto method, class Result, class... Arguments>
    static Result forward(void *self, Arguments... arguments) {
        return (static_cast<ImGuiToolkit *>(self)->*method)(arguments...);
    }

    static float at_least(float least, float value) { return value > least ? value : least; }
    static float whole(float value) { return static_cast<float>(static_cast<int>(value)); }

    // An engine can choose the order of an ImU32's bytes. Larder's have red in the lowest.
    static uint32_t themed(ImGuiCol role, float opacity = 1) {
        const ImVec4 it = ImGui::GetStyleColorVec4(role);
        const auto byte = [](float share) {
            return static_cast<uint32_t>(255 * (share < 1 ? at_least(0, share) : 1) + 0.5f);
        };
        return byte(it.x) | byte(it.y) << 8 | byte(it.z) << 16 | byte(it.w * opacity) << 24;
    }

    static ImU32 native(uint32_t it) {
        return IM_COL32(it & 255, it >> 8 & 255, it >> 16 & 255, it >> 24);
    }

    // Where the renderer is limited to 16-bit indices, ImGui asserts on a longer draw list.
    static bool fits(size_t vertices) {
        const size_t drawn = static_cast<size_t>(ImGui::GetWindowDrawList()->VtxBuffer.Size);
        return sizeof(ImDrawIdx) > 2 || drawn + vertices < 60000 ||
               (ImGui::GetIO().BackendFlags & ImGuiBackendFlags_RendererHasVtxOffset) != 0;
    }

    // In a row, puts the next item beside the last if there is room for it.
    void place(float width) {
        if (row_.is_open && row_.has_items) {
            ImGui::SameLine();
            if (ImGui::GetContentRegionAvail().x < width) ImGui::NewLine();
        }
        row_.has_items = true;
    }

    void room(float *size) {
        size[0] = at_least(1, ImGui::GetContentRegionAvail().x);
        size[1] = at_least(1, ImGui::GetContentRegionAvail().y);
    }

    float text_width(const char *words) { return ImGui::CalcTextSize(words).x; }

    bool begin(larder_item layout) {
        if (layout == LARDER_ITEM_ROW) {
            row_ = {true, false};
            return true;
        }
        if (layout != LARDER_ITEM_TOOLTIP || !ImGui::IsItemHovered()) return false;
        ImGui::BeginTooltip();
        outside_tooltip_ = row_;
        row_ = {};
        is_in_tooltip_ = true;
        return true;
    }

    void begin_list(const char *label, size_t rows, float row_height, float max_height,
                    size_t *in_sight) {
        const float total = static_cast<float>(rows) * row_height;
        const float height = at_least(1, total < max_height ? total : max_height);
        ImGui::SetNextWindowContentSize(ImVec2(0, total));
        if (!ImGui::BeginChild(label, ImVec2(0, height)) || rows == 0) return;
        // A row more at each end, so that the keyboard can move to it.
        in_sight[0] = static_cast<size_t>(at_least(0, ImGui::GetScrollY() / row_height - 1));
        in_sight[1] = in_sight[0] + static_cast<size_t>(height / row_height) + 4;
        if (in_sight[0] >= rows) in_sight[0] = rows - 1;
        ImGui::SetCursorPosY(static_cast<float>(in_sight[0]) * row_height);
        is_in_list_ = true;
    }

    void end(larder_item layout) {
        if (layout == LARDER_ITEM_ROW) {
            row_ = {};
        } else if (layout == LARDER_ITEM_LIST) {
            is_in_list_ = false;
            ImGui::EndChild();
        } else {
            ImGui::EndTooltip();
            row_ = outside_tooltip_;
            is_in_tooltip_ = false;
        }
    }

    void separator() {
        if (!row_.is_open) return ImGui::Separator();
        place(0);
        ImGui::Dummy(ImVec2(ImGui::GetStyle().ItemSpacing.x, 0));
    }

    void text(larder_item style, const char *words, uint32_t colour) {
        ImGui::PushStyleColor(ImGuiCol_Text, native(colour));
        if (style == LARDER_ITEM_CODE) {
            const float least = 3 * ImGui::GetTextLineHeightWithSpacing();
            const ImVec2 size(0, at_least(least, ImGui::GetContentRegionAvail().y));
            ImGui::BeginChild("Code", size, {}, ImGuiWindowFlags_HorizontalScrollbar);
            ImGui::TextUnformatted(words);
            ImGui::EndChild();
        } else if (style == LARDER_ITEM_LINE) {
            place(8 * ImGui::GetFontSize());
            const float height =
                row_.is_open ? ImGui::GetFrameHeight() : ImGui::GetTextLineHeight();
            larder_area line{};
            if (take(ImGui::GetContentRegionAvail().x, height, -1, &line) &&
                paint_text(&line.rect, false, words, colour) && begin(LARDER_ITEM_TOOLTIP)) {
                text(LARDER_ITEM_TEXT, words, colour);
                end(LARDER_ITEM_TOOLTIP);
            }
        } else {
            place(text_width(words));
            if (row_.is_open) ImGui::AlignTextToFramePadding();
            ImGui::PushTextWrapPos(is_in_tooltip_ ? 40 * ImGui::GetFontSize() : 0);
            ImGui::TextUnformatted(words);
            ImGui::PopTextWrapPos();
        }
        ImGui::PopStyleColor();
    }

    bool control(larder_item kind, const char *label, bool state) {
        const float width = text_width(label) + 2 * ImGui::GetStyle().FramePadding.x;
        if (kind == LARDER_ITEM_CHECKBOX) {
            place(width + ImGui::GetFrameHeight());
            return ImGui::Checkbox(label, &state);
        }
        place(width);
        const bool is_choice = kind == LARDER_ITEM_CHOICE;
        ImVec4 colour =
            ImGui::GetStyleColorVec4(is_choice ? ImGuiCol_ButtonActive : ImGuiCol_Button);
        if (is_choice) colour.w *= state ? 0.7f : 0;
        ImGui::PushStyleColor(ImGuiCol_Button, colour);
        ImGui::BeginDisabled(!is_choice && !state);
        const bool is_clicked = ImGui::Button(label);
        ImGui::EndDisabled();
        ImGui::PopStyleColor();
        return is_clicked;
    }

    bool text_field(const char *label, char *words, size_t capacity) {
        text(LARDER_ITEM_TEXT, label, themed(ImGuiCol_Text, 0.8f));
        const float width = 11 * ImGui::GetFontSize();
        place(width);
        ImGui::SetNextItemWidth(width);
        ImGui::PushID(label);
        const bool has_changed = ImGui::InputText("##field", words, capacity);
        ImGui::PopID();
        return has_changed;
    }

    void copy(const char *words) { ImGui::SetClipboardText(words); }

    bool area(float width, float height, int32_t number, larder_area *out) {
        // Text in a row stands as low as a button's.
        const bool is_text = row_.is_open && height < ImGui::GetFrameHeight();
        place(width);
        return take(width, is_text ? ImGui::GetFrameHeight() : height, number, out);
    }

    bool take(float width, float height, int32_t number, larder_area *out) {
        const ImVec2 start = ImGui::GetCursorScreenPos(), pointer = ImGui::GetMousePos();
        const ImVec2 size(at_least(1, width), at_least(1, height));
        const bool is_list_row = is_in_list_ && !is_in_tooltip_;
        if (is_list_row) ImGui::PushStyleVar(ImGuiStyleVar_ItemSpacing, ImVec2(0, 0));
        if (number < 0) {
            ImGui::Dummy(size);
        } else {
            ImGui::PushID(number);
            out->is_clicked = ImGui::InvisibleButton("Row", size);
            ImGui::PopID();
        }
        if (is_list_row) ImGui::PopStyleVar();
        out->rect = {start.x, start.y, start.x + size.x, start.y + size.y};
        out->pointer[0] = pointer.x;
        out->pointer[1] = pointer.y;
        out->is_hovered = ImGui::IsItemHovered();
        out->has_focus = number >= 0 && ImGui::IsItemFocused() && ImGui::GetIO().NavVisible;
        return ImGui::IsItemVisible();
    }

    void fill(const larder_patch *patches, size_t count) {
        if (count == 0 || !fits(4 * count)) return;
        ImDrawList *list = ImGui::GetWindowDrawList();
        list->PrimReserve(static_cast<int>(6 * count), static_cast<int>(4 * count));
        for (const larder_patch *it = patches; it != patches + count; ++it) {
            const larder_rect &rect = it->rect;
            list->PrimRect(ImVec2(rect.left, rect.top), ImVec2(rect.right, rect.bottom),
                           native(it->colour));
        }
    }

    void band(const float *points, size_t count, uint32_t colour) {
        if (count < 2 || !fits(4 * count)) return;
        ImDrawList *list = ImGui::GetWindowDrawList();
        const ImVec2 uv = ImGui::GetFontTexUvWhitePixel();
        list->PrimReserve(static_cast<int>(6 * (count - 1)), static_cast<int>(4 * (count - 1)));
        for (const float *it = points; it != points + 3 * (count - 1); it += 3) {
            list->PrimQuadUV(ImVec2(it[0], it[2]), ImVec2(it[3], it[5]), ImVec2(it[3], it[4]),
                             ImVec2(it[0], it[1]), uv, uv, uv, uv, native(colour));
        }
    }

    bool paint_text(const larder_rect *rect, bool is_on_right, const char *words, uint32_t colour) {
        const char *const last = words + std::strlen(words), *cut = last;
        const auto measure = [&](float limit) {
            const float size = ImGui::GetFontSize();
            return ImGui::GetFont()->CalcTextSizeA(size, limit, 0, words, last, &cut).x;
        };
        const float space = rect->right - rect->left;
        float width = measure(space + 1), dots = 0;
        if (cut != last) {
            dots = text_width("...");
            if (dots > space) return true;
            width = measure(space - dots);
        }
        if (!fits(4 * static_cast<size_t>(cut - words + 3))) return false;
        const float x = whole(is_on_right ? rect->right - width - dots : rect->left);
        const float y = whole((rect->top + rect->bottom - ImGui::GetFontSize()) / 2);
        ImDrawList *list = ImGui::GetWindowDrawList();
        list->AddText(ImVec2(x, y), native(colour), words, cut);
        if (cut != last) list->AddText(ImVec2(x + width, y), native(colour), "...");
        return cut != last;
    }
};

} // namespace detail

// Draws the panel in the room that the current ImGui window has left.
inline void memory_panel() {
    const auto draw = [](void *) {
        detail::ImGuiToolkit toolkit;
        const larder_toolkit table = toolkit.table();
        ImGui::PushID("Larder");
        if (larder_panel_draw(&table) != LARDER_OK) ImGui::TextUnformatted(larder_last_message());
        ImGui::PopID();
    };
    larder_run_uncounted(draw, nullptr);
}

// Draws the panel in a window named "Memory". Given a flag, the window has a button that clears it,
// and is not drawn while it is false.
inline void memory_window(bool *is_open = nullptr) {
    const auto draw = [](void *flag) {
        const float em = ImGui::GetFontSize();
        ImGui::SetNextWindowSize(ImVec2(62 * em, 48 * em), ImGuiCond_FirstUseEver);
        if (ImGui::Begin("Memory##Larder", static_cast<bool *>(flag))) memory_panel();
        ImGui::End();
    };
    if (!is_open || *is_open) larder_run_uncounted(draw, is_open);
}

} // namespace larder

#endif
