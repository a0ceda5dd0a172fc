#include "scenarios/run/control_server.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <numeric>
#include <utility>

#include "hostif/process/scheduler/scheduler.h"
#include "scenarios/control/protocol.h"
#include "scenarios/parse/nearest.h"
#include "scenarios/plan/load.h"
#include "scenarios/report/columns.h"
#include "scenarios/run/waits.h"

namespace weft::scenarios {
namespace {

using Power = Machines::Power;

// How often a request looks whether its host has started again.
constexpr std::chrono::milliseconds kBootPollPeriod{10};

std::string NoPower(const std::string& host) {
  return fmt::format("host {} has no power: a fault has cut it", host);
}

}  // namespace

ControlServer::ControlServer(RunResources& resources, World& world, Machines& machines,
                             std::function<void()> on_stop)
    : resources_(resources),
      world_(world),
      machines_(machines),
      on_stop_(std::move(on_stop)),
      listener_(resources.loop.io(), resources.registration.value().listener()),
      retry_(resources.loop.io()),
      boot_alarm_(resources.loop.io()) {
  AwaitClient();
}

ControlServer::~ControlServer() {
  while (!clients_.empty()) {
    const int status = clients_.front().program ? os::StatusOfSignal(SIGKILL) : kStatusWeftFailed;
    Dismiss(clients_.begin(), {.status = status, .error = "the fabric has ended"});
  }
}

void ControlServer::Open() {
  opened_at_ = world_.simulation().now();
  RunWaiting();
}

void ControlServer::RunWaiting() {
  for (auto next = clients_.begin(); next != clients_.end();) {
    const auto client = next++;
    std::optional<control::Message> request = std::exchange(client->waiting, std::nullopt);
    if (!request) continue;
    if (const std::optional<Reply> reply = RunProgram(client, std::move(*request)))
      Dismiss(client, *reply);
  }
}

void ControlServer::AwaitClient() {
  listener_.WhenReadable([this] {
    os::Descriptor socket(
        accept4(resources_.registration.value().listener(), nullptr, nullptr, SOCK_CLOEXEC));
    // The client stays in the queue.
    if (!socket.valid())
      return retry_.Set(std::chrono::milliseconds(10), [this] { AwaitClient(); });
    AwaitMessage(clients_.emplace(clients_.end(), resources_.loop.io(), std::move(socket)));
    AwaitClient();
  });
}

void ControlServer::AwaitMessage(Place client) {
  client->watch.value().WhenReadable([this, client] {
    std::optional<control::Message> message = client->channel.Receive();
    const std::optional<Reply> reply =
        message ? Handle(client, std::move(*message))
                : Reply{.status = kStatusWeftFailed, .error = "the fabric could not read that"};
    reply ? Dismiss(client, *reply) : AwaitMessage(client);
  });
}

void ControlServer::Dismiss(Place client, Reply reply) {
  if (const auto shortage = os::DescribeShortage())
    reply = {.status = kStatusWeftFailed, .error = "the fabric has run " + *shortage};
  if (client->program) opened_device_ |= client->program->opened_device();
  client->program.reset();
  client->watch.reset();  // The reply needs a descriptor.
  client->channel.Send({std::to_string(reply.status), reply.output, reply.error});
  clients_.erase(client);
}

void ControlServer::NoteCaller(const Client& client) {
  process::scheduler::Scheduler* scheduler = machines_.thread_scheduler();
  ucred peer{};
  socklen_t size = sizeof peer;
  getsockopt(client.channel.descriptor(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
  if (scheduler != nullptr && !scheduler->IsInside(peer.pid))
    scheduler->NoteUnrepeatable(0, process::scheduler::Unrepeatable::kControl);
}

std::optional<ControlServer::Reply> ControlServer::Handle(Place client, control::Message message) {
  const std::string verb = message.words[0];
  const control::Words rest(message.words.begin() + 1, message.words.end());
  if (verb == control::kOn || verb == control::kFault || verb == control::kClear)
    NoteCaller(*client);
  if (verb == control::kSignal && rest.size() == 1) {
    const int signal = atoi(rest[0].c_str());
    if (!client->program) return Reply{.status = os::StatusOfSignal(signal)};
    client->program->Signal(signal);
    return std::nullopt;
  }
  if (verb == control::kOn && !client->program) {
    if (opened_at_) return RunProgram(client, std::move(message));
    client->waiting = std::move(message);
    return std::nullopt;
  }
  if (verb == control::kStatus) return Status();
  if (verb == control::kWaits) return Waits();
  if (verb == control::kCounters) return Counters(rest);
  if (verb == control::kFault && rest.size() == 1) return Inject(rest[0]);
  if (verb == control::kReboot && rest.size() == 1) return Reboot(rest[0]);
  if (verb == control::kClear) {
    world_.injector().Clear();
    faults_.clear();
    return Reply();
  }
  if (verb == control::kStop) {
    on_stop_();
    return Reply();
  }
  return Reply{.status = kStatusWrongCall, .error = "the fabric knows no request " + Quoted(verb)};
}

std::optional<ControlServer::Reply> ControlServer::RunProgram(Place client,
                                                              control::Message request) {
  constexpr size_t kFirstArgument = 4;
  const control::Words& words = request.words;
  const size_t count = words.size() > kFirstArgument ? strtoul(words[3].c_str(), nullptr, 10) : 0;
  if (count == 0 || count > words.size() - kFirstArgument || request.descriptors.size() != 3) {
    return Reply{.status = kStatusWeftFailed, .error = "the request to run a program is garbled"};
  }
  const Expected<uint32_t, std::string> host = FindHost(words[1]);
  if (!host.ok()) return Reply{.status = kStatusWrongCall, .error = host.error()};
  if (machines_.power(*host) == Power::kOff)
    return Reply{.status = kStatusWeftFailed, .error = NoPower(world_.name(*host))};
  if (machines_.power(*host) == Power::kReturning) {
    client->waiting = std::move(request);
    boot_alarm_.Set(kBootPollPeriod, [this] { RunWaiting(); });
    return std::nullopt;
  }
  if (machines_.dead(*host)) {
    return Reply{.status = kStatusWeftFailed, .error = "host " + words[1] + " has stopped"};
  }

  os::Command command{.directory = words[2],
                      .input = request.descriptors[0].get(),
                      .output = request.descriptors[1].get(),
                      .error = request.descriptors[2].get()};
  for (size_t i = kFirstArgument; i < words.size(); ++i) {
    if (command.arguments.size() < count) {
      command.arguments.push_back(machines_.FillInAddresses(words[i]));
    } else {
      command.environment.push_back(words[i]);
    }
  }
  // A guest's input is read by this process, which a shell would stop for that if the terminal were
  // its own and it ran in the background. A session's leader would hang the terminal up.
  if (getsid(0) != getpid() && isatty(command.input) != 0) ioctl(command.input, TIOCNOTTY);
  const auto on_exit = [this, client, host = *host](int status) {
    const bool off = machines_.power(host) == Power::kOff;
    Dismiss(client, {.status = status, .error = off ? NoPower(world_.name(host)) : ""});
  };
  client->program = machines_.Run(*host, std::move(command), {.on_exit = on_exit});
  return std::nullopt;
}

Expected<uint32_t, std::string> ControlServer::FindHost(const std::string& name) const {
  const fabric::Graph& graph = world_.network().graph();
  std::optional<uint32_t> host = graph.Find(name);
  if (const auto address = net::IpAddress::Parse(name); address && !host) {
    host = world_.network().addresses().FindHost(*address);
  }
  if (!host || !graph.is_host(*host)) {
    Names names;
    for (uint32_t i = 0; i < graph.hosts(); ++i) names.push_back(graph.name(i));
    return UnknownName("host", name, names);
  }
  if (machines_.CanRun(*host)) return *host;
  return fmt::format("host {} is {}, so Weft cannot run a program there", name,
                     machines_.KindOf(*host));
}

ControlServer::Reply ControlServer::Reboot(const std::string& name) {
  const Expected<uint32_t, std::string> host = FindHost(name);
  if (!host.ok()) return {.status = kStatusWrongCall, .error = host.error()};
  if (machines_.power(*host) == Power::kOff)
    return {.status = kStatusWrongCall, .error = NoPower(name)};
  if (machines_.Reboot(*host)) return {};
  return {.status = kStatusWrongCall, .error = "only a guest can reboot: serve with --vm"};
}

ControlServer::Reply ControlServer::Status() {
  const Time& now = world_.simulation().now();
  std::string text = fmt::format(
      "fabric {}: {}\n", resources_.registration.value().name(),
      opened_at_ ? fmt::format("ready, {} simulated", ToString(now - *opened_at_)) : "starting");

  std::vector<Row> rows = {{"host", "kind", "address", "link", "device"}};
  for (uint32_t host = 0; host < world_.network().graph().hosts(); ++host) {
    std::string link = world_.device(host).link_up() ? "up" : "down";
    std::string device = world_.device(host).name();
    device.erase(0, device.rfind('/') + 1);
    if (nic::Adapter* nic = world_.nic(host)) {
      if (nic->port().carrier()) link = ToString(nic->port().rate());
      if (nic->failed()) device = "failed";
      for (const nic::ObjectCount& objects : nic->objects()) {
        device += fmt::format(", {}: {}", objects.kind, objects.count);
      }
    }
    std::string kind(machines_.dead(host) ? "stopped" : machines_.KindOf(host));
    if (!world_.injector().hosts()->FrozenBy(host).empty()) kind = "frozen";
    if (machines_.power(host) == Power::kOff) kind = device = "off";
    rows.push_back({world_.name(host), kind, world_.address(host), link, device});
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
  return {.output = text};
}

ControlServer::Reply ControlServer::Waits() {
  std::vector<uint32_t> hosts(world_.network().graph().hosts());
  std::iota(hosts.begin(), hosts.end(), 0);
  std::string text;
  for (const PlacedWait& wait : WaitsOf(world_, hosts))
    text += fmt::format("{} {}\n", wait.where, wait.text);
  return {.output = text};
}

ControlServer::Reply ControlServer::Counters(const control::Words& prefixes) {
  std::string text;
  for (const auto& [name, value] : world_.ReadCounters()) {
    const auto chosen = [&name](const std::string& prefix) { return name.starts_with(prefix); };
    if (prefixes.empty() || std::ranges::any_of(prefixes, chosen)) {
      text += fmt::format("{} {}\n", name, value);
    }
  }
  if (!text.empty()) return {.output = text};
  return {.status = kStatusWrongCall,
          .error = "no counter's name starts with " + Quoted(prefixes.at(0))};
}

ControlServer::Reply ControlServer::Inject(const std::string& text) {
  const auto fault =
      LoadFault({"fault", std::string(text)}, world_.plan(), world_.network().graph());
  if (!fault.ok()) return {.status = kStatusWrongCall, .error = fault.error().front()};
  world_.injector().Add(fault->script, fault->text);
  faults_.push_back(*fault);
  return {};
}

}  // namespace weft::scenarios
