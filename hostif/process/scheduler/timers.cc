#include "hostif/process/scheduler/timers.h"

#include <sys/time.h>
#include <sys/timerfd.h>

#include <climits>

#include "hostif/process/syscalls/event_pipe.h"

namespace weft::process::scheduler {

class IntervalTimer {
 public:
  IntervalTimer(Simulation& simulation, int64_t origin, std::function<void()> expire)
      : simulation_(simulation), origin_(origin), timer_(simulation, [this, expire] {
          if (period_ != 0) Arm(SaturatingSum(due_, period_));
          expire();
        }) {}

  itimerspec Get() const {
    return {
        ToTimespec(period_),
        ToTimespec(timer_.armed() ? std::max<Picos>(due_ - simulation_.now().value(), kNanosecond)
                                  : 0)};
  }
  void Set(const itimerspec& wanted, bool absolute) {
    // A shorter period would let time crawl.
    period_ = ToPicos(wanted.it_interval);
    if (period_ != 0) period_ = std::max(period_, kMicrosecond);
    if (ToPicos(wanted.it_value) == 0) return timer_.Cancel();
    const Picos now = simulation_.now().value();
    Arm(absolute ? std::max(ToPicos(wanted.it_value, origin_), now)
                 : SaturatingSum(now, ToPicos(wanted.it_value)));
  }

 private:
  void Arm(Picos due) {
    due_ = due;
    timer_.At(Picoseconds(std::min(due, kNever / 2)));
  }

  Simulation& simulation_;
  int64_t origin_;
  Picos due_ = 0;
  Picos period_ = 0;
  Timer timer_;
};

namespace {

using protocol::kNotMine;

constexpr int kAlarm = -1;
// Linux numbers its own timers, those of processor time, from zero.
constexpr int kFirstTimer = 1 << 16;
constexpr int kMaxTimers = 1 << 16;

// A pipe that holds the count of expiries, if there is any.
class TimerFile : public File {
 public:
  TimerFile(Kernel& kernel, int64_t origin)
      : pipe(kernel.announce), timer(kernel.simulation, origin, [this] {
          count_ = pipe.TakeBack() != 0 ? count_ + 1 : 1;
          pipe.Write(BytesOf(count_));
        }) {}

  FileId id() const override { return pipe.id(); }
  bool InUse() override { return pipe.has_reader(); }

  EventPipe pipe;
  IntervalTimer timer;

