#include "hostif/process/sockets/datagram_socket.h"

#include <netinet/icmp6.h>
#include <netinet/in.h>
#include <netinet/ip_icmp.h>

#include <algorithm>
#include <array>

#include "hostif/os/unix_socket.h"
#include "hostif/process/sockets/machine_stream.h"
#include "model/net/frame.h"
#include "model/net/header_layout.h"

namespace weft::process::sockets {
namespace {

using net::kUdpHeaderBytes;
using net::UdpLayout;
using Buffer = std::array<uint8_t, UINT16_MAX + 1>;

constexpr Field kEchoIdentifier{32, 16};
// More than can wait in a socket.
constexpr size_t kMaxOrigins = 1024;
constexpr size_t kMaxLate = 64;
constexpr size_t kMaxMachineSockets = 64;
// Linux's igmp_max_memberships.
constexpr size_t kMaxGroups = 20;
constexpr int kDefaultBuffer = 212992;

size_t DigestOf(ByteView data) {
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(data.data()), data.size()});
}

}  // namespace

void DeliverDatagram(Stack& stack, const ip::Packet& packet) {
  const ByteView bytes = packet.payload.bytes();
  if (bytes.size() < kUdpHeaderBytes) return;
  const bool udp = packet.protocol == IPPROTO_UDP;
  const auto receivers =
      udp ? stack.udp_ports.Receivers(
                {packet.destination, Get<uint16_t>(bytes, UdpLayout::kDestinationPort)},
                {packet.source, Get<uint16_t>(bytes, UdpLayout::kSourcePort)})
          : stack.echo_ports.Receivers({packet.destination, Get<uint16_t>(bytes, kEchoIdentifier)},
                                       {});
  const bool for_all = !stack.ip.IsOwn(packet.destination);
  if (receivers.empty() && udp && !for_all) stack.ip.SendPortUnreachable(packet);
  for (const std::shared_ptr<Binding>& receiver : receivers) {
    receiver->receive(packet);
    if (!for_all) break;
  }
}

void ReportUndeliveredDatagram(Stack& stack, const ip::Packet& packet, Errno error) {
  // Only a connected socket hears, and only of an error that will not pass.
  if (packet.protocol != IPPROTO_UDP || error != ECONNREFUSED) return;
  const ByteView bytes = packet.payload.bytes();
  const auto senders = stack.udp_ports.Receivers(
      {packet.source, Get<uint16_t>(bytes, UdpLayout::kSourcePort)},
      {packet.destination, Get<uint16_t>(bytes, UdpLayout::kDestinationPort)});
  if (!senders.empty() && senders.front()->peer.port != 0) senders.front()->undelivered(error);
}

DatagramSocket::DatagramSocket(Stack& stack, int family, int protocol)
    : Socket(stack, family, protocol) {
  auto [ours, theirs] = os::OpenSocketPair(SOCK_DGRAM);
  ours_ = std::move(ours);
  Adopt(std::move(theirs));
  stack_.Watch(ours_.get(), id_, /*is_own_end=*/true);
  for (const int name : {SO_RCVBUF, SO_SNDBUF}) options_.Set(SOL_SOCKET, name, kDefaultBuffer / 2);
}

void DatagramSocket::OnBound() {
  binding_->receive = [this](const ip::Packet& packet) {
    const ByteView bytes = packet.payload.bytes();
    const uint32_t length = Get(bytes, UdpLayout::kLength);
    if (!echo() && (length < kUdpHeaderBytes || length > bytes.size())) return;
    Queue(echo() ? bytes : bytes.first(length).subspan(kUdpHeaderBytes),
          {.sender = {packet.source,
                      echo() ? uint16_t{0} : Get<uint16_t>(bytes, UdpLayout::kSourcePort)},
           .destination = packet.destination,
           .interface = packet.interface,
           .hop_limit = packet.hop_limit});
  };
  binding_->undelivered = [this](Errno error) { Fail(error); };
}

int64_t DatagramSocket::Connect(Syscall& /*syscall*/, const SocketAddress& wanted) {
  if (wanted.size < sizeof(sa_family_t)) return -EINVAL;
  TakeFromProgram();
  if (wanted.family == AF_UNSPEC) {
    remote_.reset();
    local_ = bound_;
    if (bound_.port == 0) binding_ = nullptr;
  } else {
    if (TakePort() != 0) return -EAGAIN;
    if (wanted.family == AF_INET && options_.On(IPPROTO_IPV6, IPV6_V6ONLY)) return -EAFNOSUPPORT;
    const Result<Endpoint> remote = Destination(wanted);
    if (!remote.ok()) return -remote.error();
    if (stack_.ip.IsBroadcast(remote->address) && !options_.On(SOL_SOCKET, SO_BROADCAST))
      return -EACCES;
    const auto source = SourceFor(*remote, wanted.scope != 0 ? wanted.scope : interface_);
    if (!source.ok()) return -source.error();
    if (stack_.ip.IsOutside(remote->address)) {
      if (const Errno error = MachineSocketFor(*remote).error()) return -error;
    }
    if (wanted.scope != 0) interface_ = wanted.scope;
    if (local_.any()) local_.address = *source;
    remote_ = *remote;
  }
  if (binding_ != nullptr) {
    binding_->local.address = local_.address;
    binding_->peer = echo() ? Endpoint{} : remote_.value_or(Endpoint{});
  }
  return 0;
}

