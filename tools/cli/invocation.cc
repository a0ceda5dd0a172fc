#include "tools/cli/invocation.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <filesystem>
#include <span>
#include <string_view>

#include "model/core/result.h"
#include "scenarios/parse/nearest.h"

namespace weft::cli {
namespace {

using Arguments = std::vector<std::string>;
using Parsed = std::variant<Invocation, Help, WrongCall>;
using scenarios::Quoted;
using Verb = Invocation::Verb;

constexpr char kHelp[] = R"(Weft simulates RDMA hardware, for unmodified drivers and programs.

Usage:
  weft run [SCENARIO] [OPTIONS] [-- COMMAND...]  run a scenario, a command, or both
  weft serve [SCENARIO] [OPTIONS]                keep a fabric up
  weft on HOST -- COMMAND...                     run a command on a host of that fabric
  weft ctl REQUEST                               look into it, or inject a fault
  weft explore [SCENARIO] [OPTIONS] [-- COMMAND...]
                                                 find its races, and the faults that break it
  weft sweep SCENARIO [OPTIONS]                  run a grid of settings and seeds
  weft check SCENARIO [--print]                  validate a scenario
  weft library [NAME]                            list the built-in scenarios, or show one
  weft doctor                                    check that this machine has what Weft needs

Examples:
  weft run --pair -- ibv_rc_pingpong -g 3
  weft run --vm --server 'rping -s -C 5' -- rping -c -C 5 -a {a}
  weft run incast --out results

`weft run --help` lists the options of run, and so on.
)";

constexpr char kOnHelp[] = R"(Runs a command on a host, by name or address, of a running fabric.

Usage:
  weft on [--fabric NAME] [--listening-fd N] HOST -- COMMAND...
  weft on [--fabric NAME] [SSH-OPTIONS] [USER@]HOST WORDS...

The second form stands in for ssh: it gives the joined words to sh -c. Of ssh's options, -n takes
the command's input away, -t gives it a terminal, and the others are ignored. With no command it is
an interactive shell, which Ctrl-] leaves at once.

With --listening-fd, descriptor N gets a line when the command listens, with TCP or rdma_cm.
)";

constexpr char kCtlHelp[] = R"(Looks into a running fabric, or changes it.

Usage: weft ctl [--fabric NAME] [--json] REQUEST

Requests:
  status                its hosts, faults and findings
  waits                 what each QP is waiting for
  counters [PREFIX...]  all counters, or those whose names start so
  fault TEXT            injects the fault { TEXT } now
  clear                 ends every fault
  reboot HOST           switches a guest off and on
  stop                  ends the fabric

With --json, the first three answer in JSON. The others print nothing.
)";

// Takes what follows "--" off the arguments.
std::optional<Arguments> TakeCommand(Arguments& arguments) {
  const auto dashes = std::ranges::find(arguments, "--");
  if (dashes == arguments.end()) return std::nullopt;
  Arguments command(dashes + 1, arguments.end());
  arguments.erase(dashes, arguments.end());
  return command;
}

void AddScenarioOptions(CLI::App& app, Invocation& call) {
  const auto repeated = [&app](const char* name, Arguments& values, const char* type,
                               const char* meaning) {
    app.add_option_function<std::string>(
           name, [&values](const std::string& value) { values.push_back(value); }, meaning)
        ->type_name(type)
        ->trigger_on_parse();
  };
  app.add_option("--device", call.device,
                 "For hosts that name no device: roce, efa, ntb, or a model such as connectx_7")
      ->type_name("KIND");
  app.add_flag("--vm", call.vm, "Programs run in QEMU guests, with the stock kernel drivers");
  const auto choose_kernel = [&call](const std::string& name) {
    std::error_code ignored;
    const bool path =
        name != "stable" && name != "backports" && name != "debug" &&
        (name.find('/') != std::string::npos || std::filesystem::exists(name, ignored));
    call.settings.push_back("kernel=" + (path ? std::filesystem::absolute(name).string() : name));
    call.vm = true;
  };
  app.add_option_function<std::string>(
         "--kernel", choose_kernel,
         "What guests boot: stable, backports, debug, an image or a build tree")
      ->type_name("NAME|PATH");
  repeated("--module", call.modules, "PATH",
           "Guests load this .ko file, or what this directory builds");
  repeated("--append", call.kernel_arguments, "WORDS", "More arguments for guests' kernels");
  const auto choose_processors = [&call](const std::string& count) {
    call.settings.push_back("processors=" + count);
    call.vm = true;
  };
  app.add_option_function<std::string>("--cpus", choose_processors, "The processors of each guest")
      ->type_name("N");
  const auto choose_iommu = [&call] {
    call.settings.emplace_back("iommu=true");
    call.vm = true;
  };
  app.add_flag_callback("--iommu", choose_iommu, "Guests have an IOMMU");
  app.add_flag("--cure", call.cure, "Applies the scenario's cure, and drops what it expects");
  repeated("--fault", call.faults, "TEXT", "One more fault { TEXT }");
  repeated("--expect", call.expectations, "TEXT", "One more expect { TEXT }");
  if (call.verb == Verb::kSweep) {
    repeated("--set", call.settings, "PATH=VALUE,...",
             "Tries each value in a field of the scenario");
  } else {
    repeated("--set", call.settings, "PATH=VALUE", "Overrides a field of the scenario");
  }
  app.add_option("--seed", call.seed, "Overrides the scenario's seed")->type_name("N");
}

