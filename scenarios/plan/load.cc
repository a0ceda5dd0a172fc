#include "scenarios/plan/load.h"

#include <fmt/core.h>
#include <google/protobuf/text_format.h>

#include <algorithm>
#include <filesystem>
#include <span>
#include <utility>

#include "scenarios/faults/compile.h"
#include "scenarios/parse/escape.h"
#include "scenarios/parse/override.h"
#include "scenarios/parse/parser.h"
#include "scenarios/plan/draft.h"
#include "scenarios/schema/scenario.pb.h"

namespace weft::scenarios {
namespace {

// Faults of commands and of devices should meet every flow's QPs, if there is room for them all.
void ExposeQpsToFaults(Plan& plan) {
  const auto meets_qps = [](const FaultPlan& fault) {
    return fault.script.on_device ||
           std::holds_alternative<faults::CommandTrigger>(fault.script.trigger);
  };
  if (plan.flows.size() > traffic::FlowLimits::kQps || std::ranges::none_of(plan.faults, meets_qps))
    return;
  traffic::FlowStore early = plan.flows;
  early.ConnectNoneLate();
  if (!traffic::CheckFlows(early)) plan.flows = std::move(early);
}

constexpr uint32_t kVersion = 1;
constexpr int kMaxFaults = 1024;

// A scenario that names no host may still bring its own switches, or links too.
void LayOverDefaultFabric(const DeviceType& device, schema::Scenario& scenario, Reader& reader) {
  if (scenario.host_size() > 0 || scenario.shape_case() != schema::Scenario::SHAPE_NOT_SET) return;
  const auto named_s = [](const schema::Switch& one) { return one.name() == "s"; };
  const bool has_s = std::ranges::any_of(scenario.switch_(), named_s) ||
                     std::ranges::any_of(scenario.router(), named_s);
  const auto linked = [&scenario](const std::string& name) {
    return std::ranges::any_of(scenario.link(), [&](const schema::Link& link) {
      return std::ranges::find(link.between(), name) != link.between().end();
    });
  };
  std::string text;
  bool needs_s = linked("s");
  for (const std::string host : {"a", "b"}) {
    text += fmt::format(R"(host {{ name: "{}" }})", host);
    if (linked(host) || device.cabled()) continue;
    text += fmt::format(R"(link {{ between: ["{}", "s"] }})", host);
    needs_s = true;
  }
  if (device.cabled() && scenario.link().empty()) text += R"(link { between: ["a", "b"] })";
  if (needs_s && !has_s) text += R"(switch { name: "s" })";

  const std::string place = reader.PlaceOf({scenario});
  Parse({"the default fabric", text}, scenario, reader);
  reader.SetPlace({scenario}, place);
}

std::string_view FirstField(std::string_view setting) {
  return setting.substr(0, setting.find_first_of(".[="));
}

bool NamesPartOfFabric(std::string_view setting) {
  const std::string_view field = FirstField(setting);
  return field == "host" || field == "switch" || field == "link";
}

// Other lists must have the entry that a setting changes, but any run can be given an end.
void ApplySetting(const std::string& setting, schema::Scenario& scenario, Reader& reader) {
  if (FirstField(setting) == "until" && scenario.until().empty()) {
    reader.SetPlace({*scenario.add_until()}, "--set " + Quoted(setting));
  }
  Override(setting, scenario, reader);
}

// What the scenario says of its symptom goes, since the run is to be healthy.
void DropSymptom(schema::Scenario& scenario, Reader& reader) {
  if (!scenario.has_cure()) return reader.RefuseAt("--cure", "the scenario has no `cure`");
  if (scenario.cure().without_faults()) scenario.clear_fault();
  scenario.clear_expect();
  scenario.clear_until();
  scenario.clear_stall_after();
  for (schema::Host& host : *scenario.mutable_host()) {
    for (schema::Run& run : *host.mutable_run()) run.clear_status();
  }
}

void Assemble(const Request& request, schema::Scenario& scenario, Reader& reader) {
  reader.SetPlace({scenario}, "weft");
  if (request.scenario) Parse(*request.scenario, scenario, reader);
  std::vector<std::string> settings;
  if (request.cure && reader.ok()) {
    DropSymptom(scenario, reader);
    settings.assign(scenario.cure().set().begin(), scenario.cure().set().end());
  }
  settings.insert(settings.end(), request.settings.begin(), request.settings.end());
  for (const std::string& text : request.faults) {
    Parse({"--fault", text}, *scenario.add_fault(), reader);
  }
  for (const std::string& text : request.expectations) {
    Parse({"--expect", text}, *scenario.add_expect(), reader);
  }
  // A setting may bring a network of its own, or else change the default one.
  for (const bool of_fabric : {false, true}) {
    if (of_fabric && reader.ok())
      LayOverDefaultFabric(*FindDeviceType(request.device), scenario, reader);
    for (const std::string& setting : settings) {
      if (reader.ok() && NamesPartOfFabric(setting) == of_fabric) {
        ApplySetting(setting, scenario, reader);
      }
    }
  }
  if (request.seed) scenario.set_seed(*request.seed);
  for (const std::string& path : request.module_files) {
    reader.SetPlace({scenario, "module_files", scenario.module_files_size()}, "--module");
    scenario.add_module_files(path);
  }
  if (!request.kernel_arguments.empty()) {
    reader.SetPlace({scenario, "append"}, "--append");
    *scenario.mutable_append() += request.kernel_arguments;
  }
  if (scenario.has_version() && scenario.version() != kVersion) {
    reader.Refuse({scenario, "version"},
                  fmt::format("this scenario is of version {}, and this Weft reads version {}",
                              scenario.version(), kVersion));
  }
  scenario.set_version(kVersion);
}

FaultPlan PlanFault(schema::Fault& fault, const Plan& plan, const fabric::Graph& graph,
                    Reader& reader) {
  const Block block(fault, reader, /*filling=*/false);
  const auto has_programs = [&plan](uint32_t node) {
    return plan.RunsPrograms(node) && plan.machines != MachineKind::kAttached;
  };
  return {faults::Compile(block, graph, plan.ports, has_programs,
                          plan.machines == MachineKind::kGuests),
          block.ToText()};
}

std::string AsText(const schema::Scenario& scenario) {
  google::protobuf::TextFormat::Printer printer;
  printer.SetUseShortRepeatedPrimitives(true);
  printer.SetUseUtf8StringEscaping(true);
  std::string text;
  printer.PrintToString(scenario, &text);
  return PrintableLines(text);
}

// What a run depends on beside its scenario.
std::vector<std::string> OptionsOf(const Request& request) {
  std::vector<std::string> options;
  if (request.device != kDefaultDevice) options.push_back("--device=" + request.device);
  if (request.guests) options.emplace_back("--vm");
  if (request.pair) options.emplace_back("--pair");
  if (request.server) options.push_back("--server=" + *request.server);
  if (!request.ready.empty()) options.push_back("--ready=" + request.ready);
  if (!request.command.empty()) options.emplace_back("--");
  options.insert(options.end(), request.command.begin(), request.command.end());
  return options;
}

Expected<Plan, Mistakes> Read(const Request& request, schema::Scenario& scenario, bool filling) {
  Reader reader;
  Assemble(request, scenario, reader);
  if (!reader.ok()) return reader.mistakes();

  Draft draft{.request = request, .scenario = Block(scenario, reader, filling)};
  Plan& plan = draft.plan;
  plan.name = request.scenario ? std::filesystem::path(request.scenario->name).stem() : "weft";
  if (request.scenario) plan.input_files.push_back(request.scenario->name);
  plan.settings = {AsText(scenario), OptionsOf(request)};
  draft.scenario.Take("seed", plan.seed);
  ReadNetwork(draft);
  if (!draft.graph) return reader.mistakes();

  draft.scenario.Take("flows_in_background", plan.flows_in_background);
  plan.programs_can_stall = scenario.has_stall_after();
  // A printed default would make programs stall.
  if (plan.programs_can_stall)
    draft.scenario.Take("stall_after", plan.stall_after, Microseconds(1));
  draft.scenario.Take("simulated_timeout", plan.simulated_timeout, Nanoseconds(1));
  if (scenario.has_schedule())
    plan.delays.emplace(scenario.schedule().delay().begin(), scenario.schedule().delay().end());
  ReadPrograms(draft);
  ReadFlows(draft);
  SettleHostKinds(draft);
  ReadGuests(draft);
  for (const DeviceType* type : DeviceTypes()) {
    if (type->settle != nullptr) type->settle(draft);
  }
  // Expectations would not find the flows that a mistake kept from being made.
  if (reader.ok()) ReadConditions(draft);
  if (reader.ok()) ReadResults(draft);
  if (scenario.fault_size() > kMaxFaults) {
    reader.Refuse({scenario.fault(kMaxFaults)}, fmt::format("the limit is {} faults", kMaxFaults));
  } else {
    for (schema::Fault& fault : *scenario.mutable_fault()) {
      plan.faults.push_back(PlanFault(fault, plan, *draft.graph, reader));
    }
  }
  if (!reader.ok()) return reader.mistakes();
  ExposeQpsToFaults(plan);
  return std::move(plan);
}

// Faults keep their defaults in their schema.
void FillDeclaredDefaults(Message& message) {
  const google::protobuf::Reflection& fields = *message.GetReflection();
  for (int i = 0; i < message.GetDescriptor()->field_count(); ++i) {
    const google::protobuf::FieldDescriptor* field = message.GetDescriptor()->field(i);
    if (field->is_repeated()) continue;
    if (field->message_type() != nullptr && fields.HasField(message, field)) {
      FillDeclaredDefaults(*fields.MutableMessage(&message, field));
    } else if (field->has_default_value()) {
      std::string value;
      google::protobuf::TextFormat::PrintFieldValueToString(message, field, -1, &value);
      google::protobuf::TextFormat::ParseFieldValueFromString(value, field, &message);
    }
  }
}

void NameFilesInFull(Message& message, const std::filesystem::path& beside) {
  const google::protobuf::Reflection& fields = *message.GetReflection();
  std::vector<const Field*> written;
  fields.ListFields(message, &written);
  for (const Field* field : written) {
    if (field->name() == "file" || field->name() == "size_distribution") {
      fields.SetString(&message, field, beside / fields.GetString(message, field));
    } else if (field->message_type() != nullptr && !field->is_repeated()) {
      NameFilesInFull(*fields.MutableMessage(&message, field), beside);
    } else if (field->message_type() != nullptr) {
      for (int i = 0; i < fields.FieldSize(message, field); ++i)
        NameFilesInFull(*fields.MutableRepeatedMessage(&message, field, i), beside);
    }
  }
}

void AddRun(const ProgramPlan& program, const Plan& plan, schema::Scenario& scenario) {
  const std::string& name = plan.topology.hosts[program.host].name;
  const auto found = std::ranges::find(*scenario.mutable_host(), name, &schema::Host::name);
  schema::Host& host = found != scenario.mutable_host()->end() ? *found : *scenario.add_host();
  host.set_name(name);
  schema::Run& run = *host.add_run();
  run.set_command(program.script ? program.arguments[0]
                                 : "exec " + AsShellWords(program.arguments));
  if (program.role == ProgramPlan::Role::kServer) run.set_server(true);
  if (program.after_listening)
    run.set_after_listening(plan.topology.hosts[*program.after_listening].name);
  if (!program.ready.empty()) run.set_ready(program.ready);
}

}  // namespace

Expected<Plan, Mistakes> Load(const Request& request) {
  schema::Scenario scenario;
  return Read(request, scenario, /*filling=*/false);
}

Expected<std::string, Mistakes> LoadAndPrint(const Request& request) {
  schema::Scenario scenario;
  if (const auto plan = Read(request, scenario, /*filling=*/true); !plan.ok()) return plan.error();
  for (schema::Fault& fault : *scenario.mutable_fault()) FillDeclaredDefaults(fault);

  return AsText(scenario);
}

Expected<Export, Mistakes> LoadAndExport(const Request& request) {
  schema::Scenario scenario;
  const auto plan = Read(request, scenario, /*filling=*/false);
  if (!plan.ok()) return plan.error();
  const size_t added = request.command.empty() ? 0 : request.pair || request.server ? 2 : 1;
  for (const ProgramPlan& program : std::span(plan->programs).last(added))
    AddRun(program, *plan, scenario);

  const auto beside =
      std::filesystem::absolute(request.scenario ? request.scenario->name : ".").parent_path();
  const auto name_in_full = [&beside](auto& guest) {
    if (guest.kernel().find('/') != std::string::npos) guest.set_kernel(beside / guest.kernel());
    for (std::string& path : *guest.mutable_module_files()) path = beside / path;
  };
  name_in_full(scenario);
  for (schema::Host& host : *scenario.mutable_host()) name_in_full(host);
  NameFilesInFull(scenario, beside);
  scenario.clear_sweep();
  return Export{AsText(scenario), plan->input_files, plan->seed};
}

Expected<SweepPlan, Mistakes> LoadSweep(const Request& request) {
  schema::Scenario scenario;
  Reader reader;
  Assemble(request, scenario, reader);
  const schema::Sweep& sweep = scenario.sweep();
  SweepPlan plan{.grid = {sweep.set().begin(), sweep.set().end()}, .seeds = sweep.seeds()};
  for (const schema::Sweep::Variant& variant : sweep.variant()) {
    if (variant.name().empty() ||
        std::ranges::count(plan.variants, variant.name(), &SweepPlan::Variant::name) != 0)
      reader.Refuse({variant, "name"}, "each variant needs a name of its own");
    plan.variants.push_back({variant.name(), {variant.set().begin(), variant.set().end()}});
  }
  if (!reader.ok()) return reader.mistakes();
  return plan;
}

Expected<FaultPlan, Mistakes> LoadFault(const Source& source, const Plan& plan,
                                        const fabric::Graph& graph) {
  Reader reader;
  schema::Fault fault;
  if (!Parse(source, fault, reader)) return reader.mistakes();
  FaultPlan planned = PlanFault(fault, plan, graph, reader);
  if (!reader.ok()) return reader.mistakes();
  return planned;
}

}  // namespace weft::scenarios
