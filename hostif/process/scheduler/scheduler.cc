// Who runs next, and what a turn does to its host.
#include "hostif/process/scheduler/scheduler.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "hostif/process/scheduler/debugger.h"

namespace weft::process::scheduler {
namespace {

using State = Thread::State;

// A post through libibverbs is found by its own doorbell. That may have hidden one that a program
// rang by itself, which is found within this time.
constexpr double kSweepSeconds = 100e-6;

uint64_t DigestOf(ByteView bytes) {
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

}  // namespace

ErrorOr<std::unique_ptr<Scheduler>> Scheduler::Create(Simulation& simulation, RemoteMemory& memory,
                                                      Stacks& stacks, const std::string& directory,
                                                      Options options) {
  const std::string path = directory + "/clock";
  const os::Descriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  // A full disk must not show first as a fault in a program.
  if (file.valid()) errno = posix_fallocate(file.get(), 0, sizeof(SharedClockPage));
  os::Mapping mapping;
  if (errno == 0) mapping = os::Mapping(file.get(), 0, sizeof(SharedClockPage));
  if (!mapping.valid())
    return fmt::format("cannot make the virtual clock in {}: {}", directory, strerror(errno));
  return std::unique_ptr<Scheduler>(
      new Scheduler(simulation, memory, stacks, path, std::move(mapping), std::move(options)));
}

Scheduler::Scheduler(Simulation& simulation, RemoteMemory& memory, Stacks& stacks,
                     std::string page_path, os::Mapping mapping, Options options)
    : simulation_(simulation),
      memory_(memory),
      stacks_(stacks),
      page_path_(std::move(page_path)),
      mapping_(std::move(mapping)),
      page_(*reinterpret_cast<SharedClockPage*>(mapping_.bytes().data())),
      options_(std::move(options)),
      delays_(simulation.seed(), options_.delays),
      events_(simulation, options_.event_log),
      threads_(page_, simulation) {
  page_.simulator = getpid();
  page_.pipe_device = IdOf(os::Pipe::Open().read_end.get()).device;
  page_.digests_output = events_.active();
  page_.debugged = options_.debugging.has_value();
  if (options_.debugging)
    debugger_ =
        std::make_unique<Debugger>(simulation.findings(), *options_.debugging, options_.say);
}

Scheduler::~Scheduler() = default;

bool Scheduler::debugged() const { return debugger_ != nullptr && debugger_->running(); }

void Scheduler::AddHost(HostHooks hooks) {
  HostClock& clock = page_.hosts[hosts_.size()];
  const traffic::HostCosts& costs = hooks.costs;
  clock.costs = {costs.post_send.value(), costs.post_receive.value(), costs.poll.value(),
                 costs.notice_write.value(), costs.read_clock.value()};
  clock.processors = hooks.processors;
  const DelayStream doorbells{simulation_.RandomStream(hooks.name + "/late doorbells")};
  const DelayStream writes{simulation_.RandomStream(hooks.name + "/late writes")};
  Host& host = hosts_.emplace_back(std::move(hooks), clock, doorbells, writes);
  host.sweep.emplace(simulation_, [&host] { host.hooks.poll_doorbells(/*thoroughly=*/true); });
  host.late_doorbells.emplace(simulation_,
                              [this, &host] { PollDoorbells(host, /*one_post=*/false); });

  host.doorbells_until_delay = delays_.DrawFirstGap(host.doorbell_delays);
  host.writes_until_delay = delays_.DrawFirstGap(host.write_delays);
  if (host.writes_until_delay != 0) {
    host.hooks.memory->DelayWrites(simulation_, [this, &host](size_t lines) {
      if (!TakeSteps(host.writes_until_delay, kDataPathSteps)) return WriteDelay{};
      host.writes_until_delay = delays_.DrawGap(host.write_delays);
      const size_t landed = host.write_delays.random.Below(lines);
      const Picos span =
          ApplyDelay(host, delays_.Draw(host.write_delays),
                     landed == 0 ? "a device's write" : "the end of a device's write");
      return WriteDelay{landed, Picoseconds(span)};
    });
  }
  if (!events_.active()) return;
  host.accesses = host.hooks.memory->accesses().Subscribe(
      [this, &host](bool writes, uint64_t address, ByteView bytes) {
        events_.Add(host.hooks.name, "device {} {} bytes at {:#x}, digest {:x}",
                    writes ? "writes" : "reads", bytes.size(), address, DigestOf(bytes));
      });
}

std::chrono::nanoseconds Scheduler::TimeOfDay() const {
  return std::chrono::seconds(kRealtimeSeconds) + std::chrono::nanoseconds(now() / kNanosecond);
}

void Scheduler::Start(const std::shared_ptr<Command>& command) {
  threads_.Alias(command->supervisor);
  Process& process = threads_.AddProcess(command);
  process.leads = true;
  Thread* thread = AddThread(process);
  if (thread == nullptr) {
    threads_.Remove(process);
    return AdmitUnscheduled(command);
  }
  Host& host = hosts_[command->host];
  thread->state = State::kWaiting;
  thread->deadline->After(
      Picoseconds(ApplyDelay(host, delays_.DrawPerhaps(thread->delays), "the start of a command")));
}

Thread* Scheduler::AddThread(Process& process) {
  Thread* thread = threads_.AddThread(process);
  if (thread == nullptr) {
    options_.say(fmt::format("the virtual clock runs at most {} threads", kMaxThreads));
    return nullptr;
  }
  hosts_[thread->host()].threads.push_back(thread);
  thread->slot.steps_until_delay = delays_.DrawFirstGap(thread->delays);
  thread->deadline.emplace(simulation_, [this, thread] {
    if (thread->state == State::kWaiting) MakeReady(*thread);
  });
  thread->effects_timer.emplace(simulation_, [this, thread] { ApplyEffects(*thread); });
  return thread;
}

void Scheduler::MakeReady(Thread& thread) {
  if (thread.state == State::kWaiting && (thread.wait.wake_on & kMemory) != 0) {
    idle_looks_.erase({thread.wait.until, thread.id});
    thread.process.spun += now() - std::min(thread.time, now());
  }
  thread.state = State::kReady;
  if (thread.process.tracer) return Resume(thread);
  Enqueue(thread);
  simulation_.Interrupt();
}

void Scheduler::Enqueue(Thread& thread) {
  if (thread.state == State::kReady && !std::exchange(thread.queued, true))
    ready_.push_back(&thread);
}

// One that may not run is queued again when it may.
Thread* Scheduler::NextReady() {
  while (!idle_looks_.empty() && idle_looks_.begin()->first.first <= now())
    MakeReady(*idle_looks_.begin()->second);
  while (!ready_.empty()) {
    Thread* thread = ready_.front();
    ready_.pop_front();
    thread->queued = false;
    const Process& process = thread->process;
    if (thread->state == State::kReady && process.runnable() &&
        (process.ended_by == nullptr || process.ended_by == thread)) {
      return thread;
    }
  }
  return nullptr;
}

Scheduler::Turn Scheduler::RunTurn() {
  if (running_ == nullptr) {
    Thread* next = NextReady();
    if (next == nullptr) return Turn::kNone;
    Resume(*next);
  }
  return AwaitTurnsEnd();
}

void Scheduler::Resume(Thread& thread) {
  // A futex may have been woken while the thread was in the queue.
  if (thread.slot.request == Request::kWait)
    thread.slot.result = static_cast<int64_t>(thread.woken.value_or(WakeReason::kLook));
  thread.looking = std::exchange(thread.woken, std::nullopt) == WakeReason::kOutside;
  thread.slot.unscheduled = thread.process.tracer;
  thread.state = thread.process.tracer ? State::kUnscheduled : State::kRunning;
  if (!thread.process.tracer) {
    running_ = &thread;
    turn_began_ = {};
  }
  Release(thread);
}

void Scheduler::Release(Thread& thread) {
  memory_.EndTurn();
  if (&thread == running_) PublishTime(thread);
  if (thread.answer) {
    thread.call = 0;
    return std::exchange(thread.answer, nullptr)();
  }
  if (thread.slot.phase.exchange(Phase::kRunning) == Phase::kAsleep)
    syscall(SYS_futex, &thread.slot.phase, FUTEX_WAKE, 1);
}

void Scheduler::PublishTime(const Thread& thread) {
  Picos next = ready_.empty() ? simulation_.NextEvent().value_or(Picoseconds(kNever)).value() : 0;
  if (!idle_looks_.empty()) next = std::min(next, idle_looks_.begin()->first.first);
  page_.now = now();
  page_.horizon = std::max(next, now() + 1) - 1;

  Host& host = hosts_[thread.host()];
  Picos deadline = kNever;
  for (const Thread* other : host.threads) {
    if (other == &thread || !other->wait.exact || !other->process.runnable()) continue;
    if (other->state == State::kWaiting) deadline = std::min(deadline, other->wait.until);
    if (other->state == State::kReady) deadline = 0;
  }
  host.clock.next_deadline = deadline;
}

// Nothing is due before then, so this only moves the clock.
void Scheduler::CatchUp(const Thread& thread) {
  const Picos time = std::min({thread.slot.called_at, page_.horizon, now() + kSecond});
  if (&thread == running_ && time > now()) simulation_.RunUntil(Picoseconds(time));
}

void Scheduler::EndTurn(Thread& thread, State state) {
  CatchUp(thread);
  if (&thread == running_) running_ = nullptr;
  thread.state = state;
  ThreadSlot& slot = thread.slot;
  // No wait in which a program can run ahead is longer than this.
  constexpr Picos kMaxLead = 3600 * kSecond;
  thread.time = std::clamp(slot.time, now(), now() + kMaxLead);
  const uint8_t effects = std::exchange(slot.effects, 0);
  if (state == State::kWaiting && slot.wait.again && effects == 0) return;

  if (state != State::kWaiting) thread.deadline->Cancel();
  thread.effects |= effects;
  const Picos when = (effects & kPosted) != 0 ? std::min(slot.posted_at, thread.time) : thread.time;
  if (when > now() && !thread.process.tracer) {
    thread.effects_timer->At(Picoseconds(when));
  } else {
    ApplyEffects(thread);
  }
  PollFiles(thread.host(), effects, &thread);
}

// It may have rung a doorbell, or set a flag on which another thread spins.
void Scheduler::ApplyEffects(Thread& thread) {
  thread.effects_timer->Cancel();
  const uint8_t effects = std::exchange(thread.effects, 0);
  Host& host = hosts_[thread.host()];
  if ((effects & kProgress) != 0) {
    host.clock.written_at = now();
    WakeAll(host, kMemory, &thread);
  }
  const bool may_have_rung = (effects & kPosted) != 0 || effects == kProgress;
  if (may_have_rung && TakeSteps(host.doorbells_until_delay, kDataPathSteps)) {
    host.doorbells_until_delay = delays_.DrawGap(host.doorbell_delays);
    if (const Picos span =
            ApplyDelay(host, delays_.Draw(host.doorbell_delays), "a doorbell", &thread))
      host.late_doorbells->NoLaterThan(Picoseconds(now() + span));
  }
  if (!host.late_doorbells->armed()) PollDoorbells(host, (effects & kPosted) != 0);
}

void Scheduler::PollDoorbells(Host& host, bool one_post) {
  if (!host.hooks.poll_doorbells(/*thoroughly=*/false)) return;
  NoteDeviceEvent(host);
  if (!one_post) {
    host.hooks.poll_doorbells(/*thoroughly=*/true);
  } else {
    host.sweep->NoLaterThan(simulation_.now() + Seconds(kSweepSeconds));
  }
}

// The event loop may be about to answer the thread itself, if that has used a shared file.
void Scheduler::PollFiles(uint32_t host, uint8_t effects, const Thread* user) {
  if ((effects & (kUsedFiles | kUsedSharedFiles)) == 0) return;
  file_activity_ = true;
  hosts_[host].hooks.poll_files((effects & kClosedSockets) != 0);
  WakeAll(hosts_[host], kHostFiles, user);
  if ((effects & kUsedSharedFiles) == 0) return;
  for (const Host& each : hosts_) WakeAll(each, kSharedFiles);
}

void Scheduler::NoteDeviceEvent(Host& host) {
  if (std::exchange(host.last_device_event, now()) != now()) ++host.clock.device_events;
}

void Scheduler::NotifyWrite(uint32_t number) {
  Host& host = hosts_[number];
  NoteDeviceEvent(host);
  host.clock.written_at = now();
  WakeAll(host, kMemory);
}

void Scheduler::NotifyEvent(uint32_t host) {
  file_activity_ = true;
  WakeAll(hosts_[host], kHostFiles | kMemory);
  simulation_.Interrupt();
}

const Process* Scheduler::FindProcess(pid_t real) const {
  const Process* process = threads_.FindProcess(real);
  return process != nullptr && process->joined ? process : nullptr;
}

Picos Scheduler::TimeSpun(pid_t real) const {
  const Process* process = FindProcess(real);
  return process != nullptr ? process->spun : 0;
}

bool Scheduler::Describe(process::Thread& seen) const {
  const Thread* thread = threads_.FindThread(seen.id);
  if (thread == nullptr || !thread->process.joined || !seen.call) return false;
  const ThreadSlot& slot = thread->slot;
  seen.call->number = slot.call_number;
  std::ranges::copy(slot.call_arguments, seen.call->arguments.begin());
  if (slot.call_number < 0) seen.call.reset();
  return slot.polls;
}

}  // namespace weft::process::scheduler
