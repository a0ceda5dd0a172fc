// Calls that read or write a file that can make them wait.
#include <poll.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include <span>

#include "hostif/process/scheduler/preload/files.h"
#include "model/core/random.h"

namespace weft::preload {
namespace {

// The buffers of a call that Linux has accepted.
class Buffers {
 public:
  explicit Buffers(const TrappedCall& call) : single_{call.At<void>(1), call.arguments[2]} {
    switch (call.number) {
      case SYS_read:
      case SYS_pread64:
      case SYS_write:
      case SYS_pwrite64:
      case SYS_recvfrom:
      case SYS_sendto:
        parts_ = {&single_, 1};
        break;
      case SYS_readv:
      case SYS_preadv2:
      case SYS_writev:
      case SYS_pwritev2:
        parts_ = {call.At<const iovec>(1), call.arguments[2]};
        break;
      case SYS_recvmsg:
      case SYS_sendmsg:
        parts_ = {call.At<msghdr>(1)->msg_iov, call.At<msghdr>(1)->msg_iovlen};
        break;
      default:
        break;
    }
  }
  Buffers(const Buffers&) = delete;

  // What is left of the buffer that holds the byte at `offset`. Empty past the last.
  std::span<uint8_t> From(size_t offset) const {
    for (const iovec& part : parts_) {
      if (offset < part.iov_len)
        return std::span(static_cast<uint8_t*>(part.iov_base), part.iov_len).subspan(offset);
      offset -= part.iov_len;
    }
    return {};
  }

  template <typename Visit>
  void ForFirst(size_t bytes, Visit visit) const {
    for (size_t done = 0; done < bytes && !From(done).empty(); done += From(done).size())
      visit(From(done).first(std::min(From(done).size(), bytes - done)));
  }

