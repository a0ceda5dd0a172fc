#include "tests/fuzz/kernels.h"

#include <csignal>

#include "fabric/link/ntb_cable.h"
#include "hostif/drivers/efa/uverbs/device.h"
#include "hostif/drivers/mlx5/uverbs/device.h"
#include "hostif/drivers/ntrdma/uverbs/device.h"
#include "hostif/process/uverbs/context.h"
#include "tests/support/keep.h"

namespace weft::fuzz {
namespace {

fabric::Topology Pair(Make make) {
  const uint32_t bridges = make == Make::kNtb ? 1 : 0;
  return {.hosts = {{"a", bridges}, {"b", bridges}}, .links = {{{"a", "b"}, {}}}};
}

}  // namespace

HostKernel::HostKernel(Simulation& simulation, process::RemoteMemory& remote_memory,
                       fabric::Network& fabric)
    : network({{"a", fabric.addresses().host(0).ip}}),
      ip(simulation, network),
      memory(simulation.findings(), remote_memory,
             {.host = "host",
              .first_address = driver::Memory::kEnd,
              .may_lock_any = [](const process::Syscall&) { return true; },
              .processes = {.list = [] { return std::vector<pid_t>(); },
                            .watch = [](pid_t, uint64_t, uint64_t) {}},
              .announce = [] {}}),
      kernel{simulation,
             "host",
             network,
             ip.neighbours(),
             memory,
             files,
             [&remote_memory] { remote_memory.Flush(); },
             [] { return std::chrono::nanoseconds(); },
             {simulation.findings(), "host", /*privileged=*/true}},
      cm(kernel, devices) {}

Kernels::Kernels(Simulation& simulation, Make make, uint32_t hosts, Input& input)
    : simulation_(simulation), input_(input), fabric_(simulation, Pair(make)) {
  signal(SIGPIPE, SIG_IGN);
  for (uint32_t number = 0; number < hosts; ++number) {
    Plug(hosts_.emplace_back(simulation, remote_memory_, fabric_), number, make);
  }
  uint32_t probed = 0;
  for (HostKernel& host : hosts_) host.device().Start([&probed] { ++probed; });
  const auto up = [&] {
    return probed == hosts &&
           (make != Make::kNtb || hosts_[0].device().QueryPort().state == IBV_PORT_ACTIVE);
  };
  for (int left = 10'000; !up(); --left) {
    Require(left > 0 && !RunInstants(simulation, 1), "the devices come up");
  }
  own_objects_ = Objects();
}

void Kernels::Plug(HostKernel& host, uint32_t number, Make make) {
  const fabric::HostAddress& address = fabric_.addresses().host(number);
  const std::string& name = fabric_.graph().name(number);
  const process::Interface& interface =
      host.network.Add({.mac = address.mac, .address = address.ip},
                       {.carrier = [this] { return !cut_; },
                        .rate = [] { return Gbps(100); },
                        .carrier_losses = [this] { return cuts_; },
                        .send =
                            [&host](net::FramePtr frame) {
                              if (host.adapter)
                                return host.adapter->SendFromSideband(std::move(frame));
                              host.cable->SendFrame(host.uncore->bridge, std::move(frame));
                            },
                        .listen =
                            [&host](std::function<void(net::FramePtr)> receive) {
                              if (host.adapter)
                                return host.adapter->ListenOnSideband(std::move(receive));
                              host.cable->ListenForFrames(host.uncore->bridge, std::move(receive));
                            }});
  if (make == Make::kNtb) {
    host.uncore = std::make_unique<ntb::Uncore>(
        simulation_, name, 0,
        ntb::BridgeConfig{.side = number == 0 ? ntb::Side::kUpstream : ntb::Side::kDownstream,
                          .split_bar = false,
                          .bar23_bits = ntb::kMaxBarBits,
                          .bar45_bits = ntb::kMaxBarBits});
    host.cable = fabric_.Plug(number, host.uncore->bridge);
    host.devices.push_back(std::make_unique<process::ntrdma::Device>(
        host.kernel, *host.uncore, ntrdma::Config{}, interface, 0));
  } else if (make == Make::kEfa) {
    auto nic = std::make_unique<efa::Nic>(
        simulation_, name, efa::NicConfig{.mac = address.mac, .address = address.ip}, cloud_);
    host.devices.push_back(std::make_unique<process::efa::Device>(host.kernel, *nic, 0));
    host.adapter = std::move(nic);
  } else {
    auto nic = std::make_unique<mlx5::Nic>(
        simulation_, name, mlx5::NicConfig{.mac = address.mac, .limits = {.qps = 24, .cqs = 24}});
    host.devices.push_back(
        std::make_unique<process::mlx5::Device>(host.kernel, *nic, interface, 0));
    host.adapter = std::move(nic);
  }
  if (host.adapter) fabric_.Plug(number, host.adapter->port(), name);
  host.ip.Attach(interface);

  // The peer's kernel may be a guest's, which can send anything.
  const auto receive = [this, &host](process::uverbs::Mad mad) {
    std::vector bytes(mad.bytes.begin(), mad.bytes.end());
    input_.MaybeDamage(4, bytes, std::endian::big);
    mad.bytes = bytes;
    for (int copies = input_.OneOf({1, 1, 1, 1, 1, 1, 0, 2}); copies > 0; --copies) {
      host.cm.Receive(host.device(), mad);
    }
  };
  host.device().handlers() = {.presence_changed =
                                  [&host] {
                                    if (!host.device().present()) host.cm.LoseDevice(host.device());
                                  },
                              .mad = receive};
}

void Kernels::Turn() {
  remote_memory_.EndTurn();
  for (HostKernel& host : hosts_) {
    for (process::uverbs::Context* context : host.device().contexts()) context->Poll(true);
    host.files.Sweep();
  }
  RunInstants(simulation_, input_.OneOf({60, 0, 5, 200}),
              input_.OneIn(8) ? Seconds(30) : Milliseconds(1));
  remote_memory_.EndTurn();
}

void Kernels::Disturb() {
  disturbed_ = true;
  nic::Adapter* adapter = input_.Among(hosts_).adapter.get();
  if (adapter == nullptr || input_.OneIn(4)) {
    cut_ = !cut_;
    if (cut_) ++cuts_;
    cut_ ? fabric_.CutLink(0) : fabric_.MendLink(0);
  } else if (input_.OneIn(3)) {
    adapter->FailFatally();
  } else if (input_.OneIn(3)) {
    adapter->function().removed() ? adapter->function().Reinsert() : adapter->function().Remove();
  } else {
    Keep(adapter->command_fault().Add([left = input_.Below(8)](std::string_view) mutable {
      return left-- == 0 ? std::optional(nic::CommandFault{.fail_with = 1}) : std::nullopt;
    }));
  }
}

size_t Kernels::Objects() const {
  size_t sum = 0;
  for (const HostKernel& host : hosts_) {
    if (!host.adapter) continue;
    for (const nic::ObjectCount& objects : host.adapter->objects()) sum += objects.count;
    if (auto* card = dynamic_cast<process::mlx5::Device*>(&host.device()))
      sum -= card->keys().size();
  }
  return sum;
}

void Kernels::Bury(Program& program) {
  remote_memory_.EndTurn();
  program.LoseMemory();
  RunInstants(simulation_, 20);
  program.CloseAll();
  for (HostKernel& host : hosts_) {
    for (int left = 20'000; host.files.Sweep(), host.files.releasing(); --left) {
      Require(left > 0 && !RunInstants(simulation_, 1, Seconds(100)), "closing a file ends");
    }
    Require(host.device().contexts().empty(), "a program leaves no context");
  }
  Require(disturbed_ || Objects() == own_objects_, "a program leaves no object on the device");
}

}  // namespace weft::fuzz
