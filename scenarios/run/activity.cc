#include "scenarios/run/activity.h"

#include "model/core/ranks.h"

namespace weft::scenarios {

void ActivityCounts::Watch(Simulation& simulation, uint32_t node, const std::string& host,
                           nic::Adapter& adapter) {
  Host& counts = hosts_.emplace_back(Host{.node = node, .name = host});
  subscriptions_.push_back(
      adapter.port().departures().Subscribe([&counts](const net::Frame& frame) {
        if (frame.is_rdma()) ++counts.packets[frame.transport.opcode.value()];
      }));
  subscriptions_.push_back(simulation.events<nic::CommandSubmitted>().Subscribe(
      [&counts, &adapter](const nic::CommandSubmitted& command) {
        if (command.device == adapter.name() && !command.name.empty())
          ++counts.commands[std::string(command.name)];
      }));
}

void ActivityCounts::WatchInterrupts(uint32_t node, const std::string& host,
                                     const std::vector<pci::Function*>& functions) {
  Host& counts = hosts_.emplace_back(Host{.node = node, .name = host});
  for (pci::Function* function : functions) {
    hooks_.push_back(function->lost_interrupt_fault().Add([&counts](uint32_t vector) {
      ++counts.interrupts[vector];
      return std::optional<Hit>();
    }));
  }
}

std::vector<Activity> ActivityCounts::Take(Ranks& ranks) {
  std::map<uint32_t, std::vector<Activity>> by_node;
  for (Host& host : hosts_) {
    std::vector<Activity>& all = by_node[host.node];
    for (const auto& [name, count] : host.commands) {
      all.push_back({.host = host.name, .command = name, .count = count});
    }
    for (const net::Opcode opcode : net::Opcode::All()) {
      const uint64_t count = host.packets[opcode.value()];
      if (count != 0) all.push_back({.host = host.name, .packet = opcode.name(), .count = count});
    }
    for (const auto& [vector, count] : host.interrupts)
      all.push_back({.host = host.name, .count = count, .vector = vector});
    host = {.node = host.node, .name = host.name};
  }
  for (auto& part : ranks.Gather(by_node)) by_node.merge(part);
  std::vector<Activity> all;
  for (const auto& [node, own] : by_node) all.insert(all.end(), own.begin(), own.end());
  return all;
}

}  // namespace weft::scenarios
