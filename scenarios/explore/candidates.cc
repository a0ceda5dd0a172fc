#include "scenarios/explore/candidates.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <utility>

#include "model/core/random.h"

namespace weft::scenarios::explore {
namespace {

std::string OnPacket(const Activity& packets, uint64_t nth, std::string_view action) {
  return fmt::format(R"(packet {{ from: "{}" opcode: "{}" nth: {} }} {})", packets.host,
                     packets.packet, nth, action);
}

std::string OnCommand(const Activity& commands, uint64_t nth, std::string_view action) {
  return fmt::format(R"(command {{ host: "{}" name: "{}" nth: {} }} {})", commands.host,
                     commands.command, nth, action);
}

bool TakesResource(std::string_view command) {
  return command.starts_with("CREATE_") || command.starts_with("ALLOC_") ||
         command.starts_with("REG_");
}

// Beyond the first. A few are likely to be steps of their own, as the messages of a connection
// manager are, and many to be all alike.
std::vector<uint64_t> LaterOnes(uint64_t count) {
  constexpr uint64_t kFew = 4;
  std::vector<uint64_t> later;
  for (uint64_t nth = count > kFew ? count : 2; nth <= count; ++nth) later.push_back(nth);
  return later;
}

// Empty if the host has no cable.
std::string CablePulled(const fabric::Topology& topology, const std::string& host) {
  for (const fabric::LinkSpec& link : topology.links) {
    if (std::ranges::count(link.between, host) == 0) continue;
    return fmt::format(R"(link_down {{ between: ["{}", "{}"] }})", link.between[0],
                       link.between[1]);
  }
  return "";
}

// The first of each list, then the second of each, and so on.
Faults Interleave(const std::vector<Faults>& lists) {
  Faults all;
  for (size_t place = 0, before = SIZE_MAX; std::exchange(before, all.size()) != all.size();
       ++place) {
    for (const Faults& list : lists) {
      if (place < list.size()) all.push_back(list[place]);
    }
  }
  return all;
}

}  // namespace

Faults SingleFaults(const std::vector<Activity>& activity, const fabric::Topology& topology) {
  constexpr std::string_view kRefuse = "fail_command { status: LIMIT_EXCEEDED }";
  Faults lost;
  Faults cut;
  Faults refused;
  Faults broken;
  Faults late;
  std::map<std::string, const Activity*> busiest;
  for (const Activity& kind : activity) {
    if (TakesResource(kind.command)) {
      refused.push_back(OnCommand(kind, 1, kRefuse));
      for (const uint64_t nth : LaterOnes(kind.count))
        late.push_back(OnCommand(kind, nth, kRefuse));
    }
    if (kind.packet.empty()) continue;
    lost.push_back(OnPacket(kind, 1, "drop {}"));
    for (const uint64_t nth : LaterOnes(kind.count)) late.push_back(OnPacket(kind, nth, "drop {}"));
    if (const std::string pull = CablePulled(topology, kind.host); !pull.empty()) {
      cut.push_back(OnPacket(kind, 1, pull));
      for (const uint64_t nth : LaterOnes(kind.count)) late.push_back(OnPacket(kind, nth, pull));
    }
    const Activity*& most = busiest[kind.host];
    if (most == nullptr || kind.count > most->count) most = &kind;
  }
  // In the thick of each host's traffic, and before it starts.
  for (const auto& [host, kind] : busiest) {
    const uint64_t middle = (kind->count + 1) / 2;
    broken.push_back(OnPacket(*kind, middle, "qp_error {}"));
    broken.push_back(OnPacket(*kind, middle, "fatal_error {}"));
    if (const std::string pull = CablePulled(topology, host); !pull.empty()) {
      if (middle > 1) cut.push_back(OnPacket(*kind, middle, pull));
      cut.push_back(pull);
    }
  }
  Faults all = Interleave({lost, cut, refused, broken});
  for (const std::string& fault : late) {
    if (std::ranges::count(all, fault) == 0) all.push_back(fault);
  }
  return all;
}

Faults ProbeFaults(const std::vector<Activity>& probe) {
  std::vector<Faults> lists;
  for (const Activity& kind : probe) {
    if (kind.command.empty()) continue;
    Faults& list = lists.emplace_back();
    for (uint64_t nth = 1; nth <= kind.count; ++nth)
      list.push_back("from_power_on: true " + OnCommand(kind, nth, "fail_command {}"));
  }
  return Interleave(lists);
}

std::vector<Faults> Mixtures(const Faults& pool, size_t count, uint64_t seed) {
  constexpr size_t kLargest = 4;
  constexpr size_t kDrawsEach = 10;
  std::vector<Faults> mixtures;
  if (pool.size() < 2) return mixtures;
  Random random(seed, "explore");
  std::set<std::set<size_t>> drawn;
  for (size_t draw = 0; mixtures.size() < count && draw < count * kDrawsEach; ++draw) {
    const size_t size = 2 + random.Below(std::min(pool.size(), kLargest) - 1);
    std::set<size_t> chosen;
    while (chosen.size() < size) chosen.insert(random.Below(pool.size()));
    if (!drawn.insert(chosen).second) continue;
    Faults& mixture = mixtures.emplace_back();
    for (const size_t index : chosen) mixture.push_back(pool[index]);
  }
  return mixtures;
}

}  // namespace weft::scenarios::explore
