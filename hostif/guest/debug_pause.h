// While a debugger holds one guest, the others stand still too, so that none of their timers
// expire.
#pragma once

#include <memory>
#include <vector>

namespace weft::guest {

class Monitor;

// Outlives its members. Guests start paused, until the debugger continues its guest.
class DebugPause {
 public:
  bool in_force() const { return in_force_; }

  // `debugged` is set for the guest that the debugger controls. The others follow it. A guest takes
  // part until it drops the result, which it must do before its monitor goes.
  [[nodiscard]] std::shared_ptr<void> Join(Monitor& monitor, bool debugged);

 private:
  void Set(bool in_force);

  bool in_force_ = true;
  std::vector<Monitor*> followers_;
};

}  // namespace weft::guest
