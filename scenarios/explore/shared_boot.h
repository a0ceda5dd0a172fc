// A guest that stays up while one trial of its driver follows another, as long as they do no harm.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "model/core/result.h"
#include "scenarios/control/connection.h"
#include "scenarios/explore/explore.h"
#include "scenarios/explore/trial.h"

namespace weft::scenarios::explore {

class SharedBoot {
 public:
  // `directory` is for its files. `arguments` are the options of `weft run` that describe the
  // hosts.
  SharedBoot(const Exploration& exploration, std::string directory,
             std::vector<std::string> arguments);
  SharedBoot(const SharedBoot&) = delete;
  SharedBoot& operator=(const SharedBoot&) = delete;
  ~SharedBoot() { Stop(); }

  // Boots the guest if it is not up, and gives it the trial's faults. Returns the `weft on` that
  // runs `command` there. `pause` waits a moment, and returns false to give up.
  ErrorOr<pid_t> Start(const Trial& trial, const std::vector<std::string>& command,
                       const std::function<bool()>& pause);
  bool IsBooting() const;
  // `status` is that of the `weft on`, or none if that had to be killed.
  void Judge(std::optional<int> status, Trial& trial);

 private:
  pid_t Spawn(std::vector<std::string> arguments) const;
  ErrorOr<Done> Boot(const std::function<bool()>& pause);
  // What `weft ctl` would print. Nothing if it would fail.
  std::optional<std::string> Ask(const control::Words& words) const;
  void Stop();

  const Exploration& exploration_;
  std::string directory_;
  std::vector<std::string> arguments_;
  std::string fabric_;
  pid_t server_ = -1;
  // The fabric's findings before this trial.
  std::set<std::string> known_;
};

// Adds to the report the last `faults` faults in the text of `weft ctl status`, and those of its
// findings that are not `known`, which then are.
void ReadStatus(std::string_view status, int faults, std::set<std::string>& known,
                schema::Report& report);

}  // namespace weft::scenarios::explore
