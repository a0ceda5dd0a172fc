#include "hostif/process/netlink/netlink.h"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cstring>

namespace weft::process::netlink {
namespace {

constexpr size_t kLongestRequest = 16 << 10;
// At one go, so that a program which never stops sending cannot starve the simulation.
constexpr int kMaxRequests = 64;
// A member that does not read loses the notifications after this many.
constexpr size_t kMaxUnsent = 256;

// Linux puts as many messages of a dump into a datagram as fit in about a page, and some programs
// read only the first datagram.
void JoinLastTwo(std::deque<std::vector<uint8_t>>& datagrams) {
  constexpr size_t kLongestDatagram = 3776;
  std::vector<uint8_t>& earlier = datagrams[datagrams.size() - 2];
  if (earlier.size() + datagrams.back().size() > kLongestDatagram) return;
  Append(earlier, datagrams.back());
  datagrams.pop_back();
}

}  // namespace

std::optional<ByteView> NetlinkRequest::Find(uint16_t type, size_t start) const {
  for (ByteView rest = Clip(body, NLMSG_ALIGN(start)); rest.size() >= sizeof(nlattr);) {
    const auto attribute = FromBytes<nlattr>(rest);
    if (attribute.nla_len < sizeof attribute) break;
    if ((attribute.nla_type & NLA_TYPE_MASK) == type) {
      return Clip(rest, sizeof attribute, attribute.nla_len - sizeof attribute);
    }
    rest = Clip(rest, NLA_ALIGN(attribute.nla_len));
  }
  return std::nullopt;
}

std::optional<uint32_t> NetlinkRequest::FindNumber(uint16_t type, size_t start) const {
  const std::optional<ByteView> value = Find(type, start);
  return value ? std::optional(FromBytes<uint32_t>(*value)) : std::nullopt;
}

std::string_view NetlinkRequest::FindText(uint16_t type, size_t start) const {
  const ByteView value = Find(type, start).value_or(ByteView());
  const std::string_view text(reinterpret_cast<const char*>(value.data()), value.size());
  return text.substr(0, text.find('\0'));
}

NetlinkMessage::NetlinkMessage(uint16_t type, ByteView start)
    : type_(type), bytes_(sizeof(nlmsghdr)) {
  Append(bytes_, start);
  bytes_.resize(NLMSG_ALIGN(bytes_.size()));
}

void NetlinkMessage::PutBytes(uint16_t type, ByteView value) {
  Append(bytes_, BytesOf(nlattr{static_cast<uint16_t>(sizeof(nlattr) + value.size()), type}));
  Append(bytes_, value);
  bytes_.resize(NLA_ALIGN(bytes_.size()));
}

void NetlinkMessage::PutText(uint16_t type, std::string_view text) {
  std::vector<uint8_t> terminated(text.begin(), text.end());
  terminated.push_back(0);
  PutBytes(type, terminated);
}

void NetlinkMessage::Nest(uint16_t type, const std::function<void()>& fill) {
  const size_t start = bytes_.size();
  PutBytes(type, {});
  fill();
  const nlattr header{static_cast<uint16_t>(bytes_.size() - start), type};
  CopyBytes(BytesOf(header), ByteSpan(bytes_).subspan(start));
}

std::vector<uint8_t> NetlinkMessage::Finish(uint16_t flags, uint32_t sequence, uint32_t port) && {
  CopyBytes(BytesOf(nlmsghdr{static_cast<uint32_t>(bytes_.size()), type_, flags, sequence, port}),
            bytes_);
  return std::move(bytes_);
}

Result<Descriptor> NetlinkSocket::Open(boost::asio::io_context& io, Files& files,
                                       NetlinkService service) {
  auto [ours, theirs] = os::OpenSocketPair(SOCK_SEQPACKET);
  if (!ours.valid()) return errno;
  fchmod(theirs.get(), static_cast<mode_t>(protocol::Mark::kNetlink));
  // A reader is told the sender's name, as if that were a sockaddr_nl with the kernel's port.
  const sockaddr_nl name{.nl_family = AF_UNIX,
                         .nl_groups = static_cast<uint32_t>(IdOf(ours.get()).inode)};
  if (bind(ours.get(), reinterpret_cast<const sockaddr*>(&name), sizeof name) != 0) return errno;
  files.Add(
      std::make_shared<NetlinkSocket>(io, std::move(ours), IdOf(theirs.get()), std::move(service)));
  return std::move(theirs);
}

NetlinkSocket::NetlinkSocket(boost::asio::io_context& io, Descriptor socket, FileId id,
                             NetlinkService service)
    : socket_(std::move(socket)), id_(id), service_(std::move(service)), watch_(io, socket_.get()) {
  Serve();
}

bool NetlinkSocket::InUse() { return !os::IsReady(socket_.get(), POLLRDHUP); }

void NetlinkSocket::Serve() {
  std::array<uint8_t, kLongestRequest> bytes;
  for (int i = 0; i < kMaxRequests; ++i) {
    if (!Flush()) return watch_.WhenWritable([this] { Serve(); });
    const ssize_t size = recv(socket_.get(), bytes.data(), bytes.size(), MSG_DONTWAIT);
    if (size < 0 && errno == EAGAIN) break;
    if (size <= 0 && !InUse()) return;
    ByteView rest = ByteView(bytes).first(std::max<ssize_t>(size, 0));
    while (rest.size() >= sizeof(nlmsghdr)) {
      const auto header = FromBytes<nlmsghdr>(rest);
      if (header.nlmsg_len < sizeof header || header.nlmsg_len > rest.size()) break;
      Answer({header, rest.first(header.nlmsg_len).subspan(sizeof header)});
      rest = Clip(rest, NLMSG_ALIGN(header.nlmsg_len));
    }
  }
  if (!Flush()) return watch_.WhenWritable([this] { Serve(); });
  watch_.WhenReadable([this] { Serve(); });
}

void NetlinkSocket::ChangeGroups(uint64_t left, uint64_t joined) {
  groups_ = (groups_ & ~left) | joined;
  if (groups_ == 0) {
    subscriptions_.clear();
  } else if (subscriptions_.empty() && service_.watch) {
    subscriptions_ = service_.watch(std::bind_front(&NetlinkSocket::OnNotification, this));
  }
}

void NetlinkSocket::OnNotification(uint32_t group, NetlinkMessage message) {
  if ((groups_ >> (group - 1) & 1) == 0 || unsent_.size() >= kMaxUnsent) return;
  const bool waiting = !unsent_.empty();
  unsent_.push_back(std::move(message).Finish(0, 0, 0));
  if (!waiting && !Flush()) watch_.WhenWritable([this] { Serve(); });
}

void NetlinkSocket::Answer(const NetlinkRequest& request) {
  // The supervisor gives the socket the number of its inode as its address.
  const auto send = [&](NetlinkMessage message, uint16_t flags) {
    unsent_.push_back(std::move(message).Finish(flags, request.header.nlmsg_seq,
                                                static_cast<uint32_t>(id_.inode)));
  };
  NetlinkAnswer answer = service_.answer(request);
  if (answer.ok()) {
    const uint16_t flags = request.dump() ? NLM_F_MULTI : 0;
    const size_t first = unsent_.size();
    for (NetlinkMessage& message : *answer) {
      send(std::move(message), flags);
      if (unsent_.size() > first + 1) JoinLastTwo(unsent_);
    }
    if (request.dump()) return send(NetlinkMessage(NLMSG_DONE, BytesOf(0)), flags);
    if ((request.header.nlmsg_flags & NLM_F_ACK) == 0) return;
  }
  send(NetlinkMessage(NLMSG_ERROR, BytesOf(nlmsgerr{-answer.error(), request.header})),
       NLM_F_CAPPED);
}

bool NetlinkSocket::Flush() {
  for (; !unsent_.empty(); unsent_.pop_front()) {
    const std::vector<uint8_t>& next = unsent_.front();
    if (send(socket_.get(), next.data(), next.size(), MSG_DONTWAIT | MSG_NOSIGNAL) < 0 &&
        errno == EAGAIN) {
      return false;
    }
  }
  return true;
}

}  // namespace weft::process::netlink
