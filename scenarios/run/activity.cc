#include "scenarios/run/activity.h"

namespace weft::scenarios {

void ActivityCounts::Watch(const std::string& host, nic::Adapter& adapter) {
  Host& counts = hosts_.emplace_back(Host{.name = host});
  adapter.transmit_fault().Watch([&counts](const net::Frame& frame) {
    if (frame.is_rdma()) ++counts.packets[frame.transport.opcode.value()];
    return std::nullopt;
  });
  adapter.command_fault().Watch([&counts](std::string_view name) {
    if (!name.empty()) ++counts.commands[std::string(name)];
    return std::nullopt;
  });
}

std::vector<Activity> ActivityCounts::Take() {
  std::vector<Activity> all;
  for (Host& host : hosts_) {
    for (const auto& [name, count] : host.commands) {
      all.push_back({.host = host.name, .command = name, .count = count});
    }
    for (const net::Opcode opcode : net::Opcode::All()) {
      const uint64_t count = host.packets[opcode.value()];
      if (count != 0) all.push_back({.host = host.name, .packet = opcode.name(), .count = count});
    }
    host = {.name = host.name};
  }
  return all;
}

}  // namespace weft::scenarios
