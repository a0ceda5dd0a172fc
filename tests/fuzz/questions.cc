#include "tests/fuzz/questions.h"

#include <linux/ethtool.h>
#include <linux/genetlink.h>
#include <linux/rtnetlink.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <rdma/rdma_netlink.h>

#include "hostif/os/events.h"
#include "hostif/process/netlink/services.h"

namespace weft::fuzz {
namespace {

namespace netlink = process::netlink;
using netlink::NetlinkMessage;

NetlinkMessage AboutDevices(Input& input) {
  NetlinkMessage message(RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, input.Below(24)));
  if (!input.OneIn(4)) message.Put<uint32_t>(RDMA_NLDEV_ATTR_DEV_INDEX, input.Below(2));
  if (input.OneIn(2)) message.Put<uint32_t>(RDMA_NLDEV_ATTR_PORT_INDEX, 1 ^ input.Below(2));
  message.PutText(RDMA_NLDEV_ATTR_CHARDEV_TYPE, input.OneOf({"uverbs", "rdma_cm", "umad"}));
  return message;
}

NetlinkMessage AboutRoutes(const HostKernel& host, Input& input) {
  const auto family = input.OneOf<uint8_t>({AF_UNSPEC, AF_INET, AF_INET6});
  if (input.OneIn(3)) {
    const ifinfomsg link{.ifi_family = family, .ifi_index = static_cast<int>(input.Below(4))};
    NetlinkMessage message(RTM_GETLINK, process::BytesOf(link));
    message.PutText(IFLA_IFNAME, input.OneOf({"eth0", "lo", ""}));
    return message;
  }
  NetlinkMessage message(input.OneIn(2) ? RTM_GETROUTE : input.Below(40),
                         process::BytesOf(rtmsg{.rtm_family = family}));
  const process::Interface& interface = input.Among(host.network.interfaces());
  net::IpAddress to = family == AF_INET6 ? interface.v6().address : interface.address;
  to.bytes.back() += input.Below(3);
  message.PutBytes(RTA_DST, ByteView(to.bytes).last(family == AF_INET6 ? 16 : 4));
  return message;
}

}  // namespace

void AskByNetlink(HostKernel& host, Kernels& kernels, Input& input) {
  static os::EventLoop loop;
  const int protocol = input.OneOf({NETLINK_ROUTE, NETLINK_RDMA, NETLINK_ROUTE, NETLINK_GENERIC});
  netlink::NetlinkService service{netlink::AnswerGenericNetlink};
  if (protocol == NETLINK_RDMA) {
    service = {std::bind_front(netlink::AnswerRdmaNetlink, std::cref(host.devices))};
  } else if (protocol == NETLINK_ROUTE) {
    const auto of_host = [&host](auto function) {
      return std::bind_front(function, std::cref(host.kernel), std::cref(host.devices));
    };
    service = {of_host(netlink::AnswerRouteNetlink), of_host(netlink::WatchRouteNetlink)};
  }
  const auto own = netlink::NetlinkSocket::Open(loop.io(), host.files, std::move(service));
  if (!own.ok()) return;
  const auto socket = host.files.Find<netlink::NetlinkSocket>(process::IdOf(own->get()));

  NetlinkMessage message = protocol == NETLINK_RDMA    ? AboutDevices(input)
                           : protocol == NETLINK_ROUTE ? AboutRoutes(host, input)
                                                       : NetlinkMessage(GENL_ID_CTRL);
  std::vector bytes = std::move(message).Finish(input.OneOf({0, NLM_F_DUMP, NLM_F_ACK}), 0, 0);
  input.MaybeDamage(4, bytes);
  send(own->get(), bytes.data(), bytes.size(), MSG_DONTWAIT);
  socket->Serve();
  if (!input.OneIn(4)) return;
  socket->ChangeGroups(0, ~input.Number());
  kernels.Disturb();
  kernels.Turn();
  socket->ChangeGroups(UINT64_MAX, 0);
}

void AskAboutInterface(const HostKernel& host, Program& program, Input& input) {
  const uint64_t command = input.OneIn(2) ? SIOCETHTOOL : SIOCGIFNAME + input.Below(176);
  ifreq question{.ifr_ifrn = {"eth0"}};
  if (input.OneIn(4)) question = {.ifr_ifrn = {"lo"}};
  const Block more = program.Allocate(4 * Bus::kPageBytes);
  if (command == SIOCGIFCONF) {
    CopyBytes(process::BytesOf(std::array<uint64_t, 2>{input.Number(), more.address}),
              BytesOf(question));
  } else {
    // A command of ethtool, and the places where some have a size, a set or a mask's length.
    std::array<uint32_t, 4> words{input.Below(80), input.OneOf({1U, 6U, 0U}), input.Below(4),
                                  input.OneOf({4U << 24, 0U})};
    CopyBytes(BytesOf(words), more.bytes);
    CopyBytes(process::BytesOf(command == SIOCGIFNAME ? input.Below(4) : more.address),
              BytesOf(question.ifr_ifru));
  }
  input.MaybeDamage(4, BytesOf(question));
  program.Call({.call = process::protocol::Call::kInterfaceIoctl,
                .address = program.Copy(BytesOf(question)).address,
                .size = command},
               [&host](std::unique_ptr<process::Syscall> syscall) {
                 syscall->Return(netlink::InterfaceIoctl(host.network, host.devices, *syscall));
               });
}

}  // namespace weft::fuzz