void AddSeriesOption(CLI::App& app, Invocation& call) {
  const auto choose_interval = [&call](const std::string& interval) {
    call.settings.push_back("series.interval=" + interval);
    call.series = true;
  };
  app.add_option_function<std::string>(
         "--series", choose_interval,
         "Also writes series.csv, with ports and flows at this interval")
      ->type_name("TIME");
}

void AddSweepOptions(CLI::App& app, Invocation& call) {
  app.add_option("--seeds", call.seeds, "How many, from 1, or a list such as 3-6,9")
      ->type_name("N|LIST");
  app.add_option("--jobs", call.jobs, "Runs at once. Default: one for each core")->type_name("N");
  app.add_option("--timeout", call.timeout, "Wall time for each run")->type_name("TIME");
  app.add_option("--clock", call.clock, "As for weft run")->type_name("paced|virtual");
  AddSeriesOption(app, call);
  app.add_option("--out", call.out, "For sweep.html, sweep.csv and the runs. Default: swept")
      ->type_name("DIR");
}

void AddRunOptions(CLI::App& app, Invocation& call) {
  app.add_flag("--strict", call.strict,
               "Fails on an unexpected finding, a fault that never fired, or a command that opened "
               "no device. Implies --sanitize");
  app.add_flag("--sanitize", call.sanitize,
               "Checks how programs on process hosts use the buffers that they have posted");
  app.add_option("--timeout", call.timeout, "Wall time, from when the hosts are ready: 30s")
      ->type_name("TIME");
  app.add_option("--clock", call.clock,
                 "virtual shows programs simulated time; paced keeps even simulated hosts to the "
                 "wall clock")
      ->type_name("paced|virtual");
  app.add_option("--out", call.out,
                 "Writes report.html, report.json, junit.xml and flows.csv there")
      ->type_name("DIR");
  app.add_flag("--capture", call.capture, "Also writes capture.pcapng");
  app.add_flag("--trace", call.trace, "Also writes trace.json, for Perfetto");
  AddSeriesOption(app, call);
  app.add_option(
         "--log", call.log,
         "Logs what devices do: all, or some of config,register,command,descriptor,dma,interrupt")
      ->type_name("TOPICS");
  app.add_option("--log-match", call.log_match, "Only the lines that match")->type_name("REGEX");
  app.add_option("--log-skip", call.log_skip, "Not the lines that match")->type_name("REGEX");
  app.add_option("--gdb", call.debugged,
                 "That guest waits for gdb. With --clock virtual, gdb starts on that host's first "
                 "process, or on its PROGRAM. While it is stopped, so is the fabric")
      ->type_name("HOST[:PROGRAM]");
  app.add_option("--stop-at", call.stop_at,
                 "With --gdb and --clock virtual, stops at findings of these kinds")
      ->type_name("KINDS");
  app.add_flag("--events", call.events, "With --clock virtual, also writes events.log");
  if (call.verb == Verb::kRun) {
    app.add_flag("--twice", call.twice,
                 "Runs it again, and shows the first event that differs. Implies --clock virtual");
    app.add_option("--jobs", call.jobs,
                   "Divides a fabric of simulated hosts among so many processes")
        ->type_name("N");
    app.add_flag("--split", call.split, "Divides it among the ranks of mpirun or srun");
  }
  if (call.verb == Verb::kServe)
    app.add_flag("--libvirt", call.libvirt, "Prints libvirt's XML for your own VMs");
  app.add_option("--fabric", call.fabric, "Names the fabric, for weft on and weft ctl")
      ->type_name("NAME");
}

