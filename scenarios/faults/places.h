// Finds the hosts, switches and links that a fault names. A name that fits none is a mistake.
#pragma once

#include <fmt/core.h>
#include <google/protobuf/repeated_field.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fabric/graph.h"
#include "scenarios/input/reader.h"

namespace weft::faults {

class Places {
 public:
  using At = scenarios::At;
  using NamePair = google::protobuf::RepeatedPtrField<std::string>;

  Places(const fabric::Graph& graph, scenarios::Reader& reader) : graph_(graph), reader_(reader) {}

  std::optional<uint32_t> Host(const At& at, const std::string& name) {
    return Node(at, "host", name, 0, graph_.hosts());
  }

  std::optional<fabric::NodeId> Switch(const At& at, const std::string& name) {
    return Node(at, "switch", name, graph_.hosts(), graph_.nodes());
  }

  // All that join the two ends.
  std::vector<uint32_t> Links(const At& at, const NamePair& names) {
    if (names.size() != 2) {
      reader_.Refuse(
          at, fmt::format(R"({0} takes a link's two ends, as in {0}: ["a", "s"])", at.field));
      return {};
    }
    const auto end = [&](int i) {
      return Node({at.message, at.field, i}, "host or switch", names[i], 0, graph_.nodes());
    };
    const std::optional<fabric::NodeId> one = end(0);
    const std::optional<fabric::NodeId> other = end(1);
    if (!one || !other) return {};
    std::vector<uint32_t> links = graph_.LinksBetween(*one, *other);
    if (links.empty()) {
      const auto wires = graph_.wires(*one);
      reader_.Refuse(
          at, fmt::format(R"(no link joins "{}" and "{}"{})", names[0], names[1],
                          wires.empty() ? ""
                                        : fmt::format(R"(; one joins "{}" and "{}")", names[0],
                                                      graph_.name(wires[0].peer.node))));
    }
    return links;
  }

 private:
  // One of the nodes from `first` up to `end`.
  std::optional<fabric::NodeId> Node(const At& at, std::string_view noun, const std::string& name,
                                     fabric::NodeId first, fabric::NodeId end) {
    const std::optional<fabric::NodeId> node = graph_.Find(name);
    if (node && *node >= first && *node < end) return node;
    scenarios::Names names;
    for (fabric::NodeId other = first; other < end; ++other) names.push_back(graph_.name(other));
    reader_.CheckName(at, noun, name, names);
    return std::nullopt;
  }

  const fabric::Graph& graph_;
  scenarios::Reader& reader_;
};

}  // namespace weft::faults
