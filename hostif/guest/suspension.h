// Suspends a guest, and wakes it.
//
// It sleeps as Linux does in s2idle. S3 would not do: on waking from that, QEMU loads an ELF kernel
// again, over the running one. QEMU's RTC cannot end s2idle, so a break on the console does.
#pragma once

#include <cstdint>

#include "hostif/guest/agent_link.h"
#include "hostif/guest/kernel_log.h"
#include "hostif/guest/monitor.h"

namespace weft::guest {

// For one boot.
class Suspension {
 public:
  Suspension(AgentLink& agent, Monitor& monitor) : agent_(agent), monitor_(monitor) {}

  void Set(bool asleep);
  // Call it now and then. A guest that is still falling asleep misses a break, so it is repeated.
  void Poll(const KernelLog& log);

 private:
  void ReadLog(const KernelLog& log);
  Task<Done> CheckAlarm();

  AgentLink& agent_;
  Monitor& monitor_;
  int64_t read_bytes_ = 0;  // Of this boot's log.
  bool suspended_ = false;
  bool asked_to_sleep_ = false;
  bool due_to_wake_ = false;
};

}  // namespace weft::guest
