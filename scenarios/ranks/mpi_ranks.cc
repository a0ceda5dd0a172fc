// Ranks that talk through MPI. The library is loaded as Weft runs, so nobody else needs to have
// one.
#include <dlfcn.h>
#include <fmt/core.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <climits>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <string_view>

#include "scenarios/ranks/rank_group.h"

namespace weft::scenarios {
namespace {

constexpr const char* kLibraryVariable = "WEFT_MPI_LIBRARY";

struct Launcher {
  const char* size;
  std::array<const char*, 3> libraries;
};

// Open MPI, MPICH and those with its ABI, and Slurm. A batch script has no SLURM_STEP_NUM_TASKS.
constexpr std::array<Launcher, 3> kLaunchers{
    {{"OMPI_COMM_WORLD_SIZE", {"libmpi.so.40"}},
     {"PMI_SIZE", {"libmpi.so.12", "libmpich.so.12", "libmpi.so.40"}},
     {"SLURM_STEP_NUM_TASKS", {"libmpi.so.40", "libmpi.so.12", "libmpich.so.12"}}}};

const Launcher* FindLauncher() {
  const auto* found = std::ranges::find_if(
      kLaunchers, [](const Launcher& launcher) { return getenv(launcher.size) != nullptr; });
  return found != kLaunchers.end() ? found : nullptr;
}

// Open MPI's handles are addresses, and MPICH's are numbers. A register passes either.
using Handle = uintptr_t;
constexpr Handle kMpichWorld = 0x4400'0000;
constexpr Handle kMpichByte = 0x4c00'010d;

class MpiRanks final : public RankGroup {
 public:
  explicit MpiRanks(void* library)
      : library_(library),
        world_(HandleOf("ompi_mpi_comm_world", kMpichWorld)),
        byte_(HandleOf("ompi_mpi_byte", kMpichByte)) {
    // The library's threads must leave every signal to this one.
    sigset_t all;
    sigset_t former;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &former);
    Call("MPI_Init", nullptr, nullptr);
    pthread_sigmask(SIG_SETMASK, &former, nullptr);
    Call("MPI_Comm_rank", world_, &rank_);
    Call("MPI_Comm_size", world_, &size_);
    out_ = in_ = Layout(size_);
  }

  void Exchange(std::vector<std::string>& parts) override {
    if (std::exchange(unfinished_, true)) throw RankLost("an exchange was given up");
    sent_.clear();
    for (uint32_t rank = 0; rank < size_; ++rank) {
      out_.counts[rank] = static_cast<int>(std::min<size_t>(parts[rank].size(), INT_MAX));
      sent_ += parts[rank];
    }
    out_.Place();
    Handle request = 0;
    all_to_all_(out_.counts.data(), sizeof(int), byte_, in_.counts.data(), sizeof(int), byte_,
                world_, &request);
    Await(request);
    received_.resize(in_.Place());
    all_to_all_v_(sent_.data(), out_.counts.data(), out_.offsets.data(), byte_, received_.data(),
                  in_.counts.data(), in_.offsets.data(), byte_, world_, &request);
    Await(request);
    for (uint32_t rank = 0; rank < size_; ++rank)
      parts[rank].assign(received_, in_.offsets[rank], in_.counts[rank]);
    unfinished_ = false;
  }

  void Leave() override { Call("MPI_Finalize"); }

 private:
  struct Layout {
    explicit Layout(uint32_t ranks) : counts(ranks), offsets(ranks) {}

    // Returns the sum.
    size_t Place() {
      size_t total = 0;
      for (size_t rank = 0; rank < counts.size(); ++rank) {
        offsets[rank] = static_cast<int>(total);
        total += counts[rank];
      }
      if (total >= INT_MAX) throw RankLost("a rank has more than 2 GiB to exchange at once");
      return total;
    }

    std::vector<int> counts;
    std::vector<int> offsets;
  };

  template <typename... Args>
  auto Find(const char* name) const -> int (*)(Args...) {
    return reinterpret_cast<int (*)(Args...)>(dlsym(library_, name));
  }
  // By default, a call that fails ends the job itself.
  template <typename... Args>
  void Call(const char* name, Args... args) const {
    Find<Args...>(name)(args...);
  }
  Handle HandleOf(const char* open_mpi, Handle mpich) const {
    void* address = dlsym(library_, open_mpi);
    return address != nullptr ? reinterpret_cast<Handle>(address) : mpich;
  }

