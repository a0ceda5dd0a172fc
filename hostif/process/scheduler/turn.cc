// The wait for the running thread. The wall clock only says when to look at it. What is done about
// it depends on the thread's own state, or else is reported as not reproducible.
#include <sched.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "hostif/process/scheduler/loops.h"
#include "hostif/process/scheduler/scheduler.h"
#include "hostif/process/syscalls/procfs.h"

namespace weft::process::scheduler {
namespace {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)
using std::chrono::nanoseconds;
using State = Thread::State;

constexpr nanoseconds kInspectionPeriod = 1ms;
// The event loop has signals and timeouts to see to after this.
constexpr nanoseconds kLongTurn = 1s;
// Each step of a trace is a signal, so a thread gets only this many for each inspection.
constexpr uint64_t kStepsPerInspection = 16;

// The processor time after which a thread is stopped wherever it is: if it counts while it watches
// memory that another can write, and in any case. One that has been stopped before gets less.
constexpr nanoseconds kLongestCount = 50ms;
constexpr nanoseconds kLongestComputation = 5s;
constexpr int kLaterShare = 100;

bool IsAsking(const Thread& thread) { return thread.slot.phase != Phase::kRunning; }

}  // namespace

Scheduler::Turn Scheduler::AwaitTurnsEnd() {
  for (bool starts = running_->real == 0;; starts = false) {
    const uint32_t requests = page_.requests;
    if (std::exchange(supervisor_requests_, page_.supervisor_requests) !=
            page_.supervisor_requests ||
        starts) {
      ReceiveCalls();
      if (running_ == nullptr) return Turn::kOver;
    }
    if (has_unscheduled()) ServeUnscheduled();
    if (running_ != nullptr && IsAsking(*running_)) ServeRequest(*running_);
    if (running_ == nullptr) return Turn::kOver;

    const WallClock::time_point wall = WallClock::now();
    if (turn_began_ == WallClock::time_point()) {
      turn_began_ = wall;
      next_inspection_ = wall + kInspectionPeriod;
      burst_ = {};
    }
    if (running_->process.ended_by != nullptr) {
      std::array<pollfd, 2> ends{{{running_->process.pidfd.get(), POLLIN, 0},
                                  {running_->process.command->socket->get(), POLLIN, 0}}};
      poll(ends.data(), ends.size(), kInspectionPeriod / 1ms);
      if (ends[1].revents != 0) ReceiveCalls();
      if (ends[0].revents != 0 && running_ != nullptr) EndProcess(running_->process);
    } else if (wall < next_inspection_) {
      AwaitRequest(requests, next_inspection_);
      continue;
    }
    if (running_ == nullptr) return Turn::kOver;
    next_inspection_ = wall + kInspectionPeriod;
    const bool needs_loop = Inspect(*running_);
    if (running_ == nullptr) return Turn::kOver;
    if (needs_loop || wall - turn_began_ > kLongTurn) return Turn::kGoingOn;
  }
}

void Scheduler::AwaitRequest(uint32_t requests, WallClock::time_point until) {
  static const int kSpins = getenv("SPINS") ? atoi(getenv("SPINS")) : 0;
  static const bool kYield = getenv("YIELD") != nullptr;
  for (int i = 0; i < kSpins; ++i) {
    if (page_.requests != requests) return;
    kYield ? void(sched_yield()) : __builtin_ia32_pause();
  }
  const nanoseconds end = until.time_since_epoch();
  const timespec limit{end / 1s, (end % 1s).count()};
  page_.scheduler_asleep = true;
  syscall(SYS_futex, &page_.requests, FUTEX_WAIT_BITSET, requests, &limit, nullptr,
          FUTEX_BITSET_MATCH_ANY);
  page_.scheduler_asleep = false;
}

// The calls of any other command wait in its socket.
void Scheduler::ReceiveCalls() {
  const std::shared_ptr<Command> command = running_->process.command;
  command->receive();
  // It could not be started, or was killed before it began.
  if (running_ != nullptr && running_->real == 0 &&
      (command->ended || os::IsReady(command->socket->get(), POLLRDHUP))) {
    EndProcess(running_->process);
  }
}

// True if the thread waits for something that the event loop must do, or for the user.
bool Scheduler::Inspect(Thread& thread) {
  Process& process = thread.process;
  if (thread.real == 0) return ReceiveCalls(), false;
  if (os::IsReady(process.pidfd.get(), POLLIN)) return EndProcess(process), false;
  const char state = StateOf(thread.real);
  if (state == 't') return FreeTracerOf(thread), true;
  if (thread.slot.writes_outside) return true;
  if (state == 'T') return Unschedule(thread, Unrepeatable::kUnknownWait), false;

  const nanoseconds used = ProcessorTimeOf(process.real);
  if (const uint64_t calls = thread.slot.calls; burst_.calls != calls || burst_.inspections == 0)
    burst_ = {.calls = calls, .processor_time_at_start = used};
  burst_.processor_time = used - burst_.processor_time_at_start;
  ++burst_.inspections;
  if (state != 'S') burst_.asleep_since.reset();
  if (state == 'S' && !burst_.asleep_since) burst_.asleep_since = WallClock::now();
  const bool probeable = thread.slot.probe != Probe::kForbidden && thread.slot.call_number < 0;
  if ((burst_.asleep_since && WallClock::now() - *burst_.asleep_since > kLongestComputation) ||
      (!process.joined && burst_.processor_time > kLongestComputation)) {
    Unschedule(thread, Unrepeatable::kUnknownWait);
  } else if (state == 'R' && probeable && burst_.inspections > 1 &&
             std::has_single_bit(std::min<uint32_t>(burst_.inspections % 512, 511))) {
    Probe(thread);
  }
  return false;
}

