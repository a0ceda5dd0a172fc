#include "hostif/vfio_user/connection.h"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

#include "hostif/os/socket_message.h"

namespace weft::vfio_user {
namespace {

std::vector<Connection*>& AllConnections() {
  thread_local std::vector<Connection*> all;
  return all;
}

template <typename T>
ByteView ViewOf(const T& value) {
  return {reinterpret_cast<const uint8_t*>(&value), sizeof value};
}

}  // namespace

Connection::Connection(boost::asio::io_context& io, os::Descriptor socket,
                       std::function<void(Message&)> on_message,
                       std::function<void(const std::string&)> on_end)
    : socket_(std::move(socket)),
      watch_(io, socket_.get()),
      on_message_(std::move(on_message)),
      on_end_(std::move(on_end)),
      input_(kMaxMessageBytes) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(socket_.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0) client_ = peer.pid;
  AllConnections().push_back(this);
  Rearm();
}

Connection::~Connection() { std::erase(AllConnections(), this); }

void Connection::Reply(const Header& request, int error, ByteView body) {
  Send({.id = request.id,
        .request = request.request,
        .flags = Header::kReply | (error != 0 ? Header::kError : 0),
        .error = static_cast<uint32_t>(error)},
       body);
}

uint16_t Connection::Ask(Request request, const DmaTransfer& transfer, ByteView data) {
  Send({.id = ++next_id_, .request = request}, ViewOf(transfer), data);
  if (!output_.empty() && !serving_) Rearm();
  return next_id_;
}

void Connection::Send(Header header, ByteView body, ByteView more) {
  header.size = static_cast<uint32_t>(sizeof header + body.size() + more.size());
  std::vector<uint8_t>& bytes = output_.emplace_back();
  bytes.reserve(header.size);
  for (const ByteView part : {ViewOf(header), body, more})
    bytes.insert(bytes.end(), part.begin(), part.end());
  Flush();
}

Connection::Outcome Connection::Await(const std::function<bool()>& done,
                                      std::chrono::milliseconds timeout) {
  using Clock = std::chrono::steady_clock;
  std::vector<Connection*> family = AllConnections();
  std::erase_if(family, [this](const Connection* other) { return other->client_ != client_; });
  if (std::ranges::any_of(family, &Connection::serving_)) return Outcome::kClientIsWaiting;

  for (const Clock::time_point deadline = Clock::now() + timeout; !done();) {
    if (end_) return Outcome::kGone;
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    if (left.count() <= 0) return Outcome::kTimedOut;
    std::vector<pollfd> sockets;
    sockets.reserve(family.size());
    for (const Connection* one : family) {
      sockets.push_back({.fd = one->end_ ? -1 : one->socket_.get(),
                         .events = static_cast<int16_t>(one->wants_room() ? POLLOUT : POLLIN)});
    }
    poll(sockets.data(), sockets.size(), static_cast<int>(left.count()));
    for (size_t i = 0; i < family.size(); ++i) {
      if (sockets[i].revents == 0) continue;
      family[i]->Advance();
      family[i]->Rearm();
    }
  }
  return Outcome::kDone;
}

void Connection::Advance() {
  // What was held back for lack of room for replies comes first.
  Serve();
  if (!end_ && output_.empty()) Receive();
}

void Connection::Rearm() {
  const auto turn = [this] {
    if (!end_) Advance();
    if (!end_) return Rearm();
    if (on_end_) std::exchange(on_end_, nullptr)(std::string(*end_));
  };
  if (end_) shutdown(socket_.get(), SHUT_RDWR);  // Which makes it ready.
  end_ || wants_room() ? watch_.WhenWritable(turn) : watch_.WhenReadable(turn);
}

void Connection::Receive() {
  os::SocketMessage<kMaxDescriptors> message(input_.data() + received_, input_.size() - received_);
  const ssize_t count = recvmsg(socket_.get(), message.header(), MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  if (count < 0 && (errno == EAGAIN || errno == EINTR)) return;
  if (count <= 0) {
    end_ = "";
    return;
  }

  received_ += count;
  std::vector<os::Descriptor> descriptors(message.descriptors().begin(),
                                          message.descriptors().end());
  if (message.truncated()) {
    os::NoteIfNoDescriptorIsFree(socket_.get());
    end_ = os::HasShortage() ? "" : "a message has too many descriptors";
  } else if (!descriptors.empty() && !descriptors_.empty()) {
    end_ = "descriptors came in the middle of a message";
  } else if (!descriptors.empty()) {
    descriptors_ = std::move(descriptors);
    descriptors_end_ = received_;
  }
  Serve();
}

void Connection::Serve() {
  Flush();
  serving_ = true;
  size_t at = 0;
  while (!end_ && output_.empty() && received_ - at >= sizeof(Header)) {
    Message message{};
    memcpy(&message.header, &input_[at], sizeof(Header));
    const size_t size = message.header.size;
    if (size < sizeof(Header) || size > kMaxMessageBytes) {
      end_ = "a message claims to have " + std::to_string(size) + " bytes";
      break;
    }
    if (received_ - at < size) break;
    message.body = ByteView(input_).subspan(at + sizeof(Header), size - sizeof(Header));
    at += size;
    if (descriptors_end_ <= at) message.descriptors = std::exchange(descriptors_, {});
    on_message_(message);
  }
  serving_ = false;
  held_back_ = !output_.empty();
  received_ -= at;
  memmove(input_.data(), input_.data() + at, received_);
  descriptors_end_ -= std::min(at, descriptors_end_);
}

void Connection::Flush() {
  while (!output_.empty()) {
    std::vector<uint8_t>& bytes = output_.front();
    const ssize_t count =
        send(socket_.get(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count < 0) {
      // The client is gone, as the next read will show.
      if (errno != EAGAIN && errno != EINTR) output_.clear();
      return;
    }
    bytes.erase(bytes.begin(), bytes.begin() + count);
    if (bytes.empty()) output_.pop_front();
  }
}

}  // namespace weft::vfio_user