void AddExploreOptions(CLI::App& app, Invocation& call) {
  app.add_option(
         "--budget", call.budget,
         "How many seeds and sets of faults to try, or for how long: 5min. Default: 300 seeds "
         "within 30s, and 100 sets or all of a probe")
      ->type_name("N|TIME");
  app.add_flag("--probe", call.probe,
               "Fails each command, allocation and interrupt of a guest's driver as it binds and "
               "unbinds. This is what --vm does if there is nothing to run");
  app.add_option("--judge", call.judged, "Only these hosts' programs can crash or hang: a,b")
      ->type_name("HOSTS");
  app.add_option("--kinds", call.fault_kinds,
                 "Only faults with these actions: drop,link_down. `schedule` is other seeds alone")
      ->type_name("ACTIONS");
  app.add_option("--clock", call.clock,
                 "virtual gives each set of faults a seed of its own; paced tries no other seed")
      ->type_name("paced|virtual");
  app.add_option("--jobs", call.jobs, "Runs at once")->type_name("N");
  app.add_option("--timeout", call.timeout,
                 "A run that takes longer has hung. Default: 10 s more than three clean runs")
      ->type_name("TIME");
  app.add_option("--out", call.out, "For explore.json and the replays. Default: explored")
      ->type_name("DIR");
}

void AddCommandOptions(CLI::App& app, Invocation& call) {
  app.add_option("--server", call.server,
                 "Starts on the first host; once it listens, COMMAND runs on the second")
      ->type_name("CMD");
  app.add_flag("--pair", call.pair,
               "COMMAND is its own server; the client gets the server's address last");
  app.add_option("--ready", call.ready, "The server is ready when this succeeds on its host")
      ->type_name("CMD");
  app.footer(
      "COMMAND follows \"--\", and runs on the first host unless there is a server.\n"
      "{a} in a command stands for the address of host a.");
}

std::string EmptyValue(const std::string& option) {
  return option + " needs a value, and got an empty one";
}

WrongCall Unexpected(const CLI::App& app, const std::string& word) {
  if (!word.starts_with('-')) {
    return {"unexpected " + Quoted(word) +
            ": give one scenario at most, and a command after \"--\""};
  }
  Arguments options;
  for (const CLI::Option* option : app.get_options()) {
    if (option->nonpositional()) options.push_back(option->get_name());
  }
  return {scenarios::UnknownName("option", word, {options.begin(), options.end()})};
}

// A shell variable that is not set must not switch an option off in silence.
ErrorOr<Done> CheckNoEmptyValue(const CLI::App& app, const Arguments& arguments) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::string& word = arguments[i];
    if (word.empty()) return {"the name of the scenario is empty"};
    const size_t equals = word.find('=');
    const std::string name = word.substr(0, equals);
    const CLI::Option* option = word.starts_with("--") ? app.get_option_no_throw(name) : nullptr;
    if (option == nullptr || option->get_items_expected_max() == 0) continue;
    const bool joined = equals != std::string::npos;
    const bool empty =
        joined ? equals + 1 == word.size() : ++i < arguments.size() && arguments[i].empty();
    // --append may have nothing to add, and --log answers with the topics that there are.
    if (empty && (joined || (name != "--append" && name != "--log"))) return EmptyValue(name);
  }
  return Done{};
}

ErrorOr<Done> CheckCombination(const Invocation& call, bool dashes) {
  const bool served = call.pair || call.server;
  if (call.verb == Verb::kServe && dashes) return {"weft serve takes no command; use weft on"};
  if (call.verb == Verb::kCheck && dashes) return {"weft check takes no command"};
  if (dashes && call.command.empty()) return {"a command must follow \"--\""};
  if (call.pair && call.server) return {"--pair cannot go with --server"};
  if (served && !dashes) return {"--pair and --server need a command, after \"--\""};
  if (!served && !call.ready.empty()) return {"--ready needs --server or --pair"};
  if (call.capture && call.out.empty()) return {"--capture needs --out DIR"};
  if (call.events && call.out.empty()) return {"--events needs --out DIR"};
  if (call.events && call.clock != "virtual") return {"--events needs --clock virtual"};
  if (call.stop_at && (!call.debugged || call.clock != "virtual"))
    return {"--stop-at needs --gdb and --clock virtual"};
  if (call.twice && call.clock != "virtual") return {"--twice needs the virtual clock"};
  if (call.twice && call.debugged) return {"--twice cannot go with --gdb"};
  if (call.twice && call.scenario == "-") return {"--twice needs the scenario in a file"};
  if (call.trace && call.out.empty()) return {"--trace needs --out DIR"};
  if (call.series && call.out.empty() && call.verb != Verb::kSweep)
    return {"--series needs --out DIR"};
  if (call.split && call.jobs) return {"--split cannot go with --jobs"};
  if (call.seed && !call.seeds.empty()) return {"--seed cannot go with --seeds"};
  if (call.verb == Verb::kSweep && !call.scenario && !dashes) return {"name a scenario to sweep"};
  if ((call.log_match || call.log_skip) && !call.log)
    return {"--log-match and --log-skip need --log"};
  if (call.verb == Verb::kCheck && !call.scenario && !call.print)
    return {"name a scenario to check"};
  return Done{};
}