void Scheduler::Probe(Thread& thread) {
  scheduler::Probe seen = thread.slot.probe;
  if (seen == Probe::kForbidden ||
      !thread.slot.probe.compare_exchange_strong(seen, Probe::kSending))
    return;
  tgkill(thread.process.real, thread.real, kProbeSignal);
  thread.slot.probe = Probe::kSent;
}

Verdict Scheduler::JudgeTrace(Thread& thread, TraceKind kind, uint64_t steps) {
  const std::vector<Step> trace(page_.trace,
                                page_.trace + std::clamp<uint64_t>(steps, 1, kMaxSteps));
  const std::optional<Loop> loop = FindLoop(trace);
  const auto watches = [&](bool queues_only) {
    const std::vector<PinnedRange> pins =
        hosts_[thread.host()].hooks.memory->PinsOf(thread.process.real);
    return Watches(*loop, /*loaded=*/queues_only, [&](uint64_t address) {
      return std::ranges::any_of(pins, [&](const PinnedRange& pin) {
        return address - pin.start < pin.length && !(queues_only && pin.region);
      });
    });
  };
  if (loop && !loop->counts && kind == TraceKind::kPolls) return Verdict::kSpin;
  // Only a trace that began at a point that repeats can find a loop that counts at such a point.
  if (loop && kind != TraceKind::kPolls &&
      (!loop->counts || (kind == TraceKind::kClockReads && watches(/*queues_only=*/true)))) {
    if (const std::optional<SpinSite> site = ChooseSite(*loop)) {
      thread.slot.spin = *site;
      events_.Add(hosts_[thread.host()].hooks.name, "thread {} spins at {:#x}", thread.id,
                  site->address);
      return Verdict::kSpin;
    }
  }
  if (kind != TraceKind::kProbe) return steps < kMaxSteps ? Verdict::kTraceMore : Verdict::kRun;
  // The probe was meant for an earlier burst.
  if (burst_.calls != thread.slot.calls) return Verdict::kRun;
  if (steps < kMaxSteps &&
      (Recurs(trace) || (!loop && steps < burst_.inspections * kStepsPerInspection)))
    return Verdict::kTraceMore;

  const nanoseconds used = burst_.processor_time * (thread.preempted ? kLaterShare : 1);
  const bool counted = loop && used >= kLongestCount &&
                       (thread.process.threads.size() > 1 || watches(/*queues_only=*/false));
  if (!counted && used < kLongestComputation) return Verdict::kRun;
  thread.preempted = true;
  NoteUnrepeatable(thread.host(),
                   loop ? Unrepeatable::kCountingLoop : Unrepeatable::kLongComputation,
                   thread.real);
  return Verdict::kPreempt;
}

// It waits for its turn again at its next request.
void Scheduler::Unschedule(Thread& thread, Unrepeatable why) {
  const std::shared_ptr<Command> command = thread.process.command;
  if (!std::exchange(command->unscheduled, true)) unscheduled_commands_.push_back(command);
  NoteUnrepeatable(thread.host(), why, thread.real);
  thread.slot.unscheduled = true;
  thread.wait = {};
  EndTurn(thread, State::kUnscheduled);
}

void Scheduler::ServeUnscheduled() {
  for (const std::shared_ptr<Command>& command : std::vector(unscheduled_commands_)) {
    const bool gone = os::IsReady(command->socket->get(), POLLRDHUP);
    command->receive();
    if (gone) {
      std::erase(unscheduled_commands_, command);
      CollectEnded(command->host);
    }
  }
  for (uint32_t index = 0; index < threads_.slots_used(); ++index) {
    Thread* thread = threads_.InSlot(index);
    if (thread != nullptr && thread->state == State::kUnscheduled && IsAsking(*thread))
      ServeRequest(*thread);
  }
}

// A debugger that is itself a program of the fabric must run while the thread keeps its turn.
void Scheduler::FreeTracerOf(const Thread& thread) {
  const auto real = static_cast<pid_t>(ProcField(thread.real, "status", "TracerPid").value_or(0));
  Process* tracer = real != 0 ? threads_.FindProcess(real) : nullptr;
  if (tracer == nullptr || tracer == &thread.process) return;
  if (!std::exchange(tracer->tracer, true)) {
    NoteUnrepeatable(thread.host(), Unrepeatable::kTraced);
    if (!std::exchange(tracer->command->unscheduled, true))
      unscheduled_commands_.push_back(tracer->command);
  }
  for (Thread* each : tracer->threads) {
    if (each->state != State::kWaiting && each->state != State::kReady) continue;
    each->slot.time += kInspectionPeriod.count() * kNanosecond;
    MakeReady(*each);
  }
}

}  // namespace weft::process::scheduler
