// Programs that pass unless one step comes late. The argument names one.
#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <cstring>
#include <map>
#include <mutex>
#include <thread>

#include "tests/programs/rig.h"

namespace weft::test {
namespace {

// What each takes to be long enough.
void Nap() { usleep(5000); }

// It takes a message's first byte as the sign that its last has come.
void FirstByte() {
  constexpr uint32_t kBytes = 1024;
  Rig rig;
  rig.Pair();
  const volatile char* landed = rig.memory + Rig::kBytes / 2;
  for (char round = 1; round <= 8; ++round) {
    memset(rig.memory, round, kBytes);
    Rig::Post(rig.near, rig.Request(IBV_WR_RDMA_WRITE, kBytes));
    do {
      usleep(1000);
    } while (landed[0] != round);
    Require(landed[kBytes - 1] == round, "a whole message");
    rig.Wait();
  }
}

// It says that it is ready before it has posted its receive.
void LateReceive() {
  Rig rig;
  rig.Pair();
  std::atomic<bool> ready = false;
  const std::jthread receiver([&] {
    ready = true;
    Rig::PostReceive(rig.far, rig.Part(kPage, 64));
  });
  while (!ready) {
  }
  Nap();
  Rig::Post(rig.near, rig.Request(IBV_WR_SEND, 64));
  Require(rig.Wait().status == IBV_WC_SUCCESS, "a send");
}

// It looks at the flag before it takes the lock under which it waits.
void LostWakeup() {
  Rig rig;
  rig.Pair();
  std::mutex mutex;
  std::condition_variable completion;
  std::atomic<bool> completed = false;
  const std::jthread poller([&] {
    Nap();
    rig.Wait();
    completed = true;
    completion.notify_one();
  });
  Rig::Post(rig.near, rig.Request(IBV_WR_RDMA_WRITE, 64));
  if (completed) return;
  std::unique_lock lock(mutex);
  completion.wait(lock);  // NOLINT(bugprone-spuriously-wake-up-functions)
}

// Each thread looks for a free slot, and takes it under another hold of the lock.
void SameSlot() {
  Rig rig;
  rig.Pair();
  std::mutex mutex;
  int taken = 0;
  const auto send = [&] {
    std::unique_lock lock(mutex);
    const int slot = taken;
    lock.unlock();
    lock.lock();
    taken = slot + 1;
    Rig::Post(rig.near, rig.Request(IBV_WR_RDMA_WRITE, 64));
  };
  std::thread first(send);
  Nap();
  send();
  first.join();
  Require(taken == 2, "two slots");
}

// It waits for a while, and not for the completion, before it writes the next message.
void ReusedBuffer() {
  Rig rig;
  rig.Pair();
  rig.memory[0] = 1;
  Rig::Post(rig.near, rig.Request(IBV_WR_RDMA_WRITE, 64));
  Nap();
  rig.memory[0] = 2;
  rig.Wait();
  Require(rig.memory[Rig::kBytes / 2] == 1, "the first message");
}

}  // namespace
}  // namespace weft::test

int main(int /*count*/, char** arguments) {
  using namespace weft::test;  // NOLINT(google-build-using-namespace)
  const std::map<std::string, void (*)()> cases = {{"first-byte", FirstByte},
                                                   {"late-receive", LateReceive},
                                                   {"lost-wakeup", LostWakeup},
                                                   {"same-slot", SameSlot},
                                                   {"reused-buffer", ReusedBuffer}};
  cases.at(arguments[1])();
}
