// Calls on sockets. Those of IPv4 and IPv6 are the simulator's, and netlink's are Unix sockets too.
#include <linux/netlink.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/un.h>

#include <algorithm>
#include <climits>
#include <cstring>

#include "hostif/process/supervisor/replacement.h"
#include "hostif/process/supervisor/supervisor.h"
#include "hostif/process/syscalls/procfs.h"

namespace weft::process::supervisor {
namespace {

using protocol::Call;
using protocol::Mark;
using protocol::Order;
using Test = Condition::Test;

void Open(Supervisor& supervisor, const Trap& trap, const protocol::Request& request) {
  supervisor.simulator.Ask(trap, request, [trap](const Order& reply, os::Descriptor given) {
    given.valid() ? Give(trap, std::move(given), trap[1]) : trap.Return(reply.result);
  });
}

void OpenInternet(Supervisor& supervisor, const Trap& trap) {
  if (trap.HasOwnNetwork()) return trap.Continue();
  Open(supervisor, trap, RequestFor(Call::kOpenSocket, trap));
}

void OpenNetlink(Supervisor& supervisor, const Trap& trap) {
  // These concern no interface, route or socket, so the machine's kernel may answer them.
  for (const int harmless : {NETLINK_USERSOCK, NETLINK_SELINUX, NETLINK_AUDIT, NETLINK_CONNECTOR,
                             NETLINK_KOBJECT_UEVENT}) {
    if (trap.Int(2) == harmless) return trap.Continue();
  }
  if (trap.Int(2) != NETLINK_RDMA && trap.HasOwnNetwork()) return trap.Continue();
  Open(supervisor, trap, {.call = Call::kOpenNetlink, .size = static_cast<uint32_t>(trap[2])});
}

// Other families could reach a network too: as packets, or carried by the machine's TCP.
void OpenOther(Supervisor& /*supervisor*/, const Trap& trap) {
  const int family = trap.Int(0);
  if (family == AF_ALG || trap.HasOwnNetwork()) return trap.Continue();
  trap.Return(family == AF_PACKET || family == AF_XDP ? -EPERM : -EAFNOSUPPORT);
}

void Forward(Supervisor& supervisor, const Trap& trap, protocol::FileId socket);

// Only this wait may be interrupted, so no connection or datagram is taken for a call that is gone.
void AwaitAndRepeat(Supervisor& supervisor, const Trap& trap, protocol::FileId socket) {
  supervisor.blocked.Add(trap);
  supervisor.simulator.Ask(trap, RequestFor(Call::kAwaitSocket, trap, socket),
                           [&supervisor, trap, socket](const Order& reply, os::Descriptor) {
                             if (!supervisor.blocked.Remove(trap) || !trap.waiting()) return;
                             reply.result == 0 ? Forward(supervisor, trap, socket)
                                               : trap.Return(reply.result);
                           });
}

void Forward(Supervisor& supervisor, const Trap& trap, protocol::FileId socket) {
  supervisor.simulator.Ask(trap, RequestFor(Call::kSocket, trap, socket),
                           [&supervisor, trap, socket](const Order& reply, os::Descriptor given) {
                             if (reply.result == protocol::kNotMine) return trap.Continue();
                             if (reply.result == protocol::kWaitAgain)
                               return AwaitAndRepeat(supervisor, trap, socket);
                             if (given.valid() && !reply.replaces) {
                               return Give(trap, std::move(given),
                                           trap.number() == SYS_accept4 ? trap[3] : 0);
                             }
                             if (given.valid()) ReplaceFile(trap, trap.Int(0), given);
                             trap.Return(reply.result);
                           });
}

void ChangeGroups(Supervisor& supervisor, const Trap& trap, protocol::FileId socket, uint64_t left,
                  uint64_t joined) {
  supervisor.simulator.Ask(
      trap, {.call = Call::kJoinNetlink, .file = socket, .address = left, .size = joined},
      [trap](const Order& reply, os::Descriptor) { trap.Return(reply.result); });
}

// The address has a bit for each of the first 32 groups.
void BindNetlink(Supervisor& supervisor, const Trap& trap, protocol::FileId socket) {
  sockaddr_nl name{};
  if (static_cast<socklen_t>(trap[2]) < sizeof name) return trap.Return(-EINVAL);
  if (!trap.Read(trap[1], &name, sizeof name)) return trap.Return(-EFAULT);
  ChangeGroups(supervisor, trap, socket, UINT32_MAX, name.nl_groups);
}

void SetNetlinkOption(Supervisor& supervisor, const Trap& trap, protocol::FileId socket) {
  const bool joins = trap.Int(2) == NETLINK_ADD_MEMBERSHIP;
  if (!joins && trap.Int(2) != NETLINK_DROP_MEMBERSHIP) return trap.Return(0);
  uint32_t group = 0;
  if (!trap.Read(trap[3], &group, sizeof group)) return trap.Return(-EFAULT);
  if (group == 0 || group > 64) return trap.Return(-EINVAL);
  const uint64_t bit = uint64_t{1} << (group - 1);
  ChangeGroups(supervisor, trap, socket, bit, joins ? bit : 0);
}

// A netlink socket's address is the number of its inode.
void AnswerForNetlink(Supervisor& supervisor, const Trap& trap, protocol::FileId socket) {
  const int number = trap.number();
  if (number == SYS_connect) return trap.Return(0);
  if (number == SYS_bind) return BindNetlink(supervisor, trap, socket);
  if (number == SYS_setsockopt && trap.Int(1) == SOL_NETLINK) {
    return SetNetlinkOption(supervisor, trap, socket);
  }
  socklen_t room = 0;
  if (number != SYS_getsockname || !trap.Read(trap[2], &room, sizeof room)) return trap.Continue();
  const sockaddr_nl name{.nl_family = AF_NETLINK, .nl_pid = static_cast<uint32_t>(socket.inode)};
  if (!trap.Write(trap[1], &name, std::min<size_t>(room, sizeof name))) return trap.Return(-EFAULT);
  trap.ReturnAt(trap[2], socklen_t{sizeof name});
}

// Where a call on one of the machine's own sockets says that it wants to go.
struct Destinations {
  explicit Destinations(const Trap& trap) {
    if (trap.number() == SYS_connect) Add(trap, trap[1], trap[2]);
    if (trap.number() == SYS_sendto) Add(trap, trap[4], trap[5]);
    const uint32_t messages = trap.number() == SYS_sendmmsg  ? trap[2]
                              : trap.number() == SYS_sendmsg ? 1
                                                             : 0;
    for (uint32_t i = 0; i < std::min<uint32_t>(messages, IOV_MAX); ++i) {
      if (msghdr message{}; trap.Read(trap[1] + i * sizeof(mmsghdr), &message, sizeof message)) {
        Add(trap, reinterpret_cast<uintptr_t>(message.msg_name), message.msg_namelen);
      }
    }
  }

