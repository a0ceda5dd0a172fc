// The scenario loader, and the first moments of the small fabrics that it lets through.
//
// An input is a byte of options and then, between zero bytes: the scenario, the text of whatever
// file it names, and the arguments of --set, --fault and --expect.
#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <cstdio>
#include <optional>
#include <string>

#include "hostif/traffic/flows/collectives.h"
#include "scenarios/plan/load.h"
#include "scenarios/run/division.h"
#include "scenarios/run/world.h"
#include "tests/fuzz/bus.h"

namespace weft::fuzz {
namespace {

// While this is set, the loader finds it under every name, and no real file.
std::optional<std::string> named_file;

// Ends the loading of traffic that is allowed, but would take so long as to look like a hang.
struct TooManyFlows {
  static constexpr uint64_t kFrom = 500;
};

scenarios::Request RequestOf(uint8_t options, const std::array<std::string, 5>& parts) {
  const auto has = [options](int bit) { return (options >> bit & 1) != 0; };
  const auto list = [](const std::string& text) {
    return text.empty() ? std::vector<std::string>() : std::vector{text};
  };
  const auto source = scenarios::Decode("scenario", parts[0]);
  return {.scenario = source.ok() ? *source : scenarios::Source{"scenario", parts[0]},
          .settings = list(parts[2]),
          .faults = list(parts[3]),
          .expectations = list(parts[4]),
          .cure = has(0) && has(1),
          .device = has(2) ? (has(3) ? "ntb" : "efa") : "roce",
          .guests = has(4) && has(5),
          .command = list(has(5) && has(6) ? "true" : ""),
          .pair = has(5) && has(6) && has(3)};
}

void PrintAndLoadAgain(const scenarios::Request& request, bool with_defaults) {
  std::optional<std::string> text;
  if (with_defaults) {
    if (const auto printed = scenarios::LoadAndPrint(request); printed.ok()) text = *printed;
  } else if (const auto exported = scenarios::LoadAndExport(request); exported.ok()) {
    text = exported->text;
  }
  if (!text) return Require(false, "what loads can be printed");
  const auto again =
      scenarios::Load({.scenario = scenarios::Source{"scenario", *text},
                       .device = request.device,
                       .guests = request.guests,
                       .command = with_defaults ? request.command : std::vector<std::string>(),
                       .pair = with_defaults && request.pair});
  if (!again.ok())
    Require(false, "what is printed loads again: " + again.error().front() + "\n" + *text);
}

// What follows each use of a field's name, in the text format, in JSON or in a setting.
std::vector<std::string_view> ValuesOf(std::string_view name, std::string_view text) {
  std::vector<std::string_view> values;
  for (size_t at = 0; (at = text.find(name, at)) != std::string_view::npos;) {
    at = std::min(text.find_first_not_of("\": =", at + name.size()), text.size());
    values.push_back(text.substr(at, text.find_first_of("\" ,}", at) - at));
  }
  return values;
}

// A guess at a fabric that is allowed, but would take minutes to load, and so look like a hang.
bool MayLoadSlowly(std::string_view text) {
  constexpr uint64_t kRefusedAtOnce = 1'000'000;
  double size = 1;
  for (const char* name : {"hosts", "leaves", "spines", "eaf", "k", "k", "cards", "channels"}) {
    for (const std::string_view value : ValuesOf(name, text)) {
      uint64_t number = 0;
      std::from_chars(value.begin(), value.end(), number);
      if (number != 0 && number < kRefusedAtOnce) size *= static_cast<double>(number);
    }
  }
  return size > 128;
}

// What a user may well ask for, but which would take more than a moment here.
bool IsLarge(const scenarios::Plan& plan) {
  return plan.ports.size() + plan.topology.switches.size() > 12 || plan.flows.size() > 16 ||
         std::ranges::any_of(plan.flows.Range(0, plan.flows.size()), [](const traffic::Flow& flow) {
           return flow.qps > 16 || flow.depth > 1024 || (flow.verify && flow.size > KiB(64));
         });
}

void Begin(const scenarios::Plan& plan) {
  scenarios::World world(plan, scenarios::Divide(plan));
  bool ready = false;
  world.workload().Prepare(plan.flows, [&ready] { ready = true; });
  world.simulation().RunFor({});
  for (int left = 300; left > 0 && !ready; --left) RunInstants(world.simulation(), 1);
  if (!ready) return;
  world.Start();
  world.workload().Start([](const Time& /*when*/) {});
  RunInstants(world.simulation(), 300);
  world.ReadCounters();
  world.ReadFlows();
}

void LoadAndBegin(const scenarios::Request& request, bool prints, bool with_defaults) {
  const auto plan = scenarios::Load(request);
  Require(plan.ok() || !plan.error().empty(), "a refusal has a reason");
  if (plan.ok() && prints) PrintAndLoadAgain(request, with_defaults);
  named_file.reset();
  if (plan.ok() && !plan->has_program_hosts() && !IsLarge(*plan)) Begin(*plan);
}

}  // namespace

// The linker sends the loader's calls here.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" FILE* __real_fopen(const char* path, const char* mode);
extern "C" FILE* __wrap_fopen(const char* path, const char* mode) {
  // libFuzzer writes an input that has failed through here too.
  return named_file && mode[0] == 'r' ? fmemopen(named_file->data(), named_file->size(), "r")
                                      : __real_fopen(path, mode);
}
extern "C" int __wrap_access(const char* /*path*/, int /*mode*/) {
  errno = ENOENT;
  return named_file && !named_file->empty() ? -1 : 0;
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

// And those of traffic::Expand() and FlowStore::Add().
using Transfers = Expected<std::vector<traffic::Transfer>, double>;
Transfers RealExpand(const traffic::Collective& collective,
                     uint64_t most) asm("__real__ZN4weft7traffic6ExpandERKNS0_10CollectiveEm");
Transfers ExpandIfFew(const traffic::Collective& collective,
                      uint64_t most) asm("__wrap__ZN4weft7traffic6ExpandERKNS0_10CollectiveEm");
void RealAdd(traffic::FlowStore& flows,
             const traffic::Flow& flow) asm("__real__ZN4weft7traffic9FlowStore3AddERKNS0_4FlowE");
void AddIfFew(traffic::FlowStore& flows,
              const traffic::Flow& flow) asm("__wrap__ZN4weft7traffic9FlowStore3AddERKNS0_4FlowE");

Transfers ExpandIfFew(const traffic::Collective& collective, uint64_t most) {
  Transfers transfers = RealExpand(collective, std::min(most, TooManyFlows::kFrom));
  if (!transfers.ok() && transfers.error() <= static_cast<double>(most)) throw TooManyFlows();
  return transfers;
}

void AddIfFew(traffic::FlowStore& flows, const traffic::Flow& flow) {
  if (flows.size() >= TooManyFlows::kFrom) throw TooManyFlows();
  RealAdd(flows, flow);
}

extern "C" int FuzzScenario(const uint8_t* data, size_t size) {
  constexpr int kNotForTheCorpus = -1;
  if (size == 0 || MayLoadSlowly({reinterpret_cast<const char*>(data), size}))
    return kNotForTheCorpus;
  std::array<std::string, 5> parts;
  size_t part = 0;
  for (const uint8_t byte : ByteView(data, size).subspan(1)) {
    if (byte == 0 && part + 1 < parts.size()) {
      ++part;
    } else {
      parts[part] += static_cast<char>(byte);
    }
  }
  named_file = parts[1];
  try {
    LoadAndBegin(RequestOf(data[0], parts), /*prints=*/data[0] >> 7 != 0,
                 /*with_defaults=*/size % 2 == 0);
  } catch (const TooManyFlows&) {
    named_file.reset();
    return kNotForTheCorpus;
  }
  return 0;
}

}  // namespace weft::fuzz
