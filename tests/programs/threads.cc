// Threads and processes that meet in every way that Linux has. Each argument names a case.
#include <fcntl.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <csignal>
#include <cstring>
#include <map>
#include <mutex>
#include <random>
#include <thread>
#include <vector>

#include "tests/programs/rig.h"

namespace weft::test {
namespace {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)
using Clock = std::chrono::steady_clock;

// Eight threads share one CQ, and print the order in which they got their turns.
void Eight() {
  constexpr int kThreads = 8;
  constexpr int kRounds = 50;
  Rig rig;
  std::mutex mutex;
  std::string order;
  std::atomic<bool> completed[kThreads] = {};
  std::atomic<int> arrived = 0;
  const auto work = [&](int own) {
    ibv_qp* near = rig.NewQp();
    ibv_qp* far = rig.NewQp();
    rig.Connect(near, far->qp_num);
    rig.Connect(far, near->qp_num);
    for (++arrived; arrived < kThreads;) {
    }
    for (int round = 0; round < kRounds; ++round) {
      std::unique_lock lock(mutex);
      order += static_cast<char>('0' + own);
      ibv_send_wr request = rig.Request(IBV_WR_RDMA_WRITE, 64 << own);
      request.wr_id = own;
      Rig::Post(near, request);
      lock.unlock();
      for (ibv_wc completion{}; !completed[own].exchange(false);) {
        if (ibv_poll_cq(rig.cq, 1, &completion) == 1) completed[completion.wr_id] = true;
      }
    }
  };
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int own = 0; own < kThreads; ++own) threads.emplace_back(work, own);
  threads.clear();
  Say("order", "%s", order.c_str());
}

// All that differs between two runs on a real machine.
void Leaks() {
  uint64_t random = 0;
  Require(getrandom(&random, sizeof random, 0) == sizeof random, "getrandom");
  Say("getrandom", "%lx", random);
  Require(read(open("/dev/urandom", O_RDONLY), &random, sizeof random) == sizeof random, "read");
  Say("urandom", "%lx", random);
  Say("random_device", "%x", std::random_device()());
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  Say("auxv", "%lx", *reinterpret_cast<const uint64_t*>(getauxval(AT_RANDOM)));
  Say("ids", "%d %d %d", getpid(), getppid(), getpgrp());
  std::thread([] { Say("thread", "%d %d", gettid(), sched_getcpu()); }).join();
  Say("layout", "%p %p %p", static_cast<void*>(&random), sbrk(0),
      static_cast<void*>(MapPages(kPage, PROT_READ)));
  Say("time", "%ld %ld %llu", time(nullptr), clock(), __builtin_ia32_rdtsc());
  Say("processors", "%ld %u", sysconf(_SC_NPROCESSORS_CONF), std::thread::hardware_concurrency());
  Say("fabric", "%s", getenv("WEFT_FABRIC") != nullptr ? getenv("WEFT_FABRIC") : "");
}

void ExpectChild(pid_t child, int status) {
  int found = 0;
  Require(waitpid(child, &found, 0) == child && found == status, "the child's status");
}

// More than a pipe or a socket holds, in one call at each end.
void Bulk(int from, int to, bool socket) {
  std::vector<char> sent(3 << 20, 'x');
  std::vector<char> got(sent.size());
  const std::jthread writer(
      [&] { Require(write(to, sent.data(), sent.size()) == std::ssize(sent), "write"); });
  for (size_t done = 0; done < got.size();) {
    const ssize_t more = socket ? recv(from, got.data(), got.size(), MSG_WAITALL)
                                : read(from, &got[done], got.size() - done);
    Require(more > 0 && (!socket || more == std::ssize(got)), "read");
    done += more;
  }
  Require(got == sent, "the bytes");
}

void MeetInFiles() {
  int ends[2];
  Require(pipe(ends) == 0, "pipe");
  Bulk(ends[0], ends[1], /*socket=*/false);
  Require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0, "socketpair");
  Bulk(ends[0], ends[1], /*socket=*/true);
  const timeval patience{0, 1000};
  setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  char byte = 0;
  Say("timeout", "%s", Outcome(read(ends[0], &byte, 1) < 0 ? errno : 0));

  const int event = eventfd(0, 0);
  const int set = epoll_create1(0);
  epoll_event wanted{.events = EPOLLIN};
  epoll_ctl(set, EPOLL_CTL_ADD, event, &wanted);
  const std::jthread ringer([event] { eventfd_write(event, 1); });
  Say("epoll", "%d", epoll_wait(set, &wanted, 1, -1));

  // A thread that waits does not notice that its descriptor is closed.
  static std::atomic<bool> woken;
  Require(pipe(ends) == 0, "pipe");
  std::thread([from = ends[0]] {
    char unused = 0;
    woken = read(from, &unused, 1) != 1;
  }).detach();
  usleep(500'000);
  close(ends[0]);
  usleep(1000);
  Say("woken by close", "%d", woken ? 1 : 0);

  Require(mkfifo("fifo", 0600) == 0, "mkfifo");
  const int lock = open("lock", O_CREAT | O_RDWR, 0600);
  flock(lock, LOCK_EX);
  const pid_t child = fork();
  if (child == 0) {
    const int fifo = open("fifo", O_WRONLY);
    _exit(flock(open("lock", O_RDWR), LOCK_EX) == 0 && write(fifo, "k", 1) == 1 ? 0 : 1);
  }
  const int fifo = open("fifo", O_RDONLY);
  Say("while locked", "%d", Readable(fifo, 10) ? 1 : 0);
  flock(lock, LOCK_UN);
  Say("fifo", "%c", read(fifo, &byte, 1) == 1 ? byte : '?');
  ExpectChild(child, 0);
  unlink("fifo");
}

