#include "scenarios/run/control_server.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <utility>

#include "hostif/process/scheduler/scheduler.h"
#include "scenarios/control/protocol.h"
#include "scenarios/parse/nearest.h"
#include "scenarios/plan/load.h"
#include "scenarios/run/inspection.h"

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
  const bool json = message.words.size() > 1 && message.words[0] == control::kJson;
  if (json) message.words.erase(message.words.begin());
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
  if (verb == control::kStatus || verb == control::kWaits || verb == control::kCounters)
    return Inspect(verb, rest, json);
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
  if (count == 0 || count > words.size() - kFirstArgument || request.descriptors.size() < 3) {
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
  os::ProgramEvents events{.on_exit = on_exit};
  if (request.descriptors.size() > 3) {
    client->listening = std::move(request.descriptors[3]);
    events.on_listening = [client] {
      const os::Descriptor listening = std::move(client->listening);
      if (os::IsReady(listening.get(), POLLOUT)) control::WriteAll(listening.get(), "\n");
    };
  }
  client->program = machines_.Run(*host, std::move(command), std::move(events));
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

ControlServer::Reply ControlServer::Inspect(const std::string& verb, const control::Words& rest,
                                            bool json) {
  const Inspection inspection(world_, machines_, json);
  if (verb == control::kWaits) return {.output = inspection.Waits()};
  if (verb == control::kStatus) {
    std::optional<Time> ready_for;
    if (opened_at_) ready_for = world_.simulation().now() - *opened_at_;
    return {.output = inspection.Status(resources_.registration.value().name(), ready_for)};
  }
  if (auto counters = inspection.Counters(rest)) return {.output = std::move(*counters)};
  return {.status = kStatusWrongCall,
          .error = "no counter's name starts with " + Quoted(rest.at(0))};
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
