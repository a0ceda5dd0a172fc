// The weft command.
#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <csignal>
#include <exception>
#include <filesystem>
#include <new>
#include <set>
#include <sstream>
#include <tuple>

#include "hostif/os/files.h"
#include "hostif/os/shortage.h"
#include "model/core/result.h"
#include "scenarios/control/registry.h"
#include "scenarios/explore/candidates.h"
#include "scenarios/explore/explore.h"
#include "scenarios/library/library.h"
#include "scenarios/parse/escape.h"
#include "scenarios/parse/nearest.h"
#include "scenarios/parse/quantity.h"
#include "scenarios/plan/catalog.h"
#include "scenarios/plan/load.h"
#include "scenarios/report/files.h"
#include "scenarios/run/console.h"
#include "scenarios/run/run.h"
#include "scenarios/sweep/sweep.h"
#include "tools/cli/doctor.h"
#include "tools/cli/invocation.h"
#include "tools/cli/remote.h"
#include "tools/cli/split.h"
#include "tools/cli/twice.h"

namespace weft::cli {
namespace {

using scenarios::Fail;
using scenarios::kStatusWeftFailed;
using scenarios::kStatusWrongCall;
using scenarios::Quoted;
using Verb = Invocation::Verb;

int Refuse(const scenarios::Mistakes& mistakes) {
  for (const std::string& mistake : mistakes)
    control::WriteAll(STDERR_FILENO, scenarios::Printable(mistake) + '\n');
  return kStatusWrongCall;
}

int Print(std::string_view text) {
  const auto printed = scenarios::PrintResult(text);
  return printed.ok() ? 0 : Fail(kStatusWeftFailed, printed.error());
}

int ShowLibrary(const std::optional<std::string>& name) {
  if (!name) return Print(scenarios::library::Catalogue());
  if (const auto text = scenarios::library::Text(*name)) return Print(*text);
  return Fail(kStatusWrongCall,
              scenarios::UnknownName("scenario", *name, scenarios::library::Names()));
}

// A file comes before a scenario of the library that has its name.
ErrorOr<scenarios::Source> FindScenario(const Invocation& call) {
  const std::string path = call.scenario == "-" ? "/dev/stdin" : call.scenario.value();
  auto source = scenarios::ReadSource(path, scenarios::kLargestScenario);
  if (source.ok()) {
    if (source->text.find_first_not_of(" \t\n") != std::string::npos) return source;
    return fmt::format("the scenario {} is empty", path);
  }
  std::error_code ignored;
  const auto built_in = scenarios::library::Text(path);
  if (built_in && !std::filesystem::is_regular_file(path, ignored))
    return scenarios::Source{path, std::string(*built_in)};
  std::string hints;
  if (path.find_first_of("./") == std::string::npos) {
    if (call.verb == Verb::kRun && call.command.empty()) hints = "; a command goes after \"--\"";
    hints += "; weft library lists the built-in scenarios";
  }
  return fmt::format("cannot read the scenario {}: {}{}", path, source.error(), hints);
}

ErrorOr<scenarios::Request> RequestOf(const Invocation& call) {
  scenarios::Names devices;
  for (const scenarios::DeviceType* type : scenarios::DeviceTypes()) {
    if (type->rdma) devices.push_back(type->name);
    devices.insert(devices.end(), type->models.begin(), type->models.end());
  }
  std::string device = scenarios::Lowercase(call.device);
  std::ranges::replace(device, '-', '_');
  if (std::ranges::count(devices, device) == 0)
    return "--device: " + scenarios::UnknownName("device", call.device, devices);
  scenarios::Request request{.settings = call.settings,
                             .faults = call.faults,
                             .expectations = call.expectations,
                             .cure = call.cure,
                             .device = device,
                             .guests = call.vm || call.probe ||
                                       (call.debugged && call.clock != "virtual") ||
                                       !call.modules.empty() || !call.kernel_arguments.empty(),
                             .serving = call.verb == Verb::kServe,
                             .command = call.command,
                             .pair = call.pair,
                             .server = call.server,
                             .ready = call.ready};
  for (const std::string& path : call.modules) {
    request.module_files.push_back(std::filesystem::absolute(path));
  }
  for (const std::string& words : call.kernel_arguments) request.kernel_arguments += ' ' + words;
  if (call.seed) {
    const std::string_view text = *call.seed;
    if (std::from_chars(text.begin(), text.end(), request.seed.emplace()) !=
        std::from_chars_result{text.end(), std::errc()}) {
      return fmt::format("--seed takes a whole number from 0 to {}, not {}", UINT64_MAX,
                         Quoted(text));
    }
  }
  if (call.scenario) {
    auto source = FindScenario(call);
    if (!source.ok()) return source.error();
    request.scenario = std::move(*source);
  }
  return request;
}

ErrorOr<scenarios::LogFilter> LogFilterOf(const Invocation& call) {
  scenarios::LogFilter filter;
  if (!call.log) return filter;
  scenarios::Names names(kTopicNames.begin(), kTopicNames.end());
  names.emplace_back("all");
  std::istringstream words(*call.log + ',');
  for (std::string word; std::getline(words, word, ',');) {
    const auto topic = std::ranges::find(names, word);
    if (topic == names.end()) return "--log: " + scenarios::UnknownName("topic", word, names);
    filter.topics |= word == "all" ? UINT8_MAX : 1 << (topic - names.begin());
  }
  for (const auto& [option, text, pattern] :
       {std::tuple("--log-match", &call.log_match, &filter.match),
        std::tuple("--log-skip", &call.log_skip, &filter.skip)}) {
    if (!*text) continue;
    const auto compiled = scenarios::Pattern::Compile(**text);
    if (!compiled.ok()) return fmt::format("{} {}: {}", option, Quoted(**text), compiled.error());
    *pattern = *compiled;
  }
  return filter;
}

ErrorOr<scenarios::RunOptions> OptionsOf(const Invocation& call) {
  if (!call.clock.empty() && call.clock != "paced" && call.clock != "virtual") {
    return fmt::format("--clock takes paced or virtual, not {}", Quoted(call.clock));
  }
  if (!call.fabric.empty() && !control::IsFabricName(call.fabric)) {
    return fmt::format(
        R"(--fabric: {} is no name: start with a letter or digit, and use at most 32 letters, digits, "-", "_" and ".")",
        Quoted(call.fabric));
  }
  scenarios::RunOptions options{.serving = call.verb == Verb::kServe,
                                .fabric = call.fabric,
                                .paced = call.clock == "paced",
                                .virtual_clock = call.clock == "virtual",
                                .events = call.events,
                                .strict = call.strict,
                                .sanitize = call.sanitize || call.strict,
                                .out = call.out,
                                .capture = call.capture,
                                .trace = call.trace,
                                .libvirt = call.libvirt};
  const auto log = LogFilterOf(call);
  if (!log.ok()) return log.error();
  options.log = *log;
  if (call.timeout) {
    // As with timeout(1), a bare number is seconds and zero is no limit.
    const bool bare = call.timeout->find_first_not_of("0123456789.") == std::string::npos;
    const auto time = scenarios::ParseTime(*call.timeout + (bare ? "s" : ""));
    if (!time.ok()) return "--timeout: " + time.error();
    if (*time != Time()) options.timeout = std::chrono::nanoseconds(time->value() / 1000);
  }
  return options;
}

int Check(const Invocation& call, const scenarios::Request& request) {
  if (call.print) {
    const auto text = scenarios::LoadAndPrint(request);
    return text.ok() ? Print(*text) : Refuse(text.error());
  }
  const auto plan = scenarios::Load(request);
  if (!plan.ok()) return Refuse(plan.error());
  for (const std::string& remark : plan->remarks) Fail(0, remark);
  std::string parts;
  const auto count = [&parts](size_t number, std::string_view one, std::string_view many) {
    if (number == 0) return;
    parts += fmt::format("{}{} {}", parts.empty() ? "" : ", ", number, number == 1 ? one : many);
  };
  count(plan->hosts.size(), "host", "hosts");
  count(plan->topology.switches.size(), "switch", "switches");
  count(plan->topology.links.size(), "link", "links");
  count(plan->flows.size(), "flow", "flows");
  count(plan->programs.size(), "program", "programs");
  count(plan->faults.size(), "fault", "faults");
  count(plan->expectations.size(), "expectation", "expectations");
  return Fail(0, fmt::format("{} is valid: {}", call.scenario.value(), parts));
}

std::optional<uint32_t> CountUpTo(std::string_view text, uint32_t most) {
  uint32_t count = 0;
  const bool whole = std::from_chars(text.begin(), text.end(), count) ==
                     std::from_chars_result{text.end(), std::errc()};
  return whole && count >= 1 && count <= most ? std::optional(count) : std::nullopt;
}

ErrorOr<std::optional<uint32_t>> JobsOf(const Invocation& call) {
  constexpr uint32_t kMost = scenarios::explore::Exploration::kMaxJobs;
  const std::optional<uint32_t> jobs = CountUpTo(call.jobs.value_or(""), kMost);
  if (jobs || !call.jobs) return jobs;
  return fmt::format("--jobs takes a number from 1 to {}, not {}", kMost, Quoted(*call.jobs));
}

int Sweep(const Invocation& call, const scenarios::Request& request) {
  const auto jobs = JobsOf(call);
  if (!jobs.ok()) return Fail(kStatusWrongCall, jobs.error());
  auto grid = scenarios::sweep::MakeGrid(request, call.seeds);
  if (!grid.ok()) return Refuse(grid.error());
  scenarios::sweep::Sweep sweep{
      .name = std::filesystem::path(call.scenario.value_or("weft")).stem(),
      .grid = std::move(*grid),
      .program = os::OwnProgram(),
      .options = {"--device=" + request.device},
      .jobs = *jobs,
      .out = call.out.empty() ? "swept" : call.out};
  if (request.guests) sweep.options.emplace_back("--vm");
  if (call.timeout) sweep.options.push_back("--timeout=" + *call.timeout);
  if (!call.clock.empty()) sweep.options.push_back("--clock=" + call.clock);
  const auto ranks = scenarios::JoinLaunchedRanks();
  if (!ranks.ok()) return Fail(kStatusWeftFailed, ranks.error());
  sweep.ranks = ranks->get();
  return scenarios::sweep::Run(sweep);
}

// Of a list with commas. None if the option is not given.
ErrorOr<std::set<std::string>> ChosenOf(std::string_view option,
                                        const std::optional<std::string>& list,
                                        std::string_view what, const scenarios::Names& known) {
  std::set<std::string> chosen;
  if (!list) return chosen;
  for (const absl::string_view word : absl::StrSplit(*list, ',')) {
    const std::string name(absl::StripAsciiWhitespace(word));
    if (std::ranges::count(known, name) == 0)
      return fmt::format("{}: {}", option, scenarios::UnknownName(what, name, known));
    chosen.insert(name);
  }
  return chosen;
}

int Explore(const Invocation& call, scenarios::Request request, const scenarios::Plan& plan,
            const scenarios::RunOptions& options) {
  using scenarios::explore::Exploration;
  std::string driver_host;
  // Each run gives that program arguments of its own.
  if (call.command == std::vector<std::string>{scenarios::explore::kProbeProgram} && call.probe) {
    driver_host = plan.topology.hosts[plan.programs.back().host].name;
    request.command.clear();
    for (const char* setting : {"kind=PROGRAMS", "unbound=true"})
      request.settings.push_back(fmt::format("host.{}.{}", driver_host, setting));
  }
  const auto scenario = scenarios::LoadAndExport(request);
  if (!scenario.ok()) return Refuse(scenario.error());
  const auto jobs = JobsOf(call);
  if (!jobs.ok()) return Fail(kStatusWrongCall, jobs.error());
  Exploration exploration{.program = os::OwnProgram(),
                          .scenario = scenario->text,
                          .topology = plan.topology,
                          .seed = plan.seed,
                          .device = call.device,
                          .guests = request.guests,
                          .probe = call.probe,
                          .driver_host = driver_host,
                          .timeout = options.timeout,
                          .jobs = jobs->value_or(1),
                          .out = call.out.empty() ? "explored" : call.out,
                          .input_files = plan.input_files};
  scenarios::Names hosts;
  for (size_t host = 0; host < plan.hosts.size(); ++host)
    hosts.push_back(plan.topology.hosts[host].name);
  const auto judged = ChosenOf("--judge", call.judged, "host", hosts);
  const auto& actions = scenarios::explore::kActions;
  scenarios::Names known(actions.begin(), actions.end());
  known.push_back(scenarios::explore::kScheduleKind);
  const auto kinds = ChosenOf("--kinds", call.fault_kinds, "action", known);
  if (!judged.ok() || !kinds.ok())
    return Fail(kStatusWrongCall, judged.ok() ? kinds.error() : judged.error());
  exploration.judged = *judged;
  exploration.actions = *kinds;
  const bool has_schedules = plan.machines == scenarios::MachineKind::kProcesses &&
                             plan.has_program_hosts() && !options.paced;
  const bool asks_for_schedules = kinds->contains(std::string(scenarios::explore::kScheduleKind));
  if (asks_for_schedules && !has_schedules)
    return Fail(kStatusWrongCall,
                "--kinds schedule needs programs on process hosts, and the virtual clock");
  exploration.schedules = has_schedules && (kinds->empty() || asks_for_schedules);
  exploration.virtual_clock = options.virtual_clock || (asks_for_schedules && kinds->size() == 1);
  if (call.probe) exploration.runs = Exploration::kMaxRuns;
  if (call.budget) {
    const std::optional<uint32_t> runs = CountUpTo(*call.budget, Exploration::kMaxRuns);
    const auto time = scenarios::ParseTime(*call.budget);
    if (!runs && (!time.ok() || *time == Time())) {
      return Fail(
          kStatusWrongCall,
          fmt::format(
              "--budget takes a number of runs from 1 to {}, or a time such as 5min, not {}",
              Exploration::kMaxRuns, Quoted(*call.budget)));
    }
    exploration.runs = runs.value_or(Exploration::kMaxRuns);
    if (!runs) exploration.time = std::chrono::nanoseconds(time->value() / 1000);
    exploration.seeds = exploration.runs;
    exploration.time_for_seeds = exploration.time;
    // The faults get the other half.
    if (exploration.time && kinds->size() != 1) *exploration.time_for_seeds /= 2;
  }
  const auto ranks = scenarios::JoinLaunchedRanks();
  if (!ranks.ok()) return Fail(kStatusWeftFailed, ranks.error());
  exploration.ranks = ranks->get();
  return scenarios::explore::Explore(exploration);
}

ErrorOr<Done> ChooseDebugged(const std::string& name, scenarios::Plan& plan) {
  scenarios::Names guests;
  for (size_t host = 0; host < plan.hosts.size(); ++host) {
    if (!plan.hosts[host].runs_programs) continue;
    plan.hosts[host].guest.debugged = guests.emplace_back(plan.topology.hosts[host].name) == name;
  }
  if (std::ranges::count(guests, name) != 0) return Done{};
  return "--gdb: " + scenarios::UnknownName("guest", name, guests);
}

ErrorOr<Done> ChooseDebuggedProcess(const Invocation& call, scenarios::Plan& plan,
                                    scenarios::RunOptions& options) {
  const std::vector<std::string> parts =
      absl::StrSplit(call.debugged.value(), absl::MaxSplits(':', 1));
  scenarios::Names hosts;
  for (size_t host = 0; host < plan.hosts.size(); ++host) {
    if (plan.hosts[host].runs_programs) hosts.push_back(plan.topology.hosts[host].name);
  }
  if (std::ranges::count(hosts, parts[0]) == 0)
    return "--gdb: " + scenarios::UnknownName("process host", parts[0], hosts);
  scenarios::Names known;
  for (const FindingKind& kind : scenarios::AllFindingKinds()) known.push_back(kind.name);
  const auto kinds = ChosenOf("--stop-at", call.stop_at, "finding", known);
  if (!kinds.ok()) return kinds.error();
  options.debugging = {parts[0], parts.size() > 1 ? parts[1] : "", *kinds};
  // The terminal is gdb's, and the user may take any time.
  options.timeout.reset();
  for (scenarios::ProgramPlan& program : plan.programs) program.takes_input = false;
  return Done{};
}

// With nothing else to run, the guest binds and unbinds its driver.
Invocation ForProbeAlone(Invocation call) {
  call.probe = true;
  call.command = {scenarios::explore::kProbeProgram};
  if (!call.scenario) call.settings.emplace_back("host.b.kind=SIMULATED");
  return call;
}

int Execute(const Invocation& call) {
  if (call.verb == Verb::kOn || call.verb == Verb::kCtl) return CallFabric(call);
  if (call.verb == Verb::kDoctor) return Doctor();
  if (call.verb == Verb::kLibrary) return ShowLibrary(call.scenario);
  auto options = OptionsOf(call);
  if (!options.ok()) return Fail(kStatusWrongCall, options.error());
  const auto request = RequestOf(call);
  if (!request.ok()) return Fail(kStatusWrongCall, request.error());
  if (call.verb == Verb::kCheck) return Check(call, *request);
  if (call.verb == Verb::kSweep) return Sweep(call, *request);

  auto plan = scenarios::Load(*request);
  // Some devices are refused unless their host runs a program.
  if (!plan.ok() && call.verb == Verb::kExplore && request->guests && call.command.empty())
    return Execute(ForProbeAlone(call));
  if (!plan.ok()) return Refuse(plan.error());
  if (call.verb == Verb::kExplore && plan->machines == scenarios::MachineKind::kGuests &&
      plan->programs.empty() && (call.probe || plan->flows.empty()))
    return Execute(ForProbeAlone(call));
  for (const std::string& remark : plan->remarks) Fail(0, remark);
  if (!options->serving && plan->flows.empty() && plan->programs.empty() && !plan->until.time) {
    return Fail(kStatusWrongCall,
                "there is nothing to run: give a command after \"--\", or a scenario with a flow, "
                "traffic or a program");
  }
  if (options->virtual_clock && plan->machines != scenarios::MachineKind::kProcesses) {
    return Fail(kStatusWrongCall,
                "--clock virtual needs process hosts: a guest keeps its own time. Leave out --vm, "
                "or use the paced clock");
  }
  if (call.sanitize && plan->machines != scenarios::MachineKind::kProcesses)
    return Fail(kStatusWrongCall,
                "--sanitize needs process hosts: it cannot see into a guest. Leave out --vm");
  if (call.debugged) {
    const ErrorOr<Done> chosen = options->virtual_clock
                                     ? ChooseDebuggedProcess(call, *plan, *options)
                                     : ChooseDebugged(*call.debugged, *plan);
    if (!chosen.ok()) return Fail(kStatusWrongCall, chosen.error());
  }
  if (options->events && !plan->has_program_hosts())
    return Fail(kStatusWrongCall,
                "--events needs programs. For simulated hosts, use --log or --trace");
  if (call.twice) return RunTwice(call, plan->has_program_hosts());
  if (call.verb == Verb::kExplore) return Explore(call, *request, *plan, *options);
  return RunOnRanks(call, std::move(*plan), *options);
}

// Otherwise the next file to be opened would be taken for a standard stream.
void FillClosedStreams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
}

// An allocation can fail where no exception may pass. The next run removes what this one leaves.
void EndPlainlyInShortage() {
  static const std::terminate_handler kFormer = std::set_terminate([] {
    if (!os::HasShortage()) kFormer();
    control::Signals::Release();
    control::WriteAll(STDERR_FILENO, "weft: out of memory\n");
    _exit(kStatusWeftFailed);
  });
}

int Main(std::vector<std::string> arguments) try {
  FillClosedStreams();
  os::WatchAllocations();
  EndPlainlyInShortage();
  // A file at its limit of size then fails as on a full disk. Programs inherit no handler.
  signal(SIGXFSZ, [](int /*signal*/) {});
  const auto parsed = ParseArguments(std::move(arguments));
  if (const auto* help = std::get_if<Help>(&parsed)) return Print(help->text);
  if (const auto* wrong = std::get_if<WrongCall>(&parsed))
    return Fail(kStatusWrongCall, wrong->reason);
  return Execute(std::get<Invocation>(parsed));
} catch (const std::bad_alloc&) {
  os::NoteIfShortage(ENOMEM);
  return Fail(kStatusWeftFailed, "");
} catch (const std::exception& error) {
  return Fail(kStatusWeftFailed, fmt::format("internal error: {}", error.what()));
}

}  // namespace
}  // namespace weft::cli

int main(int count, char** words) {
  std::vector<std::string> arguments(words + 1, words + count);
  // For launchers whose remote shell must be one executable.
  if (std::filesystem::path(words[0]).filename() == "weft-ssh") {
    arguments.insert(arguments.begin(), "on");
  }
  return weft::cli::Main(std::move(arguments));
}
