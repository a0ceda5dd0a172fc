// The calls on a process host's sockets, and the packets that its IP and TCP get from a peer.
#include "hostif/process/sockets/sockets.h"

#include <netinet/tcp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include <csignal>
#include <filesystem>

#include "model/net/wire.h"
#include "scenarios/diagnosis/diagnosis.h"
#include "tests/fuzz/kernels.h"
#include "tests/fuzz/packets.h"
#include "tests/fuzz/scratch.h"

namespace weft::fuzz {
namespace {

using process::protocol::Call;

constexpr uint32_t kGroup = 0xe000'0101;
constexpr net::IpAddress kAllNodes{{0xff, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1}};

// Sockets pass on to the machine what is not for the fabric, so this process gets an empty network.
// It must have only one thread then.
[[gnu::constructor]] void LeaveTheNetwork() {
  Require(unshare(CLONE_NEWNET) == 0 || unshare(CLONE_NEWUSER | CLONE_NEWNET) == 0,
          "the fuzzer has a network of its own");
  signal(SIGPIPE, SIG_IGN);
}

// Damages what follows the IP header, and makes the checksum right.
std::vector<net::FramePtr> Forged(const net::Frame& frame, Input& input) {
  std::vector<net::FramePtr> frames;
  std::optional<process::ip::Fragment> read = process::ip::ReadFrame(frame);
  if (!read || !read->whole()) return frames;
  process::ip::Packet& packet = read->packet;
  std::vector bytes(packet.payload.bytes().begin(), packet.payload.bytes().end());
  input.Damage(Clip(ByteSpan(bytes), 0, input.OneOf({20, 64})), std::endian::big);
  packet.payload = Payload::Copy(bytes);
  packet.payload = process::ip::WithChecksum(packet);
  process::ip::MakeFrames(packet, input.OneOf({9000, 1280}), input.Below(2),
                          [&](net::FramePtr part) {
                            part->ethernet.source = frame.ethernet.source;
                            part->ethernet.destination = frame.ethernet.destination;
                            if (!input.OneIn(8)) frames.push_back(std::move(part));
                          });
  return frames;
}

// A host with one interface, and no card behind it.
class SocketHost {
 public:
  SocketHost(Simulation& simulation, process::RemoteMemory& memory, fabric::Network& fabric,
             uint32_t number, os::EventLoop& loop, Input& input)
      : kernel_(simulation, memory, fabric),
        input_(input),
        cable_(simulation,
               [this](net::FramePtr frame) {
                 if (frame) receive_(std::move(frame));
               }),
        interface(kernel_.network.Add(
            {.mac = fabric.addresses().host(number).mac,
             .address = fabric.addresses().host(number).ip},
            {.carrier = [] { return true; },
             .rate = [] { return Gbps(100); },
             .carrier_losses = [] { return 0; },
             .send =
                 [this](net::FramePtr frame) {
                   if (peer != nullptr) peer->Take(std::move(frame));
                 },
             .listen = [this](auto receive) { receive_ = std::move(receive); }})),
        sockets(
            loop.io(), kernel_.kernel, kernel_.ip, fmt::format("{}/{}", Scratch(), number),
            {.list_processes = [] { return std::vector<pid_t>(); }, .listening = [](pid_t) {}}) {
    // Nothing then depends on the wall clock.
    kernel_.kernel.virtual_clock = true;
    kernel_.ip.Attach(interface);
    std::filesystem::remove_all(fmt::format("{}/{}", Scratch(), number));
  }

  // Closing its sockets sends resets.
  ~SocketHost() {
    if (peer != nullptr) std::exchange(peer, nullptr)->peer = nullptr;
  }

  void Take(net::FramePtr frame) {
    if (deaf) return;
    const Time when = kernel_.kernel.simulation.now() + Microseconds(5);
    switch (input_.Below(32)) {
      case 28:
        return;
      case 29:
        return cable_.Push(when, Damaged(*frame, input_));
      case 30:
        for (net::FramePtr& forged : Forged(*frame, input_)) cable_.Push(when, std::move(forged));
        break;
      case 31:
        std::swap(frame, held_);
        break;
      default:
        break;
    }
    cable_.Push(when, std::move(frame));
  }

