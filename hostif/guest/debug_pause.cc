#include "hostif/guest/debug_pause.h"

#include <string>
#include <utility>

#include "hostif/guest/monitor.h"

namespace weft::guest {

void DebugPause::Set(bool in_force) {
  if (std::exchange(in_force_, in_force) == in_force) return;
  for (Monitor* follower : followers_) follower->Send(in_force ? "stop" : "cont");
}

std::shared_ptr<void> DebugPause::Join(Monitor& monitor, bool debugged) {
  if (!debugged) {
    followers_.push_back(&monitor);
    if (!in_force_) monitor.Send("cont");
    return {&monitor, [this](Monitor* leaving) { std::erase(followers_, leaving); }};
  }
  Set(true);
  Subscription events =
      monitor.events().Subscribe([this](const std::string& name, const Monitor::Json& /*data*/) {
        if (name == "STOP" || name == "RESUME") Set(name == "STOP");
      });
  return {&monitor, [this, events = std::move(events)](Monitor* /*leaving*/) { Set(false); }};
}

}  // namespace weft::guest
