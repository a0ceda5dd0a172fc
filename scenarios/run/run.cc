#include "scenarios/run/run.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <utility>

#include "hostif/guest/custom_kernel.h"
#include "hostif/os/spawn.h"
#include "scenarios/report/formats.h"
#include "scenarios/run/attach_sockets.h"
#include "scenarios/run/ideal_times.h"
#include "scenarios/run/output.h"
#include "scenarios/run/resources.h"
#include "scenarios/run/session.h"
#include "scenarios/run/verdict.h"

namespace weft::scenarios {
namespace {

using Problem = std::optional<std::string>;

Problem Register(const Plan& plan, const RunOptions& options, RunResources& resources) {
  const bool named = !options.fabric.empty();
  if (!named && !options.serving && !plan.has_program_hosts()) return std::nullopt;
  std::string name = options.fabric;
  if (!named && options.serving) name = control::IsFabricName(plan.name) ? plan.name : "weft";
  // Programs have it in their environment, where another length would move their stacks.
  if (name.empty()) name = fmt::format("{}{:07}", control::kRunPrefix, getpid());
  auto claimed = control::Registration::Claim(name, named);
  if (!claimed.ok()) return claimed.error();
  resources.registration.emplace(std::move(*claimed));
  return std::nullopt;
}

// A large fabric waits mostly for memory, and a good part of that is the walk of page tables. Room
// that is never touched costs nothing.
void GrowHeapInHugePages(size_t hosts) {
  constexpr size_t kMinHosts = 64;
  constexpr size_t kBytesForEachHost = 256 << 10;
  constexpr uintptr_t kPageMask = 4095;
  if (hosts < kMinHosts) return;
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, -1);
  const size_t size = hosts * kBytesForEachHost;
  // Not with new, whose failure would end the run.
  const std::unique_ptr<char, void (*)(void*)> room(static_cast<char*>(malloc(size)), free);
  if (room == nullptr) return;
  madvise(room.get() + (-reinterpret_cast<uintptr_t>(room.get()) & kPageMask), size - kPageMask,
          MADV_HUGEPAGE);
}

bool NeedsSlowdowns(const Plan& plan, const RunOptions& options) {
  return !options.out.empty() ||
         std::ranges::any_of(plan.expectations, [](const Expectation& expectation) {
           const auto* value = std::get_if<FlowValue>(&expectation.measure);
           return value != nullptr && value->figure != nullptr && value->figure->name == "slowdown";
         });
}

// From these, the manual works out what more ranks would give.
void SayWhatRanksShared(const Simulation& simulation, Console& console) {
  Ranks& ranks = simulation.ranks();
  if (ranks.size() == 1) return;
  const DivisionStatistics own = simulation.statistics();
  const uint64_t messages = ranks.Sum(own.messages);
  const uint64_t bytes = ranks.Sum(own.bytes);
  console.Say(fmt::format(
      "{} ranks ran {} windows, and in {} exchanges sent each other {} messages of {} in all",
      ranks.size(), own.windows, own.exchanges, messages, ToString(Bytes(bytes))));
}

// A card cannot change hosts, so the fabric is built afresh when a VM asks for one.
Outcome RunSessions(Plan& plan, const RunOptions& options, RunResources& resources,
                    RankGroup& ranks, std::optional<IdealTimes>& ideal_times) {
  while (true) {
    Session session(plan, options, resources, ranks);
    if (std::optional<Outcome> outcome = session.Run()) {
      SayWhatRanksShared(session.simulation(), resources.console);
      ranks.Leave();
      if (ranks.rank() == 0 && NeedsSlowdowns(plan, options) && !os::HasShortage())
        ideal_times.emplace(plan, session.network());
      return std::move(*outcome);
    }
    plan.machines = MachineKind::kAttached;
    for (const FaultPlan& fault : session.injected_faults()) plan.faults.push_back(fault);
  }
}

int RunAt(RunResources& resources, Plan& plan, const RunOptions& options, RankGroup& ranks) {
  const auto fail = [&resources](int status, const std::string& problem) {
    resources.console.Say(os::DescribeShortage().value_or(problem));
    return os::HasShortage() ? kStatusWeftFailed : status;
  };
  int refusal = 0;
  if (!options.out.empty() && ranks.rank() == 0) {
    auto out = OpenOutput(plan, options);
    if (out.ok()) resources.out = std::move(*out);
    if (!out.ok()) refusal = fail(out.error().status, out.error().reason);
  }
  if (ranks.From(0, refusal) != 0) {
    resources.streams.Drain();
    ranks.Leave();
    return refusal;
  }
  if (std::ranges::any_of(plan.hosts, [](const HostPlan& host) { return host.guest.debugged; }))
    resources.debug_pause.emplace();
  if (const Problem problem = Register(plan, options, resources)) {
    return fail(options.fabric.empty() ? kStatusWeftFailed : kStatusWrongCall, *problem);
  }
  if (options.serving && plan.machines == MachineKind::kProcesses && plan.programs.empty() &&
      !options.virtual_clock) {
    if (const Problem problem = OpenAttachSockets(plan, options.libvirt, resources))
      return fail(kStatusWeftFailed, *problem);
  }

  if (!plan.has_program_hosts()) GrowHeapInHugePages(plan.hosts.size() / ranks.size());
  std::optional<IdealTimes> ideal_times;
  Outcome outcome = RunSessions(plan, options, resources, ranks, ideal_times);
  if (ranks.rank() != 0) return 0;
  // No client must wait for a fabric that has ended.
  resources.attach_sockets.clear();
  resources.registration.reset();
  if (ideal_times) outcome.flows.ideals = ideal_times->Measure();
  if (resources.out && outcome.flows.size() > kMaxFlowsInReport) {
    resources.console.Say(
        fmt::format("with more than {} flows, only flows.csv lists them, and report.json does not",
                    kMaxFlowsInReport));
  }
  std::vector<std::string>& given = outcome.settings.options;
  if (options.virtual_clock) given.insert(given.begin(), "--clock=virtual");
  if (options.sanitize) given.insert(given.begin(), options.strict ? "--strict" : "--sanitize");
  Judge(plan, options.strict, outcome);
  Tell(outcome, options, resources);
  if (const auto published = resources.out ? Publish(outcome, *resources.out) : Done{};
      !published.ok()) {
    resources.console.Say(published.error());
    return kStatusWeftFailed;
  }
  return outcome.exit_status;
}

}  // namespace

