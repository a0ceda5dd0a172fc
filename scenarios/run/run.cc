#include "scenarios/run/run.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <utility>

#include "hostif/guest/own_code.h"
#include "scenarios/report/files.h"
#include "scenarios/report/formats.h"
#include "scenarios/run/doors.h"
#include "scenarios/run/session.h"
#include "scenarios/run/site.h"
#include "scenarios/run/verdict.h"

namespace weft::scenarios {
namespace {

using Problem = std::optional<std::string>;

int Fail(int status, std::string_view problem) {
  Console().Say(problem);
  return status;
}

Problem Register(const Plan& plan, const RunOptions& options, Site& site) {
  const bool named = !options.fabric.empty();
  if (!named && !options.serving && !plan.has_program_hosts()) return std::nullopt;
  std::string name = options.fabric;
  if (!named && options.serving) name = control::IsFabricName(plan.name) ? plan.name : "weft";
  if (name.empty()) name = fmt::format("{}{}", control::kRunPrefix, getpid());
  auto claimed = control::Registration::Claim(name, named);
  if (!claimed.ok()) return claimed.error();
  site.registration.emplace(std::move(*claimed));
  return std::nullopt;
}

Problem WriteReports(const Outcome& outcome, const std::string& directory) {
  Files files;
  files.emplace_back(directory + "/report.json", ReportJson(outcome));
  files.emplace_back(directory + "/junit.xml", JunitXml(outcome));
  files.emplace_back(directory + "/flows.csv", FlowsCsv(outcome));
  files.emplace_back(directory + "/report.html", ReportHtml(outcome));
  if (!outcome.trace.empty()) files.emplace_back(directory + "/trace.json", outcome.trace);
  const Problem problem = ReplaceFiles(files);
  return problem ? *problem + "; no report of this run is written" : problem;
}

void Tell(Outcome& outcome, Console& console) {
  console.ClearProgress();
  if (const Problem problem = PrintResult(FlowTable(outcome))) {
    outcome.complaints.push_back(*problem);
    outcome.ended_by = Ending::kError;
    outcome.exit_status = kStatusWeftFailed;
  }
  for (const ExpectationOutcome& expectation : outcome.expectations) {
    if (expectation.held) continue;
    console.Say(
        fmt::format("expect {{ {} }} failed: found {}", expectation.text, expectation.actual));
  }
  for (const std::string& complaint : outcome.complaints) console.Say(complaint);
}

// A large fabric waits mostly for memory, and a good part of that is the walk of page tables. Room
// that is never touched costs nothing.
void GrowHeapInHugePages(size_t hosts) {
  constexpr size_t kLeastHosts = 64;
  constexpr size_t kBytesForEachHost = 256 << 10;
  constexpr uintptr_t kPageMask = 4095;
  if (hosts < kLeastHosts) return;
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, -1);
  const size_t size = hosts * kBytesForEachHost;
  const std::unique_ptr<char[]> room(new (std::nothrow) char[size]);
  if (room == nullptr) return;
  madvise(room.get() + (-reinterpret_cast<uintptr_t>(room.get()) & kPageMask), size - kPageMask,
          MADV_HUGEPAGE);
}

// A card cannot change hosts, so the fabric is built afresh when a VM asks for one.
Outcome RunSessions(Plan& plan, const RunOptions& options, Site& site) {
  while (true) {
    Session session(plan, options, site);
    if (std::optional<Outcome> outcome = session.Run()) return std::move(*outcome);
    plan.machines = MachineKind::kAttached;
    for (const FaultPlan& fault : session.injected_faults()) plan.faults.push_back(fault);
  }
}

}  // namespace

int Run(Plan plan, const RunOptions& options) {
  if (!options.out.empty()) {
    if (const Problem problem = MakeOutputDirectory(options.out))
      return Fail(kStatusWrongCall, *problem);
  }
  guest::Image image;
  if (plan.machines == MachineKind::kGuests && plan.has_program_hosts()) {
    auto prepared = guest::PrepareImage(
        /*with_built_modules=*/std::ranges::any_of(plan.hosts,
                                                   [](const HostPlan& host) {
                                                     return host.runs_programs &&
                                                            (host.device == DeviceKind::kEfa ||
                                                             host.device == DeviceKind::kNtb);
                                                   }),
        /*with_backports=*/std::ranges::any_of(plan.hosts, [](const HostPlan& host) {
          return host.runs_programs && host.guest.kernel == guest::Kernel::kBackports;
        }));
    if (!prepared.ok()) return Fail(kStatusWeftFailed, std::string(prepared.status().message()));
    image = *std::move(prepared);
    guest::OwnCode own_code(image);
    for (HostPlan& host : plan.hosts) {
      const absl::Status status =
          host.runs_programs ? own_code.Prepare(host.guest) : absl::OkStatus();
      if (!status.ok())
        return Fail(absl::IsInvalidArgument(status) ? kStatusWrongCall : kStatusWeftFailed,
                    std::string(status.message()));
    }
  }

  Site site{.image = std::move(image)};
  if (std::ranges::any_of(plan.hosts, [](const HostPlan& host) { return host.guest.debugged; }))
    site.standstill.emplace();
  if (const Problem problem = Register(plan, options, site)) {
    return Fail(options.fabric.empty() ? kStatusWeftFailed : kStatusWrongCall, *problem);
  }
  if (options.serving && plan.machines == MachineKind::kProcesses && plan.programs.empty() &&
      !options.virtual_clock) {
    if (const Problem problem = OpenDoors(plan, options.libvirt, site))
      return Fail(kStatusWeftFailed, *problem);
  }

  if (!plan.has_program_hosts()) GrowHeapInHugePages(plan.hosts.size());
  Outcome outcome = RunSessions(plan, options, site);
  Judge(plan, options.strict, outcome);
  Tell(outcome, site.console);
  if (!options.out.empty()) {
    if (const Problem problem = WriteReports(outcome, options.out))
      return Fail(kStatusWeftFailed, *problem);
  }
  return outcome.exit_status;
}

}  // namespace weft::scenarios