  // MPI's own waits would keep a rank that shares the core from running. When a rank dies, the
  // launcher signals the others, and kills them soon after.
  void Await(Handle& request) {
    constexpr std::chrono::milliseconds kPatience{300};
    std::array<uint64_t, 8> status{};
    auto next_look = std::chrono::steady_clock::now() + kPatience;
    for (int done = 0; test_(&request, &done, status.data()), done == 0;) {
      if (pause && !pause()) throw RankLost("stopped while waiting for the other ranks");
      sched_yield();
      if (pause || std::chrono::steady_clock::now() < next_look) continue;
      next_look += kPatience;
      if (sigset_t pending; sigpending(&pending) == 0 && sigismember(&pending, SIGTERM) == 1) {
        throw RankLost(fmt::format(
            "rank {} was told to stop as it waited for the others: one of them may have died",
            rank_));
      }
    }
  }

  void* library_;
  Handle world_;
  Handle byte_;
  int (*all_to_all_)(const void*, int, Handle, void*, int, Handle, Handle, Handle*) =
      Find<const void*, int, Handle, void*, int, Handle, Handle, Handle*>("MPI_Ialltoall");
  int (*all_to_all_v_)(const void*, const int*, const int*, Handle, void*, const int*, const int*,
                       Handle, Handle, Handle*) =
      Find<const void*, const int*, const int*, Handle, void*, const int*, const int*, Handle,
           Handle, Handle*>("MPI_Ialltoallv");
  int (*test_)(Handle*, int*, void*) = Find<Handle*, int*, void*>("MPI_Test");
  // MPI has these for as long as an exchange is unfinished.
  bool unfinished_ = false;
  Layout out_{0};
  Layout in_{0};
  std::string sent_;
  std::string received_;
};

}  // namespace

std::optional<std::vector<std::string>> TryAllGather(RankGroup& ranks, std::string mine) try {
  return ranks.AllGather(std::move(mine));
} catch (const RankLost&) {
  return std::nullopt;
}

std::optional<uint32_t> LaunchedRanks() {
  const Launcher* launcher = FindLauncher();
  if (launcher == nullptr) return std::nullopt;
  return static_cast<uint32_t>(strtoul(getenv(launcher->size), nullptr, 10));
}

void HideLauncher(std::vector<std::string>& environment) {
  constexpr auto kPrefixes = std::to_array<std::string_view>(
      {"OMPI_COMM_", "OMPI_UNIVERSE_", "OMPI_MCA_ess", "OMPI_MCA_orte", "OMPI_MCA_pmix", "PMIX_",
       "PMI_", "SLURM_"});
  std::erase_if(environment, [&](std::string_view variable) {
    return std::ranges::any_of(
        kPrefixes, [&](std::string_view prefix) { return variable.starts_with(prefix); });
  });
}

ErrorOr<std::unique_ptr<RankGroup>> JoinLaunchedRanks() {
  const uint32_t launched = LaunchedRanks().value_or(1);
  if (launched <= 1) return std::make_unique<RankGroup>();
  const char* chosen = getenv(kLibraryVariable);
  std::string problems;
  for (const char* name :
       chosen != nullptr ? std::array<const char*, 3>{chosen} : FindLauncher()->libraries) {
    if (name == nullptr) break;
    void* library = dlopen(name, RTLD_NOW | RTLD_GLOBAL);
    if (library == nullptr || dlsym(library, "MPI_Ialltoallv") == nullptr) {
      problems += fmt::format("{}; ", dlerror());
      continue;
    }
    std::unique_ptr<RankGroup> group = std::make_unique<MpiRanks>(library);
    if (group->size() == launched) return group;
    return fmt::format(
        "the launcher started {} ranks, but {} knows of {}. Name the launcher's own MPI library in "
        "{}, or give srun --mpi=pmix",
        launched, name, group->size(), kLibraryVariable);
  }
  return fmt::format("cannot load an MPI library: {}name that of Open MPI or MPICH in {}", problems,
                     kLibraryVariable);
}

}  // namespace weft::scenarios
