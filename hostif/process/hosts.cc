#include "hostif/process/hosts.h"

#include <fmt/core.h>

#include <csignal>
#include <cstring>
#include <thread>

#include "hostif/os/files.h"
#include "hostif/process/host.h"
#include "hostif/process/requirements.h"
#include "hostif/process/supervisor/filter.h"

namespace weft::process {
namespace {

static_assert(kMaxHosts == protocol::kMaxHosts);

class AllHosts : public Hosts {
 public:
  AllHosts(os::ScratchDirectory scratch, SharedHostState shared)
      : scratch_(std::move(scratch)), shared_(std::move(shared)) {
    new_findings_ = shared_.simulation.findings().added().Subscribe([this](const Finding& finding) {
      for (Host* host : hosts_) host->AddStacks(finding);
    });
  }

  scheduler::Scheduler* thread_scheduler() override { return shared_.thread_scheduler.get(); }

  std::unique_ptr<os::Machine> Add(const HostConfig& config) override {
    auto host = std::make_unique<Host>(shared_, static_cast<uint32_t>(hosts_.size()), config);
    hosts_.push_back(host.get());
    return host;
  }

  void ReleaseClosedFiles() override {
    for (Host* host : hosts_) host->ReleaseClosedFiles();
  }

  std::vector<Hang> InspectHangs() override {
    // Long enough for a polling thread to get a processor.
    constexpr std::chrono::milliseconds kPollWindow{50};
    for (Host* host : hosts_) host->inspector().ClearPolledFlags();
    std::this_thread::sleep_for(kPollWindow);
    std::vector<Hang> hangs;
    hangs.reserve(hosts_.size());
    for (Host* host : hosts_) hangs.push_back(host->inspector().Inspect(host->ListProcesses()));
    return hangs;
  }

  const std::vector<ThreadGroup>& crashes() const override { return *shared_.crashes; }

  void ExplainFailure() override {
    for (Host* host : hosts_) host->ExplainFailure();
  }

  std::optional<uint32_t> SendQueueDepth(std::string_view device, uint32_t qp) const override {
    for (const Host* host : hosts_) {
      if (const std::optional<uint32_t> depth = host->SendQueueDepth(device, qp)) return depth;
    }
    return std::nullopt;
  }

 private:
  os::ScratchDirectory scratch_;
  SharedHostState shared_;
  std::vector<Host*> hosts_;
  Subscription new_findings_;
};

}  // namespace

ErrorOr<std::unique_ptr<Hosts>> Hosts::Create(boost::asio::io_context& io, Simulation& simulation,
                                              Options options) {
  ErrorOr<os::ScratchDirectory> scratch = os::ScratchDirectory::Create();
  if (!scratch.ok()) return scratch.error();
  if (const auto problem = supervisor::WhyNoFilter()) return *problem;
  if (const auto problem = WhyNoMemoryAccess()) return *problem;
  const auto supervisor = os::FindRuntimeFile("hostif/process/supervisor/supervisor");
  if (!supervisor.ok()) return supervisor.error();
  std::vector<std::string> preloads{"hostif/process/preload/libweft-preload.so"};
  if (options.virtual_clock)
    preloads.emplace_back("hostif/process/scheduler/preload/libweft-clock.so");
  if (options.sanitize)
    preloads.emplace_back("hostif/process/sanitizer/preload/libweft-sanitizer.so");
  for (std::string& preload : preloads) {
    const auto found = os::FindRuntimeFile(preload);
    if (!found.ok()) return found.error();
    preload = *found;
  }
  if (options.virtual_clock && options.virtual_clock->debugging) {
    scheduler::Debugging& debugging = *options.virtual_clock->debugging;
    const auto script = os::FindRuntimeFile("hostif/process/scheduler/gdb_setup.py");
    if (!script.ok()) return script.error();
    debugging.script = *script;
    for (const std::string& preload : preloads)
      debugging.preload_directories += preload.substr(0, preload.rfind('/')) + ":";
  }
  // A program may close a pipe of events at any moment.
  signal(SIGPIPE, SIG_IGN);
  SharedHostState shared{.io = io,
                         .simulation = simulation,
                         .runtime = {scratch->path(), *supervisor, std::move(preloads)},
                         .sanitize = options.sanitize};
  if (options.virtual_clock) {
    auto made = scheduler::Scheduler::Create(simulation, *shared.remote_memory, *shared.stacks,
                                             scratch->path(), std::move(*options.virtual_clock));
    if (!made.ok()) return made.error();
    shared.thread_scheduler = std::move(*made);
  }
  return {std::make_unique<AllHosts>(std::move(*scratch), std::move(shared))};
}

}  // namespace weft::process
