// The answers of `weft ctl` that only look at a fabric, for people and as JSON.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "scenarios/run/machines.h"

namespace weft::scenarios {

class Inspection {
 public:
  Inspection(World& world, Machines& machines, bool json)
      : world_(world), machines_(machines), json_(json) {}

  // `ready_for` is none while the hosts start.
  std::string Status(const std::string& fabric, std::optional<Time> ready_for) const;
  std::string Waits() const;
  // Nothing if no counter's name has one of the prefixes. With none, all count.
  std::optional<std::string> Counters(std::span<const std::string> prefixes) const;

 private:
  std::string KindOf(uint32_t host) const;
  std::string DeviceOf(uint32_t host) const;
  std::string StatusText(const std::string& fabric, std::optional<Time> ready_for) const;
  std::string StatusJson(const std::string& fabric, std::optional<Time> ready_for) const;

  World& world_;
  Machines& machines_;
  bool json_;
};

}  // namespace weft::scenarios
