// The programs of one host, each under a supervisor of its own.
#pragma once

#include <sys/types.h>

#include <list>
#include <memory>
#include <string>
#include <vector>

#include "hostif/os/events.h"
#include "hostif/os/machine.h"
#include "hostif/process/scheduler/scheduler.h"
#include "hostif/process/syscalls/syscall.h"

namespace weft::process {

class Programs {
 public:
  struct Handlers {
    std::function<void(std::unique_ptr<Syscall>)> serve;
    // Before a program's own callback.
    std::function<void()> on_exit;
  };
  // Null unless programs read simulated time.
  struct Scheduling {
    scheduler::Scheduler* scheduler;
    uint32_t host;
  };

  // `supervisor` is the executable, and `root` the host's directory.
  Programs(boost::asio::io_context& io, std::string supervisor, std::string root, Handlers handlers,
           Scheduling scheduling);
  ~Programs() { StopAll(); }

  std::unique_ptr<os::Program> Run(os::Command command, os::ProgramEvents events);
  // Returns when every process has ended.
  void StopAll();
  // These reach daemons too, and have taken effect when they return. Exits are reported later.
  void KillAll();
  void FreezeAll(bool frozen);
  std::vector<pid_t> ListProcesses() const;
  bool AllEnded() const;

  // These concern the program from which the process descends, if any.
  void NoteListening(pid_t process);
  void NoteOpenedDevice(pid_t process);
  void Watch(pid_t process, uint64_t address, uint64_t size);

 private:
  class Family;
  class Handle;

  Family* FamilyOf(pid_t process) const;
  // Returns when each has started its program.
  std::vector<pid_t> AwaitSupervisors() const;

  boost::asio::io_context& io_;
  std::string supervisor_;
  std::string root_;
  Handlers handlers_;
  Scheduling scheduling_;
  std::list<std::shared_ptr<Family>> families_;
  bool frozen_ = false;
};

}  // namespace weft::process