  void CyclePower() {
    kernel_.ip.SetPowered(false);
    sockets.DropAll();
    kernel_.ip.SetPowered(true);
  }

 private:
  HostKernel kernel_;
  Input& input_;
  std::function<void(net::FramePtr)> receive_;
  DelayLine<net::FramePtr> cable_;
  net::FramePtr held_;

 public:
  const process::Interface& interface;
  process::sockets::Sockets sockets;
  SocketHost* peer = nullptr;
  bool deaf = false;
};

// A careless program with sockets on both hosts.
class SocketProgram {
 public:
  SocketProgram(Simulation& simulation, std::array<SocketHost*, 2> hosts, Input& input)
      : simulation_(simulation),
        hosts_(hosts),
        input_(input),
        program_(simulation, input),
        data_(program_.Allocate(20'000)),
        arguments_(program_.Allocate(Bus::kPageBytes - 1)) {}

  // A server and a client, of one kind.
  void Connect() {
    SocketHost& server = *input_.Among(hosts_);
    const int family = input_.OneIn(4) ? AF_INET6 : AF_INET;
    const int type = input_.OneIn(3) ? SOCK_DGRAM : SOCK_STREAM;
    const uint16_t port = Port();
    const int listener = Open(server, family, type);
    const int client = Open(input_.OneIn(8) ? server : *server.peer, family, type);
    WithAddress(listener, SYS_bind, Address(nullptr, family, port));
    Run(listener, SYS_listen, {input_.Below(3)});
    WithAddress(client, SYS_connect, Address(&server, family, port));
    RunInstants(simulation_, 20, Milliseconds(1));
    if (!input_.OneIn(4)) Accept(listener);
  }

  void Act() {
    const int file = static_cast<int>(input_.Below(opened_));
    const int descriptor = program_.descriptor(file);
    switch (input_.Below(20)) {
      case 0:
      case 1:
      case 2:
        return (void)send(descriptor, data_.bytes.data(), Length(), MSG_DONTWAIT);
      case 3:
      case 4:
        return (void)recv(descriptor, data_.bytes.data(), Length(), MSG_DONTWAIT);
      case 5:
      case 6:
      case 7:
        return Transfer(file);
      case 8:
      case 9:
      case 10:
        return UseOption(file);
      case 11:
        return Connect();
      case 12:
        return (void)Open(*input_.Among(hosts_), input_.OneOf({AF_INET, AF_INET6}),
                          input_.OneOf({SOCK_DGRAM, SOCK_STREAM, SOCK_RAW}),
                          input_.OneOf<int>({0, IPPROTO_ICMP, IPPROTO_ICMPV6}));
      case 13:
        return WithAddress(file, input_.OneOf({SYS_connect, SYS_bind}), SomeAddress());
      case 14:
        return Accept(file);
      case 15:
        return Run(file, input_.OneOf({SYS_shutdown, SYS_listen}), {input_.Below(4)});
      case 16:
        if (input_.OneIn(2))
          return Run(file, SYS_ioctl, {input_.OneOf<uint64_t>({FIONREAD, TIOCOUTQ}), Put(0)});
        return Run(file, input_.OneOf({SYS_getsockname, SYS_getpeername}),
                   {data_.address, Put(input_.Below(40))});
      case 17:
        return Run(file, input_.OneOf({SYS_connect, SYS_accept, 0}), {},
                   input_.OneOf({Call::kAwaitSocket, Call::kTakeError}));
      case 18:
        return (void)fcntl(descriptor, F_SETFL, input_.OneOf({O_NONBLOCK, 0}));
      default:
        program_.Close(file);
        for (SocketHost* host : hosts_) host->sockets.ReleaseClosed();
    }
  }

 private:
  uint16_t Port() { return input_.OneOf({7000, 7001, 0, 80}); }
  uint64_t Length() { return input_.Below(input_.OneOf({64, 2000, 20'000})); }

  // Places an argument in the program's memory, perhaps damaged.
  template <typename T>
  uint64_t Put(T value) {
    input_.MaybeDamage(32, BytesOf(value));
    if (used_ + sizeof value > arguments_.bytes.size()) used_ = 0;
    CopyBytes(BytesOf(value), arguments_.bytes.subspan(used_));
    return arguments_.address + std::exchange(used_, used_ + sizeof value);
  }

  // That of no host is the wildcard.
  sockaddr_in6 Address(const SocketHost* host, int family, uint16_t port) {
    net::IpAddress address = family == AF_INET ? net::IpAddress::V4(0) : net::IpAddress();
    if (host != nullptr)
      address = family == AF_INET ? host->interface.address : host->interface.v6().address;
    return Encode(family, {address, port});
  }

  sockaddr_in6 SomeAddress() {
    const int family = input_.OneOf({AF_INET, AF_INET6});
    const uint16_t port = Port();
    if (!input_.OneIn(2)) return Address(input_.Among(hosts_), family, port);
    const auto v4 = [](uint32_t number) { return net::IpAddress::V4(number); };
    return Encode(family, {input_.OneOf({v4(kGroup), v4(INADDR_LOOPBACK), v4(INADDR_BROADCAST),
                                         v4(0), v4(0xc612'00f0), v4(0xc613'0001), v4(0xc000'0201),
                                         kAllNodes, process::kLocalhost6}),
                           port});
  }

  sockaddr_in6 Encode(int family, const process::sockets::Endpoint& endpoint) const {
    return process::FromBytes<sockaddr_in6>(
        process::sockets::EncodeAddress(family, endpoint, hosts_[0]->interface.index));
  }

  void WithAddress(int file, uint64_t number, const sockaddr_in6& address) {
    Run(file, number, {Put(address), sizeof address});
  }

  int Open(SocketHost& host, int family, int type, int protocol = 0) {
    process::protocol::Request request{.call = Call::kOpenSocket};
    std::ranges::copy(std::array{family, type, protocol}, request.arguments);
    const std::optional<int64_t> result = Serve(host, request);
    Require(result == 0 || protocol != 0 || type == SOCK_RAW, "a plain socket can be opened");
    if (result == 0) Adopt(host);
    return std::max(program_.given(), 0);
  }

  void Accept(int file) {
    const int before = program_.given();
    SocketHost& host = *owners_[file];
    Run(file, SYS_accept, {data_.address, Put(sizeof(sockaddr_in6))});
    if (program_.given() != before) Adopt(host);
  }

  // A socket learns from a call where it is held.
  void Adopt(SocketHost& host) {
    if (program_.given() < 0) return;
    owners_[program_.given()] = &host;
    opened_ = std::max(opened_, program_.given() + 1);
    Run(program_.given(), SYS_getsockname, {data_.address, Put(0)});
  }

  void Transfer(int file) {
    const uint64_t name = input_.OneIn(2) ? Put(SomeAddress()) : 0;
    const uint64_t flags =
        input_.OneOf<int>({MSG_DONTWAIT, 0, MSG_PEEK, MSG_TRUNC, MSG_MORE, MSG_OOB, MSG_ERRQUEUE,
                           process::protocol::kPastOwnEnd});
    const std::array<uint64_t, 4> parts{data_.address, input_.Below(16), data_.address, Length()};
    // An echo request, for the sockets that send those.
    data_.bytes[0] = input_.OneOf({8, 128});
    data_.bytes[1] = 0;
    const mmsghdr message{.msg_hdr = {.msg_name = std::bit_cast<void*>(name),
                                      .msg_namelen = sizeof(sockaddr_in6),
                                      .msg_iov = std::bit_cast<iovec*>(Put(parts)),
                                      .msg_iovlen = 2,
                                      .msg_control = std::bit_cast<void*>(data_.address),
                                      .msg_controllen = input_.Below(128)}};
    switch (input_.Below(4)) {
      case 0:
        return Run(file, SYS_sendto, {data_.address, Length(), flags, name, sizeof(sockaddr_in6)});
      case 1:
        return Run(file, SYS_recvfrom, {data_.address, Length(), flags, name, Put(16)});
      case 2:
        return Run(file, input_.OneOf({SYS_sendmsg, SYS_recvmsg}), {Put(message), flags});
      default:
        return Run(file, input_.OneOf({SYS_sendmmsg, SYS_recvmmsg}),
                   {Put(std::array{message, message}), 2, flags});
    }
  }

  void UseOption(int file) {
    const uint64_t level = input_.OneOf<int>({SOL_SOCKET, IPPROTO_TCP, IPPROTO_IP, IPPROTO_IPV6});
    const uint64_t name = input_.Below(70);
    if (input_.OneIn(3)) return Run(file, SYS_getsockopt, {level, name, data_.address, Put(256)});
    const int index = static_cast<int>(hosts_[0]->interface.index);
    const uint64_t value = input_.OneOf({
        Put(std::array{input_.OneIn(2) ? input_.Number() : 1, uint64_t{0}}),
        Put(ip_mreqn{{htonl(kGroup)}, {}, index}),
        Put(std::pair(kAllNodes, index)),
        Put(std::to_array("eth0")),
    });
    Run(file, SYS_setsockopt, {level, name, value, input_.OneOf({4U, 8U, 12U, 20U, 1U, 0U})});
  }

  void Run(int file, uint64_t number, std::initializer_list<uint64_t> arguments,
           Call call = Call::kSocket) {
    const int descriptor = program_.descriptor(file);
    process::protocol::Request request{
        .call = call, .descriptor = descriptor, .file = process::IdOf(descriptor), .size = number};
    std::ranges::copy(arguments, request.arguments + 1);
    input_.MaybeDamage(64, BytesOf(request.arguments));
    Serve(*owners_[file], request);
  }

  std::optional<int64_t> Serve(SocketHost& host, const process::protocol::Request& request) {
    return program_.Call(request, [&](std::unique_ptr<process::Syscall> syscall) {
      host.sockets.Serve(std::move(syscall));
    });
  }

  Simulation& simulation_;
  std::array<SocketHost*, 2> hosts_;
  Input& input_;
  Program program_;
  Block data_;
  Block arguments_;
  size_t used_ = 0;
  std::vector<SocketHost*> owners_ = std::vector(Program::kFiles, hosts_[0]);
  int opened_ = 0;
};

void Disturb(SocketHost& host, Input& input) {
  switch (input.Below(4)) {
    case 0:
      return host.Take(net::Parse(SomeFrame(
          {host.peer->interface.mac, host.peer->interface.address},
          {host.interface.mac, input.OneOf({host.interface.address, host.interface.v6().address})},
          input)));
    case 1:
      return (void)host.sockets.Table(input.OneOf({IPPROTO_TCP, IPPROTO_UDP}),
                                      input.OneOf({AF_INET, AF_INET6}));
    case 2:
      host.deaf = !host.deaf;
      return;
    default:
      return input.OneIn(4) ? host.CyclePower() : host.sockets.Sweep(Program::kFiles);
  }
}

}  // namespace

extern "C" int FuzzSockets(const uint8_t* data, size_t size) {
  Input input(data, size);
  Simulation simulation;
  const scenarios::Diagnosis diagnosis{simulation};
  static os::EventLoop loop;
  process::RemoteMemory memory;
  fabric::Network fabric(simulation, {.hosts = {{"a"}, {"b"}}, .links = {{{"a", "b"}, {}}}});
  SocketHost a(simulation, memory, fabric, 0, loop, input);
  SocketHost b(simulation, memory, fabric, 1, loop, input);
  a.peer = &b;
  b.peer = &a;
  SocketProgram program(simulation, {&a, &b}, input);
  for (program.Connect(); input.NextStep();) {
    input.OneIn(8) ? Disturb(input.OneIn(2) ? a : b, input) : program.Act();
    for (SocketHost* host : {&a, &b}) host->sockets.Poll();
    RunInstants(simulation, input.OneOf({10, 0, 2, 40}),
                input.OneOf({Milliseconds(1), Seconds(1), Seconds(10'000)}));
  }
  return 0;
}

}  // namespace weft::fuzz
