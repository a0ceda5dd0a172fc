// Moves a TCP socket's bytes, its ends and its errors between the connection and the program.
#include <sys/epoll.h>
#include <sys/ioctl.h>

#include <array>
#include <climits>

#include "hostif/os/unix_socket.h"
#include "hostif/process/sockets/stream_socket.h"

namespace weft::process::sockets {
namespace {

constexpr size_t kStepBytes = 256 << 10;

void SetSendBuffer(int socket, int bytes) {
  setsockopt(socket, SOL_SOCKET, SO_SNDBUF, &bytes, sizeof bytes);
}

size_t Unread(int socket) {
  int bytes = 0;
  ioctl(socket, FIONREAD, &bytes);
  return bytes;
}

// Takes all but the last of that many bytes out of the socket, and returns them all.
ByteView TakeAllButLast(int socket, size_t count) {
  static std::array<uint8_t, kStepBytes + 1> bytes;
  if (count > 1) recv(socket, bytes.data(), count - 1, MSG_DONTWAIT);
  recv(socket, &bytes[count - 1], 1, MSG_DONTWAIT | MSG_PEEK);
  return ByteView(bytes).first(count);
}

}  // namespace

bool StreamSocket::Pair() {
  if (!os::Attach(theirs_.get(), stack_.PathFor("streams"), connect)) return false;
  ours_ =
      Descriptor(accept4(stack_.acceptor.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  spent_ = true;
  SetSendBuffer(theirs_.get(), 0);
  static constexpr std::array<uint8_t, 2048> kFiller{};
  while (send(theirs_.get(), kFiller.data(), kFiller.size(), MSG_DONTWAIT | MSG_NOSIGNAL) > 0) {
  }
  return ours_.valid();
}

void StreamSocket::BecomeConnected() {
  if (!ours_.valid() && !Pair()) return End(ENOBUFS);
  stack_.kernel.announce();
  // The program may write as soon as there is room, so the filler is counted first.
  TakeAllButLast(ours_.get(), std::max<size_t>(Unread(ours_.get()), 1));
  SetSendBuffer(theirs_.get(), kStepBytes);
  stack_.Watch(ours_.get(), id_, /*is_own_end=*/true);
  // A shutdown from before the connection stops the program's writes.
  if (shut_for_writing_) sent_end_ = shutdown(theirs_.get(), SHUT_WR) == 0;
  if (shut_for_reading_) shutdown(theirs_.get(), SHUT_RD);
  Remark(theirs_.get(), /*held=*/false);
  theirs_ = {};
  phase_ = Phase::kConnected;
}

void StreamSocket::OnEvents(uint32_t events, bool own_end) {
  if (own_end) {
    events_ |= events;
  } else if (auto* real = dynamic_cast<MachineStream*>(stream_.get()); real && !released()) {
    real->Update();
  }
  Relay();
}

void StreamSocket::Relay() {
  if (phase_ == Phase::kListening) return ShowWaitingConnections();
  if (phase_ == Phase::kConnecting) {
    if (stream_->established()) BecomeConnected();
    if (phase_ == Phase::kConnecting && stream_->error() != 0) End(stream_->error());
  }
  if (phase_ != Phase::kConnected) return;
  TakeFromProgram();
  GiveToProgram();
  Wake();
  const bool closed = ClosedByProgram();
  // With an error, the program has closed its end with data unread.
  const bool abort = (events_ & EPOLLERR) != 0 || !stream_->received().empty() ||
                     (linger_.l_onoff != 0 && linger_.l_linger == 0);
  const bool all_taken = (events_ & (EPOLLIN | EPOLLRDHUP)) == EPOLLRDHUP;
  if (all_taken && !(closed && abort) && !std::exchange(sent_end_, true)) stream_->Shutdown();
  if (closed && (abort || (all_taken && stream_->MayClose()))) {
    stream_->Close(abort);
    End(0);
  } else if (stream_->error() != 0 &&
             (closed || shut_for_reading_ || stream_->received().empty())) {
    End(stream_->error());
  }
}

// The simulator's end is also hung up once both directions are shut down.
bool StreamSocket::ClosedByProgram() {
  const bool both_shut = shut_for_writing_ && (shut_for_reading_ || gave_end_);
  return (events_ & EPOLLERR) != 0 || ((events_ & EPOLLHUP) != 0 && (!both_shut || !Held()));
}

void StreamSocket::TakeFromProgram() {
  while ((events_ & EPOLLIN) != 0 && stream_->error() == 0) {
    const size_t fresh = std::max<size_t>(Unread(ours_.get()), 1) - 1;
    const size_t count = std::min({fresh, stream_->room(), kStepBytes});
    if (count != 0) {
      stack_.kernel.announce();
      stream_->Send(TakeAllButLast(ours_.get(), count + 1).subspan(1));
    }
    if (count == fresh) events_ &= ~EPOLLIN;
    if (count == 0) break;
  }
}

void StreamSocket::GiveToProgram() {
  if (const ByteView bytes = stream_->received(); !bytes.empty() && !shut_for_reading_) {
    stack_.kernel.announce();
    const ssize_t given = send(ours_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (given > 0) stream_->Consume(given);
  }
  if (stream_->received().empty() && stream_->peer_finished() && !std::exchange(gave_end_, true)) {
    stack_.kernel.announce();
    shutdown(ours_.get(), SHUT_WR);
  }
}

void StreamSocket::End(Errno error) {
  stack_.kernel.announce();
  error_ = error;
  if (phase_ == Phase::kConnecting) {
    phase_ = Phase::kFailed;
    // Closing the simulator's end gives the program's its error.
    ours_ = {};
    if (bound_.port == 0 && binding_ != nullptr)
      std::exchange(binding_, nullptr)->still_open = nullptr;
    return Wake();
  }
  // Without the last byte, the program sees the end of the stream and no reset.
  if (uint8_t last = 0; error == 0) recv(ours_.get(), &last, 1, MSG_DONTWAIT);
  if (error != 0) stream_->Close(/*abort=*/true);
  phase_ = Phase::kEnded;
  Release();
}

}  // namespace weft::process::sockets
