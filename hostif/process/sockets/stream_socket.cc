// A TCP socket's calls.
#include "hostif/process/sockets/stream_socket.h"

#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>

#include "hostif/os/unix_socket.h"

namespace weft::process::sockets {
namespace {

using transport::TcpConnection;

// From a packet's arrival until its program can see it: an interrupt, and the way up Linux's stack.
constexpr double kDeliveryMicroseconds = 5;
constexpr char kCongestionControl[16] = "reno";

}  // namespace

StreamSocket::StreamSocket(Stack& stack, int family)
    : Socket(stack, family, IPPROTO_TCP), relay_(stack.kernel.simulation, [this] { Relay(); }) {
  AdoptNewEnd();
}

StreamSocket::~StreamSocket() {
  if (stream_ != nullptr) stream_->changed = [] {};
}

void StreamSocket::TakeSysctls() {
  const Sysctls& sysctls = stack_.kernel.network.sysctls();
  for (const auto& [name, sysctl] : {std::pair{TCP_KEEPIDLE, kKeepAliveTime},
                                     {TCP_KEEPINTVL, kKeepAliveInterval},
                                     {TCP_KEEPCNT, kKeepAliveProbes},
                                     {TCP_SYNCNT, kSynRetries}}) {
    options_.Set(IPPROTO_TCP, name, static_cast<int>(sysctls.Get(sysctl)));
  }
  data_retries_ = sysctls.Get(kDataRetries);
}

transport::StreamOptions StreamSocket::OptionsFor(const net::IpAddress& remote) const {
  transport::StreamOptions options = options_.ForStream(remote);
  options.data_retries = data_retries_;
  options.finish_at_once = phase_ == Phase::kListening && shut_for_writing_;
  return options;
}

void StreamSocket::AdoptNewEnd() {
  Adopt(Descriptor(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)));
}

void StreamSocket::Use(std::shared_ptr<transport::Stream> stream) {
  stream_ = std::move(stream);
  stream_->changed = [this] {
    relay_.NoLaterThan(stack_.kernel.simulation.now() + Microseconds(kDeliveryMicroseconds));
  };
}

Errno StreamSocket::StartConnecting(const SocketAddress& wanted) {
  const Result<Endpoint> remote = Destination(wanted);
  if (!remote.ok()) return remote.error();
  if (remote->address.multicast() || stack_.ip.IsBroadcast(remote->address)) return ENETUNREACH;
  const uint32_t interface = wanted.scope != 0 ? wanted.scope : interface_;
  const Result<net::IpAddress> source = SourceFor(*remote, interface);
  if (!source.ok()) return source.error();
  const transport::StreamOptions options = OptionsFor(remote->address);
  if (bound_.port != 0 && TakePort() != 0) return EADDRNOTAVAIL;
  if (LeadsToMachine(*remote)) {
    Result<Descriptor> real = ConnectOnMachine(SOCK_STREAM, 0, *remote);
    if (!real.ok()) return real.error();
    // Libraries look for local servers, such as a display. Linux refuses those at once.
    if (!os::IsReady(real->get(), /*events=*/0)) stack_.host.reaches_machine();
    if (TakePort() != 0) return EADDRNOTAVAIL;
    stack_.Watch(real->get(), id_, /*is_own_end=*/false);
    Use(std::make_shared<MachineStream>(std::move(*real)));
    stream_->SetOptions(options);
  } else {
    const auto binding = binding_ != nullptr ? binding_ : NewBinding({*source});
    auto connection = stack_.tcp.Connect(binding, *source, *remote, interface, options);
    if (!connection.ok()) return connection.error();
    binding_ = binding;
    Use(std::move(*connection));
  }
  interface_ = interface;
  local_ = {*source, binding_->local.port};
  remote_ = *remote;
  phase_ = Phase::kConnecting;
  outcome_owed_ = true;
  return 0;
}

