// Signals, and the ends of threads and processes. Linux does these in its own time, so the
// scheduler waits until each has taken effect before it lets another thread look.
#include <algorithm>
#include <thread>
#include <utility>

#include "hostif/process/scheduler/debugger.h"
#include "hostif/process/scheduler/scheduler.h"
#include "hostif/process/syscalls/procfs.h"

namespace weft::process::scheduler {
namespace {

// A process in uninterruptible sleep can take any time to end.
constexpr int kPatienceMilliseconds = 5000;

bool HasEnded(const Process& process, int milliseconds = 0) {
  return process.real != 0 &&
         (!process.pidfd.valid() || os::IsReady(process.pidfd.get(), POLLIN, milliseconds));
}

bool IsBeingKilled(const Process& process) {
  return (ProcField(process.real, "status", "ShdPnd", 16).value_or(0) >> (SIGKILL - 1) & 1) != 0;
}

// Linux signals the parent while it holds the lock of its list of tasks, which this call takes too.
void AwaitSignalToParent() { kill(0, 0); }

}  // namespace

bool Scheduler::Signal(const Command& command, int signal) {
  for (const auto& [id, process] : threads_.processes()) {
    if (process.command.get() != &command || !process.leads || process.real == 0) continue;
    const pid_t group = -process.real;
    kill(group, signal);
    NoteSignal(group, signal);
    return true;
  }
  return false;
}

void Scheduler::SendSignal(pid_t id, pid_t thread, const siginfo_t& details) {
  const auto process = threads_.processes().find(id);
  if (process == threads_.processes().end()) return;
  const pid_t real = process->second.real;
  if (thread != 0) {
    syscall(SYS_rt_tgsigqueueinfo, real, threads_.RealId(thread), details.si_signo, &details);
  } else {
    syscall(SYS_rt_sigqueueinfo, real, details.si_signo, &details);
  }
  NoteSignal(process->second, details.si_signo);
}

void Scheduler::NoteSignal(pid_t target, int signal) {
  std::vector<pid_t> reached;
  if (const Process* process = target > 0 ? threads_.FindProcess(target) : nullptr)
    reached.push_back(process->id);
  for (const auto& [id, process] : threads_.processes()) {
    if (target < 0 && process.real != 0 && (target == -1 || getpgid(process.real) == -target))
      reached.push_back(id);
  }
  for (const pid_t id : reached) {
    const auto process = threads_.processes().find(id);
    // It is not known whom -1 has reached.
    if (process != threads_.processes().end())
      NoteSignal(process->second, target == -1 && signal == SIGSTOP ? 0 : signal);
  }
}

void Scheduler::NoteSignal(Process& process, int signal) {
  if (signal == SIGKILL && HasEnded(process, IsBeingKilled(process) ? kPatienceMilliseconds : 0))
    return EndProcess(process);
  if (signal == SIGSTOP && ProcField(process.real, "status", "TracerPid") == 0) {
    const auto end = WallClock::now() + std::chrono::milliseconds(kPatienceMilliseconds);
    while (StateOf(process.real) == 'R' && WallClock::now() < end) std::this_thread::yield();
    process.stopped = true;
    if (running_ != nullptr && &running_->process == &process)
      EndTurn(*running_, Thread::State::kUnscheduled);
  }
  if (signal == SIGSTOP || signal == SIGCONT) PollFiles(process.command->host, kUsedSharedFiles);
  if (signal == SIGCONT && std::exchange(process.stopped, false)) {
    for (Thread* thread : process.threads) Enqueue(*thread);
  }
  WakeForSignal(process);
}

bool Scheduler::Freeze(uint32_t host, bool frozen) {
  for (Thread* thread : hosts_[host].threads) {
    thread->process.frozen = frozen;
    Enqueue(*thread);
  }
  simulation_.Interrupt();
  return std::ranges::count(unscheduled_commands_, host, &Command::host) == 0;
}

void Scheduler::NoteKilled(uint32_t host) {
  for (const Thread* thread : std::vector(hosts_[host].threads)) {
    if (thread->real == 0) EndProcess(thread->process);
  }
  CollectEnded(host);
  simulation_.Interrupt();
}

bool Scheduler::CollectEnded(std::optional<uint32_t> host) {
  std::vector<pid_t> ended;
  for (const auto& [id, process] : threads_.processes()) {
    if (host.value_or(process.command->host) == process.command->host && HasEnded(process))
      ended.push_back(id);
  }
  for (const pid_t id : ended) {
    const auto process = threads_.processes().find(id);
    if (process != threads_.processes().end()) EndProcess(process->second);
  }
  return !ended.empty();
}

// It has told those who wait for it, and uses no memory of the program's from here on.
void Scheduler::EndThread(Thread& thread) {
  if (thread.process.threads.size() == 1) {
    thread.process.ended_by = &thread;
    thread.slot.phase = Phase::kRunning;
    return;
  }
  events_.Add(hosts_[thread.host()].hooks.name, "thread {} ends, output digest {:x}", thread.id,
              thread.slot.output_digest);
  thread.slot.effects |= kProgress;
  EndTurn(thread, Thread::State::kNew);
  ApplyEffects(thread);
  RemoveThread(thread);
}

void Scheduler::RemoveThread(Thread& thread) {
  if (running_ == &thread) running_ = nullptr;
  // A supervisor forgets a call only when it is answered.
  if (thread.answer) std::exchange(thread.answer, nullptr)();
  std::erase(ready_, &thread);
  idle_looks_.erase({thread.wait.until, thread.id});
  std::erase(hosts_[thread.host()].threads, &thread);
  threads_.Remove(thread);
}

void Scheduler::EndProcess(Process& process) {
  if (debugger_ != nullptr) debugger_->AwaitRelease(process.real);
  AwaitSignalToParent();
  const std::shared_ptr<Command> command = process.command;
  if (running_ != nullptr && &running_->process == &process) CatchUp(*running_);
  Host& host = hosts_[command->host];
  for (Thread* thread : std::vector(process.threads)) {
    events_.Add(host.hooks.name, "thread {} ends with its process, output digest {:x}", thread->id,
                thread->slot.output_digest);
    RemoveThread(*thread);
  }
  if (process.leads) unreported_exits_.push_back(command);
  images_ended_.Emit(process.id, true);
  static_programs_.erase(process.real);
  threads_.Remove(process);

  // Its parent has a signal now, and so may its children.
  for (const auto& [id, other] : threads_.processes()) {
    if (other.command == command) WakeForSignal(other);
  }
  WakeAll(host, kMemory);
  PollFiles(command->host, kUsedFiles | kUsedSharedFiles | kClosedSockets);
}

void Scheduler::AwaitReportedExits() {
  for (const std::shared_ptr<Command>& command : std::exchange(unreported_exits_, {})) {
    while (!command->ended && os::IsReady(command->socket->get(), POLLIN, kPatienceMilliseconds)) {
      const bool gone = os::IsReady(command->socket->get(), POLLRDHUP);
      command->receive();
      if (gone) break;
    }
    PollFiles(command->host, kUsedSharedFiles);
  }
}

}  // namespace weft::process::scheduler