int Run(Plan plan, const RunOptions& options, RankGroup& ranks) {
  // Each open device, channel and waiting thread takes descriptors here.
  os::AllowManyFiles();
  os::ScratchDirectory::RemoveAbandoned();
  control::Registration::RemoveAbandoned();
  guest::Image image;
  if (plan.machines == MachineKind::kGuests && plan.has_program_hosts()) {
    // Preparing guests can take minutes, so a refusal comes first.
    if (!options.out.empty()) {
      if (const auto out = OpenOutput(plan, options); !out.ok())
        return Fail(out.error().status, out.error().reason);
    }
    auto prepared = guest::PrepareImage();
    if (!prepared.ok()) return Fail(kStatusWeftFailed, prepared.error());
    image = std::move(*prepared);
    guest::CustomKernelBuilder builder(image);
    for (HostPlan& host : plan.hosts) {
      if (!host.runs_programs) continue;
      const bool built_modules = host.devices.front()->type->built_modules;
      if (const auto fetched = builder.Fetch(host.guest, built_modules); !fetched.ok())
        return Fail(kStatusWeftFailed, fetched.error());
      if (const auto built = builder.Prepare(host.guest); !built.ok())
        return Fail(kStatusWrongCall, built.error());
    }
  }

  RunResources resources{.image = std::move(image)};
  resources.streams.SetTimeout(options.timeout);
  if (ranks.rank() != 0) resources.console.Mute();
  int status = kStatusWeftFailed;
  try {
    status = RunAt(resources, plan, options, ranks);
  } catch (const RankLost& lost) {
    resources.console.ClearProgress();
    resources.streams.Drain();
    Fail(status, fmt::format("{}, so the run has no result", lost.what()));
  } catch (const std::exception&) {
    // SystemC turns std::bad_alloc into an exception of its own.
    const std::optional<std::string> shortage = os::DescribeShortage();
    if (!shortage) throw;
    if (ranks.rank() != 0) return Fail(status, *shortage);
    resources.console.Say(*shortage + (resources.out ? "; no report of this run is written" : ""));
  }
  resources.attach_sockets.clear();
  resources.registration.reset();
  resources.out.reset();
  resources.streams.Drain();
  return status;
}

}  // namespace weft::scenarios
