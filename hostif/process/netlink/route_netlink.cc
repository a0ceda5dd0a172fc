// NETLINK_ROUTE: the links, addresses, routes, rules and neighbours that the ip tool shows.
#include <linux/fib_rules.h>
#include <linux/if.h>
#include <linux/if_ether.h>
#include <linux/rtnetlink.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>

#include "hostif/process/ip/neighbours.h"
#include "hostif/process/netlink/services.h"
#include "hostif/process/sysfs/network_state.h"
#include "hostif/process/sysfs/pci.h"

namespace weft::process::netlink {
namespace {

using Messages = std::vector<NetlinkMessage>;

// Every request's body begins with the family that it is about.
bool Concerns(const NetlinkRequest& request, int family) {
  const auto wanted = FromBytes<uint8_t>(request.body);
  return wanted == AF_UNSPEC || wanted == family;
}

ByteView Plain(const net::IpAddress& address) {
  return ByteView(address.bytes).last(address.is_v4() ? 4 : 16);
}

void PutCounters(NetlinkMessage& message, const Interface& interface, const uverbs::Device* owner) {
  const rtnl_link_stats64 statistics = sysfs::StatisticsOf(interface, owner);
  message.PutBytes(IFLA_STATS64, BytesOf(statistics));
  // The older form has the same counters in 32 bits.
  constexpr size_t kCounters = sizeof(rtnl_link_stats) / sizeof(uint32_t);
  std::array<uint32_t, kCounters> narrow{};
  std::ranges::transform(FromBytes<std::array<uint64_t, kCounters>>(BytesOf(statistics)),
                         narrow.begin(), [](uint64_t wide) { return static_cast<uint32_t>(wide); });
  message.PutBytes(IFLA_STATS, BytesOf(narrow));
  if (const auto changes = sysfs::CarrierChangesOf(interface, owner)) {
    message.Put<uint32_t>(IFLA_CARRIER_CHANGES, changes->ups + changes->downs);
    message.Put<uint32_t>(IFLA_CARRIER_UP_COUNT, changes->ups);
    message.Put<uint32_t>(IFLA_CARRIER_DOWN_COUNT, changes->downs);
  }
}

NetlinkMessage Link(const Interface& interface, const uverbs::Devices& devices) {
  NetlinkMessage message(RTM_NEWLINK,
                         BytesOf(ifinfomsg{.ifi_type = interface.hardware_type(),
                                           .ifi_index = static_cast<int>(interface.index),
                                           .ifi_flags = interface.flags()}));
  const uint8_t state = interface.carrier() ? IF_OPER_UP : IF_OPER_DOWN;
  message.PutText(IFLA_IFNAME, interface.name);
  message.Put<uint32_t>(IFLA_MTU, interface.mtu);
  message.PutText(IFLA_QDISC, interface.loopback() ? "noqueue" : "mq");
  message.Put<uint8_t>(IFLA_OPERSTATE, interface.loopback() ? uint8_t{IF_OPER_UNKNOWN} : state);
  message.Put<uint8_t>(IFLA_CARRIER, interface.carrier() ? 1 : 0);
  message.Put<uint32_t>(IFLA_GROUP, 0);
  message.Put<uint32_t>(IFLA_TXQLEN, sysfs::kTransmitQueueLength);
  message.PutBytes(IFLA_ADDRESS, interface.mac.bytes);
  message.PutBytes(IFLA_BROADCAST, sysfs::BroadcastOf(interface).bytes);
  message.Put<uint8_t>(IFLA_LINKMODE, IF_LINK_MODE_DEFAULT);
  message.Put<uint32_t>(IFLA_PROMISCUITY, 0);
  if (!interface.loopback()) message.PutBytes(IFLA_PERM_ADDRESS, interface.mac.bytes);
  const uverbs::Device* owner = sysfs::OwnerOf(interface, devices);
  if (const auto card = sysfs::EthernetOf(owner)) {
    message.Put<uint32_t>(IFLA_MIN_MTU, ETH_MIN_MTU);
    message.Put<uint32_t>(IFLA_MAX_MTU, card->max_mtu);
  }
  if (owner != nullptr) {
    message.PutText(IFLA_PARENT_DEV_NAME, sysfs::PciAddressOf(*owner));
    message.PutText(IFLA_PARENT_DEV_BUS_NAME, "pci");
  }
  PutCounters(message, interface, owner);
  return message;
}

NetlinkAnswer Links(const Network& network, const uverbs::Devices& devices,
                    const NetlinkRequest& request) {
  Messages answer;
  if (request.dump()) {
    for (const Interface& interface : network.interfaces()) {
      answer.push_back(Link(interface, devices));
    }
    return answer;
  }
  const int index = FromBytes<ifinfomsg>(request.body).ifi_index;
  const Interface* interface =
      index > 0 ? network.WithIndex(index)
                : network.WithName(request.FindText(IFLA_IFNAME, sizeof(ifinfomsg)));
  if (interface == nullptr) return ENODEV;
  return Messages{Link(*interface, devices)};
}

NetlinkMessage Address(const Interface& interface, const InterfaceAddress& own) {
  const uint8_t scope = own.address.link_local() ? RT_SCOPE_LINK : RT_SCOPE_UNIVERSE;
  NetlinkMessage message(
      RTM_NEWADDR,
      BytesOf(ifaddrmsg{.ifa_family = static_cast<uint8_t>(own.family()),
                        .ifa_prefixlen = static_cast<uint8_t>(own.prefix_length),
                        .ifa_flags = IFA_F_PERMANENT,
                        .ifa_scope = interface.loopback() ? uint8_t{RT_SCOPE_HOST} : scope,
                        .ifa_index = interface.index}));
  message.PutBytes(IFA_ADDRESS, own.bytes());
  if (own.family() == AF_INET) {
    message.PutBytes(IFA_LOCAL, own.bytes());
    if (!interface.loopback()) message.PutBytes(IFA_BROADCAST, own.Broadcast().bytes());
    message.PutText(IFA_LABEL, interface.name);
  }
  message.Put<uint32_t>(IFA_FLAGS, IFA_F_PERMANENT);
  constexpr uint32_t kForever = UINT32_MAX;
  message.PutBytes(IFA_CACHEINFO,
                   BytesOf(ifa_cacheinfo{.ifa_prefered = kForever, .ifa_valid = kForever}));
  return message;
}

NetlinkAnswer Addresses(const Network& network, const NetlinkRequest& request) {
  Messages answer;
  for (const int family : {AF_INET, AF_INET6}) {
    if (!Concerns(request, family)) continue;
    for (const Interface& interface : network.interfaces()) {
      answer.push_back(Address(interface, family == AF_INET ? interface.v4() : interface.v6()));
    }
  }
  return answer;
}

NetlinkMessage RouteMessage(const sysfs::Route& route, uint8_t table) {
  const Interface& interface = *route.interface;
  const uint8_t protocol = route.through_gateway ? RTPROT_BOOT : RTPROT_KERNEL;
  NetlinkMessage message(
      RTM_NEWROUTE,
      BytesOf(rtmsg{.rtm_family = static_cast<uint8_t>(route.destination.family()),
                    .rtm_dst_len = static_cast<uint8_t>(route.destination.prefix_length),
                    .rtm_table = table,
                    .rtm_protocol = protocol,
                    .rtm_scope = route.scope(),
                    .rtm_type = route.type}));
  message.Put<uint32_t>(RTA_TABLE, table);
  if (route.destination.prefix_length != 0) message.PutBytes(RTA_DST, route.destination.bytes());
  if (route.through_gateway && interface.gateway) {
    message.PutBytes(RTA_GATEWAY, Plain(*interface.gateway));
  }
  message.Put<uint32_t>(RTA_OIF, interface.index);
  if (route.v4()) {
    message.PutBytes(RTA_PREFSRC, interface.v4().bytes());
  } else {
    message.Put<uint32_t>(RTA_PRIORITY, route.metric());
    message.Put<uint8_t>(RTA_PREF, 0);
  }
  return message;
}

NetlinkAnswer Routes(const Network& network, const NetlinkRequest& request) {
  Messages answer;
  for (const sysfs::Route& route : sysfs::RoutesOf(network)) {
    if (!Concerns(request, route.destination.family())) continue;
    answer.push_back(RouteMessage(route, route.table()));
  }
  return answer;
}

NetlinkAnswer RouteTo(const Network& network, const NetlinkRequest& request) {
  const ByteView bytes = request.Find(RTA_DST, sizeof(rtmsg)).value_or(ByteView());
  const InterfaceAddress destination{
      bytes.size() == 4 ? net::IpAddress::V4(Get(bytes, {0, 32})) : net::IpAddress::V6(bytes),
      static_cast<uint32_t>(bytes.size() * 8)};
  const Interface* interface = network.RouteTo(destination.address);
  if (interface == nullptr) return ENETUNREACH;
  const bool own = interface->loopback() || network.WithAddress(destination.address) != nullptr;
  const bool far = destination.address.is_v4() && !interface->v4().Covers(destination.address);
  const uint8_t type = own ? RTN_LOCAL : RTN_UNICAST;
  NetlinkMessage message = RouteMessage({interface, destination, type, far}, RT_TABLE_MAIN);
  if (!destination.address.is_v4()) message.PutBytes(RTA_PREFSRC, interface->v6().bytes());
  return Messages{std::move(message)};
}

// Those that Linux starts with. Each sends all packets to one table.
NetlinkAnswer Rules(const NetlinkRequest& request) {
  struct Rule {
    uint8_t family;
    uint32_t priority;
    uint8_t table;
  };
  constexpr Rule kRules[] = {{AF_INET, 0, RT_TABLE_LOCAL},
                             {AF_INET, 32766, RT_TABLE_MAIN},
                             {AF_INET, 32767, RT_TABLE_DEFAULT},
                             {AF_INET6, 0, RT_TABLE_LOCAL},
                             {AF_INET6, 32766, RT_TABLE_MAIN}};
  Messages answer;
  for (const Rule& rule : kRules) {
    if (!Concerns(request, rule.family)) continue;
    NetlinkMessage& message = answer.emplace_back(
        RTM_NEWRULE,
        BytesOf(fib_rule_hdr{.family = rule.family, .table = rule.table, .action = FR_ACT_TO_TBL}));
    message.Put<uint32_t>(FRA_TABLE, rule.table);
    message.Put<uint32_t>(FRA_SUPPRESS_PREFIXLEN, UINT32_MAX);
    message.Put<uint8_t>(FRA_PROTOCOL, RTPROT_KERNEL);
    if (rule.priority != 0) message.Put<uint32_t>(FRA_PRIORITY, rule.priority);
  }
  return answer;
}

uint8_t FamilyOf(const ip::Neighbour& neighbour) {
  return neighbour.address.is_v4() ? AF_INET : AF_INET6;
}

NetlinkMessage NeighbourMessage(const ip::Neighbour& neighbour) {
  NetlinkMessage message(RTM_NEWNEIGH,
                         BytesOf(ndmsg{.ndm_family = FamilyOf(neighbour),
                                       .ndm_ifindex = static_cast<int>(neighbour.interface->index),
                                       .ndm_state = static_cast<uint16_t>(neighbour.state),
                                       .ndm_type = RTN_UNICAST}));
  message.PutBytes(NDA_DST, Plain(neighbour.address));
  if (neighbour.mac) message.PutBytes(NDA_LLADDR, neighbour.mac->bytes);
  return message;
}

NetlinkAnswer Neighbours(const ip::Neighbours& neighbours, const NetlinkRequest& request) {
  Messages answer;
  for (const ip::Neighbour& neighbour : neighbours.List()) {
    if (Concerns(request, FamilyOf(neighbour))) answer.push_back(NeighbourMessage(neighbour));
  }
  return answer;
}

}  // namespace

NetlinkAnswer AnswerRouteNetlink(const Kernel& kernel, const uverbs::Devices& devices,
                                 const NetlinkRequest& request) {
  const Network& network = kernel.network;
  const uint16_t type = request.header.nlmsg_type;
  if (type == RTM_GETLINK) return Links(network, devices, request);
  if (type == RTM_GETROUTE) return (request.dump() ? Routes : RouteTo)(network, request);
  // Types come in fours: new, delete, get and set.
  if (type % 4 != RTM_GETLINK % 4) return EPERM;
  if (!request.dump()) return EOPNOTSUPP;
  if (type == RTM_GETADDR) return Addresses(network, request);
  if (type == RTM_GETNEIGH) return Neighbours(kernel.neighbours, request);
  if (type == RTM_GETRULE) return Rules(request);
  return Messages{};
}

// Addresses, routes and rules never change.
std::vector<Subscription> WatchRouteNetlink(const Kernel& kernel, const uverbs::Devices& devices,
                                            const Notify& notify) {
  const auto tell = [&kernel, notify](uint32_t group, NetlinkMessage message) {
    notify(group, std::move(message));
    kernel.announce();
  };
  return {kernel.neighbours.changes().Subscribe([tell](const ip::Neighbour& neighbour) {
            tell(RTNLGRP_NEIGH, NeighbourMessage(neighbour));
          }),
          kernel.network.carrier_changes().Subscribe([tell, &devices](const Interface& interface) {
            tell(RTNLGRP_LINK, Link(interface, devices));
          })};
}

}  // namespace weft::process::netlink
