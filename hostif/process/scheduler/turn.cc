// The wait for the running thread. The wall clock only says when to look at it. What is done about
// it depends on the thread's own state, or else is reported as not reproducible.
#include <algorithm>
#include <bit>
#include <utility>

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
constexpr nanoseconds kLongestSpin = 50us;
constexpr uint32_t kWaitsAfterVainSpin = 8;
// A thread that sleeps in Linux for so long, or runs without the preload, loses its turn.
constexpr nanoseconds kLongestAbsence = 5s;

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
  // Most turns are over sooner than a sleeping core wakes. On a crowded machine they are not.
  if (waits_without_spinning_ == 0) {
    for (const auto end = WallClock::now() + kLongestSpin; WallClock::now() < end;
         __builtin_ia32_pause()) {
      if (page_.requests != requests) return;
    }
    waits_without_spinning_ = kWaitsAfterVainSpin + 1;
  }
  --waits_without_spinning_;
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
  if (has_unscheduled()) WakeTracers();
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
  if ((burst_.asleep_since && WallClock::now() - *burst_.asleep_since > kLongestAbsence) ||
      (!process.joined && burst_.processor_time > kLongestAbsence)) {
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

// It waits for its turn again at its next request.
void Scheduler::Unschedule(Thread& thread, Unrepeatable why) {
  AdmitUnscheduled(thread.process.command);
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
  if (tracer == nullptr || tracer == &thread.process || std::exchange(tracer->tracer, true)) return;
  NoteUnrepeatable(thread.host(), Unrepeatable::kTraced);
  AdmitUnscheduled(tracer->command);
}

// Their timeouts go by the wall clock.
void Scheduler::WakeTracers() {
  for (const auto& [id, process] : threads_.processes()) {
    for (Thread* thread : process.tracer ? process.threads : std::vector<Thread*>()) {
      if (thread->state != State::kWaiting && thread->state != State::kReady) continue;
      thread->slot.time += kInspectionPeriod.count() * kNanosecond;
      MakeReady(*thread);
    }
  }
}

void Scheduler::AdmitUnscheduled(const std::shared_ptr<Command>& command) {
  if (!std::exchange(command->unscheduled, true)) unscheduled_commands_.push_back(command);
}

}  // namespace weft::process::scheduler
