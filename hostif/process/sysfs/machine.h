// The parts of a host's files that come from the real machine.
#pragma once

#include <span>
#include <string>

#include "hostif/os/settings.h"
#include "model/core/random.h"

namespace weft::process::sysfs {

// Empty if it cannot be read.
std::string MachineFile(const std::string& path);

// As "0-3,8" and as "10f".
struct Processors {
  std::string list;
  std::string mask;
};
// Those that are online.
Processors MachineProcessors();
Processors ProcessorRange(uint32_t first, uint32_t last, uint32_t possible);

std::string NewUuid(Random& random);

// The fabric's hosts, and then the lines of `machines` without the names of those hosts.
std::string HostsFile(std::span<const os::KnownHost> hosts, const std::string& machines);

}  // namespace weft::process::sysfs