int64_t StreamSocket::Connect(Syscall& syscall, const SocketAddress& wanted) {
  if (wanted.size < sizeof(sa_family_t)) return -EINVAL;
  if (wanted.family == AF_UNSPEC) {
    if (phase_ == Phase::kConnected || phase_ == Phase::kConnecting) error_ = ECONNRESET;
    BecomeIdle(&syscall);
    return 0;
  }
  if (disconnecting_) return -EINVAL;
  // The program may not have been told yet that the connection is over.
  const bool over = phase_ == Phase::kFailed || phase_ == Phase::kEnded ||
                    (phase_ == Phase::kConnected && !PeerName().ok());
  if (over && outcome_owed_) {
    const Errno error = TakeError();
    BecomeIdle(&syscall);
    return error != 0 ? -error : -ECONNABORTED;
  }
  switch (phase_) {
    case Phase::kIdle:
      if (const Errno error = StartConnecting(wanted)) return -error;
      if (!nonblocking()) return protocol::kWaitAgain;
      return Pair() ? -EINPROGRESS : -ENOBUFS;
    case Phase::kConnecting:
      return nonblocking() ? -EALREADY : protocol::kWaitAgain;
    default:
      return std::exchange(outcome_owed_, false) ? 0 : -EISCONN;
  }
}

void StreamSocket::BecomeIdle(Syscall* caller) {
  if (stream_ != nullptr) std::exchange(stream_, nullptr)->Close(/*abort=*/true);
  listener_.reset();
  if (has_listened_) unlink(ListenerPath().c_str());
  if (bound_.port == 0 && binding_ != nullptr)
    std::exchange(binding_, nullptr)->still_open = nullptr;
  local_.address = bound_.address;
  remote_.reset();
  phase_ = Phase::kIdle;
  outcome_owed_ = disconnecting_ = has_listened_ = sent_end_ = gave_end_ = shut_for_reading_ =
      shut_for_writing_ = false;
  events_ = 0;
  ours_ = {};
  Wake();
  if (caller == nullptr || !std::exchange(spent_, false)) return;
  AdoptNewEnd();
  caller->Replace(Share());
}

std::string StreamSocket::ListenerPath() const { return stack_.PathFor(std::to_string(id_.inode)); }

int64_t StreamSocket::Listen(Syscall& syscall, int backlog) {
  if (phase_ != Phase::kIdle && phase_ != Phase::kListening) return -EINVAL;
  if (phase_ == Phase::kIdle) {
    if (TakePort() != 0 || ports().Conflicts(*binding_)) return -EADDRINUSE;
    if (spent_) {
      AdoptNewEnd();
      syscall.Replace(Share());
    }
    if (!os::Attach(theirs_.get(), ListenerPath(), bind) || listen(theirs_.get(), SOMAXCONN) != 0) {
      return -errno;
    }
    has_listened_ = spent_ = true;
    listener_ = std::make_unique<transport::TcpListener>(stack_.tcp, binding_, [this] {
      relay_.NoLaterThan(stack_.kernel.simulation.now() + Microseconds(kDeliveryMicroseconds));
    });
    phase_ = Phase::kListening;
    OnOptionsChanged();
    stack_.host.listening(syscall.pid());
  }
  listener_->SetBacklog(
      std::min<uint32_t>(backlog, stack_.kernel.network.sysctls().Get(kLongestBacklog)));
  return 0;
}

// The Unix socket has one connection waiting if this socket has any. Each new one wakes epoll.
void StreamSocket::ShowWaitingConnections() {
  const bool shown = os::IsReady(theirs_.get(), POLLIN);
  if (!listener_->empty()) {
    stack_.kernel.announce();
    os::SocketAt(ListenerPath(), SOCK_STREAM | SOCK_NONBLOCK, connect);
    Wake();
  }
  if (shown) Descriptor(accept4(theirs_.get(), nullptr, nullptr, SOCK_CLOEXEC));
}

