// What threads ask of the scheduler, through their slots and through their supervisors.
#include <sched.h>
#include <sys/un.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "hostif/process/finding_kinds.h"
#include "hostif/process/scheduler/debugger.h"
#include "hostif/process/scheduler/scheduler.h"
#include "hostif/process/scheduler/unrepeatable.h"
#include "hostif/process/syscalls/procfs.h"

namespace weft::process::scheduler {
namespace {

using protocol::Call;
using State = Thread::State;

// For another run with the same seed to end.
constexpr std::chrono::seconds kNamesPatience{60};
constexpr std::chrono::milliseconds kNamesPause{10};

}  // namespace

void Scheduler::ServeRequest(Thread& thread) {
  const Request request = thread.slot.request;
  if (request == Request::kWait) return BeginWait(thread);
  if (request == Request::kThreadEnds) return EndThread(thread);
  if (request == Request::kProcessEnds) {
    thread.process.ended_by = &thread;
    thread.slot.phase = Phase::kRunning;
    return;
  }
  // A trace may come at any moment, and must change nothing.
  if (request != Request::kTraced) CatchUp(thread);
  // The answer may end the caller's own process.
  const uint32_t index = threads_.IndexOf(thread);
  const int64_t result = Answer(thread, request);
  if (threads_.InSlot(index) == nullptr) return;
  thread.slot.result = result;
  thread.wait = {};
  &thread == running_ ? Release(thread) : MakeReady(thread);
}

int64_t Scheduler::Answer(Thread& thread, Request request) {
  const auto [first, second, third, fourth] = thread.slot.arguments;
  switch (request) {
    case Request::kWakeFutex:
      return WakeFutex(thread, first, static_cast<int64_t>(second), third, fourth != 0);
    case Request::kRealId:
      return threads_.RealId(static_cast<pid_t>(first));
    case Request::kVirtualId:
      return threads_.VirtualId(static_cast<pid_t>(first));
    case Request::kNewThread:
      return NewThread(thread, first);
    case Request::kStarted:
      NoteStarted(thread, first, static_cast<int64_t>(second));
      return 0;
    case Request::kSignalled:
      NoteSignal(first == 0 ? -getpgid(thread.process.real) : static_cast<pid_t>(first),
                 static_cast<int>(second));
      return 0;
    case Request::kTraced:
      return static_cast<int64_t>(JudgeTrace(thread, static_cast<TraceKind>(first), second));
    case Request::kDelay:
      thread.slot.steps_until_delay = delays_.DrawGap(thread.delays);
      return static_cast<int64_t>(
          ApplyDelay(hosts_[thread.host()], delays_.Draw(thread.delays), "a thread", &thread));
    case Request::kUnrepeatable:
      NoteUnrepeatable(thread.host(), static_cast<Unrepeatable>(first), thread.real);
      if (static_cast<Unrepeatable>(first) == Unrepeatable::kOwnIds)
        AdmitUnscheduled(thread.process.command);
      return 0;
    case Request::kClaimNames:
      ClaimNames(thread);
      return 0;
    default:
      return -EINVAL;
  }
}

int64_t Scheduler::NewThread(Thread& parent, uint64_t flags) {
  Process* process = &parent.process;
  if ((flags & CLONE_THREAD) == 0) {
    process = &threads_.AddProcess(parent.process.command);
    process->joined = true;
    process->tracer = parent.process.tracer;
    if ((flags & CLONE_VM) != 0) process->address_space = parent.process.address_space;
  }
  Thread* child = AddThread(*process);
  if (child == nullptr) {
    if (process->threads.empty()) threads_.Remove(*process);
    return -EAGAIN;
  }
  child->slot.phase = Phase::kAsking;
  child->slot.time = parent.slot.time;
  child->slot.barred_processors = parent.slot.barred_processors;
  return threads_.IndexOf(*child);
}

void Scheduler::NoteStarted(const Thread& parent, uint64_t index, int64_t real) {
  Thread* child = threads_.InSlot(index);
  if (child == nullptr || child->state != State::kNew ||
      child->process.command != parent.process.command) {
    return;
  }
  if (real <= 0) {
    Process& process = child->process;
    RemoveThread(*child);
    if (process.threads.empty()) threads_.Remove(process);
    return;
  }
  threads_.SetRealId(*child, static_cast<pid_t>(real));
  events_.Add(hosts_[parent.host()].hooks.name, "thread {} starts {}", parent.id, child->id);
  MakeReady(*child);
}

void Scheduler::Serve(const std::shared_ptr<Command>& command, std::unique_ptr<Syscall> syscall,
                      const std::function<void(std::unique_ptr<Syscall>)>& serve) {
  const protocol::Request request = syscall->request();
  if (request.call == Call::kLoading) return Load(command, *syscall);
  if (request.call == Call::kJoin) return syscall->Return(Join(command, *syscall));
  Thread* thread = threads_.FindThread(request.thread);
  if (thread == nullptr || thread != running_ || request.id == 0) return serve(std::move(syscall));

  CatchUp(*thread);
  events_.Add(hosts_[thread->host()].hooks.name, "thread {} is in system call {}", thread->id,
              thread->slot.call_number);
  thread->call = request.id;
  thread->slot.effects |= kUsedFiles;
  syscall->DeliverBy([this, request](std::function<void()> send) {
    Thread* caller = threads_.FindThread(request.thread);
    if (caller == nullptr || caller->call != request.id) return send();
    caller->answer = std::move(send);
    if (caller->state == State::kInCall) MakeReady(*caller);
  });
  serve(std::move(syscall));
  if (thread != running_) return;
  // A crash is answered at once, while the thread is being traced.
  if (request.call == Call::kCrashing && !thread->answer) return;
  if (thread->answer) return Release(*thread);
  thread->slot.effects |= kProgress;
  thread->wait = {};
  EndTurn(*thread, State::kInCall);
}

// A thread is about to call exec.
void Scheduler::Load(const std::shared_ptr<Command>& command, Syscall& syscall) {
  const protocol::Request& request = syscall.request();
  if (running_ != nullptr && running_->real == 0 && running_->process.command == command)
    threads_.SetRealId(*running_, request.thread);
  const auto load = static_cast<protocol::Load>(request.size);
  Thread* thread = threads_.FindThread(request.thread);
  if (load == protocol::Load::kAtRandom)
    NoteUnrepeatable(command->host, Unrepeatable::kRandomLayout);
  static_programs_.erase(request.process);
  if (load == protocol::Load::kWithoutPreload) static_programs_.insert(request.process);
  if (load == protocol::Load::kWithoutPreload && thread != nullptr) {
    thread->process.joined = false;
    Unschedule(*thread, Unrepeatable::kNoPreload);
  }
  syscall.Return(0);
}

// The preload of a new program has been loaded. Its process may be unknown, if its parent takes no
// turns.
int64_t Scheduler::Join(const std::shared_ptr<Command>& command, const Syscall& syscall) {
  if (!SharesNamespace(syscall.pid(), "pid") || static_programs_.contains(syscall.pid()))
    return -EPERM;
  Process* process = threads_.FindProcess(syscall.pid());
  if (process == nullptr) {
    process = &threads_.AddProcess(command);
    Thread* first = AddThread(*process);
    if (first == nullptr) return threads_.Remove(*process), -EAGAIN;
    threads_.SetRealId(*first, syscall.pid());
    Unschedule(*first, Unrepeatable::kNoPreload);
  }
  Thread& thread =
      running_ != nullptr && &running_->process == process ? *running_ : *process->threads.front();
  for (Thread* other : std::vector(process->threads)) {
    if (other != &thread) RemoveThread(*other);
  }
  threads_.MakeFirst(thread);
  process->joined = true;
  process->address_space = threads_.NewAddressSpace();
  if (process->tracer) process->tracer = ProcField(syscall.pid(), "status", "TracerPid") == 0;
  images_ended_.Emit(process->id, false);
  thread.slot.random_seed = Mix(thread.slot.random_seed + 1);
  thread.slot.effects |= kProgress | kUsedFiles | kUsedSharedFiles | kClosedSockets;
  const std::string program = CommandOf(syscall.pid());
  events_.Add(hosts_[thread.host()].hooks.name, "thread {} runs {}", thread.id, program);
  if (debugger_ != nullptr)
    debugger_->Offer(hosts_[thread.host()].hooks.name, program, syscall.pid());
  return threads_.IndexOf(thread);
}

// Delays that a scenario has chosen are each told of, since they are what a race needs.
Picos Scheduler::ApplyDelay(Host& host, const std::optional<Delay>& delay, std::string_view what,
                            const Thread* thread) {
  if (!delay) return 0;
  delayed_for_ += delay->span;
  const std::string span = ToString(Picoseconds(delay->span));
  events_.Add(host.hooks.name, "delay {} holds {} for {}", delay->id, what, span);
  if (!delays_.chosen()) return delay->span;
  const std::string owner = thread != nullptr ? " of " + CommandOf(thread->process.real) : "";
  simulation_.findings().RecordWithStacks(
      kInjectedDelay, host.hooks.name, delay->id, {},
      fmt::format("had {}{} held up for {}, by delay {} of the seed.", what, owner, span,
                  delay->id),
      [&] {
        return thread != nullptr ? std::vector{stacks_.Describe("held", StackOf(*thread))}
                                 : std::vector<CallStack>();
      });
  return delay->span;
}

void Scheduler::NoteUnrepeatable(uint32_t host, Unrepeatable why, pid_t real) {
  uses_network_ |= why == Unrepeatable::kNetwork;
  if (options_.served) return;
  const Thread* thread = real != 0 ? threads_.FindThread(real) : running_;
  if (thread != nullptr && thread->host() != host) thread = nullptr;
  simulation_.findings().RecordWithStacks(
      kNotReproducible, hosts_[host].hooks.name, static_cast<uint64_t>(why), {},
      Explain(why, thread != nullptr ? CommandOf(thread->process.real) : "a program"), [&] {
        const Backtrace stack = thread != nullptr ? StackOf(*thread) : nullptr;
        return stack != nullptr ? std::vector{stacks_.Describe("at", stack)}
                                : std::vector<CallStack>();
      });
}

// A thread that has made a request is about to sleep.
Backtrace Scheduler::StackOf(const Thread& thread) {
  const WallClock::time_point end = WallClock::now() + std::chrono::seconds(1);
  const auto settled = [&] {
    const std::optional<PendingCall> call = PendingCallOf(thread.real);
    return call && (call->number == SYS_futex || thread.slot.phase == Phase::kRunning);
  };
  while (!settled() && WallClock::now() < end) std::this_thread::yield();
  stacks_.Forget(thread.process.real);
  return stacks_.OfCaller(thread.process.real, thread.real);
}

// The lock is a name among the machine's abstract sockets, which is free again however its holder
// ends.
void Scheduler::ClaimNames(const Thread& thread) {
  if (names_lock_.valid() || options_.served) return;
  names_lock_ = os::Descriptor(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  sockaddr_un name{.sun_family = AF_UNIX};
  fmt::format("weft-seed-{}", simulation_.seed()).copy(name.sun_path + 1, sizeof name.sun_path - 1);
  const auto claim = [&] {
    return bind(names_lock_.get(), reinterpret_cast<const sockaddr*>(&name), sizeof name) == 0 ||
           errno != EADDRINUSE;
  };
  const WallClock::time_point end = WallClock::now() + kNamesPatience;
  while (!claim()) {
    if (WallClock::now() > end || options_.interrupted())
      return NoteUnrepeatable(thread.host(), Unrepeatable::kSameNames, thread.real);
    std::this_thread::sleep_for(kNamesPause);
  }
}

}  // namespace weft::process::scheduler
