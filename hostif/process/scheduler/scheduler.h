// Runs the threads of a fabric's programs one at a time, while simulated time stands still.
//
// A thread keeps its turn until it waits: for a time, for a write to its memory, for a futex, for a
// file, or for the simulator's answer to a call. Nothing here depends on how long a turn takes, so
// a run repeats. Where that cannot hold, the run gets the finding `not-reproducible`.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <deque>
#include <list>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "hostif/process/memory/program_memory.h"
#include "hostif/process/scheduler/delays.h"
#include "hostif/process/scheduler/event_log.h"
#include "hostif/process/scheduler/options.h"
#include "hostif/process/scheduler/threads.h"
#include "hostif/process/stacks/stacks.h"
#include "hostif/process/stacks/threads.h"
#include "hostif/traffic/flows/host_costs.h"
#include "model/core/result.h"

namespace weft::process::scheduler {

class Debugger;

struct HostHooks {
  std::string name;
  traffic::HostCosts costs;
  uint32_t processors;
  ProgramMemory* memory;
  // True if a doorbell had been rung. Unless it looks thoroughly, one may hide another.
  std::function<bool(bool thoroughly)> poll_doorbells;
  // Takes what programs have written to the host's files, and releases what they have closed.
  std::function<void(bool sockets_closed)> poll_files;
};

class Scheduler {
 public:
  // Makes the shared page in `directory`.
  static ErrorOr<std::unique_ptr<Scheduler>> Create(Simulation& simulation, RemoteMemory& memory,
                                                    Stacks& stacks, const std::string& directory,
                                                    Options options);
  ~Scheduler();

  // For the hosts, which are numbered in the order in which they are added.

  void AddHost(HostHooks hooks);
  const std::string& fabric_directory() const { return options_.fabric_directory; }
  const std::string& page_path() const { return page_path_; }
  std::chrono::nanoseconds TimeOfDay() const;
  // Its program waits at its first system call until it has a turn.
  void Start(const std::shared_ptr<Command>& command);
  // `serve` gets the call unless it is the scheduler's own. Its answer waits for the thread's turn.
  void Serve(const std::shared_ptr<Command>& command, std::unique_ptr<Syscall> syscall,
             const std::function<void(std::unique_ptr<Syscall>)>& serve);
  // A device has written to the host's memory, or one of the host's files may have become ready.
  void NotifyWrite(uint32_t host);
  void NotifyEvent(uint32_t host);
  // False if the command's program has not begun.
  bool Signal(const Command& command, int signal);
  // Of a process or, unless that is zero, of one of its threads. The ids are virtual.
  void SendSignal(pid_t process, pid_t thread, const siginfo_t& details);
  // After the host's processes have been killed.
  void NoteKilled(uint32_t host);
  // False if the host has processes that the scheduler cannot hold.
  bool Freeze(uint32_t host, bool frozen);
  // `real` is a thread, or zero.
  void NoteUnrepeatable(uint32_t host, Unrepeatable why, pid_t real = 0);

  // These take real ids. The process is null unless it is on the virtual clock.
  const Process* FindProcess(pid_t real) const;
  bool IsInside(pid_t real) const { return threads_.FindProcess(real) != nullptr; }
  pid_t RealId(pid_t id) const { return threads_.RealId(id); }
  // How long the process's threads have polled or spun.
  Picos TimeSpun(pid_t real) const;
  // A parked thread sleeps in a call of the preload's. This puts the program's own in its place.
  // True if the thread polls a CQ.
  bool Describe(process::Thread& thread) const;
  // Has the virtual id of each process that ends or calls exec, and whether it has ended.
  TraceSource<pid_t, bool>& images_ended() { return images_ended_; }

  // For the clock.

  enum class Turn : uint8_t {
    kNone,     // No thread is ready.
    kOver,     //
    kGoingOn,  // It is long, or needs the event loop. Call again.
  };
  Turn RunTurn();
  // Returns when the commands that have ended have been told so.
  void AwaitReportedExits();
  // Whether the event loop may have something new to do.
  bool TakeFileActivity() { return std::exchange(file_activity_, false); }
  // When the first thread that only spins is to look again. Time need not hurry there.
  std::optional<Time> NextIdleLook() const;
  // Whether something outside the fabric may wake a thread, or some thread takes no turns.
  bool HearsOutside() const;
  bool has_unscheduled() const { return !unscheduled_commands_.empty(); }
  // Lets threads look for input from outside. This changes nothing unless they find some, for which
  // it is then `wall_time`. No thread may be ready. Only a full look finds signals.
  void LookOutside(const Time& wall_time, bool fully);

  // For the run.

  // Whether gdb has the terminal.
  bool debugged() const;
  EventLog& events() { return events_; }
  // The sum of the seed's delays so far.
  Time delayed_for() const { return Picoseconds(delayed_for_); }

 private:
  using WallClock = std::chrono::steady_clock;

