#include "scenarios/explore/candidates.h"

#include <fmt/core.h>

#include <algorithm>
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

// Which occurrences after the first to try. If there are few, each is likely to be a different
// step, as a connection manager's messages are. Many are likely to be alike, so only the last is
// tried.
std::vector<uint64_t> LaterOccurrences(uint64_t count) {
  constexpr uint64_t kFew = 4;
  std::vector<uint64_t> later;
  for (uint64_t nth = count > kFew ? count : 2; nth <= count; ++nth) later.push_back(nth);
  return later;
}

// Empty if the host has no cable.
std::string LinkDownFault(const fabric::Topology& topology, const std::string& host) {
  for (const fabric::LinkSpec& link : topology.links) {
    if (std::ranges::count(link.between, host) == 0) continue;
    return fmt::format(R"(link_down {{ between: ["{}", "{}"] }})", link.between[0],
                       link.between[1]);
  }
  return "";
}

// The first of each list, then the second of each, and so on.
template <typename T = std::string>
std::vector<T> Interleave(const std::vector<std::vector<T>>& lists) {
  std::vector<T> all;
  for (size_t place = 0, before = SIZE_MAX; std::exchange(before, all.size()) != all.size();
       ++place) {
    for (const std::vector<T>& list : lists) {
      if (place < list.size()) all.push_back(list[place]);
    }
  }
  return all;
}

Faults EachCommandFails(const std::vector<Activity>& activity) {
  std::vector<Faults> lists;
  for (const Activity& kind : activity) {
    if (kind.command.empty()) continue;
    Faults& list = lists.emplace_back();
    for (uint64_t nth = 1; nth <= kind.count; ++nth)
      list.push_back(OnCommand(kind, nth, "fail_command {}"));
  }
  return Interleave(lists);
}

Faults EachInterruptIsLost(const std::vector<Activity>& activity) {
  std::vector<Faults> lists;
  for (const Activity& kind : activity) {
    if (!kind.vector) continue;
    Faults& list = lists.emplace_back();
    for (uint64_t nth = 1; nth <= kind.count; ++nth) {
      list.push_back(fmt::format(R"(lose_interrupt {{ host: "{}" vector: {} nth: {} }})", kind.host,
                                 *kind.vector, nth));
    }
  }
  return Interleave(lists);
}

}  // namespace

Faults SingleFaults(const std::vector<Activity>& activity, const fabric::Topology& topology,
                    const std::set<std::string>& program_hosts) {
  constexpr std::string_view kRefuse = "fail_command { status: LIMIT_EXCEEDED }";
  Faults lost;
  Faults cut;
  Faults refused;
  Faults broken;
  Faults crashed;
  Faults late;
  std::map<std::string, const Activity*> busiest;
  for (const Activity& kind : activity) {
    if (TakesResource(kind.command)) {
      refused.push_back(OnCommand(kind, 1, kRefuse));
      for (const uint64_t nth : LaterOccurrences(kind.count))
        late.push_back(OnCommand(kind, nth, kRefuse));
    }
    if (kind.packet.empty()) continue;
    lost.push_back(OnPacket(kind, 1, "drop {}"));
    for (const uint64_t nth : LaterOccurrences(kind.count))
      late.push_back(OnPacket(kind, nth, "drop {}"));
    if (const std::string link_down = LinkDownFault(topology, kind.host); !link_down.empty()) {
      cut.push_back(OnPacket(kind, 1, link_down));
      for (const uint64_t nth : LaterOccurrences(kind.count))
        late.push_back(OnPacket(kind, nth, link_down));
    }
    const Activity*& most = busiest[kind.host];
    if (most == nullptr || kind.count > most->count) most = &kind;
  }
  // In the middle of each host's traffic, and before it starts.
  for (const auto& [host, kind] : busiest) {
    const uint64_t middle = (kind->count + 1) / 2;
    broken.push_back(OnPacket(*kind, middle, "qp_error {}"));
    broken.push_back(OnPacket(*kind, middle, "fatal_error {}"));
    if (const std::string link_down = LinkDownFault(topology, host); !link_down.empty()) {
      if (middle > 1) cut.push_back(OnPacket(*kind, middle, link_down));
      cut.push_back(link_down);
      if (busiest.size() > 1) {
        cut.push_back(
            OnPacket(*kind, middle, fmt::format(R"(partition {{ hosts: ["{}"] }})", host)));
      }
    }
    if (!program_hosts.contains(host)) continue;
    crashed.push_back(OnPacket(*kind, middle, "kill_programs {}"));
    crashed.push_back(OnPacket(*kind, middle, "power_off {}"));
    // To its peers, an endless freeze is much like a loss of power. A pause tests something else.
    crashed.push_back(R"(duration: "1s" )" + OnPacket(*kind, middle, "freeze_programs {}"));
  }
  Faults all = Interleave({lost, cut, refused, broken, crashed});
  for (const std::string& fault : late) {
    if (std::ranges::count(all, fault) == 0) all.push_back(fault);
  }
  return all;
}

bool Candidate::IsAmong(const std::set<std::string>& actions) const {
  return actions.empty() || std::ranges::any_of(actions, [this](const std::string& action) {
           return fault.empty() ? action == kAllocationKind
                                : fault.find(action + " {") != std::string::npos;
         });
}

Faults ProbeFaults(const std::vector<Activity>& probe) {
  Faults faults = EachCommandFails(probe);
  for (std::string& fault : faults) fault.insert(0, "from_power_on: true ");
  return faults;
}

std::vector<Candidate> DriverFaults(const std::vector<Activity>& activity, uint32_t allocations) {
  std::vector<std::vector<Candidate>> lists(3);
  for (const std::string& fault : EachCommandFails(activity)) lists[0].push_back({.fault = fault});
  for (uint32_t nth = 1; nth <= allocations; ++nth) lists[1].push_back({.allocation = nth});
  for (const std::string& fault : EachInterruptIsLost(activity))
    lists[2].push_back({.fault = fault});
  return Interleave(lists);
}

std::vector<Faults> Combinations(const Faults& pool, size_t count, uint64_t seed) {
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
