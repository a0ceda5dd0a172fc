// A host that runs real programs, as the runner sees it: a QEMU guest or a process host.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace weft::net {
struct IpAddress;
}  // namespace weft::net

namespace weft::os {

// The statuses that a shell gives.
inline constexpr int kStatusCannotExecute = 126;
inline constexpr int kStatusNotFound = 127;
constexpr int StatusOfSignal(int signal) { return 128 + signal; }

struct Command {
  // Reach the program unchanged. The first is looked up in the PATH of `environment`.
  std::vector<std::string> arguments;
  // All of it, as NAME=VALUE. See CurrentEnvironment().
  std::vector<std::string> environment;
  // Empty for the simulator's own.
  std::string directory;
  // Standard input, output and error, or -1 for /dev/null. They are duplicated, so the caller may
  // close them at once. An OutputPipe turns a descriptor into a callback.
  int input = -1;
  int output = -1;
  int error = -1;
};

// Every callback on this page is optional and is called from the io_context, never from within a
// call to the machine or the program. It may destroy the Program, but not the Machine.
struct ProgramEvents {
  // Once, when the program has begun to listen, with TCP or rdma_cm. Watching costs time, so set
  // this only if someone waits.
  std::function<void()> on_listening;
  // Once, after all its output was written. A program that could not start says why on its standard
  // error and has status 126 or 127. One whose machine died has the status of SIGKILL.
  std::function<void(int status)> on_exit;
};

// Destroying it kills the program if it still runs, and ends its callbacks. Daemons that it left
// live until the machine stops. Destroy it before its machine.
class Program {
 public:
  virtual ~Program() = default;

  // To the program's process group.
  virtual void Signal(int signal) = 0;
  // Whether it has opened an RDMA device so far.
  virtual bool opened_device() const = 0;
};

struct MachineEvents {
  // Once: drivers are loaded, addresses are set, and Run() may be called.
  std::function<void()> on_ready;
  // Something that the user should read, as a sentence about this host.
  std::function<void(const std::string& text)> on_notice;
  // At most once, before or after on_ready, and not for Stop(). Its devices have been reset, and
  // the exits of its programs follow.
  std::function<void(const std::string& reason)> on_died;
  // A program has asked for a raw packet QP, whose frames look like those of sockets.
  std::function<void()> on_raw_qp;
  // A program has opened an RDMA device.
  std::function<void()> on_device_opened;
  // A program has read a clock before and after some of its traffic.
  std::function<void()> on_timed_traffic;
};

// Made, like its devices, before simulated time first moves. It makes progress only while both the
// io_context and the simulation run.
class Machine {
 public:
  virtual ~Machine() = default;

  virtual void Start(MachineEvents events) = 0;
  virtual std::unique_ptr<Program> Run(const Command& command, ProgramEvents events) = 0;
  // Looks for work that announces itself through no descriptor, such as doorbells in memory. True
  // if the host has used its devices since the last call. Safe within a timer of the simulation,
  // and calls none of the callbacks above.
  virtual bool Poll() = 0;
  // SIGKILL for every process, daemons too. The exits of programs follow.
  virtual void KillPrograms() = 0;
  // Stops every process, or lets them go on. The kernel still answers, and later programs run.
  virtual void FreezePrograms(bool frozen) = 0;
  // Suspends a guest to RAM, or wakes it. Programs that are started meanwhile wait.
  virtual void Suspend(bool /*asleep*/) {}
  // Ends every process and forgets all state, and sends nothing. The exits of programs follow, with
  // the status of SIGKILL. Start() switches the host on again, with its devices in their slots.
  virtual void PowerOff() = 0;
  // Ends every process and removes every file before it returns. No callback follows. Destruction
  // does the same.
  virtual void Stop() = 0;
};

}  // namespace weft::os
