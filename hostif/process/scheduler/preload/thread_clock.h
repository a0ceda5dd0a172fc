// One thread's simulated time: what its calls cost, and when it waits for the simulator.
//
// A thread's time may run a little ahead of the simulator's. It waits until the simulator has
// caught up before it does anything that another host could see. Every decision here depends on
// counts and on simulated time alone, and so repeats.
#pragma once

#include <cstdint>

#include "hostif/process/scheduler/shared_clock_page.h"

namespace weft::preload {

namespace protocol = process::protocol;
using namespace process::scheduler;  // NOLINT(google-build-using-namespace)

struct Thread;

class ThreadClock {
 public:
  void Start(Thread& thread);

  HostClock& host() const { return *host_; }
  const CallCosts& costs() const { return host_->costs; }

  // The time, at no cost.
  Picos Now();
  // The time, for the program. It is never less than an earlier reading on the host.
  Picos Read();
  // What the thread has spent, for the program.
  Picos ReadProcessorTime();

  // Charges for work that the device need not see at once.
  void Spend(Picos cost);
  // These two go around a post that rings a doorbell.
  void BeforePost(Picos cost);
  void AfterPost();
  // Returns when the simulator has reached the thread's time.
  void Sync();
  // Before each system call. The simulator will act on the call at the thread's time.
  void EnterCall();
  void NoteEffects(uint8_t effects);

  // The thread polled for a completion, and found nothing.
  void PollEmpty();
  // The same for a system call. Other threads get a turn at once.
  void Yield();
  // The thread has passed a spin's branch. `digest` is that of its registers.
  void PassSpin(const SpinSite& site, bool goes_on, uint64_t digest);
  // A trace has shown that its loop of polls changes nothing.
  void NotePurePolls() { polls_are_pure_ = true; }
  // Tracing is slow, so each time that a trace of readings goes on puts the next one off.
  void NoteTraced(bool found) { vain_traces_ = found ? 0 : vain_traces_ + 1; }
  // It has computed for too long, so time passes.
  void Preempt();
  WakeReason Block(const Wait& wait);
  // A wait has ended because of input that came at that time.
  void CatchUp(Picos time);

  // A call at which the seed may delay the thread.
  void DelayPoint(uint32_t steps = 1);
  void PassLock();

  // What the thread is to record from its next instruction on, if anything.
  TraceKind TakeWantedTrace() {
    const TraceKind kind = wanted_trace_;
    wanted_trace_ = TraceKind::kNone;
    return kind;
  }

 private:
  void Enter();
  void Progress();
  void Charge(Picos cost);
  Picos idle_for() const { return slot_->time + poll_debt_ - idle_since_; }
  Picos StepCost(Picos cost, Picos steps_at_cost) const;
  void Park();
  void AwaitWrite(Picos span, Picos latency, bool idle = false);
  WakeReason Ask(const Wait& wait);

  Thread* thread_;
  ThreadSlot* slot_;
  HostClock* host_;

  // The cost of empty polls so far. It is not charged if a write comes sooner.
  Picos poll_debt_;
  // How long after a write the thread resumed. It is deducted from the next successful poll.
  Picos prepaid_;
  // When it last made progress, or a device did.
  Picos idle_since_;
  uint64_t device_events_;
  Picos processor_time_;

  // Each counts in a row, with no progress between.
  uint32_t empty_polls_;
  uint32_t readings_;
  uint32_t locks_;
  // Since a wait last took time.
  uint32_t free_calls_;

  bool polls_are_pure_;
  bool polls_traced_;
  uint32_t vain_traces_;
  TraceKind wanted_trace_;

  struct {
    uint64_t site;
    uint64_t digest;
    uint32_t passes;
    // Each of a device's writes may take a lap to handle.
    uint64_t laps_owed;
  } spin_;
};

}  // namespace weft::preload
