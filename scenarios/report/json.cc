// report.json.
#include "scenarios/report/json.h"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "scenarios/report/formats.h"
#include "scenarios/report/json_text.h"
#include "scenarios/schema/report.pb.h"

namespace weft::scenarios {
namespace {

void Fill(const Activity& activity, schema::Report::Activity& row) {
  row.set_host(activity.host);
  row.set_command(activity.command);
  row.set_packet(activity.packet);
  row.set_count(activity.count);
}

using google::protobuf::Message;
using Field = google::protobuf::FieldDescriptor;

void Fill(const FlowOutcome& flow, schema::Report::Flow& row) {
  const simulated::FlowResult& result = flow.result;
  row.set_name(flow.name);
  row.set_from(flow.from);
  row.set_to(flow.to);
  row.set_status(std::string(result.status));
  row.set_messages(result.messages);
  row.set_bytes(result.bytes);
  row.set_packets(result.packets);
  row.set_gbps(result.gbps());
  row.set_mpps(result.mpps());
  row.set_completion_ns(WholeNanoseconds(result.duration));
  row.mutable_latency_ns()->set_min(WholeNanoseconds(result.latency.min));
  row.mutable_latency_ns()->set_p50(WholeNanoseconds(result.latency.p50));
  row.mutable_latency_ns()->set_p99(WholeNanoseconds(result.latency.p99));
  row.mutable_latency_ns()->set_max(WholeNanoseconds(result.latency.max));
  row.set_start_ns(WholeNanoseconds(result.start));
  row.set_vendor_error(result.vendor_error);
}

schema::Report ToMessage(const Outcome& outcome) {
  schema::Report report;
  report.set_version(1);
  report.set_seed(outcome.seed);
  report.set_simulated_ns(WholeNanoseconds(outcome.simulated));
  report.set_ended_by(std::string(NameOf(outcome.ended_by)));
  report.set_exit_status(outcome.exit_status);
  for (const CommandOutcome& command : outcome.commands) {
    schema::Report::Command& row = *report.add_commands();
    row.set_host(command.host);
    row.set_command(command.command);
    row.set_status(command.status);
    row.set_stopped(command.stopped);
  }
  for (const FaultOutcome& fault : outcome.faults) {
    schema::Report::Fault& row = *report.add_faults();
    row.set_text(fault.text);
    row.set_fired(fault.fired);
  }
  for (const FlowOutcome& flow : outcome.flows) Fill(flow, *report.add_flows());
  report.mutable_counters()->insert(outcome.counters.begin(), outcome.counters.end());
  for (const Finding& finding : outcome.findings) {
    schema::Report::Finding& row = *report.add_findings();
    row.set_kind(finding.kind);
    row.set_where(finding.where);
    row.set_text(finding.text);
    row.set_count(finding.count);
  }
  for (const ExpectationOutcome& expectation : outcome.expectations) {
    schema::Report::Expectation& row = *report.add_expectations();
    row.set_text(expectation.text);
    row.set_held(expectation.held);
    row.set_actual(expectation.actual);
  }
  for (const Activity& activity : outcome.activity) Fill(activity, *report.add_activity());
  for (const Activity& activity : outcome.probe) Fill(activity, *report.add_probe());
  return report;
}

// One to a line, `depth` levels in; at depth zero, all on one line.
std::string Enclose(std::string_view brackets, const std::vector<std::string>& items,
                    size_t depth) {
  if (items.empty()) return std::string(brackets);
  const auto space = [depth](size_t indent) {
    return depth == 0 ? " " : "\n" + std::string(2 * indent, ' ');
  };
  std::string json(1, brackets[0]);
  for (const std::string& item : items) json += space(depth) + item + ',';
  json.pop_back();
  return json + space(depth - 1) + brackets[1];
}

std::string Object(const Message& message, size_t depth);

// Protobuf's own printer would put 64-bit numbers in quotes, and a map in no fixed order.
std::string Value(const Message& message, const Field& field) {
  const google::protobuf::Reflection& fields = *message.GetReflection();
  if (field.is_repeated() && field.cpp_type() == Field::CPPTYPE_STRING) {
    std::vector<std::string> items(fields.FieldSize(message, &field));
    for (size_t i = 0; i < items.size(); ++i)
      items[i] = JsonString(fields.GetRepeatedString(message, &field, static_cast<int>(i)));
    return Enclose("[]", items, 0);
  }
  if (field.is_repeated()) {
    std::vector<std::string> items;
    for (int i = 0; i < fields.FieldSize(message, &field); ++i) {
      const Message& item = fields.GetRepeatedMessage(message, &field, i);
      const google::protobuf::Descriptor& type = *item.GetDescriptor();
      items.push_back(field.is_map()
                          ? Value(item, *type.map_key()) + ": " + Value(item, *type.map_value())
                          : Object(item, 0));
    }
    if (field.is_map()) std::ranges::sort(items);
    return Enclose(field.is_map() ? "{}" : "[]", items, 2);
  }
  switch (field.cpp_type()) {
    case Field::CPPTYPE_MESSAGE:
      return Object(fields.GetMessage(message, &field), 0);
    case Field::CPPTYPE_STRING:
      return JsonString(fields.GetString(message, &field));
    case Field::CPPTYPE_BOOL:
      return fields.GetBool(message, &field) ? "true" : "false";
    case Field::CPPTYPE_DOUBLE:
      return fmt::format("{:.8g}", fields.GetDouble(message, &field));
    case Field::CPPTYPE_INT32:
      return std::to_string(fields.GetInt32(message, &field));
    case Field::CPPTYPE_UINT32:
      return std::to_string(fields.GetUInt32(message, &field));
    default:
      return std::to_string(fields.GetUInt64(message, &field));
  }
}

std::string Object(const Message& message, size_t depth) {
  std::vector<std::string> members;
  for (int i = 0; i < message.GetDescriptor()->field_count(); ++i) {
    const Field& field = *message.GetDescriptor()->field(i);
    members.push_back(JsonString(field.name()) + ": " + Value(message, field));
  }
  return Enclose("{}", members, depth);
}

}  // namespace

std::string AsJson(const Message& message) { return Object(message, 1) + '\n'; }

std::string ReportJson(const Outcome& outcome) { return AsJson(ToMessage(outcome)); }

}  // namespace weft::scenarios