Parsed ParseFabricCall(Verb verb, const std::string& name, const char* purpose,
                       Arguments arguments) {
  Invocation call{.verb = verb};
  CLI::App app(purpose, "weft " + name);
  app.allow_extras();
  app.option_defaults()->take_last();
  app.add_option("SCENARIO", call.scenario, "A file, or a name that weft library lists")
      ->type_name("")
      ->multi_option_policy(CLI::MultiOptionPolicy::Throw);
  if (verb != Verb::kServe && verb != Verb::kCheck) AddCommandOptions(app, call);
  AddScenarioOptions(app, call);
  if (verb == Verb::kCheck) {
    app.add_flag("--print", call.print, "Shows the scenario with every default filled in");
  } else if (verb == Verb::kExplore) {
    AddExploreOptions(app, call);
  } else if (verb == Verb::kSweep) {
    AddSweepOptions(app, call);
  } else {
    AddRunOptions(app, call);
  }

  const std::optional<Arguments> command = TakeCommand(arguments);
  call.command = command.value_or(Arguments());
  call.options = arguments;
  if (const auto values = CheckNoEmptyValue(app, arguments); !values.ok())
    return WrongCall{values.error()};
  try {
    std::ranges::reverse(arguments);
    app.parse(arguments);
  } catch (const CLI::CallForHelp&) {
    return Help{app.help()};
  } catch (const CLI::ParseError& error) {
    return WrongCall{error.what()};
  }
  if (const Arguments extra = app.remaining(); !extra.empty()) return Unexpected(app, extra[0]);
  if (call.twice && call.clock.empty()) call.clock = "virtual";
  if (const auto fit = CheckCombination(call, command.has_value()); !fit.ok())
    return WrongCall{fit.error()};
  return call;
}

// Takes --fabric NAME or --fabric=NAME off the front.
bool TakeFabric(std::span<const std::string>& words, Invocation& call) {
  constexpr std::string_view kJoined = "--fabric=";
  const size_t count = words[0].starts_with(kJoined) ? 1 : words[0] == "--fabric" ? 2 : 0;
  if (count == 0 || count > words.size()) return false;
  call.fabric = count == 1 ? words[0].substr(kJoined.size()) : words[1];
  words = words.subspan(count);
  return true;
}

// Takes a word of ssh's options off the front, with its value.
void TakeSshOptions(std::span<const std::string>& words, Invocation& call) {
  constexpr std::string_view kWithValue = "BbcDEeFIiJLlmOoPpQRSWw";
  const std::string_view word = words[0];
  const size_t valued = word.find_first_of(kWithValue);
  if (word.substr(0, valued).find('n') != std::string_view::npos) call.no_input = true;
  if (word.substr(0, valued).find('t') != std::string_view::npos) call.terminal = true;
  words = words.subspan(std::min<size_t>(valued == word.size() - 1 ? 2 : 1, words.size()));
}

// As with ssh, options may come before and after the host, and end at the command's first word.
Parsed ParseOn(std::span<const std::string> words) {
  Invocation call{.verb = Verb::kOn};
  while (!words.empty() && (call.host.empty() || words[0].starts_with('-'))) {
    const std::string& word = words[0];
    if (word == "--help" || word == "-h") return Help{kOnHelp};
    if (word == "--" && !call.host.empty()) {
      call.command.assign(words.begin() + 1, words.end());
      if (call.command.empty()) return WrongCall{"a command must follow \"--\""};
      return call;
    }
    if (TakeFabric(words, call)) {
      if (call.fabric.empty()) return WrongCall{EmptyValue("--fabric")};
      continue;
    }
    if (word == "--listening-fd" && words.size() > 1) {
      call.listening_descriptor = words[1];
      words = words.subspan(2);
      continue;
    }
    if (word.starts_with("--") && word != "--") {
      return WrongCall{"weft on has no option " + Quoted(word) + ", or it lacks its value"};
    }
    if (word.starts_with('-')) {
      TakeSshOptions(words, call);
    } else {
      call.host = word.substr(word.rfind('@') + 1);
      words = words.subspan(1);
    }
  }
  if (call.host.empty()) return WrongCall{"name a host: weft on HOST -- COMMAND..."};

  if (words.empty()) return call;
  std::string script;
  for (const std::string& word : words) script += (script.empty() ? "" : " ") + word;
  call.command = {"/bin/sh", "-c", script};
  return call;
}