Result<std::unique_ptr<StreamSocket>> StreamSocket::Accept(Descriptor& given) {
  if (phase_ != Phase::kListening) return EINVAL;
  if (listener_->empty()) return {nullptr};
  auto child = std::make_unique<StreamSocket>(stack_, family_);
  if (!child->Pair()) return ENFILE;
  const std::shared_ptr<TcpConnection> connection = listener_->Take();
  if (listener_->empty()) ShowWaitingConnections();
  for (const int name : {SO_RCVTIMEO, SO_SNDTIMEO}) {
    timeval limit{};
    socklen_t size = sizeof limit;
    getsockopt(theirs_.get(), SOL_SOCKET, name, &limit, &size);
    setsockopt(child->theirs_.get(), SOL_SOCKET, name, &limit, size);
  }
  child->options_ = options_;
  child->data_retries_ = data_retries_;
  child->linger_ = linger_;
  child->shut_for_reading_ = shut_for_reading_;
  child->shut_for_writing_ = shut_for_writing_;
  child->local_ = connection->config().local;
  child->remote_ = connection->config().remote;
  child->interface_ = connection->config().interface;
  child->Use(connection);
  child->OnOptionsChanged();
  given = child->Share();
  child->BecomeConnected();
  child->Relay();
  return child;
}

int64_t StreamSocket::Shutdown(Syscall& syscall, int how) {
  if (how < SHUT_RD || how > SHUT_RDWR) return -EINVAL;
  if (phase_ == Phase::kListening && how == SHUT_WR) return 0;
  if (phase_ == Phase::kListening || phase_ == Phase::kConnecting) {
    if (phase_ == Phase::kConnecting) error_ = ECONNRESET;
    // That wakes whoever polls it.
    shutdown(theirs_.get(), SHUT_RDWR);
    spent_ = true;
    BecomeIdle(&syscall);
    return 0;
  }
  if (std::exchange(outcome_owed_, false)) disconnecting_ = !PeerName().ok();
  shut_for_reading_ |= how != SHUT_WR;
  shut_for_writing_ |= how != SHUT_RD;
  Remark(syscall.OpenFileAt(syscall.request().descriptor, O_PATH).get(), theirs_.valid());
  if (phase_ == Phase::kConnected) {
    if (shut_for_reading_ && shut_for_writing_) stream_->RefuseData();
    return protocol::kNotMine;
  }
  // Linux remembers it for a later connection, even though the call fails.
  if (phase_ == Phase::kIdle && shut_for_reading_) spent_ = shutdown(theirs_.get(), SHUT_RD) == 0;
  return PeerName().ok() ? 0 : -ENOTCONN;
}

// Once it is shut down for reading, the program's end takes no more.
int64_t StreamSocket::Receive(Received& received, size_t room, int flags) {
  if ((flags & protocol::kPastOwnEnd) != 0) {
    if (stream_ == nullptr) return 0;
  } else if (shut_for_reading_ && phase_ == Phase::kIdle) {
    return 0;
  } else if (!shut_for_reading_ || stream_ == nullptr || given_unread()) {
    return protocol::kNotMine;
  } else if (stream_->received().empty()) {
    return -TakeErrorForReader();
  }
  const ByteView bytes = Clip(stream_->received(), 0, room);
  received.data.assign(bytes.begin(), bytes.end());
  if ((flags & MSG_PEEK) == 0) stream_->Consume(bytes.size());
  return 0;
}

int64_t StreamSocket::UnreadInSimulator() const {
  if (stream_ == nullptr || stream_->received().empty() || given_unread())
    return protocol::kNotMine;
  return std::ssize(stream_->received());
}

bool StreamSocket::given_unread() const {
  int bytes = 0;
  return ioctl(ours_.get(), SIOCOUTQ, &bytes) == 0 && bytes != 0;
}

// Linux ignores the address, which a Unix socket would refuse.
int64_t StreamSocket::Send(ByteView data, std::optional<SocketAddress> to, int flags) {
  if (!to) return protocol::kNotMine;
  if ((flags & MSG_FASTOPEN) != 0) return -EOPNOTSUPP;
  if (phase_ == Phase::kConnected) TakeFromProgram();
  if (phase_ == Phase::kConnecting) return -EAGAIN;
  if (phase_ != Phase::kConnected || sent_end_) return error_ != 0 ? -TakeError() : -EPIPE;
  if (stream_->room() == 0 || (events_ & EPOLLIN) != 0) {
    return (flags & MSG_DONTWAIT) != 0 ? -EAGAIN : protocol::kWaitAgain;
  }
  stream_->Send(data);
  return std::ssize(data);
}

bool StreamSocket::MustWait() const {
  if (phase_ == Phase::kConnected) return !outcome_owed_ && stream_->room() == 0;
  return phase_ == Phase::kConnecting || (phase_ == Phase::kListening && listener_->empty());
}

