#include "fabric/topology/topology.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <string_view>
#include <unordered_map>

#include "fabric/causes.h"
#include "model/net/frame.h"

namespace weft::fabric {
namespace {

using Part = TopologyError::Part;

struct Node {
  bool host;
  uint32_t bridges = 0;
  size_t ports = 0;
};
using Nodes = std::unordered_map<std::string_view, Node>;

std::optional<std::string> ValidateMtu(uint32_t mtu) {
  if (mtu >= kSmallestMtu && mtu <= kLargestMtu) return std::nullopt;
  return fmt::format("an MTU must lie between {} and {}, not {}", kSmallestMtu, kLargestMtu, mtu);
}

std::optional<std::string> Declare(Nodes& nodes, const std::string& name, Node node) {
  if (name.empty()) return "a name is missing";
  if (name == kWholeFabric) {
    return fmt::format("the name \"{}\" is reserved for the sums of counters", name);
  }
  if (!nodes.emplace(name, node).second) {
    return fmt::format("the name \"{}\" is used twice", name);
  }
  return std::nullopt;
}

std::optional<std::string> Connect(Nodes& nodes, const LinkSpec& link) {
  for (const std::string& name : link.between) {
    const auto node = nodes.find(name);
    if (node == nodes.end()) return fmt::format("there is no host or switch \"{}\"", name);
    const bool looped = link.between[0] == link.between[1];
    if (looped && node->second.bridges != 2) {
      return fmt::format("this link joins \"{}\" to itself", name);
    }
    if (!looped && node->second.bridges == 2) {
      return fmt::format("host \"{}\" holds both ends of its cable, so it joins no other", name);
    }
    if (node->second.host && node->second.ports != 0) {
      return fmt::format("host \"{}\" has one port, and an earlier link takes it", name);
    }
    if (++node->second.ports > kMaxPorts)
      return fmt::format("\"{}\" has more than {} ports", name, kMaxPorts);
    if (looped) break;
  }
  const auto bridged = [&](int end) { return nodes.at(link.between[end]).bridges != 0; };
  if (bridged(0) != bridged(1)) {
    return fmt::format("the cable of an NTB leads straight to another, and \"{}\" has none",
                       link.between[bridged(0) ? 1 : 0]);
  }
  return Validate(link.config);
}

}  // namespace

std::optional<std::string> Validate(const LinkConfig& config) {
  if (!(config.rate >= kSlowestLink && config.rate <= kFastestLink)) {
    return fmt::format("a link's rate must lie between {} and {}, not {}", ToString(kSlowestLink),
                       ToString(kFastestLink), ToString(config.rate));
  }
  if (config.delay > Seconds(kLongestLinkSeconds)) {
    return fmt::format("a link's delay must be at most {} s", kLongestLinkSeconds);
  }
  if (!(config.error_rate >= 0 && config.error_rate <= 1))
    return fmt::format("a link's error rate must lie between 0 and 1, not {}", config.error_rate);
  return config.mtu ? ValidateMtu(*config.mtu) : std::nullopt;
}

std::optional<std::string> Validate(const SwitchConfig& config) {
  if (config.buffer < kSmallestBuffer || config.buffer > kLargestBuffer) {
    return fmt::format("a switch's buffer must lie between {} and {}, not {}",
                       ToString(kSmallestBuffer), ToString(kLargestBuffer),
                       ToString(config.buffer));
  }
  if (config.pfc.headroom > kLargestBuffer) {
    return fmt::format("headroom must be at most {}", ToString(kLargestBuffer));
  }
  if (config.latency > Seconds(kLongestLinkSeconds)) {
    return fmt::format("a switch's latency must be at most {} s", kLongestLinkSeconds);
  }
  for (const double alpha : {config.lossy_alpha, config.pfc.alpha}) {
    if (!std::isfinite(alpha) || alpha <= 0) {
      return fmt::format("an alpha must be a number above zero, not {}", alpha);
    }
  }
  if (std::ranges::max(config.dscp_to_priority) >= net::kPriorities) {
    return "priorities run from 0 to 7";
  }
  if (config.ecn.min > config.ecn.max) {
    return fmt::format("ECN's lower threshold ({}) lies above its upper one ({})",
                       ToString(config.ecn.min), ToString(config.ecn.max));
  }
  if (!(config.ecn.probability >= 0 && config.ecn.probability <= 1)) {
    return fmt::format("ECN's probability must lie between 0 and 1, not {}",
                       config.ecn.probability);
  }
  return ValidateMtu(config.mtu);
}

std::optional<TopologyError> Validate(const Topology& topology) {
  const auto too_many = [](Part part, std::string_view what, size_t most) {
    return TopologyError{part, most, fmt::format("there are more than {} {}", most, what)};
  };
  if (topology.hosts.size() > kMaxHosts) return too_many(Part::kHost, "hosts", kMaxHosts);
  if (topology.switches.size() > kMaxSwitches) {
    return too_many(Part::kSwitch, "switches and routers", kMaxSwitches);
  }
  if (topology.links.size() > kMaxLinks) return too_many(Part::kLink, "links", kMaxLinks);

  Nodes nodes;
  for (size_t i = 0; i < topology.hosts.size(); ++i) {
    if (auto error = Declare(nodes, topology.hosts[i].name,
                             {.host = true, .bridges = topology.hosts[i].bridges})) {
      return TopologyError{Part::kHost, i, *error};
    }
  }
  for (size_t i = 0; i < topology.switches.size(); ++i) {
    auto error = Declare(nodes, topology.switches[i].name, {.host = false});
    if (!error) error = Validate(topology.switches[i].config);
    if (error) return TopologyError{Part::kSwitch, i, *error};
  }
  for (size_t i = 0; i < topology.links.size(); ++i) {
    if (auto error = Connect(nodes, topology.links[i])) {
      return TopologyError{Part::kLink, i, *error};
    }
  }
  return std::nullopt;
}

}  // namespace weft::fabric