 private:
  iovec single_;
  std::span<const iovec> parts_;
};

int FlagsOf(const TrappedCall& call) {
  switch (call.number) {
    case SYS_recvmsg:
    case SYS_sendmsg:
      return call.Int(2);
    case SYS_recvfrom:
    case SYS_sendto:
    case SYS_recvmmsg:
    case SYS_sendmmsg:
      return call.Int(3);
    case SYS_preadv2:
    case SYS_pwritev2:
      return (call.Int(5) & RWF_NOWAIT) != 0 ? MSG_DONTWAIT : 0;
    default:
      return 0;
  }
}

int SocketOption(int socket, int name, void* value, socklen_t size) {
  return static_cast<int>(Raw(SYS_getsockopt, Unfiltered(socket), SOL_SOCKET, name, value, &size));
}

Picos DeadlineOf(TrappedCall& call, const OpenFile& file, bool writes) {
  timeval limit{};
  if (file.socket)
    SocketOption(file.descriptor, writes ? SO_SNDTIMEO : SO_RCVTIMEO, &limit, sizeof limit);
  const timespec span{limit.tv_sec, limit.tv_usec * 1000};
  return DeadlineAfter(call, ToPicos(span) != 0 ? &span : nullptr);
}

// Tries until the call gets further, its socket's timeout passes or a signal comes.
template <typename Attempt>
long Persist(TrappedCall& call, const OpenFile& file, bool writes, long flags, Attempt attempt) {
  const int16_t events = writes ? POLLOUT : POLLIN;
  // Another process may share the flags of a file from outside.
  const auto once = [&] {
    if (file.reach != Reach::kOutside) return WithoutBlocking(file.descriptor, flags, attempt);
    return IsReady(file.descriptor, events) ? attempt() : -EAGAIN;
  };
  long result = once();
  if (result != -EAGAIN) return result;
  const Picos deadline = DeadlineOf(call, file, writes);
  Waiter waiter(call, {.until = deadline, .wake_on = file.wake_on()}, deadline == kNever);
  while (result == -EAGAIN) {
    if (const long end = waiter.Next()) return end == -ETIMEDOUT ? -EAGAIN : end;
    if (IsReady(file.descriptor, events) && file.StillOpen()) result = once();
  }
  return result;
}

// For a call that returns only when all its bytes have gone, or come.
long Complete(TrappedCall& call, const OpenFile& file, bool writes, long flags, long done) {
  const Buffers buffers(call);
  for (std::span<uint8_t> rest; !(rest = buffers.From(done)).empty();) {
    call.thread.clock.NoteEffects(file.effects());
    const long number =
        file.socket ? (writes ? SYS_sendto : SYS_recvfrom) : (writes ? SYS_write : SYS_read);
    const long more = Persist(call, file, writes, flags, [&] {
      return Raw(number, Unfiltered(file.descriptor), rest.data(), rest.size(), FlagsOf(call));
    });
    if (more <= 0) break;
    done += more;
  }
  return done;
}

bool WantsAll(const TrappedCall& call, const OpenFile& file) {
  int type = 0;
  return (FlagsOf(call) & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL &&
         SocketOption(file.descriptor, SO_TYPE, &type, sizeof type) == 0 && type == SOCK_STREAM;
}

// Time stands still for a slow reader outside the fabric.
long WriteOutside(TrappedCall& call) {
  call.thread.slot->writes_outside = true;
  const long result = call.Run();
  call.thread.slot->writes_outside = false;
  return result;
}

long Transfer(TrappedCall& call, const OpenFile& file, bool writes) {
  ThreadClock& clock = call.thread.clock;
  if (file.reach <= Reach::kRandom) return RunPlain(call);
  const long flags = Raw(SYS_fcntl, file.descriptor, F_GETFL);
  const bool blocks = (flags & O_NONBLOCK) == 0 && (FlagsOf(call) & MSG_DONTWAIT) == 0;
  if (blocks || writes) clock.DelayPoint();
  long result = 0;
  if (file.reach == Reach::kOutside && writes) {
    result = WriteOutside(call);
  } else if (!blocks) {
    result = call.Run();
  } else {
    result = Persist(call, file, writes, flags, [&] { return call.Run(); });
    if (result > 0 && (writes || WantsAll(call, file)))
      result = Complete(call, file, writes, flags, result);
  }
  if (result == -EAGAIN && !blocks) return clock.Yield(), result;
  clock.NoteEffects(file.effects() | kProgress);
  return result;
}

long Read(TrappedCall& call) {
  Thread& thread = call.thread;
  const OpenFile file(call.Int(0));
  const long result = Transfer(call, file, /*writes=*/false);
  if (result > 0 && file.reach == Reach::kOutside) thread.NoteUnrepeatable(Unrepeatable::kInput);
  if (result > 0 && file.reach == Reach::kRandom) {
    Buffers(call).ForFirst(
        result, [&](std::span<uint8_t> part) { thread.FillRandom(part.data(), part.size()); });
  }
  return result;
}

long Write(TrappedCall& call) {
  // The other preload calls the simulator so.
  if (call[0] >> 48 == protocol::kCallTag >> 16) {
    call.thread.clock.DelayPoint();
    return RunPlain(call);
  }
  const OpenFile file(call.Int(0));
  const long result = Transfer(call, file, /*writes=*/true);
  if (result <= 0) return result;
  // Linux has answered a request by the time that it has been sent.
  if (file.mark == Mark::kNetlink) CallSimulator(Call::kSettleNetlink, file.descriptor);
  if (clock_page->digests_output && file.mark != Mark::kNetlink && file.reach != Reach::kInside) {
    uint64_t& digest = call.thread.slot->output_digest;
    Buffers(call).ForFirst(result, [&](std::span<const uint8_t> part) {
      for (const uint8_t byte : part) digest = Mix(digest + byte + 1);
    });
  }
  return result;
}

// From one file to another. It may move fewer bytes than it would in Linux, as callers must allow.
long Splice(TrappedCall& call) {
  const OpenFile from(call.Int(call.number == SYS_sendfile ? 1 : 0));
  const OpenFile to(call.Int(call.number == SYS_sendfile ? 0 : call.number == SYS_tee ? 1 : 2));
  const bool at_once = call.number != SYS_sendfile &&
                       (call[call.number == SYS_tee ? 3 : 5] & SPLICE_F_NONBLOCK) != 0;
  const long flags = Raw(SYS_fcntl, from.descriptor, F_GETFL);
  if (from.reach > Reach::kRandom && !at_once && (flags & O_NONBLOCK) == 0) {
    const long end = Persist(call, from, /*writes=*/false, flags,
                             [&] { return IsReady(from.descriptor, POLLIN) ? 0L : -EAGAIN; });
    if (end != 0) return end;
  }
  call.thread.clock.NoteEffects(from.effects());
  return at_once ? call.Run() : Transfer(call, to, /*writes=*/true);
}

// A Unix socket's peer may be outside the fabric.
void NotePeer(Thread& thread, int socket) {
  ucred peer{};
  if (OpenFile(socket).reach == Reach::kHost ||
      SocketOption(socket, SO_PEERCRED, &peer, sizeof peer) != 0 || peer.pid == 0) {
    return;
  }
  const bool inside = thread.VirtualId(peer.pid) != peer.pid;
  SetReach(socket, inside ? Reach::kInside : Reach::kOutside);
  if (!inside) thread.NoteUnrepeatable(Unrepeatable::kPeer);
}

long Accept(TrappedCall& call) {
  const long socket = Transfer(call, OpenFile(call.Int(0)), /*writes=*/false);
  if (socket >= 0) NotePeer(call.thread, static_cast<int>(socket));
  return socket;
}

long Connect(TrappedCall& call) {
  const OpenFile file(call.Int(0));
  const long flags = Raw(SYS_fcntl, file.descriptor, F_GETFL);
  call.thread.clock.DelayPoint();
  long result = 0;
  if (file.reach != Reach::kHost || (flags & O_NONBLOCK) != 0) {
    result = call.Run();
    if (result == 0) NotePeer(call.thread, file.descriptor);
  } else {
    result = Persist(call, file, /*writes=*/true, flags, [&] {
      const long attempt = call.Run();
      return attempt == -EINPROGRESS || attempt == -EALREADY ? -EAGAIN : attempt;
    });
    if (result == -EAGAIN) result = -EINPROGRESS;
  }
  call.thread.clock.NoteEffects(file.effects() | kProgress);
  return result;
}

}  // namespace

void AddTransferCalls() {
  Handle({SYS_read, SYS_readv, SYS_pread64, SYS_preadv2, SYS_recvfrom, SYS_recvmsg, SYS_recvmmsg},
         Read);
  Handle({SYS_write, SYS_writev, SYS_pwrite64, SYS_pwritev2, SYS_sendto, SYS_sendmsg, SYS_sendmmsg},
         Write);
  Handle({SYS_sendfile, SYS_splice, SYS_tee}, Splice);
  Handle({SYS_accept, SYS_accept4}, Accept);
  Handle({SYS_connect}, Connect);
}

}  // namespace weft::preload