// Linux does it even if it then fails.
int64_t DatagramSocket::Shutdown(Syscall& /*syscall*/, int how) {
  if (shutdown(theirs_.get(), how) != 0) return -errno;
  shut_for_reading_ |= how != SHUT_WR;
  shut_for_writing_ |= how != SHUT_RD;
  Remark(theirs_.get(), /*held=*/true);
  Wake();
  return remote_ ? 0 : -ENOTCONN;
}

int64_t DatagramSocket::Send(ByteView data, std::optional<SocketAddress> to, int flags) {
  if (TakePort() != 0) return -EAGAIN;
  if ((flags & MSG_OOB) != 0) return -EOPNOTSUPP;
  if (family_ == AF_INET && data.size() > UINT16_MAX) return -EMSGSIZE;
  // IPv4 takes an address of no family for its own, and IPv6 for none.
  if (to && to->family == AF_UNSPEC && family_ == AF_INET) to->family = AF_INET;
  if (to && to->family == AF_UNSPEC) to.reset();
  if (!to && !remote_) return -EDESTADDRREQ;
  const Result<Endpoint> remote = to ? Destination(*to, /*connects=*/false) : *remote_;
  if (!remote.ok()) return -remote.error();
  if (remote->port == 0 && !echo()) return -EINVAL;
  const Errno error = Transmit(data, *remote, to && to->scope != 0 ? to->scope : interface_);
  return error != 0 ? -error : std::ssize(data);
}

Errno DatagramSocket::Transmit(ByteView data, const Endpoint& remote, uint32_t interface) {
  const bool v4 = remote.address.is_v4();
  const uint32_t header = echo() ? 0 : kUdpHeaderBytes;
  if (header + data.size() + (v4 ? net::kIpv4HeaderBytes : 0) > UINT16_MAX) return EMSGSIZE;
  if (echo() && (data.size() < sizeof(icmphdr) || data[0] != (v4 ? ICMP_ECHO : ICMP6_ECHO_REQUEST)))
    return EINVAL;
  if (stack_.ip.IsBroadcast(remote.address) && !options_.On(SOL_SOCKET, SO_BROADCAST))
    return EACCES;
  if (remote.address.multicast() && interface == 0) interface = multicast_interface_;
  const Result<net::IpAddress> source = SourceFor(remote, interface);
  if (!source.ok()) return source.error();
  if (error_ != 0) return TakeError();
  if (shut_for_writing_) return EPIPE;
  if (LeadsToMachine(remote)) {
    stack_.host.reaches_machine();
    const auto real = MachineSocketFor(remote);
    if (real.ok()) send((*real)->get(), data.data(), data.size(), MSG_NOSIGNAL);
    return real.error();
  }

  ByteSpan bytes;
  Payload payload = Payload::Allocate(header + data.size(), &bytes);
  CopyBytes(data, bytes.subspan(header));
  if (echo()) {
    Set(bytes, kEchoIdentifier, local_.port);
  } else {
    Set(bytes, UdpLayout::kSourcePort, local_.port);
    Set(bytes, UdpLayout::kDestinationPort, remote.port);
    Set(bytes, UdpLayout::kLength, bytes.size());
  }
  stack_.ip.Send({.source = *source,
                  .destination = remote.address,
                  .protocol = static_cast<uint8_t>(protocol_),
                  .traffic_class = options_.TrafficClass(remote.address),
                  .hop_limit = options_.HopLimit(remote.address),
                  .interface = interface,
                  .payload = std::move(payload)},
                 v4 ? options_.On(IPPROTO_IP, IP_MULTICAST_LOOP)
                    : options_.On(IPPROTO_IPV6, IPV6_MULTICAST_LOOP));
  return 0;
}