  struct Host {
    HostHooks hooks;
    HostClock& clock;
    DelayStream doorbell_delays;
    DelayStream write_delays;
    std::vector<Thread*> threads = {};
    std::optional<Timer> sweep = {};
    std::optional<Timer> late_doorbells = {};
    uint32_t doorbells_until_delay = 0;
    uint32_t writes_until_delay = 0;
    Picos last_device_event = kNever;
    Subscription accesses = {};
  };

  // What the scheduler has seen of the running thread since that last made a call.
  struct Burst {
    uint64_t calls = 0;
    uint32_t inspections = 0;
    std::chrono::nanoseconds processor_time_at_start{};
    std::chrono::nanoseconds processor_time{};
    std::optional<WallClock::time_point> asleep_since;
  };

  Scheduler(Simulation& simulation, RemoteMemory& memory, Stacks& stacks, std::string page_path,
            os::Mapping mapping, Options options);
  Picos now() const { return simulation_.now().value(); }

  // In scheduler.cc: who runs next.
  Thread* AddThread(Process& process);
  void MakeReady(Thread& thread);
  void Enqueue(Thread& thread);
  Thread* NextReady();
  void Resume(Thread& thread);
  void Release(Thread& thread);
  void PublishTime(const Thread& thread);
  void CatchUp(const Thread& thread);
  void EndTurn(Thread& thread, Thread::State state);
  void ApplyEffects(Thread& thread);
  void PollDoorbells(Host& host, bool one_post);
  void PollFiles(uint32_t host, uint8_t effects, const Thread* user = nullptr);
  void NoteDeviceEvent(Host& host);

  // In waits.cc.
  void BeginWait(Thread& thread);
  void Wake(Thread& thread, Picos when, WakeReason reason = WakeReason::kLook);
  void WakeAll(const Host& host, uint8_t wake_on, const Thread* except = nullptr);
  void WakeForSignal(const Process& process);
  int64_t WakeFutex(const Thread& waker, uint64_t address, int64_t count, uint32_t bitset,
                    bool shared);

  // In requests.cc.
  void ServeRequest(Thread& thread);
  int64_t Answer(Thread& thread, Request request);
  int64_t NewThread(Thread& parent, uint64_t flags);
  void NoteStarted(const Thread& parent, uint64_t index, int64_t real);
  void Load(const std::shared_ptr<Command>& command, Syscall& syscall);
  int64_t Join(const std::shared_ptr<Command>& command, const Syscall& syscall);
  Picos ApplyDelay(Host& host, const std::optional<Delay>& delay, std::string_view what,
                   const Thread* thread = nullptr);
  void ClaimNames(const Thread& thread);
  Backtrace StackOf(const Thread& thread);

  // In lives.cc: signals and ends.
  void NoteSignal(pid_t target, int signal);
  void NoteSignal(Process& process, int signal);
  void EndThread(Thread& thread);
  void RemoveThread(Thread& thread);
  void EndProcess(Process& process);
  bool CollectEnded(std::optional<uint32_t> host = std::nullopt);

  // In turn.cc: the wait for the running thread.
  Turn AwaitTurnsEnd();
  void AwaitRequest(uint32_t requests, WallClock::time_point until);
  void ReceiveCalls();
  bool Inspect(Thread& thread);
  void Probe(Thread& thread);
  void Unschedule(Thread& thread, Unrepeatable why);
  void ServeUnscheduled();
  void FreeTracerOf(const Thread& thread);
  void WakeTracers();
  void AdmitUnscheduled(const std::shared_ptr<Command>& command);

  // In traces.cc.
  Verdict JudgeTrace(Thread& thread, TraceKind kind, uint64_t steps);

  Simulation& simulation_;
  RemoteMemory& memory_;
  Stacks& stacks_;
  std::string page_path_;
  os::Mapping mapping_;
  SharedClockPage& page_;
  Options options_;
  Delays delays_;
  EventLog events_;
  std::deque<Host> hosts_;
  ThreadTable threads_;
  TraceSource<pid_t, bool> images_ended_;

  Thread* running_ = nullptr;
  std::deque<Thread*> ready_;
  // By their deadlines and ids.
  std::map<std::pair<Picos, pid_t>, Thread*> idle_looks_;
  uint64_t tickets_ = 0;
  Picos delayed_for_ = 0;
  bool file_activity_ = false;
  std::vector<std::shared_ptr<Command>> unreported_exits_;

  uint32_t supervisor_requests_ = 0;
  WallClock::time_point turn_began_;
  WallClock::time_point next_inspection_;
  Burst burst_;
  uint32_t waits_without_spinning_ = 0;

  std::vector<std::shared_ptr<Command>> unscheduled_commands_;
  // Real ids. Such a program may be an emulator, whose guest must not load the preload.
  std::set<pid_t> static_programs_;
  bool uses_network_ = false;
  // Held once a program has made a file that another run with this seed would make too.
  os::Descriptor names_lock_;
  std::unique_ptr<Debugger> debugger_;
};

}  // namespace weft::process::scheduler
