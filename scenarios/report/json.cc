// report.json.
#include "scenarios/report/json.h"

#include <absl/strings/str_replace.h>
#include <fmt/core.h>
#include <google/protobuf/reflection.h>

#include <map>
#include <nlohmann/json.hpp>

#include "scenarios/report/formats.h"
#include "scenarios/report/statistics.h"
#include "scenarios/schema/report.pb.h"

namespace weft::scenarios {
namespace {

void Fill(const Activity& activity, schema::Report::Activity& row) {
  row.set_host(activity.host);
  row.set_command(activity.command);
  row.set_packet(activity.packet);
  row.set_count(activity.count);
  if (activity.vector) row.set_vector(*activity.vector);
}

using google::protobuf::Message;
using Field = google::protobuf::FieldDescriptor;

void Fill(const FlowOutcome& flow, schema::Report::Flow& row) {
  const traffic::FlowResult& result = flow.result;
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
  row.mutable_latency_ns()->set_p999(WholeNanoseconds(result.latency.p999));
  row.mutable_latency_ns()->set_max(WholeNanoseconds(result.latency.max));
  row.set_start_ns(WholeNanoseconds(result.start));
  row.set_vendor_error(result.vendor_error);
  row.set_ideal_ns(WholeNanoseconds(flow.ideal));
  row.set_slowdown(flow.slowdown());
}

void Fill(const TrafficOutcome& traffic, schema::Report::Traffic& row) {
  row.set_name(traffic.name);
  row.set_status(std::string(traffic.status));
  row.set_flows(traffic.flows);
  row.set_completion_ns(WholeNanoseconds(traffic.duration));
  row.set_algorithm_gbps(traffic.algorithm_gbps);
  row.set_bus_gbps(traffic.bus_gbps);
}

void Fill(const Distribution& values, schema::Report::Distribution& row) {
  row.set_mean(values.mean);
  row.set_p50(values.p50);
  row.set_p95(values.p95);
  row.set_p99(values.p99);
  row.set_max(values.max);
}

void Fill(const FlowStatistics& statistics, schema::Report::Statistics& row) {
  row.set_flows(statistics.flows);
  row.set_min_size(statistics.min_size);
  row.set_max_size(statistics.max_size);
  Fill(statistics.completion_ns, *row.mutable_completion_ns());
  Fill(statistics.slowdown, *row.mutable_slowdown());
}

void FillResults(const Outcome& outcome, schema::Report& report) {
  for (const TrafficOutcome& traffic : outcome.traffic) Fill(traffic, *report.add_traffic());
  const std::vector<MeasuredFlow> measured = MeasuredFlows(outcome);
  Fill(StatisticsOf(measured), *report.mutable_statistics());
  for (const FlowStatistics& range : StatisticsBySize(measured))
    Fill(range, *report.add_statistics_by_size());
  for (const auto& [bytes, share] : outcome.history.queue_shares) {
    schema::Report::QueueShare& row = *report.add_queues();
    row.set_bytes(bytes);
    row.set_share(share);
  }
  report.mutable_settings()->set_scenario(outcome.settings.scenario);
  for (const std::string& option : outcome.settings.options)
    report.mutable_settings()->add_options(option);
}

template <typename Row>
void Fill(const std::vector<StackFrame>& frames, Row& owner) {
  for (const StackFrame& frame : frames) {
    schema::Report::Frame& row = *owner.add_frames();
    if (!frame.function.empty()) row.set_function(frame.function);
    if (frame.line != 0) row.set_file(frame.file);
    if (frame.line != 0) row.set_line(frame.line);
    row.set_object(frame.object);
    row.set_offset(fmt::format("{:#x}", frame.offset));
  }
}

void Fill(const ThreadGroup& group, schema::Report::Threads& row) {
  row.mutable_hosts()->Add(group.hosts.begin(), group.hosts.end());
  row.set_program(group.program);
  row.set_count(group.threads);
  row.set_signal(group.signal);
  row.set_uses_device(group.uses_device);
  Fill(group.frames, row);
}

void Fill(const Finding& finding, schema::Report::Finding& row) {
  row.set_kind(finding.kind);
  row.set_where(finding.where);
  row.set_text(finding.text);
  row.set_count(finding.count);
  if (!finding.host.empty()) row.set_host(finding.host);
  if (!finding.device.empty()) row.set_device(finding.device);
  const Subject& subject = finding.subject;
  if (subject.qp) row.set_qp(*subject.qp);
  if (!subject.peer.empty()) row.set_peer(subject.peer);
  if (subject.peer_qp) row.set_peer_qp(*subject.peer_qp);
  if (subject.key) row.set_key(*subject.key);
  if (subject.address) row.set_address(fmt::format("{:#x}", *subject.address));
  if (finding.time) row.set_time_ns(WholeNanoseconds(*finding.time));
  if (!subject.fault.empty()) row.set_fault(subject.fault);
  if (subject.cq) row.set_cq(*subject.cq);
  for (const CallStack& stack : finding.stacks) {
    row.add_stacks()->set_title(stack.title);
    Fill(stack.frames, *row.mutable_stacks()->rbegin());
  }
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
    row.set_fault(command.fault);
  }
  for (const FaultOutcome& fault : outcome.faults) {
    schema::Report::Fault& row = *report.add_faults();
    row.set_text(fault.text);
    row.set_fired(fault.fired);
  }
  FillResults(outcome, report);
  report.mutable_counters()->insert(outcome.counters.begin(), outcome.counters.end());
  for (const Finding& finding : outcome.findings)
    Fill(finding, finding.remark ? *report.add_remarks() : *report.add_findings());
  for (const ThreadGroup& group : outcome.threads) Fill(group, *report.add_threads());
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

Json Object(const Message& message);

// Protobuf's own printer would put 64-bit numbers in quotes, and a map in no fixed order.
Json Value(const Message& message, const Field& field) {
  const google::protobuf::Reflection& fields = *message.GetReflection();
  if (field.is_map()) {
    std::map<std::string, Json> sorted;
    for (const Message& entry : fields.GetRepeatedFieldRef<Message>(message, &field)) {
      const google::protobuf::Descriptor& type = *entry.GetDescriptor();
      sorted.emplace(Value(entry, *type.map_key()), Value(entry, *type.map_value()));
    }
    return Json::object_t(sorted.begin(), sorted.end());
  }
  if (field.is_repeated()) {
    Json items = Json::array();
    for (int i = 0; i < fields.FieldSize(message, &field); ++i) {
      items.push_back(field.message_type() != nullptr
                          ? Object(fields.GetRepeatedMessage(message, &field, i))
                          : Json(fields.GetRepeatedString(message, &field, i)));
    }
    return items;
  }
  switch (field.cpp_type()) {
    case Field::CPPTYPE_MESSAGE:
      return Object(fields.GetMessage(message, &field));
    case Field::CPPTYPE_STRING:
      return fields.GetString(message, &field);
    case Field::CPPTYPE_BOOL:
      return fields.GetBool(message, &field);
    case Field::CPPTYPE_DOUBLE:
      return std::stod(fmt::format("{:.8g}", fields.GetDouble(message, &field)));
    case Field::CPPTYPE_INT32:
      return fields.GetInt32(message, &field);
    case Field::CPPTYPE_UINT32:
      return fields.GetUInt32(message, &field);
    default:
      return fields.GetUInt64(message, &field);
  }
}

Json Object(const Message& message) {
  const google::protobuf::Descriptor& type = *message.GetDescriptor();
  Json::object_t members;
  // Growing would copy every member.
  members.reserve(type.field_count());
  // A finding leaves out what is not known, since zero is a valid QP number, key or time.
  const bool sparse = &type == schema::Report::Finding::descriptor() ||
                      &type == schema::Report::Frame::descriptor();
  const google::protobuf::Reflection& fields = *message.GetReflection();
  for (int i = 0; i < type.field_count(); ++i) {
    const Field& field = *type.field(i);
    if (sparse && (field.is_repeated() ? fields.FieldSize(message, &field) == 0
                                       : !fields.HasField(message, &field)))
      continue;
    members.emplace_back(field.name(), Value(message, field));
  }
  return members;
}

}  // namespace

std::string OneLine(const Json& json) {
  return json.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

Json ToJson(const Finding& finding) {
  schema::Report::Finding row;
  Fill(finding, row);
  return Object(row);
}

std::string AsJson(const Message& message) {
  return Object(message).dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + '\n';
}

// The flows become text one by one, since a tree of them all would take several times the memory.
std::string ReportJson(const Outcome& outcome) {
  constexpr std::string_view kFlows = "\n  \"flows\": [";
  std::string rest = AsJson(ToMessage(outcome));
  if (outcome.flows.empty() || outcome.flows.size() > kMaxFlowsInReport) return rest;
  const size_t place = rest.find(kFlows) + kFlows.size();
  std::string text = rest.substr(0, place);
  for (const FlowOutcome& flow : outcome.flows.all()) {
    schema::Report::Flow row;
    Fill(flow, row);
    std::string lines = "\n" + AsJson(row);
    lines.back() = ',';
    text += absl::StrReplaceAll(lines, {{"\n", "\n    "}});
  }
  text.back() = '\n';
  text.append("  ").append(rest, place);
  return text;
}

}  // namespace weft::scenarios
