// Incoming frames: at either RDMA adapter while it is at work, and at switches, routers, plain
// cards and the hosts that answer pings.
#include <deque>

#include "fabric/network.h"
#include "model/devices/ethernet/nic.h"
#include "model/net/wire.h"
#include "scenarios/diagnosis/diagnosis.h"
#include "tests/fuzz/efa_driver.h"
#include "tests/fuzz/packets.h"
#include "tests/fuzz/roce_driver.h"

namespace weft::fuzz {
namespace {

constexpr uint32_t kHosts = 3;
constexpr uint32_t kLinks = 8;

// Two subnets, one of which has a loop, and two ways between their routers.
fabric::Topology SmallNetwork(Input& input) {
  fabric::SwitchConfig config{.buffer = fabric::kSmallestBuffer,
                              .mtu = input.OneOf({9216U, 1500U})};
  config.pfc.priorities = input.Below(2);
  config.pfc.watchdog = Microseconds(input.OneOf({200'000, 20}));
  config.trimming = input.OneIn(4);
  config.load_balancing = static_cast<fabric::LoadBalancing>(input.Below(4));
  return {.hosts = {{"a"}, {"b"}, {"c"}},
          .switches = {{"s", false, config},
                       {"t", false, config},
                       {"r", true, config},
                       {"q", true, config}},
          .links = {{{"a", "s"}, {}},
                    {{"b", "t"}, {.rate = Gbps(1)}},
                    {{"s", "t"}, {}},
                    {{"s", "t"}, {}},
                    {{"s", "r"}, {}},
                    {{"r", "q"}, {}},
                    {{"r", "q"}, {}},
                    {{"c", "q"}, {}}}};
}

Station SomeStation(const fabric::AddressPlan& plan, uint32_t from, Input& input) {
  const uint32_t host = input.Below(kHosts);
  const fabric::HostAddress& to = plan.host(host);
  const net::MacAddress mac = plan.NextHop(from, host).value_or(to.mac);
  const net::IpAddress ip = input.OneIn(4) ? to.gateway.value_or(to.ip) : to.ip;
  return {input.OneOf({mac, mac, net::MacAddress::Broadcast(), kPeerMac}),
          input.OneOf({ip, ip, fabric::AddressPlan::Ipv6(to.subnet, ip),
                       net::IpAddress::LinkLocal(mac), kGroupAddress})};
}

void FuzzNetwork(Simulation& simulation, Input& input) {
  std::deque<ethernet::Nic> cards;
  fabric::Network network(simulation, SmallNetwork(input));
  const fabric::AddressPlan& plan = network.addresses();
  for (uint32_t host = 0; host < kHosts; ++host) {
    ethernet::Nic& card = cards.emplace_back(simulation, network.graph().name(host),
                                             ethernet::NicConfig{.mac = plan.host(host).mac});
    network.Plug(host, card.port(), card.name());
    card.ListenOnSideband([&card, &network, host](net::FramePtr frame) {
      if (net::FramePtr reply = network.Answer(host, *frame)) {
        card.SendFromSideband(std::move(reply));
      }
    });
  }
  while (input.NextStep()) {
    const uint32_t from = input.Below(kHosts);
    const std::vector<uint8_t> image =
        SomeFrame({plan.host(from).mac, plan.host(from).ip}, SomeStation(plan, from, input), input);
    net::FramePtr frame = net::Parse(image);
    if (input.OneIn(2)) frame = Damaged(*frame, input);
    for (uint32_t copies = input.OneOf({1, 1, 1, 12}); frame && copies > 0; --copies) {
      cards[from].SendFromSideband(std::make_unique<net::Frame>(*frame));
    }
    RunInstants(simulation, input.Below(64));
    if (!input.OneIn(8)) continue;
    const uint32_t link = input.Below(kLinks);
    network.CutLink(link);
    RunInstants(simulation, input.Below(64));
    network.MendLink(link);
  }
  Require(RunInstants(simulation, 1'000'000), "no frame goes round for ever");
}

}  // namespace

extern "C" int FuzzFrames(const uint8_t* data, size_t size) {
  Input input(data, size);
  Simulation simulation;
  scenarios::Diagnosis diagnosis{simulation};
  const uint32_t choice = input.Below(8);
  if (choice < 4) {
    mlx5::NicConfig config{.mac = kOwnMac};
    config.congestion.kind = input.OneIn(2) ? congestion::Kind::kDcqcn : congestion::Kind::kHpcc;
    if (input.OneIn(2)) config.loss_recovery = mlx5::LossRecovery::kSelectiveRepeat;
    mlx5::Nic nic(simulation, "nic", config);
    Mlx5Driver(simulation, nic, input).FuzzFromTheWire();
  } else if (choice < 7) {
    const OnePeer cloud;
    efa::Nic nic(simulation, "nic",
                 {.mac = kOwnMac, .address = kOwnAddress, .mtu = input.OneOf({9000U, 1500U})},
                 cloud);
    EfaDriver(simulation, nic, input).FuzzFromTheWire();
  } else {
    FuzzNetwork(simulation, input);
  }
  return 0;
}

}  // namespace weft::fuzz
