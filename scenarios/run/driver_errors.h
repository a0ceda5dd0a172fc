// Explains a guest's failed program by the errors that drivers logged while it ran.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "scenarios/run/world.h"

namespace weft::scenarios {

class DriverErrors {
 public:
  struct Start {
    uint64_t mark;
    uint64_t findings;
  };

  explicit DriverErrors(World& world) : world_(world) {}

  void Note(uint32_t host, const std::string& message);
  // Call when a program starts. The result is for Explain().
  Start Mark();
  // The program on `host` had opened an RDMA device, and has failed.
  void Explain(uint32_t host, const Start& start) const;

 private:
  // The first after each mark, since later ones tend to follow from it.
  using Errors = std::map<uint64_t, std::string>;

  // How often anything else has been found so far.
  uint64_t OtherFindings() const;

  World& world_;
  uint64_t marks_ = 0;
  std::map<uint32_t, Errors> hosts_;
};

}  // namespace weft::scenarios
