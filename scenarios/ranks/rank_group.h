// Ranks that are real processes: those of mpirun or srun, or children of this one.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "model/core/ranks.h"
#include "model/core/result.h"

namespace weft::scenarios {

// What Exchange() throws. It says why, as a sentence for the user.
struct RankLost : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// By itself, it is the only rank.
class RankGroup : public Ranks {
 public:
  // All call it, after their last exchange. A rank that ends without it ends the others.
  virtual void Leave() {}

  // If set, MPI calls it as it waits, in place of spinning. False gives the exchange up.
  std::function<bool()> pause;
};

// Nothing once `pause` has given an exchange up.
std::optional<std::vector<std::string>> TryAllGather(RankGroup& ranks, std::string mine);

// How many copies of this command a launcher has started. Nothing if none has.
std::optional<uint32_t> LaunchedRanks();
// The programs under test must not take themselves for ranks of that job.
void HideLauncher(std::vector<std::string>& environment);

// Joins the other copies, if there are any. It loads the launcher's MPI library only then.
ErrorOr<std::unique_ptr<RankGroup>> JoinLaunchedRanks();

inline constexpr uint32_t kMaxForkedRanks = 64;
// Returns in each of `count` processes. It must be the only thread. In all but the first, Leave()
// ends the process.
ErrorOr<std::unique_ptr<RankGroup>> ForkRanks(uint32_t count);

}  // namespace weft::scenarios
