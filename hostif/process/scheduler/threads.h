// What the scheduler knows of commands, processes and threads, and the ids that programs see.
#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "hostif/os/descriptor.h"
#include "hostif/process/scheduler/delays.h"
#include "hostif/process/scheduler/shared_clock_page.h"
#include "model/core/timer.h"

namespace weft::process::scheduler {

// A program and all that it starts, under one supervisor.
struct Command {
  uint32_t host = 0;
  pid_t supervisor = -1;
  std::shared_ptr<const os::Descriptor> socket;
  // Serves what the supervisor has sent.
  std::function<void()> receive;
  // Its exit has been reported.
  bool ended = false;
  // Some of its threads may run at any time.
  bool unscheduled = false;
};

struct Thread;

struct Process {
  bool runnable() const { return !stopped && !frozen; }

  pid_t id;
  // Zero until it has first called.
  pid_t real = 0;
  std::shared_ptr<Command> command;
  // The command ends with it.
  bool leads = false;
  // Processes that share their memory have the same number.
  uint64_t address_space;
  // Readable once it has ended.
  os::Descriptor pidfd;
  std::vector<Thread*> threads;
  // It has loaded the preload since its last exec.
  bool joined = false;
  bool stopped = false;
  bool frozen = false;
  // Only the thread that is ending it may yet run.
  Thread* ended_by = nullptr;
  // It is the debugger of another, and so takes no turns.
  bool tracer = false;
  // How long its threads have polled or spun.
  Picos spun = 0;
};

struct Thread {
  enum class State : uint8_t {
    kNew,
    kReady,
    kRunning,
    kWaiting,
    kInCall,       // The simulator has yet to answer its system call.
    kUnscheduled,  // It runs, or sleeps in Linux, while others take turns.
  };

  Thread(Process& process, pid_t id, ThreadSlot& slot, Random delays)
      : process(process), id(id), slot(slot), delays{delays} {}

  uint32_t host() const { return process.command->host; }

  Process& process;
  pid_t id;
  pid_t real = 0;
  ThreadSlot& slot;
  DelayStream delays;
  State state = State::kNew;
  bool queued = false;

  // Copies, since the program can change the slot.
  Wait wait;
  Picos time = 0;
  // Its place in the queue of its futex.
  uint64_t ticket = 0;
  // Set once something other than its deadline has ended the wait.
  std::optional<WakeReason> woken;
  std::optional<Timer> deadline;
  // For what its last turn may have done to the card and to other threads.
  std::optional<Timer> effects_timer;
  uint8_t effects = 0;

  // The system call that the simulator has, and what sends the answer once that is known.
  uint64_t call = 0;
  std::function<void()> answer;
  // It was last resumed only to look for input from outside.
  bool looking = false;
  bool preempted = false;
};

class ThreadTable {
 public:
  ThreadTable(SharedClockPage& page, const Simulation& simulation);

  Process& AddProcess(std::shared_ptr<Command> command);
  // The first thread has its process's id. Null if there is no slot left.
  Thread* AddThread(Process& process);
  // Gives an id to a process that the scheduler does not run.
  void Alias(pid_t real) { Bind(next_id_++, real); }
  void SetRealId(Thread& thread, pid_t real);
  // For the thread that is left after an exec.
  void MakeFirst(Thread& thread);
  void Remove(Thread& thread);
  // It has no thread left.
  void Remove(Process& process);

  Thread* FindThread(pid_t real) const;
  Process* FindProcess(pid_t real) const;
  Thread* InSlot(uint64_t index) const {
    return index < slots_.size() ? slots_[index].get() : nullptr;
  }
  uint32_t slots_used() const { return slots_.size(); }
  uint32_t IndexOf(const Thread& thread) const { return &thread.slot - page_.slots; }
  // By their ids, which is the order of their making.
  std::map<pid_t, Process>& processes() { return processes_; }
  const std::map<pid_t, Process>& processes() const { return processes_; }

  // Ids stay known after their threads have ended. These return an unknown one as it is.
  pid_t RealId(pid_t id) const;
  pid_t VirtualId(pid_t real) const;

  uint64_t NewAddressSpace() { return ++address_spaces_; }

 private:
  void Bind(pid_t id, pid_t real);

  SharedClockPage& page_;
  const Simulation& simulation_;
  pid_t next_id_;
  uint64_t address_spaces_ = 0;
  std::map<pid_t, Process> processes_;
  std::vector<std::unique_ptr<Thread>> slots_;
  std::map<pid_t, Thread*> threads_;
  std::map<pid_t, pid_t> real_ids_;
  std::map<pid_t, pid_t> virtual_ids_;
};

}  // namespace weft::process::scheduler
