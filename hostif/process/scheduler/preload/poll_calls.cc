// Calls that wait for any of several descriptors.
#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "hostif/process/scheduler/preload/files.h"

namespace weft::preload {
namespace {

constexpr uint8_t kAnyInside = kHostFiles | kSharedFiles;

struct Timeout {
  static Timeout InMilliseconds(int count) {
    return {.span = {count / 1000, count % 1000 * 1'000'000L}, .endless = count < 0};
  }
  static Timeout At(const timespec* span) {
    if (span == nullptr) return {.endless = true};
    const long error = CheckTime(span);
    return {.span = error == 0 ? *span : timespec{}, .error = error};
  }

  // It becomes what is left.
  timespec span{};
  bool endless = false;
  long error = 0;
};

// `attempt` makes the call with no timeout. `wake_on` is asked only if that has found nothing.
template <typename Attempt, typename WakeOn>
long Poll(TrappedCall& call, Timeout& timeout, const SignalSet* mask, Attempt attempt,
          WakeOn wake_on) {
  if (timeout.error != 0) return timeout.error;
  long result = attempt(/*again=*/false);
  if (result != 0) return result;
  if (!timeout.endless && ToPicos(timeout.span) == 0 && mask == nullptr)
    return call.thread.clock.Yield(), 0;
  const Picos deadline = DeadlineAfter(call, timeout.endless ? nullptr : &timeout.span);
  Waiter waiter(call, {.until = deadline, .wake_on = wake_on()}, /*restarts=*/false);
  if (waiter.left() == 0) call.thread.clock.Yield();
  result = waiter.UseMask(mask);
  // Linux does not wake a thread when another closes one of its descriptors.
  while (result == 0 && (result = waiter.Next()) == 0) {
    if ((result = attempt(/*again=*/true)) == -EBADF) result = 0;
  }
  if (deadline != kNever) timeout.span = ToTimespec(waiter.left());
  return result == -ETIMEDOUT ? 0 : result;
}

long PollList(TrappedCall& call) {
  const bool precise = call.number == SYS_ppoll;
  const std::span list(call.At<pollfd>(0), static_cast<uint32_t>(call[1]));
  Timeout timeout =
      precise ? Timeout::At(call.At<timespec>(2)) : Timeout::InMilliseconds(call.Int(2));
  const long result = Poll(
      call, timeout, precise ? call.At<SignalSet>(3) : nullptr,
      [&](bool again) {
        const long ready = Raw(SYS_poll, call[0], call[1], 0);
        if (!again || ready <= 0 || std::ranges::count(list, POLLNVAL, &pollfd::revents) != ready)
          return ready;
        for (pollfd& each : list) each.revents = 0;
        return 0L;
      },
      [&] {
        uint8_t wake_on = 0;
        for (const pollfd& each : list) {
          if (each.fd >= 0) wake_on |= OpenFile(each.fd).wake_on();
        }
        return wake_on;
      });
  if (precise && !timeout.endless && timeout.error == 0) *call.At<timespec>(2) = timeout.span;
  return result;
}

// Each try clears the sets, so it starts from copies.
long Select(TrappedCall& call) {
  constexpr size_t kSets = 3;
  constexpr int kMaxDescriptors = 16 * FD_SETSIZE;
  const bool precise = call.number == SYS_pselect6;
  if (call.Int(0) < 0 || call.Int(0) > kMaxDescriptors) return -EINVAL;
  for (size_t i = 1; i <= (precise ? 5 : 4); ++i) {
    if (call[i] != 0 && (i > kSets || call.Int(0) != 0) && !IsMapped(call.At<void>(i)))
      return -EFAULT;
  }
  const size_t bytes = (call.Int(0) + NFDBITS - 1) / NFDBITS * sizeof(fd_mask);
  uint8_t wanted[kSets][kMaxDescriptors / 8];
  for (size_t i = 0; i < kSets; ++i) {
    call[i + 1] != 0 ? memcpy(wanted[i], call.At<void>(i + 1), bytes) : memset(wanted[i], 0, bytes);
  }
  const auto restore = [&] {
    for (size_t i = 0; i < kSets; ++i) {
      if (call[i + 1] != 0) memcpy(call.At<void>(i + 1), wanted[i], bytes);
    }
  };

  auto* coarse = precise ? nullptr : call.At<timeval>(4);
  const timespec converted = coarse == nullptr
                                 ? timespec{}
                                 : timespec{coarse->tv_sec + coarse->tv_usec / 1'000'000,
                                            coarse->tv_usec % 1'000'000 * 1000};
  Timeout timeout = Timeout::At(coarse != nullptr ? &converted : call.At<timespec>(4));
  const long result = Poll(
      call, timeout, precise && call[5] != 0 ? *call.At<const SignalSet*>(5) : nullptr,
      [&](bool /*again*/) {
        restore();
        timeval at_once{};
        return Raw(SYS_select, call[0], call[1], call[2], call[3], &at_once);
      },
      [&] {
        uint8_t wake_on = 0;
        for (int each = 0; each < call.Int(0); ++each) {
          const int group = wanted[0][each / 8] | wanted[1][each / 8] | wanted[2][each / 8];
          if ((group >> each % 8 & 1) != 0) wake_on |= OpenFile(each).wake_on();
        }
        return wake_on;
      });
  if (result < 0) restore();
  if (timeout.endless || timeout.error != 0) return result;
  if (precise) *call.At<timespec>(4) = timeout.span;
  if (coarse != nullptr) *coarse = {timeout.span.tv_sec, timeout.span.tv_nsec / 1000};
  return result;
}

long PollSet(TrappedCall& call) {
  Timeout timeout = call.number == SYS_epoll_pwait2 ? Timeout::At(call.At<timespec>(3))
                                                    : Timeout::InMilliseconds(call.Int(3));
  return Poll(
      call, timeout, call.number == SYS_epoll_wait ? nullptr : call.At<SignalSet>(4),
      [&](bool /*again*/) { return Raw(SYS_epoll_wait, call[0], call[1], call[2], 0); },
      [&]() -> uint8_t {
        return kAnyInside | (call.thread.process->epolls_outside ? kOutside : 0);
      });
}

long ChangeSet(TrappedCall& call) {
  const long result = RunPlain(call);
  if (result == 0 && call.Int(1) == EPOLL_CTL_ADD && OpenFile(call.Int(2)).reach >= Reach::kNamed)
    call.thread.process->epolls_outside = true;
  return result;
}

}  // namespace

void AddPollCalls() {
  Handle({SYS_poll, SYS_ppoll}, PollList);
  Handle({SYS_select, SYS_pselect6}, Select);
  Handle({SYS_epoll_wait, SYS_epoll_pwait, SYS_epoll_pwait2}, PollSet);
  Handle({SYS_epoll_ctl}, ChangeSet);
}

}  // namespace weft::preload
