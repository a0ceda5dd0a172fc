// Ranks on one machine: children of rank 0, with a socket between each two.
#include <fmt/core.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstring>
#include <utility>

#include "hostif/os/descriptor.h"
#include "scenarios/ranks/rank_group.h"

namespace weft::scenarios {
namespace {

// A rank that sleeps is slow to wake, and the others are seldom further behind than this.
constexpr std::chrono::milliseconds kSpinning{2};

// No child ends before rank 0 has left, so a socket that closes means that a rank has died.
class ForkedRanks final : public RankGroup {
 public:
  explicit ForkedRanks(uint32_t count) : peers_(count) { size_ = count; }
  ~ForkedRanks() override { EndChildren(); }

  ErrorOr<Done> Fork() {
    std::vector<std::vector<os::Descriptor>> sockets(size_);
    for (uint32_t rank = 0; rank < size_; ++rank) {
      sockets[rank].resize(size_);
      for (uint32_t lower = 0; lower < rank; ++lower) {
        std::array<int, 2> ends{};
        if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends.data()) != 0)
          return fmt::format("cannot connect {} ranks: {}", size_, strerror(errno));
        sockets[rank][lower] = os::Descriptor(ends[0]);
        sockets[lower][rank] = os::Descriptor(ends[1]);
      }
    }
    const pid_t parent = getpid();
    for (uint32_t rank = 1; rank < size_ && rank_ == 0; ++rank) {
      peers_[rank].child = fork();
      if (peers_[rank].child < 0)
        return fmt::format("cannot start rank {}: {}", rank, strerror(errno));
      if (peers_[rank].child == 0) rank_ = rank;
    }
    if (rank_ != 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent))
      _exit(EXIT_FAILURE);
    for (uint32_t rank = 0; rank < size_; ++rank)
      peers_[rank].socket = std::move(sockets[rank_][rank]);
    return Done{};
  }

  void Exchange(std::vector<std::string>& parts) override {
    for (uint32_t rank = 0; rank < size_; ++rank) {
      if (rank != rank_) peers_[rank].Begin(parts[rank]);
    }
    const auto start = std::chrono::steady_clock::now();
    while (!Transfer()) {
      if (std::chrono::steady_clock::now() - start < kSpinning) {
        sched_yield();
      } else {
        Sleep();
      }
    }
    for (uint32_t rank = 0; rank < size_; ++rank) {
      if (rank != rank_) parts[rank].swap(peers_[rank].in);
    }
  }

  void Leave() override {
    if (rank_ != 0) AwaitEnd();
    // A child may still be reading what it was sent last, and has no more use for it.
    EndChildren();
  }

 private:
  // A part travels behind its length.
  struct Peer {
    void Begin(std::string& part) {
      out.swap(part);
      out_length = out.size();
      sent = received = 0;
    }
    bool sending() const { return sent < sizeof out_length + out_length; }
    bool receiving() const {
      return received < sizeof in_length || received < sizeof in_length + in_length;
    }
    // These two are false if the peer has gone.
    bool Send() {
      const size_t header = std::min(sent, sizeof out_length);
      std::array<iovec, 2> rest{
          {{reinterpret_cast<char*>(&out_length) + header, sizeof out_length - header},
           {out.data() + (sent - header), out.size() - (sent - header)}}};
      const msghdr message{.msg_iov = rest.data(), .msg_iovlen = rest.size()};
      return Count(sendmsg(socket.get(), &message, MSG_NOSIGNAL), sent);
    }
    bool Receive() {
      if (received < sizeof in_length &&
          !Count(read(socket.get(), reinterpret_cast<char*>(&in_length) + received,
                      sizeof in_length - received),
                 received)) {
        return false;
      }
      if (received < sizeof in_length) return true;
      in.resize(in_length);
      const size_t done = received - sizeof in_length;
      return done == in_length ||
             Count(read(socket.get(), in.data() + done, in_length - done), received);
    }
    static bool Count(ssize_t result, size_t& total) {
      total += std::max<ssize_t>(result, 0);
      return result > 0 || (result < 0 && (errno == EAGAIN || errno == EINTR));
    }

    os::Descriptor socket;
    pid_t child = 0;
    std::string out;
    std::string in;
    size_t out_length = 0;
    size_t in_length = 0;
    size_t sent = 0;
    size_t received = 0;
  };

  // True once all is sent and received.
  bool Transfer() {
    bool done = true;
    for (uint32_t rank = 0; rank < size_; ++rank) {
      Peer& peer = peers_[rank];
      if (rank == rank_) continue;
      if ((peer.sending() && !peer.Send()) || (peer.receiving() && !peer.Receive())) Lose(rank);
      done = done && !peer.sending() && !peer.receiving();
    }
    return done;
  }

  void Sleep() {
    std::vector<pollfd> watched;
    for (const Peer& peer : peers_) {
      watched.push_back(
          {peer.socket.get(),
           static_cast<int16_t>((peer.sending() ? POLLOUT : 0) | (peer.receiving() ? POLLIN : 0)),
           0});
    }
    poll(watched.data(), watched.size(), -1);
    for (uint32_t rank = 0; rank < size_; ++rank) {
      if ((watched[rank].revents & POLLHUP) != 0) Lose(rank);
    }
  }

  [[noreturn]] void Lose(uint32_t rank) {
    if (rank_ != 0) AwaitEnd();
    int status = 0;
    waitpid(std::exchange(peers_[rank].child, 0), &status, 0);
    throw RankLost(WIFSIGNALED(status) ? fmt::format("rank {} of {} was killed by SIG{}", rank,
                                                     size_, sigabbrev_np(WTERMSIG(status)))
                                       : fmt::format("rank {} of {} has ended with status {}", rank,
                                                     size_, WEXITSTATUS(status)));
  }

  // Rank 0 kills it.
  [[noreturn]] static void AwaitEnd() {
    while (true) ::pause();
  }

  void EndChildren() {
    for (const Peer& peer : peers_) {
      if (rank_ == 0 && peer.child > 0) kill(peer.child, SIGKILL);
    }
    for (Peer& peer : peers_) {
      if (rank_ == 0 && peer.child > 0) waitpid(std::exchange(peer.child, 0), nullptr, 0);
    }
  }

  std::vector<Peer> peers_;
};

}  // namespace

ErrorOr<std::unique_ptr<RankGroup>> ForkRanks(uint32_t count) {
  auto group = std::make_unique<ForkedRanks>(count);
  if (const ErrorOr<Done> forked = group->Fork(); !forked.ok()) return forked.error();
  return std::unique_ptr<RankGroup>(std::move(group));
}

}  // namespace weft::scenarios