volatile sig_atomic_t sender;

void MeetInSignals() {
  struct sigaction action{};
  action.sa_flags = SA_SIGINFO;
  action.sa_sigaction = [](int, siginfo_t* details, void*) { sender = details->si_pid; };
  sigaction(SIGUSR1, &action, nullptr);
  sigset_t blocked;
  sigset_t open;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGUSR1);
  sigprocmask(SIG_BLOCK, &blocked, &open);
  pid_t child = fork();
  if (child == 0) {
    kill(getppid(), SIGUSR1);
    pause();
  }
  sigsuspend(&open);
  sigprocmask(SIG_BLOCK, nullptr, &blocked);
  Say("sigsuspend", "%d %d", sender == child ? 1 : 0, sigismember(&blocked, SIGUSR1));
  int status = 0;
  kill(child, SIGSTOP);
  Say("stopped", "%d", waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status) ? 1 : 0);
  kill(child, SIGCONT);
  kill(child, SIGTERM);
  ExpectChild(child, SIGTERM);
  if ((child = fork()) == 0) pause();
  kill(child, SIGKILL);
  ExpectChild(child, SIGKILL);

  pthread_t sleeper{};
  pthread_create(&sleeper, nullptr, [](void*) -> void* { return pause(), nullptr; }, nullptr);
  usleep(1000);
  pthread_cancel(sleeper);
  void* result = nullptr;
  pthread_join(sleeper, &result);
  Say("cancelled", "%d", result == PTHREAD_CANCELED ? 1 : 0);
}

void MeetInLocks() {
  for (const int protocol : {PTHREAD_PRIO_NONE, PTHREAD_PRIO_INHERIT}) {
    auto* mutex = static_cast<pthread_mutex_t*>(
        mmap(nullptr, kPage, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
    pthread_mutexattr_t kind;
    pthread_mutexattr_init(&kind);
    pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
    pthread_mutexattr_setprotocol(&kind, protocol);
    pthread_mutex_init(mutex, &kind);
    pthread_mutex_lock(mutex);
    const pid_t child = fork();
    if (child == 0) _exit(pthread_mutex_lock(mutex));
    usleep(1000);
    pthread_mutex_unlock(mutex);
    ExpectChild(child, 0);
    Say("after its owner", "%s", Outcome(pthread_mutex_lock(mutex)));
  }

  std::atomic<int> turn = 0;
  const auto play = [&turn](int own) {
    for (int round = own; round < 20; round += 2) {
      while (turn != round) {
      }
      ++turn;
    }
  };
  const std::jthread other(play, 1);
  play(0);
}

// The same lines as on Linux.
void Meetings() {
  MeetInFiles();
  MeetInSignals();
  MeetInLocks();
  Say("wrong pointer", "%s",
      Outcome(nanosleep(reinterpret_cast<timespec*>(MapPages(kPage, PROT_NONE)), nullptr) < 0
                  ? errno
                  : 0));
}

// Each waits for an hour, in its own way.
void Hour() {
  Rig rig;
  rig.Pair();
  const auto time = [&](const char* what, auto wait) {
    const Clock::time_point start = Clock::now();
    std::atomic<bool> over = false;
    const std::jthread sender([&] {
      std::this_thread::sleep_for(1h);
      over = true;
      Rig::Post(rig.near, rig.Request(IBV_WR_RDMA_WRITE, 1));
    });
    wait(over);
    Say(what, "%ld", (Clock::now() - start) / 1s);
  };
  ibv_wc completion{};
  time("poll", [&](auto& /*over*/) {
    while (ibv_poll_cq(rig.cq, 1, &completion) == 0) {
    }
  });
  time("poll and clock", [&](auto& /*over*/) {
    while (ibv_poll_cq(rig.cq, 1, &completion) == 0 && Clock::now() != Clock::time_point()) {
    }
  });
  time("spin", [](auto& over) {
    while (!over) {
    }
  });
}

// Each spins on another thread's flag, and counts its laps.
template <typename Counter>
void CountLaps() {
  static volatile bool over;
  static Counter laps;
  const std::jthread setter([] {
    usleep(1000);
    over = true;
  });
  while (!over) {
    if constexpr (sizeof laps == 2) {
      __asm__ volatile("addw $1, %0" : "+m"(laps));
    } else {
      ++laps;
    }
  }
  Say("laps", "%lu", uint64_t{laps});
}

// No thread ever wakes.
// Each burst is about as long as it takes Weft to suspect a spin, and to send its probe.
void Naps() {
  signal(SIGSEGV, [](int) { _exit(1); });
  for (int nap = 0; nap < 1000; ++nap) {
    volatile uint64_t state = 1;
    for (int i = 0; i < 700'000 + nap % 100 * 15'000; ++i) state = state * 6364136223846793005 + 1;
    Require(usleep(100) == 0, "a nap that nothing interrupts");
  }
}

void Deadlock() {
  const Rig rig;
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable().wait(lock, [] { return false; });
}

}  // namespace
}  // namespace weft::test

int main(int count, char** arguments) {
  using namespace weft::test;  // NOLINT(google-build-using-namespace)
  const std::map<std::string, void (*)()> cases = {{"eight", Eight},
                                                   {"leaks", Leaks},
                                                   {"meetings", Meetings},
                                                   {"hour", Hour},
                                                   {"narrow-counter", CountLaps<uint16_t>},
                                                   {"wide-counter", CountLaps<uint64_t>},
                                                   {"naps", Naps},
                                                   {"deadlock", Deadlock}};
  setvbuf(stdout, nullptr, _IOLBF, 0);
  for (int i = 1; i < count; ++i) cases.at(arguments[i])();
}
