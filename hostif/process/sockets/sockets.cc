#include "hostif/process/sockets/sockets.h"

#include <fmt/core.h>
#include <netinet/in.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>

#include "hostif/os/unix_socket.h"
#include "hostif/process/sockets/datagram_socket.h"
#include "hostif/process/sockets/messages.h"
#include "hostif/process/sockets/stream_socket.h"

namespace weft::process::sockets {
namespace {

using protocol::Call;

constexpr std::chrono::milliseconds kGrace{500};
constexpr size_t kSocketsCheckedPerOpen = 4;
constexpr size_t kMaxEnded = 1024;
constexpr size_t kLongestOption = 4096;

int IntOf(uint64_t argument) { return static_cast<int>(argument); }

template <typename Action>
int64_t WithAddress(Syscall& syscall, Action action) {
  const auto& arguments = syscall.request().arguments;
  const Result<SocketAddress> address = ReadAddress(syscall, arguments[1], arguments[2]);
  return address.ok() ? action(*address) : -address.error();
}

int64_t SetOption(Socket& socket, const Syscall& syscall) {
  const auto& arguments = syscall.request().arguments;
  if (IntOf(arguments[4]) < 0) return -EINVAL;
  std::vector<uint8_t> value(std::min<size_t>(IntOf(arguments[4]), kLongestOption));
  if (!syscall.Read(arguments[3], value)) return -EFAULT;
  return socket.SetOption(IntOf(arguments[1]), IntOf(arguments[2]), value);
}

int64_t GetOption(Socket& socket, const Syscall& syscall) {
  const auto& arguments = syscall.request().arguments;
  int room = 0;
  if (!syscall.Read(arguments[4], MutableBytesOf(room))) return -EFAULT;
  std::vector<uint8_t> value;
  if (const int64_t result = socket.GetOption(IntOf(arguments[1]), IntOf(arguments[2]), value))
    return result;
  return -WriteAddress(syscall, Clip(ByteView(value), 0, room), arguments[3], arguments[4]);
}

// As /proc/net has it: words in the machine's byte order.
std::string Hexadecimal(const Endpoint& endpoint, int family) {
  std::string text;
  for (size_t at = family == AF_INET ? 12 : 0; at < endpoint.address.bytes.size(); at += 4) {
    text +=
        fmt::format("{:08X}", FromBytes<uint32_t>(ByteView(endpoint.address.bytes).subspan(at)));
  }
  return fmt::format("{}:{:04X}", text, endpoint.port);
}

}  // namespace

void Stack::Watch(int descriptor, FileId socket, bool is_own_end) const {
  epoll_event wanted{.events = EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET,
                     .data = {.u64 = socket.inode << 1 | (is_own_end ? 1 : 0)}};
  if (epoll_ctl(events.get(), EPOLL_CTL_ADD, descriptor, &wanted) != 0) os::NoteIfShortage(errno);
}

// The directory's own path may be too long for a socket's address.
std::string Stack::PathFor(std::string_view name) const {
  return fmt::format("/proc/self/fd/{}/{}", directory.get(), name);
}

Sockets::Sockets(boost::asio::io_context& io, Kernel& kernel, ip::Ip& ip, std::string directory,
                 HostHandlers host)
    : io_(io),
      directory_(std::move(directory)),
      stack_{
          .kernel = kernel,
          .ip = ip,
          .host = std::move(host),
          .tcp = {kernel.simulation, ip, kernel.simulation.RandomStream(kernel.name + "/tcp")},
          .udp_ports = transport::Ports(kernel.simulation.RandomStream(kernel.name + "/udp")),
          .echo_ports = transport::Ports(kernel.simulation.RandomStream(kernel.name + "/echo"))} {
  ip.handlers() = {.receive =
                       [this](const ip::Packet& packet) {
                         active_ = true;
                         packet.protocol == IPPROTO_TCP ? stack_.tcp.Receive(packet)
                                                        : DeliverDatagram(stack_, packet);
                       },
                   .undelivered =
                       [this](const ip::Packet& packet, Errno error) {
                         packet.protocol == IPPROTO_TCP
                             ? stack_.tcp.OnUndelivered(packet, error)
                             : ReportUndeliveredDatagram(stack_, packet, error);
                       }};
}

Errno Sockets::Prepare() {
  if (stack_.events.valid() && stack_.acceptor.valid()) return 0;
  mkdir(directory_.c_str(), S_IRWXU);
  stack_.directory = Descriptor(open(directory_.c_str(), O_PATH | O_CLOEXEC));
  stack_.events = Descriptor(epoll_create1(EPOLL_CLOEXEC));
  stack_.acceptor = os::ListenAt(stack_.PathFor("streams"), SOCK_STREAM);
  if (!stack_.events.valid() || !stack_.acceptor.valid()) return ENOBUFS;
  // The virtual clock polls at points that repeat.
  if (stack_.kernel.virtual_clock) return 0;
  watch_.emplace(io_, stack_.events.get());
  AwaitEvents();
  return 0;
}

void Sockets::AwaitEvents() {
  watch_->WhenReadable([this] {
    active_ |= Poll();
    AwaitEvents();
  });
}

bool Sockets::Poll() {
  std::array<epoll_event, 64> ready;
  int count = 0;
  do {
    count = sockets_.empty() ? 0 : epoll_wait(stack_.events.get(), ready.data(), ready.size(), 0);
    for (const epoll_event& event : std::span(ready).first(std::max(count, 0))) {
      const auto found = sockets_.find(event.data.u64 >> 1);
      if (found == sockets_.end() || found->second->released()) continue;
      found->second->OnEvents(event.events, (event.data.u64 & 1) != 0);
      active_ = true;
    }
  } while (count == std::ssize(ready));
  return std::exchange(active_, false);
}

void Sockets::Sweep(size_t count) {
  for (count = std::min(count, sockets_.size()); count > 0; --count) {
    auto next = sockets_.upper_bound(last_swept_);
    if (next == sockets_.end()) next = sockets_.begin();
    last_swept_ = next->first;
    Socket& socket = *next->second;
    if (stack_.kernel.virtual_clock ? !socket.released() : socket.StillOpen(kGrace)) continue;
    ended_order_.push_back(last_swept_);
    ended_.insert(sockets_.extract(next));
    if (ended_.size() <= kMaxEnded) continue;
    for (int tries = 2; tries > 0; --tries, ended_order_.pop_front()) {
      const uint64_t oldest = ended_order_.front();
      ended_.at(oldest)->Held() ? ended_order_.push_back(oldest) : void(ended_.erase(oldest));
    }
  }
}

std::vector<std::shared_ptr<Socket>> Sockets::InOrderOfMaking() const {
  std::vector<std::shared_ptr<Socket>> all;
  all.reserve(sockets_.size());
  for (const auto& [inode, socket] : sockets_) all.push_back(socket);
  std::ranges::sort(all, {}, &Socket::serial);
  return all;
}

void Sockets::ReleaseClosed() {
  for (const auto& socket : InOrderOfMaking()) socket->StillOpen();
}

void Sockets::DropAll() {
  ReleaseClosed();
  stack_.tcp.DropAll();
  sockets_.clear();
  ForgetEnded();
}

void Sockets::ForgetEnded() {
  ended_.clear();
  ended_order_.clear();
}

void Sockets::Add(std::shared_ptr<Socket> socket) {
  Sweep(kSocketsCheckedPerOpen);
  const uint64_t inode = socket->id().inode;
  sockets_[inode] = std::move(socket);
}

void Sockets::Serve(std::unique_ptr<Syscall> syscall) {
  const protocol::Request& request = syscall->request();
  // What the program did before this call must take effect before it.
  Poll();
  active_ = true;
  if (request.call == Call::kOpenSocket) return syscall->Return(Open(*syscall));
  const uint64_t inode = request.call == Call::kSocketClosed ? request.size : request.file.inode;
  std::shared_ptr<Socket> socket;
  for (const auto* table : {&ended_, &sockets_}) {
    if (const auto found = table->find(inode); found != table->end()) socket = found->second;
  }
  if (socket == nullptr) return syscall->Return(protocol::kNotMine);
  if (request.call == Call::kSocketClosed) return syscall->Return(socket->StillOpen() ? 1 : 0);
  socket->NoteHolder(request.process, request.descriptor);
  if (request.call == Call::kAwaitSocket) return socket->Await(std::move(syscall));
  if (request.call == Call::kTakeError) {
    return syscall->Return(request.size != 0 ? socket->TakeErrorForReader() : socket->TakeError());
  }
  const int64_t result = Dispatch(*socket, *syscall);
  // The program is given a new Unix socket.
  if (socket->id() != request.file) {
    sockets_.erase(inode);
    if (ended_.erase(inode) != 0) std::erase(ended_order_, inode);
    Add(socket);
  }
  syscall->Return(result);
}

int64_t Sockets::Open(Syscall& syscall) {
  const auto& arguments = syscall.request().arguments;
  const int family = IntOf(arguments[0]);
  const int type = IntOf(arguments[1]) & ~(SOCK_CLOEXEC | SOCK_NONBLOCK);
  const int protocol = IntOf(arguments[2]);
  if (const Errno error = Prepare()) return -error;
  std::shared_ptr<Socket> socket;
  if (type == SOCK_STREAM && (protocol == 0 || protocol == IPPROTO_TCP)) {
    auto stream = std::make_shared<StreamSocket>(stack_, family);
    stream->TakeSysctls();
    socket = std::move(stream);
  } else if (type == SOCK_DGRAM && (protocol == 0 || protocol == IPPROTO_UDP)) {
    socket = std::make_shared<DatagramSocket>(stack_, family, IPPROTO_UDP);
  } else if (type == SOCK_DGRAM &&
             protocol == (family == AF_INET ? int{IPPROTO_ICMP} : IPPROTO_ICMPV6)) {
    socket = std::make_shared<DatagramSocket>(stack_, family, protocol);
  } else {
    return type == SOCK_RAW ? -EPERM : type <= SOCK_DGRAM ? -EPROTONOSUPPORT : -ESOCKTNOSUPPORT;
  }
  Descriptor theirs = socket->Share();
  if (!theirs.valid()) return -ENFILE;
  syscall.Give(std::move(theirs));
  Add(std::move(socket));
  return 0;
}

int64_t Sockets::Accept(Socket& socket, Syscall& syscall) {
  const auto& arguments = syscall.request().arguments;
  auto* listener = dynamic_cast<StreamSocket*>(&socket);
  if (listener == nullptr) return -EOPNOTSUPP;
  Descriptor theirs;
  Result<std::unique_ptr<StreamSocket>> child = listener->Accept(theirs);
  if (!child.ok()) return -child.error();
  if (*child == nullptr) return listener->nonblocking() ? -EAGAIN : protocol::kWaitAgain;
  const std::vector<uint8_t> peer = (*child)->RemoteName();
  Add(std::move(*child));
  syscall.Give(std::move(theirs));
  return arguments[1] != 0 ? -WriteAddress(syscall, peer, arguments[1], arguments[2]) : 0;
}

int64_t Sockets::Dispatch(Socket& socket, Syscall& syscall) {
  const auto& arguments = syscall.request().arguments;
  switch (syscall.request().size) {
    case SYS_bind:
      return WithAddress(syscall,
                         [&](const auto& address) { return socket.Bind(syscall, address); });
    case SYS_connect:
      return WithAddress(syscall,
                         [&](const auto& address) { return socket.Connect(syscall, address); });
    case SYS_listen:
      return socket.Listen(syscall, IntOf(arguments[1]));
    case SYS_accept:
    case SYS_accept4:
      return Accept(socket, syscall);
    case SYS_shutdown:
      return socket.Shutdown(syscall, IntOf(arguments[1]));
    case SYS_getsockname:
      return -WriteAddress(syscall, socket.OwnName(), arguments[1], arguments[2]);
    case SYS_getpeername: {
      const auto name = socket.PeerName();
      return -(name.ok() ? WriteAddress(syscall, *name, arguments[1], arguments[2]) : name.error());
    }
    case SYS_setsockopt:
      return SetOption(socket, syscall);
    case SYS_getsockopt:
      return GetOption(socket, syscall);
    case SYS_ioctl: {
      const bool unread = IntOf(arguments[1]) == FIONREAD;
      const auto count = static_cast<int>(unread ? socket.UnreadInSimulator() : socket.Unsent());
      return count < 0 ? count : syscall.Write(arguments[2], BytesOf(count)) ? 0 : -EFAULT;
    }
    case SYS_sendto:
      return SendTo(socket, syscall);
    case SYS_sendmsg:
      return SendMessage(socket, syscall);
    case SYS_sendmmsg:
      return SendMessages(socket, syscall);
    case SYS_recvfrom:
      return ReceiveFrom(socket, syscall);
    case SYS_recvmsg:
      return ReceiveMessage(socket, syscall);
    case SYS_recvmmsg:
      return ReceiveMessages(socket, syscall);
    default:
      return -ENOSYS;
  }
}

std::string Sockets::Table(int protocol, int family) {
  Poll();
  std::string text =
      "  sl  local_address rem_address   st tx_queue rx_queue tr tm->when retrnsmt   uid  timeout "
      "inode\n";
  int line = 0;
  for (const auto& socket : InOrderOfMaking()) {
    if (socket->protocol() != protocol || socket->family() != family || !socket->listing() ||
        !socket->StillOpen()) {
      continue;
    }
    if (const std::optional<Listing> each = socket->listing()) {
      text +=
          fmt::format("{:4}: {} {} {:02X} 00000000:00000000 00:00000000 00000000 {:5} {:8} {} 1\n",
                      line++, Hexadecimal(each->local, family), Hexadecimal(each->remote, family),
                      static_cast<int>(each->state), getuid(), 0, socket->id().inode);
    }
  }
  return text;
}

}  // namespace weft::process::sockets