// Each is connected, so that nobody else on the machine can reach the program through it.
Result<const Descriptor*> DatagramSocket::MachineSocketFor(const Endpoint& remote) {
  if (const auto known = machine_sockets_.find(remote); known != machine_sockets_.end()) {
    return &known->second;
  }
  Result<Descriptor> made = ConnectOnMachine(SOCK_DGRAM, protocol_, remote);
  if (!made.ok()) return made.error();
  if (machine_sockets_.size() == kMaxMachineSockets)
    machine_sockets_.erase(machine_sockets_.begin());
  stack_.Watch(made->get(), id_, /*is_own_end=*/false);
  return &(machine_sockets_[remote] = std::move(*made));
}

void DatagramSocket::OnEvents(uint32_t /*events*/, bool own_end) {
  own_end ? TakeFromProgram() : TakeFromMachine();
}

// What a plain write() has sent.
void DatagramSocket::TakeFromProgram() {
  Buffer bytes;
  for (ssize_t size = 0;
       (size = recv(ours_.get(), bytes.data(), bytes.size(), MSG_DONTWAIT)) >= 0;) {
    if (!remote_) continue;
    const Errno pending = std::exchange(error_, 0);
    Transmit(ByteView(bytes).first(size), *remote_, interface_);
    error_ = pending;
  }
}

void DatagramSocket::TakeFromMachine() {
  Buffer bytes;
  for (const auto& [remote, real] : machine_sockets_) {
    ssize_t size = 0;
    while ((size = recv(real.get(), bytes.data(), bytes.size(), 0)) >= 0) {
      Queue(ByteView(bytes).first(size), {.sender = remote, .destination = local_.address});
    }
    if (errno == ECONNREFUSED && remote_ == remote) Fail(ECONNREFUSED);
  }
}

void DatagramSocket::Queue(ByteView data, Origin origin) {
  stack_.kernel.announce();
  if (shut_for_reading_ && late_.size() < kMaxLate) {
    late_.emplace_back(data.begin(), data.end());
  } else if (send(ours_.get(), data.data(), data.size(), MSG_DONTWAIT | MSG_NOSIGNAL) < 0) {
    return;
  }
  origin.digest = DigestOf(data);
  origins_.push_back(origin);
  if (origins_.size() > kMaxOrigins) origins_.pop_front();
  Wake();
}