  void Add(const Trap& trap, uint64_t address, socklen_t size) {
    union {
      sockaddr_in v4;
      sockaddr_in6 v6;
      sockaddr_un local{};
    } given;
    if (!trap.Read(address, &given, std::min<size_t>(sizeof given, size))) return;
    const sa_family_t family = given.local.sun_family;
    const in6_addr& v6 = given.v6.sin6_addr;
    if (family == AF_UNIX) {
      const std::string_view path(given.local.sun_path,
                                  strnlen(given.local.sun_path, sizeof given.local.sun_path));
      name_cache |=
          path == "/var/run/nscd/socket" || path == "/run/systemd/resolve/io.systemd.Resolve";
    } else if (family == AF_INET6 && !IN6_IS_ADDR_V4MAPPED(&v6)) {
      fabric |= IN6_IS_ADDR_LINKLOCAL(&v6) || ntohl(v6.s6_addr32[0]) == protocol::kFabricPrefix6;
    } else if (family == AF_INET || family == AF_INET6 || family == AF_UNSPEC) {
      const uint32_t v4 = ntohl(family == AF_INET6 ? v6.s6_addr32[3] : given.v4.sin_addr.s_addr);
      fabric |= (v4 & protocol::kFabricMask) == protocol::kFabricNetwork;
    }
  }

  bool fabric = false;
  // These daemons know only the machine's /etc/hosts. Without them, the resolver reads the host's.
  bool name_cache = false;
};

// A program may have been handed one of the machine's sockets. That must not reach for the fabric.
void UseSocket(Supervisor& supervisor, const Trap& trap) {
  const MarkedFile file = trap.FileAt(trap.Int(0));
  const bool unreadable = errno == EACCES;
  if (IsSocket(file.mark)) {
    return Forward(supervisor, trap, file.id);
  }
  if (file.mark == Mark::kNetlink) return AnswerForNetlink(supervisor, trap, file.id);
  if (unreadable) return supervisor.ReportObstacle(trap, protocol::Obstacle::kUnreadable);
  const Destinations destinations(trap);
  if (destinations.name_cache) return trap.Return(-ENOENT);
  destinations.fabric && !trap.HasOwnNetwork() ? trap.Return(-ENETUNREACH) : trap.Continue();
}

void CountUnread(Supervisor& supervisor, const Trap& trap) {
  const MarkedFile file = trap.FileAt(trap.Int(0));
  Has(file.mark, protocol::SocketBit::kShutForReading) ? Forward(supervisor, trap, file.id)
                                                       : trap.Continue();
}

}  // namespace

Rules SocketRules() {
  Rules rules{
      {{SYS_socket, {{0, AF_INET}}}, OpenInternet},
      {{SYS_socket, {{0, AF_INET6}}}, OpenInternet},
      {{SYS_socket, {{0, AF_NETLINK}}}, OpenNetlink},
      {{SYS_socket, {{0, AF_UNIX, Test::kUnequal}}}, OpenOther},
      {{SYS_ioctl, {{1, FIONREAD}}}, CountUnread},
      {{SYS_ioctl, {{1, SIOCOUTQ}}}, UseSocket},
      {{SYS_ioctl, {{1, SIOCOUTQNSD}}}, UseSocket},
  };
  // These need no help unless they have an address.
  for (const int number : {SYS_sendto, SYS_recvfrom}) {
    for (const bool upper : {false, true}) {
      rules.push_back(
          {{number, {{.argument = 4, .test = Test::kUnequal, .upper_half = upper}}}, UseSocket});
    }
  }
  for (const int number : {SYS_bind, SYS_connect, SYS_listen, SYS_accept, SYS_accept4, SYS_shutdown,
                           SYS_getsockname, SYS_getpeername, SYS_setsockopt, SYS_getsockopt,
                           SYS_sendmsg, SYS_recvmsg, SYS_sendmmsg, SYS_recvmmsg}) {
    rules.push_back({{number}, UseSocket});
  }
  return rules;
}

}  // namespace weft::process::supervisor