int64_t StreamSocket::Unsent() {
  if (phase_ != Phase::kConnected) return phase_ == Phase::kListening ? -EINVAL : 0;
  int waiting = 0;
  ioctl(ours_.get(), FIONREAD, &waiting);
  return static_cast<int64_t>(stream_->unacknowledged()) + std::max(waiting - 1, 0);
}

std::vector<uint8_t> StreamSocket::RemoteName() const {
  return EncodeAddress(family_, remote_.value_or(Endpoint{}), interface_);
}

Result<std::vector<uint8_t>> StreamSocket::PeerName() const {
  using enum TcpConnection::State;
  const auto* tcp = dynamic_cast<const TcpConnection*>(stream_.get());
  const bool connected =
      tcp != nullptr ? tcp->established() && tcp->state() != kClosed && tcp->state() != kTimeWait
                     : phase_ == Phase::kConnected;
  if (!connected) return ENOTCONN;
  return RemoteName();
}

// After the end of the peer's stream, only a writer hears of an error.
Errno StreamSocket::TakeErrorForReader() {
  return stream_ != nullptr && stream_->peer_finished() ? 0 : TakeError();
}

void StreamSocket::OnOptionsChanged() {
  const auto options = OptionsFor(remote_.value_or(local_).address);
  if (listener_ != nullptr) listener_->SetOptions(options);
  if (stream_ != nullptr && phase_ != Phase::kEnded) stream_->SetOptions(options);
}

int64_t StreamSocket::SetOwnOption(int level, int name, ByteView value) {
  if (level != IPPROTO_TCP || name != TCP_CONGESTION) return -ENOPROTOOPT;
  return std::string(value.begin(), std::ranges::find(value, 0)) == kCongestionControl ? 0
                                                                                       : -ENOENT;
}

int64_t StreamSocket::GetOwnOption(int level, int name, std::vector<uint8_t>& value) {
  const auto* tcp = dynamic_cast<const TcpConnection*>(stream_.get());
  if (level != IPPROTO_TCP) return -ENOPROTOOPT;
  if (name == TCP_CONGESTION) {
    Append(value, BytesOf(kCongestionControl));
  } else if (name == TCP_MAXSEG && tcp != nullptr) {
    Append(value, BytesOf(tcp->statistics().max_segment));
  } else if (name == TCP_INFO) {
    using enum TcpConnection::State;
    tcp_info info{.tcpi_state = static_cast<uint8_t>(phase_ == Phase::kConnected   ? kEstablished
                                                     : phase_ == Phase::kListening ? kListen
                                                                                   : kClosed)};
    if (tcp != nullptr) {
      const TcpConnection::Statistics now = tcp->statistics();
      info.tcpi_state = static_cast<uint8_t>(tcp->state() == kTimeWait ? kClosed : tcp->state());
      info.tcpi_rto = static_cast<uint32_t>(now.timeout / Microseconds(1));
      info.tcpi_rtt = static_cast<uint32_t>(now.round_trip / Microseconds(1));
      info.tcpi_snd_mss = info.tcpi_rcv_mss = now.max_segment;
      info.tcpi_pmtu = tcp->config().mtu;
      info.tcpi_snd_cwnd = static_cast<uint32_t>(now.congestion_window / now.max_segment);
      info.tcpi_total_retrans = now.retransmissions;
    }
    Append(value, BytesOf(info));
  } else {
    return -ENOPROTOOPT;
  }
  return 0;
}

std::optional<Listing> StreamSocket::listing() const {
  if (phase_ == Phase::kListening)
    return Listing{local_, {AnyAddress()}, TcpConnection::State::kListen};
  const auto* tcp = dynamic_cast<const TcpConnection*>(stream_.get());
  if (tcp == nullptr || tcp->state() == TcpConnection::State::kClosed) return std::nullopt;
  return Listing{local_, tcp->config().remote, tcp->state()};
}

void StreamSocket::Release() {
  if (phase_ != Phase::kEnded) BecomeIdle(nullptr);
  relay_.Cancel();
  Socket::Release();
}

}  // namespace weft::process::sockets