 private:
  uint64_t count_ = 0;
};

template <typename T>
int64_t Store(const Syscall& syscall, uint64_t address, const T& value) {
  return syscall.Write(address, BytesOf(value)) ? 0 : -EFAULT;
}

timeval ToTimeval(const timespec& time) { return {time.tv_sec, (time.tv_nsec + 999) / 1000}; }
timespec FromTimeval(const timeval& time) {
  return {time.tv_sec, time.tv_usec > 1'000'000 ? kBillion : time.tv_usec * 1000};
}

int64_t Set(IntervalTimer& timer, const Syscall& syscall) {
  const auto& arguments = syscall.request().arguments;
  itimerspec wanted{};
  if (!syscall.Read(arguments[2], MutableBytesOf(wanted))) return -EFAULT;
  if (!IsValid(wanted.it_value) || !IsValid(wanted.it_interval)) return -EINVAL;
  const itimerspec former = timer.Get();
  static_assert(TIMER_ABSTIME == TFD_TIMER_ABSTIME);
  timer.Set(wanted, (arguments[1] & TIMER_ABSTIME) != 0);
  return arguments[3] != 0 ? Store(syscall, arguments[3], former) : 0;
}

}  // namespace

Timers::Timers(Scheduler& scheduler, Kernel& kernel, uint32_t host)
    : scheduler_(scheduler),
      kernel_(kernel),
      host_(host),
      // An alarm outlasts an exec.
      images_ended_(scheduler.images_ended().Subscribe([this](pid_t process, bool ended) {
        timers_.erase(timers_.lower_bound({process, ended ? kAlarm : 0}),
                      timers_.upper_bound({process, INT_MAX}));
      })) {}

Timers::~Timers() = default;

int64_t Timers::Answer(Syscall& syscall) {
  const Process* caller = scheduler_.FindProcess(syscall.pid());
  if (caller == nullptr) return kNotMine;
  const pid_t process = caller->id;
  const protocol::Request& request = syscall.request();
  const auto& arguments = request.arguments;
  switch (request.size) {
    case SYS_alarm:
      return SetAlarm(process, arguments[0]);
    case SYS_setitimer:
      return arguments[0] == ITIMER_REAL ? UseAlarm(process, syscall, arguments[1], arguments[2])
                                         : LeaveToLinux(syscall);
    case SYS_getitimer:
      return arguments[0] == ITIMER_REAL ? UseAlarm(process, syscall, 0, arguments[1]) : kNotMine;
    case SYS_timer_create:
      return Create(process, syscall);
    case SYS_timerfd_create:
      return OpenFile(syscall);
    default:
      break;
  }
  IntervalTimer* timer = Find(process, syscall);
  if (timer == nullptr) return kNotMine;
  switch (request.size) {
    case SYS_timerfd_settime:
      kernel_.files.Find<TimerFile>(request.file)->pipe.TakeBack();
      return Set(*timer, syscall);
    case SYS_timer_settime:
      return Set(*timer, syscall);
    case SYS_timer_gettime:
    case SYS_timerfd_gettime:
      return Store(syscall, arguments[1], timer->Get());
    case SYS_timer_delete:
      timers_.erase({process, static_cast<int>(arguments[0])});
      return 0;
    // Each expiry queues a signal of its own, so none is counted as an overrun.
    default:
      return 0;
  }
}

IntervalTimer* Timers::Find(pid_t process, const Syscall& syscall) {
  const protocol::Request& request = syscall.request();
  if (request.size == SYS_timerfd_settime || request.size == SYS_timerfd_gettime) {
    const std::shared_ptr<TimerFile> file = kernel_.files.Find<TimerFile>(request.file);
    return file != nullptr ? &file->timer : nullptr;
  }
  const auto number = static_cast<int>(request.arguments[0]);
  const auto found = timers_.find({process, number});
  return found != timers_.end() && number != kAlarm ? found->second.get() : nullptr;
}

IntervalTimer& Timers::AlarmOf(pid_t process) {
  std::unique_ptr<IntervalTimer>& alarm = timers_[{process, kAlarm}];
  if (alarm != nullptr) return *alarm;
  alarm = std::make_unique<IntervalTimer>(kernel_.simulation, 0, [this, process] {
    siginfo_t details{};
    details.si_signo = SIGALRM;
    details.si_code = SI_TIMER;
    scheduler_.SendSignal(process, 0, details);
  });
  return *alarm;
}

int64_t Timers::SetAlarm(pid_t process, uint32_t seconds) {
  IntervalTimer& alarm = AlarmOf(process);
  const Picos left = ToPicos(alarm.Get().it_value);
  alarm.Set({.it_value = {seconds, 0}}, /*absolute=*/false);
  return left == 0 ? 0 : static_cast<int64_t>(std::max<Picos>((left + kSecond / 2) / kSecond, 1));
}

int64_t Timers::UseAlarm(pid_t process, const Syscall& syscall, uint64_t wanted_at,
                         uint64_t former_at) {
  IntervalTimer& alarm = AlarmOf(process);
  const itimerspec former = alarm.Get();
  if (syscall.request().size == SYS_setitimer) {
    itimerval given{};
    if (wanted_at != 0 && !syscall.Read(wanted_at, MutableBytesOf(given))) return -EFAULT;
    const itimerspec wanted{FromTimeval(given.it_interval), FromTimeval(given.it_value)};
    if (!IsValid(wanted.it_value) || !IsValid(wanted.it_interval)) return -EINVAL;
    alarm.Set(wanted, /*absolute=*/false);
    if (former_at == 0) return 0;
  }
  return Store(syscall, former_at,
               itimerval{ToTimeval(former.it_interval), ToTimeval(former.it_value)});
}

int64_t Timers::Create(pid_t process, const Syscall& syscall) {
  const auto& arguments = syscall.request().arguments;
  const std::optional<int64_t> origin = OriginOf(static_cast<clockid_t>(arguments[0]));
  if (!origin) return LeaveToLinux(syscall);
  int number = kFirstTimer;
  while (timers_.contains({process, number})) ++number;
  if (number == kFirstTimer + kMaxTimers) return -EAGAIN;
  sigevent event{.sigev_value = {number}, .sigev_signo = SIGALRM, .sigev_notify = SIGEV_SIGNAL};
  if (arguments[1] != 0 && !syscall.Read(arguments[1], MutableBytesOf(event))) return -EFAULT;
  const bool silent = event.sigev_notify == SIGEV_NONE;
  if (!silent &&
      (event.sigev_signo < 1 || event.sigev_signo >= NSIG || event.sigev_signo == SIGKILL))
    return -EINVAL;
  if (const int64_t error = Store(syscall, arguments[2], number)) return error;

  siginfo_t details{};
  details.si_signo = event.sigev_signo;
  details.si_code = SI_TIMER;
  details.si_timerid = number;
  details.si_value = event.sigev_value;
  const pid_t thread = event.sigev_notify == SIGEV_THREAD_ID ? event._sigev_un._tid : 0;
  timers_[{process, number}] =
      std::make_unique<IntervalTimer>(kernel_.simulation, *origin, [=, this] {
        if (!silent) scheduler_.SendSignal(process, thread, details);
      });
  return 0;
}

int64_t Timers::OpenFile(Syscall& syscall) {
  const auto& arguments = syscall.request().arguments;
  const std::optional<int64_t> origin = OriginOf(static_cast<clockid_t>(arguments[0]));
  if (!origin || (arguments[1] & ~uint64_t{TFD_CLOEXEC | TFD_NONBLOCK}) != 0) return -EINVAL;
  auto file = std::make_shared<TimerFile>(kernel_, *origin);
  Descriptor theirs = file->pipe.Open(protocol::Mark::kEvents);
  if (!theirs.valid()) return -ENFILE;
  syscall.Give(std::move(theirs));
  kernel_.files.AddPipe(file, file->pipe.write_end());
  return 0;
}

int64_t Timers::LeaveToLinux(const Syscall& syscall) {
  scheduler_.NoteUnrepeatable(host_, Unrepeatable::kProcessorTimer, syscall.request().thread);
  return kNotMine;
}

}  // namespace weft::process::scheduler
