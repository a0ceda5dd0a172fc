#include "model/core/simulation.h"

#include <algorithm>
#include <cstdlib>
#include <systemc>

#include "model/core/finding_relay.h"
#include "model/core/scheduler.h"

// The shared library refers to sc_main, which only its own main() calls.
extern "C" [[gnu::weak]] int sc_main(int /*argc*/, char** /*argv*/) { return EXIT_FAILURE; }

#if __has_feature(address_sanitizer)
// A SystemC kernel that ends does not free the notifications that were cancelled, 16 bytes each.
extern "C" const char* __lsan_default_suppressions() { return "leak:sc_event_timed::allocate"; }
#endif

namespace weft {
namespace {

// A SystemC kernel elaborates once, so each simulation gets its own.
class FreshContext {
 public:
  FreshContext() {
    setenv("SC_COPYRIGHT_MESSAGE", "DISABLE", /*replace=*/1);
    sc_core::sc_curr_simcontext = sc_core::sc_default_global_context = &context_;
  }
  FreshContext(const FreshContext&) = delete;
  FreshContext& operator=(const FreshContext&) = delete;

 private:
  // SystemC makes a kernel of its own for any time that is used outside a simulation. That gets its
  // place back once the context has gone, which looks itself up as it goes.
  struct PreviousContext {
    ~PreviousContext() {
      sc_core::sc_curr_simcontext = sc_core::sc_default_global_context = context;
    }
    sc_core::sc_simcontext* context = sc_core::sc_curr_simcontext;
  } former_;
  sc_core::sc_simcontext context_;
};

// A simulation that is made inside a module is part of someone's platform, and joins its kernel.
bool InsideModule() {
  return sc_core::sc_curr_simcontext != nullptr &&
         dynamic_cast<sc_core::sc_module*>(sc_core::sc_get_current_object()) != nullptr;
}

// The one SystemC process behind all timers.
class SchedulerModule : public sc_core::sc_module {
 public:
#if SC_VERSION_MAJOR < 3
  SC_HAS_PROCESS(SchedulerModule);
#endif

  SchedulerModule(const sc_core::sc_module_name& name, const Time*& now, const Division& division,
                  Ranks& ranks)
      : sc_module(name),
        scheduler(now = &sc_core::sc_time_stamp(), division, ranks,
                  [this](const Time& when) { due_.notify(when - sc_core::sc_time_stamp()); }) {
    if (!division.nodes.empty()) return;
    SC_METHOD(Fire);
    sensitive << due_;
  }

  Scheduler scheduler;
  // Where the current run ends. If someone else has started the kernel, that is not known.
  Time limit;

 private:
  void Fire() {
    const Time& now = sc_core::sc_time_stamp();
    scheduler.FireUntil(std::clamp(limit, now, now + sc_core::sc_time_to_pending_activity()));
  }

  sc_core::sc_event due_;
};

}  // namespace

class Simulation::Kernel {
 public:
  Kernel(const Time*& now, const Division& division, Ranks* ranks)
      : module("scheduler", now, division, ranks != nullptr ? *ranks : alone) {}

  std::unique_ptr<FreshContext> context =
      InsideModule() ? nullptr : std::make_unique<FreshContext>();
  Ranks alone;
  SchedulerModule module;
  bool interrupted = false;
};

Simulation::Scope::Scope(Simulation& simulation, ShardId shard)
    : simulation_(simulation), outer_(simulation.shard()) {
  simulation.scheduler_->Enter(shard);
}

Simulation::Scope::~Scope() { simulation_.scheduler_->Enter(outer_); }

Simulation::Simulation(uint64_t seed, Division division, Ranks* ranks)
    : division_(std::move(division)),
      kernel_(std::make_unique<Kernel>(now_, division_, ranks)),
      ranks_(ranks != nullptr ? ranks : &kernel_->alone),
      rank_(ranks_->rank()),
      seed_(seed) {
  scheduler_ = &kernel_->module.scheduler;
  if (divided()) relay_ = std::make_unique<FindingRelay>(*this);
  findings_.SetRelay(relay_.get());
}

Simulation::~Simulation() = default;

ShardId Simulation::shard() const { return ShardId{scheduler_->current().shard}; }

const DivisionStatistics& Simulation::statistics() const { return scheduler_->statistics(); }

std::optional<Time> Simulation::NextEvent() const {
  const uint64_t next = scheduler_->NextEvent();
  return next != kNever ? std::optional(Picoseconds(next)) : std::nullopt;
}

void Simulation::RunUntil(const Time& limit) {
  if (divided()) {
    if (sc_core::sc_get_status() == sc_core::SC_ELABORATION)
      sc_core::sc_start(sc_core::SC_ZERO_TIME);
    return scheduler_->RunWindows(limit);
  }
  kernel_->interrupted = false;
  kernel_->module.limit = limit;
  if (limit > now()) sc_core::sc_start(limit - now());
  if (scheduler_->reached() > now()) sc_core::sc_start(scheduler_->reached() - now());
  // sc_start stops short of the processes that wake at its very end.
  while (!kernel_->interrupted && NextEvent() == now()) sc_core::sc_start(sc_core::SC_ZERO_TIME);
  kernel_->module.limit = {};
}

Subscription Simulation::SubscribeToLog(TopicMask topics, const LogSource::Subscriber& reader) {
  auto all = std::make_shared<std::vector<Subscription>>();
  // Shared, since a reader may have state.
  const auto shared = std::make_shared<LogSource::Subscriber>(reader);
  for (size_t topic = 0; topic < log_.size(); ++topic) {
    if ((topics >> topic & 1) != 0)
      all->push_back(log_[topic].Subscribe([shared](const auto&... line) { (*shared)(line...); }));
  }
  return all;
}

void Simulation::Interrupt() {
  kernel_->interrupted = true;
  kernel_->module.limit = {};
  scheduler_->Interrupt();
  if (sc_core::sc_get_status() == sc_core::SC_RUNNING) sc_core::sc_pause();
}

}  // namespace weft
