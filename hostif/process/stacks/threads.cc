#include "hostif/process/stacks/threads.h"

#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#include <chrono>
#include <filesystem>
#include <fstream>
#include <set>
#include <system_error>
#include <thread>

namespace weft::process {
namespace {

using std::chrono::steady_clock;

constexpr size_t kMaxThreads = 1024;
constexpr std::chrono::milliseconds kPatience{500};
constexpr std::chrono::microseconds kPause{200};

// False if the thread has yet to stop.
bool UnwindOnceStopped(Unwinder& unwinder, Thread& thread) {
  int status = 0;
  if (waitpid(thread.id, &status, __WALL | WNOHANG) == 0) return false;
  user_regs_struct all{};
  if (ptrace(PTRACE_GETREGS, thread.id, 0, &all) != 0) return true;
  thread.backtrace =
      unwinder.Unwind({all.rip,
                       {all.rax, all.rdx, all.rcx, all.rbx, all.rsi, all.rdi, all.rbp, all.rsp,
                        all.r8, all.r9, all.r10, all.r11, all.r12, all.r13, all.r14, all.r15}});
  const bool took_signal = status >> 16 == 0;
  ptrace(PTRACE_DETACH, thread.id, 0, took_signal ? WSTOPSIG(status) : 0);
  return true;
}

void Trace(Unwinder& unwinder, std::vector<Thread>& threads, const std::function<void()>& release) {
  std::set<Thread*> traced;
  for (Thread& thread : threads) {
    // A thread that waits for its supervisor sleeps uninterruptibly.
    if (!release && StateOf(thread.id) == 'D') continue;
    if (ptrace(PTRACE_SEIZE, thread.id, 0, 0) != 0) continue;
    ptrace(PTRACE_INTERRUPT, thread.id, 0, 0);
    traced.insert(&thread);
  }
  if (release) release();
  for (const auto end = steady_clock::now() + kPatience;
       !traced.empty() && steady_clock::now() < end; std::this_thread::sleep_for(kPause)) {
    std::erase_if(traced, [&](Thread* thread) { return UnwindOnceStopped(unwinder, *thread); });
  }
}

}  // namespace

std::optional<PendingCall> PendingCallOf(pid_t thread) {
  std::ifstream file(ProcPath(thread, "syscall"));
  PendingCall call;
  file >> call.number >> std::hex;
  for (uint64_t& argument : call.arguments) file >> argument;
  file >> call.registers.general[Registers::kStackPointer].emplace() >>
      call.registers.instruction_pointer;
  return file ? std::optional(call) : std::nullopt;
}

std::vector<Thread> InspectThreads(pid_t process, const std::function<void()>& release) {
  std::vector<Thread> threads;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(ProcPath(process, "task"), error), end;
       entry != end && threads.size() < kMaxThreads; entry.increment(error)) {
    const pid_t id = std::stoi(entry->path().filename());
    threads.push_back({id, PendingCallOf(id)});
  }
  // This is all that can be had of a thread that a debugger has, or that does not stop.
  Unwinder unwinder(process);
  for (Thread& thread : threads) {
    if (thread.call) thread.backtrace = unwinder.Unwind(thread.call->registers);
  }
  // A tracer can let go of a thread that has not stopped only by ending.
  try {
    std::thread([&] { Trace(unwinder, threads, release); }).join();
  } catch (const std::system_error&) {
    if (release) release();
  }
  return threads;
}

}  // namespace weft::process