// A Unix datagram socket gets an error when its peer disconnects with a datagram unread.
void DatagramSocket::Fail(Errno error) {
  TakeFromProgram();
  stack_.kernel.announce();
  error_ = error;
  const std::string path = stack_.PathFor(std::to_string(id_.inode));
  os::Attach(theirs_.get(), path, bind);
  send(theirs_.get(), "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
  const sockaddr nobody{.sa_family = AF_UNSPEC};
  static_cast<void>(connect(ours_.get(), &nobody, sizeof nobody));
  os::Attach(ours_.get(), path, connect);
  Wake();
}

Errno DatagramSocket::TakeError() {
  int own = 0;
  socklen_t size = sizeof own;
  getsockopt(theirs_.get(), SOL_SOCKET, SO_ERROR, &own, &size);
  return Socket::TakeError();
}

bool DatagramSocket::MustWait() const { return !os::IsReady(theirs_.get(), POLLIN); }

int64_t DatagramSocket::UnreadInSimulator() const {
  const bool earlier = recv(theirs_.get(), nullptr, 0, MSG_DONTWAIT | MSG_PEEK) == 0;
  return earlier || late_.empty() ? protocol::kNotMine : std::ssize(late_.front());
}

int64_t DatagramSocket::Receive(Received& received, size_t /*room*/, int flags) {
  if ((flags & MSG_ERRQUEUE) != 0) return -EAGAIN;
  if (error_ != 0) return -TakeError();
  Buffer bytes;
  const ssize_t size =
      recv(theirs_.get(), bytes.data(), bytes.size(), MSG_DONTWAIT | (flags & MSG_PEEK));
  if (size >= 0) {
    received.data.assign(bytes.begin(), bytes.begin() + size);
  } else if (!late_.empty()) {
    received.data = late_.front();
    if ((flags & MSG_PEEK) == 0) late_.pop_front();
  } else if ((flags & MSG_DONTWAIT) != 0 || nonblocking()) {
    return -EAGAIN;
  } else {
    return shut_for_reading_ ? 0 : protocol::kWaitAgain;
  }
  const size_t digest = DigestOf(received.data);
  origins_.erase(origins_.begin(), std::ranges::find(origins_, digest, &Origin::digest));
  if (origins_.empty()) return 0;
  const Origin& origin = origins_.front();
  received.sender = EncodeAddress(family_, origin.sender, origin.interface);
  received.control = ControlFor(origin);
  if ((flags & MSG_PEEK) == 0) origins_.pop_front();
  return 0;
}

std::vector<uint8_t> DatagramSocket::ControlFor(const Origin& origin) const {
  std::vector<uint8_t> control;
  const auto add = [&](int level, int type, const auto& value) {
    Append(control, BytesOf(cmsghdr{CMSG_LEN(sizeof value), level, type}));
    Append(control, BytesOf(value));
    control.resize(CMSG_ALIGN(control.size()));
  };
  if (origin.destination.is_v4() && options_.On(IPPROTO_IP, IP_PKTINFO)) {
    const in_addr address{htonl(origin.destination.v4())};
    add(IPPROTO_IP, IP_PKTINFO, in_pktinfo{static_cast<int>(origin.interface), address, address});
  }
  if (origin.destination.is_v4()) {
    if (options_.On(IPPROTO_IP, IP_RECVTTL)) add(IPPROTO_IP, IP_TTL, origin.hop_limit);
  } else if (options_.On(IPPROTO_IPV6, IPV6_RECVHOPLIMIT)) {
    add(IPPROTO_IPV6, IPV6_HOPLIMIT, origin.hop_limit);
  }
  if (options_.On(IPPROTO_IPV6, IPV6_RECVPKTINFO)) {
    add(IPPROTO_IPV6, IPV6_PKTINFO,
        in6_pktinfo{FromBytes<in6_addr>(origin.destination.bytes), origin.interface});
  }
  return control;
}

Errno DatagramSocket::ChangeMembership(const net::IpAddress& group, uint32_t interface, bool join) {
  if (!group.multicast()) return EINVAL;
  const Result<ip::Route> route = stack_.ip.FindRoute(group, interface);
  if (!route.ok()) return ENODEV;
  const std::pair membership(group, route->interface->index);
  if (join == groups_.contains(membership)) return join ? EADDRINUSE : EADDRNOTAVAIL;
  if (join && groups_.size() == kMaxGroups) return ENOBUFS;
  if (join) {
    groups_.insert(membership);
    stack_.ip.JoinGroup(group, membership.second);
  } else {
    groups_.erase(membership);
    stack_.ip.LeaveGroup(group, membership.second);
  }
  return 0;
}

int64_t DatagramSocket::SetOwnOption(int level, int name, ByteView value) {
  // IPv4 names an interface by its index, or else by its address.
  const auto index_of = [this](in_addr address, uint32_t index) {
    const Interface* found =
        stack_.kernel.network.WithAddress(net::IpAddress::V4(ntohl(address.s_addr)));
    return index != 0 || address.s_addr == INADDR_ANY ? index
           : found != nullptr                         ? found->index
                                                      : UINT32_MAX;
  };
  const auto v4 = FromBytes<ip_mreqn>(value);
  if (level == IPPROTO_IP && (name == IP_ADD_MEMBERSHIP || name == IP_DROP_MEMBERSHIP)) {
    return -ChangeMembership(net::IpAddress::V4(ntohl(v4.imr_multiaddr.s_addr)),
                             index_of(v4.imr_address, v4.imr_ifindex), name == IP_ADD_MEMBERSHIP);
  }
  if (level == IPPROTO_IPV6 && (name == IPV6_JOIN_GROUP || name == IPV6_LEAVE_GROUP)) {
    return -ChangeMembership(net::IpAddress::V6(value),
                             FromBytes<ipv6_mreq>(value).ipv6mr_interface, name == IPV6_JOIN_GROUP);
  }
  if (level == IPPROTO_IP && name == IP_MULTICAST_IF) {
    multicast_interface_ = index_of(
        value.size() < sizeof(ip_mreq) ? v4.imr_multiaddr : v4.imr_address, v4.imr_ifindex);
    return 0;
  }
  if (level == IPPROTO_IPV6 && name == IPV6_MULTICAST_IF) {
    multicast_interface_ = FromBytes<uint32_t>(value);
    return 0;
  }
  return -ENOPROTOOPT;
}

int64_t DatagramSocket::GetOwnOption(int level, int name, std::vector<uint8_t>& value) {
  if (level != IPPROTO_IPV6 || name != IPV6_MULTICAST_IF) return -ENOPROTOOPT;
  Append(value, BytesOf(multicast_interface_));
  return 0;
}

std::optional<Listing> DatagramSocket::listing() const {
  using enum transport::TcpConnection::State;
  if (binding_ == nullptr || echo()) return std::nullopt;
  return Listing{local_, remote_.value_or(Endpoint{AnyAddress()}),
                 remote_ ? kEstablished : kClosed};
}

void DatagramSocket::Release() {
  for (const auto& [group, interface] : std::exchange(groups_, {}))
    stack_.ip.LeaveGroup(group, interface);
  machine_sockets_.clear();
  origins_.clear();
  unlink(stack_.PathFor(std::to_string(id_.inode)).c_str());
  Socket::Release();
}

}  // namespace weft::process::sockets