Parsed ParseLibrary(std::span<const std::string> words) {
  Invocation call{.verb = Verb::kLibrary};
  if (words.size() > 1) return WrongCall{"weft library takes one name at most"};
  if (words.empty()) return call;
  if (words[0] == "--help" || words[0] == "-h") {
    return Help{"Lists the built-in scenarios, or shows one.\n\nUsage: weft library [NAME]\n"};
  }
  call.scenario = words[0];
  return call;
}

Parsed ParseDoctor(std::span<const std::string> words) {
  if (words.empty()) return Invocation{.verb = Verb::kDoctor};
  if (words[0] != "--help" && words[0] != "-h") return WrongCall{"weft doctor takes no argument"};
  return Help{
      "Checks what Weft needs of this machine, and says how to mend each lack. Exits with 1 if\n"
      "process hosts cannot work.\n\nUsage: weft doctor\n"};
}

Parsed ParseCtl(std::span<const std::string> words) {
  Invocation call{.verb = Verb::kCtl};
  while (!words.empty()) {
    if (words[0] == "--help" || words[0] == "-h") return Help{kCtlHelp};
    if (TakeFabric(words, call)) {
      if (call.fabric.empty()) return WrongCall{EmptyValue("--fabric")};
      continue;
    }
    if (words[0] == "--json") {
      call.json = true;
    } else {
      call.command.push_back(words[0]);
    }
    words = words.subspan(1);
  }
  const scenarios::Names requests = {"status", "waits",  "counters", "fault",
                                     "clear",  "reboot", "stop"};
  if (call.command.empty())
    return WrongCall{"name a request: status, waits, counters, fault, clear, reboot or stop"};
  const std::string& request = call.command[0];
  if (std::ranges::count(requests, request) == 0) {
    return WrongCall{scenarios::UnknownName("request", request, requests)};
  }
  if (request == "fault" && call.command.size() != 2) {
    return WrongCall{"give the fault as one argument, in quotes"};
  }
  if (request == "reboot" && call.command.size() != 2) return WrongCall{"name one guest to reboot"};
  if (request != "fault" && request != "counters" && request != "reboot" &&
      call.command.size() > 1) {
    return WrongCall{"unexpected " + Quoted(call.command[1]) + " after " + request};
  }
  return call;
}

}  // namespace

Parsed ParseArguments(Arguments arguments) {
  if (arguments.empty()) return WrongCall{"name a command; weft --help lists them"};
  const std::string verb = arguments[0];
  arguments.erase(arguments.begin());
  if (verb == "--help" || verb == "-h" || verb == "help") return Help{kHelp};
  if (verb == "run") {
    return ParseFabricCall(Verb::kRun, verb,
                           "Starts a fabric, runs the scenario and COMMAND, reports and cleans up.",
                           arguments);
  }
  if (verb == "explore") {
    return ParseFabricCall(Verb::kExplore, verb,
                           "Reruns with other seeds and with one fault after another, and lists "
                           "what breaks a program.",
                           arguments);
  }
  if (verb == "sweep") {
    return ParseFabricCall(Verb::kSweep, verb,
                           "Runs each combination of settings with each seed, and sums them up.",
                           arguments);
  }
  if (verb == "serve") {
    return ParseFabricCall(Verb::kServe, verb,
                           "Keeps a fabric up, for weft on, weft ctl and your own VMs.", arguments);
  }
  if (verb == "check") {
    return ParseFabricCall(Verb::kCheck, verb, "Validates a scenario without running it.",
                           arguments);
  }
  if (verb == "library") return ParseLibrary(arguments);
  if (verb == "doctor") return ParseDoctor(arguments);
  if (verb == "on") return ParseOn(arguments);
  if (verb == "ctl") return ParseCtl(arguments);
  return WrongCall{scenarios::UnknownName(
      "command", verb,
      {"run", "serve", "on", "ctl", "explore", "sweep", "check", "library", "doctor"})};
}

}  // namespace weft::cli
