// Only compiled: the templates that an engine's source file typically instantiates.
#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

using Property = std::variant<int, float, std::string, std::vector<float>>;

struct Node {
    std::string name;
    std::map<std::string, Property> properties;
    std::vector<std::shared_ptr<Node>> children;
};

using Index = std::unordered_map<std::string, std::vector<const Node *>>;

void walk(const Node &node, const std::function<void(const Node &)> &visit) {
    visit(node);
    for (const auto &child : node.children) walk(*child, visit);
}

std::shared_ptr<Node> duplicate(const Node &node) {
    auto copy = std::make_shared<Node>(node);
    for (auto &child : copy->children) child = duplicate(*child);
    return copy;
}

Index by_property(const Node &root) {
    Index index;
    walk(root, [&](const Node &node) {
        for (const auto &property : node.properties) index[property.first].push_back(&node);
    });
    for (auto &[property, nodes] : index) {
        std::stable_sort(nodes.begin(), nodes.end(), [](auto *a, auto *b) { return a->name < b->name; });
    }
    return index;
}
