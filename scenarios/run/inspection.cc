#include "scenarios/run/inspection.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>

#include "scenarios/report/columns.h"
#include "scenarios/report/json.h"
#include "scenarios/run/waits.h"

namespace weft::scenarios {

std::string Inspection::KindOf(uint32_t host) const {
  if (machines_.power(host) == Machines::Power::kOff) return "off";
  if (!world_.injector().hosts()->FrozenBy(host).empty()) return "frozen";
  return std::string(machines_.dead(host) ? "stopped" : machines_.KindOf(host));
}

std::string Inspection::DeviceOf(uint32_t host) const {
  const std::string& place = world_.device(host).name();
  return place.substr(place.rfind('/') + 1);
}

std::string Inspection::Status(const std::string& fabric, std::optional<Time> ready_for) const {
  return json_ ? StatusJson(fabric, ready_for) : StatusText(fabric, ready_for);
}

std::string Inspection::StatusText(const std::string& fabric, std::optional<Time> ready_for) const {
  std::string text = fmt::format(
      "fabric {}: {}\n", fabric,
      ready_for ? fmt::format("ready, {} simulated", ToString(*ready_for)) : "starting");

  std::vector<Row> rows = {{"host", "kind", "address", "link", "device"}};
  for (uint32_t host = 0; host < world_.network().graph().hosts(); ++host) {
    std::string link = world_.device(host).link_up() ? "up" : "down";
    std::string device = DeviceOf(host);
    if (nic::Adapter* nic = world_.nic(host)) {
      if (nic->port().carrier()) link = ToString(nic->port().rate());
      if (nic->failed()) device = "failed";
      for (const nic::ObjectCount& objects : nic->objects()) {
        device += fmt::format(", {}: {}", objects.kind, objects.count);
      }
    }
    if (machines_.power(host) == Machines::Power::kOff) device = "off";
    rows.push_back({world_.name(host), KindOf(host), world_.address(host), link, device});
  }
  text += InColumns(rows, rows[0].size());

  if (const size_t flows = world_.plan().flows.size(); flows != 0)
    text += fmt::format("flows: {} of {} ended\n", world_.workload().flows_ended(), flows);
  for (const faults::RunningFault& fault : world_.injector().faults()) {
    text += fmt::format("fault {{ {} }}: fired {}\n", fault.text(), fault.fired());
  }
  for (const Finding& finding : world_.simulation().findings().all()) {
    text += Describe(finding, /*final=*/false) + '\n';
  }
  return text;
}

std::string Inspection::StatusJson(const std::string& fabric, std::optional<Time> ready_for) const {
  Json hosts = Json::array();
  for (uint32_t host = 0; host < world_.network().graph().hosts(); ++host) {
    const nic::Adapter* nic = world_.nic(host);
    Json objects = Json::object();
    if (nic != nullptr) {
      for (const nic::ObjectCount& held : nic->objects()) objects[held.kind] = held.count;
    }
    hosts.push_back({{"name", world_.name(host)},
                     {"kind", KindOf(host)},
                     {"address", world_.address(host)},
                     {"link_up", world_.device(host).link_up()},
                     {"device", DeviceOf(host)},
                     {"failed", nic != nullptr && nic->failed()},
                     {"objects", std::move(objects)}});
  }
  Json faults = Json::array();
  for (const faults::RunningFault& fault : world_.injector().faults())
    faults.push_back({{"text", fault.text()}, {"fired", fault.fired()}});
  Json findings = Json::array();
  for (const Finding& finding : world_.simulation().findings().all())
    findings.push_back(ToJson(finding));
  const size_t flows = world_.plan().flows.size();
  return OneLine({{"fabric", fabric},
                  {"ready", ready_for.has_value()},
                  {"simulated_ns", WholeNanoseconds(ready_for.value_or(Time()))},
                  {"hosts", std::move(hosts)},
                  {"flows", flows},
                  {"flows_ended", flows == 0 ? 0 : world_.workload().flows_ended()},
                  {"faults", std::move(faults)},
                  {"findings", std::move(findings)}}) +
         '\n';
}

std::string Inspection::Waits() const {
  std::vector<uint32_t> hosts(world_.network().graph().hosts());
  std::iota(hosts.begin(), hosts.end(), 0);
  std::string text;
  Json list = Json::array();
  for (const PlacedWait& wait : WaitsOf(world_, hosts)) {
    text += fmt::format("{} {}\n", wait.where, wait.text);
    list.push_back({{"where", wait.where}, {"text", wait.text}});
    if (wait.subject.qp) list.back()["qp"] = *wait.subject.qp;
  }
  return json_ ? OneLine(list) + '\n' : text;
}

std::optional<std::string> Inspection::Counters(std::span<const std::string> prefixes) const {
  std::string text;
  // An ordered object would search all its members for each new one.
  Json::object_t members;
  for (const auto& [name, value] : world_.ReadCounters()) {
    const auto chosen = [&name](const std::string& prefix) { return name.starts_with(prefix); };
    if (!prefixes.empty() && std::ranges::none_of(prefixes, chosen)) continue;
    text += fmt::format("{} {}\n", name, value);
    if (json_) members.emplace_back(name, value);
  }
  if (text.empty()) return std::nullopt;
  return json_ ? OneLine(std::move(members)) + '\n' : text;
}

}  // namespace weft::scenarios
