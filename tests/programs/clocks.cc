// Measures waits and messages by the program's own clocks. Each argument names a case, which prints
// lines of "what: nanoseconds".
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/times.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <csetjmp>
#include <csignal>
#include <functional>
#include <future>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include "tests/programs/rig.h"

namespace weft::test {
namespace {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)

constexpr int64_t kBillion = 1'000'000'000;

int64_t Now(clockid_t clock = CLOCK_MONOTONIC) {
  timespec now{};
  clock_gettime(clock, &now);
  return now.tv_sec * kBillion + now.tv_nsec;
}

timespec At(int64_t time) { return {time / kBillion, time % kBillion}; }

void Time(const char* what, const std::function<bool()>& work) {
  const int64_t start = Now();
  Require(work(), what);
  Say(what, "%ld", Now() - start);
}

// Each takes 20 ms.
void Waits() {
  constexpr int64_t kSpan = 20'000'000;
  int ends[2];
  Require(pipe(ends) == 0, "pipe");
  Time("usleep", [] { return usleep(20'000) == 0; });
  Time("sleep until", [] {
    const timespec end = At(Now(CLOCK_REALTIME) + kSpan);
    return clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &end, nullptr) == 0;
  });
  Time("poll", [&] { return !Readable(ends[0], 20); });
  Time("select", [&] {
    fd_set reads;
    FD_ZERO(&reads);
    FD_SET(ends[0], &reads);
    timeval span{0, 20'000};
    return select(ends[0] + 1, &reads, nullptr, nullptr, &span) == 0 && !FD_ISSET(ends[0], &reads);
  });
  Time("epoll", [] {
    epoll_event event{};
    return epoll_wait(epoll_create1(0), &event, 1, 20) == 0;
  });
  Time("condition", [] {
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
    const timespec end = At(Now(CLOCK_REALTIME) + kSpan);
    pthread_mutex_lock(&mutex);
    const int error = pthread_cond_timedwait(&condition, &mutex, &end);
    pthread_mutex_unlock(&mutex);
    return error == ETIMEDOUT;
  });
  Time("semaphore", [] {
    sem_t semaphore;
    sem_init(&semaphore, 0, 0);
    const timespec end = At(Now(CLOCK_REALTIME) + kSpan);
    return sem_timedwait(&semaphore, &end) != 0 && errno == ETIMEDOUT;
  });
  Time("future", [] {
    std::promise<void> never;
    return never.get_future().wait_for(20ms) == std::future_status::timeout;
  });
  Time("woken early", [] {
    std::mutex mutex;
    std::condition_variable condition;
    bool woken = false;
    std::unique_lock lock(mutex);
    const std::jthread waker([&] {
      std::this_thread::sleep_for(20ms);
      const std::lock_guard guard(mutex);
      woken = true;
      condition.notify_one();
    });
    return condition.wait_for(lock, 1h, [&] { return woken; });
  });
  Time("alarm", [] {
    signal(SIGALRM, [](int) {});
    ualarm(20'000, 0);
    return sleep(100) == 99;
  });
  Time("posix timer", [] {
    timer_t timer{};
    const itimerspec setting{.it_value = At(kSpan)};
    return timer_create(CLOCK_MONOTONIC, nullptr, &timer) == 0 &&
           timer_settime(timer, 0, &setting, nullptr) == 0 && pause() != 0;
  });
  Time("timerfd", [] {
    const int timer = timerfd_create(CLOCK_MONOTONIC, 0);
    const itimerspec setting{At(kSpan / 4), At(kSpan / 4)};
    timerfd_settime(timer, 0, &setting, nullptr);
    uint64_t total = 0;
    for (uint64_t ticks = 0; total < 4 && read(timer, &ticks, sizeof ticks) > 0;) total += ticks;
    return close(timer) == 0 && total == 4;
  });
  Time("loop on the clock", [] {
    for (const int64_t end = Now() + kSpan; Now() < end;) {
    }
    return true;
  });
  Time("times", [] {
    tms used{};
    const clock_t start = times(&used);
    return usleep(20'000) == 0 && times(&used) - start == sysconf(_SC_CLK_TCK) / 50;
  });
  Time("child", [] { return system("sleep 0.02") == 0; });  // NOLINT(cert-env33-c)
}

// Threads and children take turns to read the clocks, and none may go back.
void Order() {
  struct Shared {
    std::atomic<int64_t> latest;
    std::atomic<uint64_t> latest_tsc;
  };
  auto& shared = *static_cast<Shared*>(
      mmap(nullptr, kPage, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  const auto check = [&] {
    for (int i = 0; i < 2000; ++i) {
      const int64_t earlier = shared.latest;
      const uint64_t earlier_tsc = shared.latest_tsc;
      const int64_t now = Now();
      const uint64_t tsc = __builtin_ia32_rdtsc();
      Require(now > earlier && tsc > earlier_tsc, "a clock that goes forward");
      shared.latest = now;
      shared.latest_tsc = tsc;
    }
  };
  Time("all readings", [&] {
    if (fork() == 0) {
      check();
      _exit(0);
    }
    const std::jthread other(check);
    check();
    int status = 0;
    return wait(&status) > 0 && status == 0;
  });
}

void Computing() {
  Time("computing", [] {
    volatile uint64_t state = 1;
    for (const int64_t end = Now(CLOCK_THREAD_CPUTIME_ID) + 20'000'000;
         Now(CLOCK_THREAD_CPUTIME_ID) < end;) {
      for (int i = 0; i < 100'000; ++i) state = state * 6364136223846793005 + 1;
    }
    return true;
  });
  Rig rig;
  std::vector<char> buffer(1 << 26);
  Require(ibv_reg_mr(rig.pd, buffer.data(), buffer.size(), 0) != nullptr, "a large region");
  Time("after a long verb", [] { return true; });
}

// The program's own handler still gets its own faults.
void Fault() {
  static sigjmp_buf back;
  signal(SIGSEGV, [](int) { siglongjmp(back, 1); });
  Time("fault", [] {
    if (sigsetjmp(back, 1) != 0) return __builtin_ia32_rdtsc() != 0;
    *static_cast<volatile char*>(MapPages(kPage, PROT_NONE)) = 1;
    return false;
  });
  signal(SIGSEGV, SIG_DFL);
}

// One write over loopback, awaited in each of the ways that programs have.
void Arrivals() {
  Rig rig;
  rig.Pair();
  volatile char& landed = rig.memory[Rig::kBytes / 2];
  const auto write = [&](const char* what, const std::function<void()>& await) {
    landed = 0;
    rig.memory[0] = 1;
    usleep(100);
    Time(what, [&] {
      Rig::Post(rig.near, rig.Request(IBV_WR_RDMA_WRITE, 1));
      await();
      return true;
    });
    usleep(100);
    for (ibv_wc completion{}; ibv_poll_cq(rig.cq, 1, &completion) != 0;) {
    }
  };
  const auto completed = [&] {
    ibv_wc completion{};
    return ibv_poll_cq(rig.cq, 1, &completion) != 0;
  };
  const auto until = [](auto condition) {
    return [condition] {
      while (!condition()) {
      }
    };
  };
  write("first", until(completed));
  write("memory", [&] {
    while (landed == 0) {
    }
  });
  write("memory and counter", [&] {
    uint64_t spins = 0;
    while (landed == 0) Require(++spins != 0, "patience");
  });
  write("memory and clock", until([&] { return landed != 0 || Now() == 0; }));
  write("poll", until(completed));
  write("poll and clock", until([&] { return completed() || Now() == 0; }));
  write("poll in another thread", [&] { std::thread(until(completed)).join(); });
  ibv_req_notify_cq(rig.cq, 0);
  write("event", [&] {
    ibv_cq* cq = nullptr;
    void* context = nullptr;
    Require(ibv_get_cq_event(rig.channel, &cq, &context) == 0, "an event");
  });
}

// The card's timer, and a completion's stamp, lie between two readings of the program's clock.
void Stamps() {
  Rig rig;
  ibv_cq_init_attr_ex shape{.cqe = 4, .wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK};
  ibv_cq_ex* cq = ibv_create_cq_ex(rig.context, &shape);
  rig.cq = ibv_cq_ex_to_cq(cq);
  rig.Pair();
  const int64_t posted = Now(CLOCK_REALTIME);
  Rig::Post(rig.near, rig.Request(IBV_WR_RDMA_WRITE, 1));
  for (ibv_poll_cq_attr options{}; ibv_start_poll(cq, &options) != 0;) {
  }
  Say("stamped", "%ld", static_cast<int64_t>(ibv_wc_read_completion_wallclock_ns(cq)) - posted);
  ibv_end_poll(cq);
  Say("polled", "%ld", Now(CLOCK_REALTIME) - posted);

  const auto card = [&] {
    ibv_values_ex values{.comp_mask = IBV_VALUES_MASK_RAW_CLOCK};
    Require(ibv_query_rt_values_ex(rig.context, &values) == 0, "the card's timer");
    return values.raw_clock.tv_sec * kBillion + values.raw_clock.tv_nsec;
  };
  const int64_t before = card();
  usleep(1000);
  Say("card", "%ld", card() - before);
}

// A poller that is nearly always in its lock must let a poster in.
void SharedLock() {
  Rig rig;
  rig.Pair();
  std::mutex mutex;
  std::atomic<int> completed = 0;
  Time("ten writes", [&] {
    const std::jthread poller([&] {
      for (ibv_wc completion{}; completed < 10;) {
        const std::lock_guard guard(mutex);
        completed += ibv_poll_cq(rig.cq, 1, &completion);
      }
    });
    for (int i = 1; i <= 10; ++i) {
      mutex.lock();
      Rig::Post(rig.near, rig.Request(IBV_WR_RDMA_WRITE, 1));
      mutex.unlock();
      while (completed < i) {
      }
    }
    return true;
  });
}

}  // namespace
}  // namespace weft::test

int main(int count, char** arguments) {
  using namespace weft::test;  // NOLINT(google-build-using-namespace)
  const std::map<std::string, void (*)()> cases = {
      {"waits", Waits},       {"order", Order},   {"computing", Computing},   {"fault", Fault},
      {"arrivals", Arrivals}, {"stamps", Stamps}, {"shared-lock", SharedLock}};
  for (int i = 1; i < count; ++i) cases.at(arguments[i])();
}
