// What faults can do to the hosts that run programs. The runner implements it.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace weft::faults {

// A host is named by any of its nodes.
class Hosts {
 public:
  // A lasting fault. Those of one host nest.
  struct Cause {
    std::string_view fault;
    bool endless;  // It has no `duration`.
    // It freezes a guest's programs by suspending the whole machine.
    bool suspends = false;

    bool operator==(const Cause&) const = default;
  };

  virtual ~Hosts() = default;

  // All of the host's. None unless it is a process host or a guest, which the rest require.
  virtual std::vector<uint32_t> NodesOf(uint32_t node) const = 0;
  // False if it has run no program since it started.
  virtual bool KillPrograms(uint32_t node, std::string_view fault) = 0;
  virtual void Freeze(uint32_t node, const Cause& cause) = 0;
  virtual void Thaw(uint32_t node, const Cause& cause) = 0;
  // The caller takes its devices out and cuts its links in the same instant.
  virtual void PowerOff(uint32_t node, const Cause& cause) = 0;
  virtual void PowerOn(uint32_t node, const Cause& cause) = 0;

  // The fault that keeps its programs frozen, or else empty. Takes any node.
  virtual std::string_view FrozenBy(uint32_t node) const = 0;
};

}  // namespace weft::faults
