// What is at the edge of a network beside hosts with one RDMA device: further cards, plain cards
// and TAPs.
#include <fmt/core.h>
#include <net/if.h>

#include <algorithm>
#include <array>

#include "scenarios/input/nearest.h"
#include "scenarios/plan/draft.h"

namespace weft::scenarios {
namespace {

constexpr size_t kMostFurtherCards = 15;

constexpr uint16_t kLastVlan = 4094;

size_t AddPort(Plan& plan, const Block& block, HostPlan port) {
  plan.topology.hosts.push_back({ReadName(block)});
  plan.hosts.push_back(std::move(port));
  return plan.hosts.size() - 1;
}

}  // namespace

std::map<size_t, Block> ReadCardsAndTaps(Draft& draft,
                                         const std::vector<std::pair<size_t, Block>>& hosts) {
  Plan& plan = draft.plan;
  std::map<size_t, Block> blocks;
  const auto full = [&plan] { return plan.topology.hosts.size() > fabric::kMostHosts; };
  for (const auto& [host, host_block] : hosts) {
    host_block.Take("vlan", plan.hosts[host].vlan, uint16_t{1}, kLastVlan);
    if (plan.hosts[host].vlan && plan.hosts[host].device != DeviceKind::kRoce) {
      host_block.Refuse("vlan", "only a host with a RoCE card can be put on a VLAN");
    }
    for (const Block& block : host_block.Entries("card")) {
      if (full()) break;
      if (plan.hosts[host].device != DeviceKind::kRoce) {
        block.Refuse("", "only a host with a RoCE card can have further ones");
        break;
      }
      if (plan.hosts[host].cards.size() == kMostFurtherCards) {
        block.Refuse("", fmt::format("the limit is {} further cards", kMostFurtherCards));
        break;
      }
      HostPlan card{.card_of = host, .vlan = plan.hosts[host].vlan};
      ReadRoce(block.Inner("roce"), card.roce);
      const size_t index = AddPort(plan, block, std::move(card));
      plan.hosts[host].cards.push_back(index);
      blocks.emplace(index, block);
    }
  }
  for (const Block& block : draft.scenario.Entries("tap")) {
    if (full()) break;
    HostPlan tap{.tap = true, .device = DeviceKind::kEthernet};
    block.Take("mtu", tap.ethernet.mtu, fabric::kSmallestMtu, fabric::kLargestMtu);
    blocks.emplace(AddPort(plan, block, std::move(tap)), block);
    if (plan.topology.hosts.back().name.size() >= IFNAMSIZ) {
      block.Refuse("name",
                   fmt::format("an interface's name has at most {} characters", IFNAMSIZ - 1));
    }
  }
  return blocks;
}

void ReserveStations(Draft& draft) {
  for (size_t node = 0; node < draft.plan.hosts.size(); ++node) {
    const HostPlan& wanted = draft.plan.hosts[node];
    if (wanted.card_of || wanted.tap) draft.kinds[node] = HostKind::kPort;
  }
  for (const Block& block : draft.scenario.Entries("host")) {
    const uint32_t host = draft.HostOf(block);
    const bool plain = draft.plan.hosts[host].device == DeviceKind::kEthernet;
    if (!plain && draft.plan.hosts[host].cards.empty() && !draft.plan.hosts[host].vlan) continue;
    if (draft.kinds[host] == HostKind::kSimulated) {
      block.Refuse("kind", "a simulated host has one RDMA device, and no VLAN");
    }
    draft.kinds[host] = HostKind::kPrograms;
  }
}

void CheckPlainCards(const Draft& draft) {
  if (draft.plan.machines == MachineKind::kGuests) return;
  for (const Block& block : draft.scenario.Entries("host")) {
    if (draft.plan.hosts[draft.HostOf(block)].device != DeviceKind::kEthernet) continue;
    block.Refuse("ethernet", "only a guest can drive a plain card: use --vm");
  }
}

}  // namespace weft::scenarios
