// Runs gdb on one process of the fabric. Time stands still whenever that holds up the running
// thread.
#pragma once

#include <sys/types.h>

#include <functional>
#include <string>

#include "hostif/process/scheduler/options.h"
#include "model/core/findings.h"

namespace weft::process::scheduler {

class Debugger {
 public:
  Debugger(Findings& findings, Debugging wanted, std::function<void(const std::string&)> say);
  Debugger(const Debugger&) = delete;
  // Waits until the user leaves gdb.
  ~Debugger();

  // For each program, before it has run. If that is the one, this returns when gdb has it.
  void Offer(const std::string& host, const std::string& program, pid_t process);
  bool running() const;
  // A process that has ended is shown to its parent only when gdb has seen that.
  void AwaitRelease(pid_t process) const;

 private:
  bool Attached() const;
  void StopAt(const Finding& finding);

  Debugging wanted_;
  std::function<void(const std::string&)> say_;
  Subscription new_findings_;
  pid_t gdb_ = -1;
  pid_t process_ = 0;
};

}  // namespace weft::process::scheduler
