#include "tests/fuzz/program.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <fstream>

#include "hostif/os/socket_message.h"
#include "tests/fuzz/scratch.h"

namespace weft::fuzz {
namespace {

using os::Descriptor;

// The kernel also reaches memory by the process's id, so the file is mapped here at its own
// offsets. The program claims to have all this, but beyond kUsable it is as good as unmapped.
constexpr uint64_t kFirstAddress = 0x1000'0000;
constexpr uint64_t kClaimed = 0x4000'0000;
constexpr uint64_t kUsable = 0x10'0000;
// The program's file N is the fuzzer's kFirstFile + N.
constexpr int kFirstFile = 900;
constexpr int kMemoryFile = kFirstFile - 1;

uint8_t* Start() {
  return reinterpret_cast<uint8_t*>(kFirstAddress);  // NOLINT(performance-no-int-to-ptr)
}

int ProcDirectory() {
  static const Descriptor kDirectory = [] {
    const std::filesystem::path proc = Scratch() + "/proc";
    std::filesystem::create_directories(proc / "fd");
    std::ofstream(proc / "maps") << fmt::format("{:x}-{:x} rw-p 0 00:00 0\n", kFirstAddress,
                                                kFirstAddress + kClaimed);
    std::filesystem::create_symlink(fmt::format("/proc/self/fd/{}", kMemoryFile), proc / "mem");
    for (int file = 0; file < Program::kFiles; ++file) {
      std::filesystem::create_symlink(fmt::format("/proc/self/fd/{}", kFirstFile + file),
                                      proc / "fd" / std::to_string(file));
    }
    return Descriptor(open(proc.c_str(), O_PATH));
  }();
  return kDirectory.get();
}

}  // namespace

Program::Program(Simulation& simulation, Input& input)
    : simulation_(simulation), input_(input), memory_(memfd_create("program", MFD_ALLOW_SEALING)) {
  ProcDirectory();
  auto [own, kernels] = os::OpenSocketPair(SOCK_SEQPACKET | SOCK_NONBLOCK);
  own_end_ = std::move(own);
  *kernel_end_ = std::move(kernels);
  Require(own_end_.valid(), "there are descriptors left");
  memory_ = Descriptor(dup2(memory_.get(), kMemoryFile));
  Require(ftruncate(memory_.get(), kFirstAddress + kUsable) == 0 &&
              fcntl(memory_.get(), F_ADD_SEALS, F_SEAL_GROW) == 0 &&
              mmap(Start(), kClaimed, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED_NOREPLACE,
                   memory_.get(), kFirstAddress) == Start(),
          "the program has memory");
}

Program::~Program() { munmap(Start(), kClaimed); }

Block Program::Allocate(size_t size) {
  const uint64_t taken = (size + Bus::kPageBytes) / Bus::kPageBytes * Bus::kPageBytes;
  if (used_ + taken > kUsable) used_ = kUsable / 2;
  const uint64_t offset = std::exchange(used_, used_ + taken);
  return {kFirstAddress + offset, {Start() + offset, size}};
}

Block Program::Copy(ByteView bytes) {
  const Block block = Allocate(bytes.size());
  CopyBytes(bytes, block.bytes);
  return block;
}

int Program::Keep(process::Result<Descriptor> file) {
  if (!file.ok()) return kFiles - 1;
  const int number = kept_++ % kFiles;
  Close(number);
  files_[number] = Descriptor(dup2(file->get(), kFirstFile + number));
  return number;
}

void Program::ReadFile(int file, uint64_t offset, ByteSpan bytes) const {
  static_cast<void>(process::ReadMemory(files_[file].get(), offset, bytes));
}

void Program::WriteFile(int file, uint64_t offset, ByteView bytes) const {
  static_cast<void>(process::WriteMemory(files_[file].get(), offset, bytes));
}

void Program::Drain(int file) const {
  pollfd pipe{.fd = files_[file].get(), .events = POLLIN};
  std::array<char, 16> event;
  if (poll(&pipe, 1, 0) == 1) (void)!read(pipe.fd, event.data(), event.size());
}

std::optional<int64_t> Program::Call(
    process::protocol::Request request,
    const std::function<void(std::unique_ptr<process::Syscall>)>& serve) {
  request.id = ++calls_;
  request.process = getpid();
  // No such thread exists, so the fuzzer's own stack is never walked.
  request.thread = INT32_MAX;
  auto syscall = std::make_unique<process::Syscall>(kernel_end_, request,
                                                    Descriptor::Duplicate(ProcDirectory()));
  const auto returned = std::make_shared<bool>(false);
  syscall->DeliverBy([returned](const std::function<void()>& send) {
    *returned = true;
    send();
  });
  serve(std::move(syscall));
  for (int left = input_.OneIn(32) ? 0 : 300; left > 0 && !*returned; --left) {
    RunInstants(simulation_, 1, Seconds(2));
  }

  using process::protocol::Order;
  while (true) {
    Order order;
    os::SocketMessage<1> message(&order, sizeof order);
    if (recvmsg(own_end_.get(), message.header(), MSG_DONTWAIT) != sizeof order)
      return std::nullopt;
    for (const int given : message.descriptors()) {
      if (order.id != request.id) {
        close(given);
      } else if (!order.replaces) {
        given_ = Keep(Descriptor(given));
      } else {
        dup2(Descriptor(given).get(), request.descriptor);
      }
    }
    if (order.kind == Order::Kind::kReturn && order.id == request.id) return order.result;
  }
}

std::optional<int64_t> Program::Call(process::Files& files, int file, process::protocol::Call call,
                                     uint64_t address, uint64_t size) {
  const process::FileId id = process::IdOf(files_[file].get());
  const std::shared_ptr<process::File> found = files.Find(id);
  if (found == nullptr) return std::nullopt;
  return Call({.call = call, .file = id, .address = address, .size = size},
              [&](std::unique_ptr<process::Syscall> syscall) {
                call == process::protocol::Call::kIoctl ? found->Ioctl(std::move(syscall))
                                                        : found->Write(std::move(syscall));
              });
}

void Program::LoseMemory() { (void)!ftruncate(memory_.get(), 0); }

}  // namespace weft::fuzz
