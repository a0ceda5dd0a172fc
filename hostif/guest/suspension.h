// Suspends a guest to RAM, and wakes it.
#pragma once

#include <string>
#include <utility>

#include "hostif/guest/agent_link.h"
#include "hostif/guest/monitor.h"

namespace weft::guest {

// For one boot. A guest that suspends itself is left to its own alarm.
class Suspension {
 public:
  Suspension(AgentLink& agent, Monitor& monitor)
      : agent_(agent),
        monitor_(monitor),
        events_(monitor.events().Subscribe([this](const std::string& name, const auto& /*data*/) {
          if (name == "SUSPEND" && state_ == State::kFallingAsleep) state_ = State::kAsleep;
          if (name == "WAKEUP" && state_ == State::kAsleep) state_ = State::kAwake;
          if (name == "SUSPEND") Set(wanted_);
        })) {}

  // QEMU can wake only a guest that has finished falling asleep.
  void Set(bool asleep) {
    wanted_ = asleep;
    if (asleep && state_ == State::kAwake) {
      state_ = State::kFallingAsleep;
      agent_.Send({.verb = Verb::kSuspend});
    } else if (!asleep && state_ == State::kAsleep) {
      state_ = State::kAwake;
      monitor_.Send("system_wakeup");
    }
  }

 private:
  enum class State : uint8_t { kAwake, kFallingAsleep, kAsleep };

  AgentLink& agent_;
  Monitor& monitor_;
  Subscription events_;
  State state_ = State::kAwake;
  bool wanted_ = false;
};

}  // namespace weft::guest
