#include "scenarios/sweep/sweep.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <fmt/ranges.h>
#include <sched.h>
#include <sys/wait.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <map>
#include <set>

#include "hostif/os/files.h"
#include "hostif/os/spawn.h"
#include "scenarios/control/signals.h"
#include "scenarios/ranks/rank_group.h"
#include "scenarios/report/files.h"
#include "scenarios/run/console.h"
#include "scenarios/sweep/results.h"

namespace weft::scenarios::sweep {
namespace {

namespace fs = std::filesystem;

constexpr char kCsvFile[] = "sweep.csv";
constexpr char kPageFile[] = "sweep.html";

struct Job {
  size_t point;
  uint64_t seed;
  std::string path;  // Within the sweep's directory. The same run always gets the same.
};

uint32_t Cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

class Runner {
 public:
  explicit Runner(const Sweep& sweep) : sweep_(sweep), ranks_(*sweep.ranks) {
    ranks_.pause = [this] { return Pause(); };
    const uint64_t options = Random(0, fmt::to_string(fmt::join(sweep.options, " "))).Next();
    for (size_t i = 0; i < sweep.grid.points.size(); ++i) {
      const Point& point = sweep.grid.points[i];
      for (const uint64_t seed : point.seeds)
        jobs_.push_back({i, seed, fmt::format("runs/{:016x}-{}", point.digest ^ options, seed)});
    }
  }

  int Run() {
    for (const auto& [name, start] :
         {std::pair(kCsvFile, kCsvStart),
          std::pair(kPageFile, std::string_view("<title>Weft</title>"))}) {
      std::error_code ignored;
      if (fs::exists(PathOf(name), ignored) &&
          StartOfFile(PathOf(name)).value_or("").find(start) == std::string::npos) {
        return Fail(kStatusWrongCall,
                    fmt::format("{} is not a file of a sweep: move it, or give another --out",
                                PathOf(name)));
      }
    }
    const ErrorOr<Done> ran = RunOwnShare();
    if (!ran.ok()) Fail(kStatusWeftFailed, ran.error());
    if (signals_.first() == 0 && TryAllGather(ranks_, "")) ranks_.Leave();
    if (signals_.first() != 0) {
      return Fail(os::StatusOfSignal(signals_.first()),
                  fmt::format("stopped by SIG{}; the same command goes on from here",
                              sigabbrev_np(signals_.first())));
    }
    if (!ran.ok()) return kStatusWeftFailed;
    return ranks_.rank() == 0 ? Conclude() : 0;
  }

 private:
  std::string PathOf(const std::string& name) const { return sweep_.out + '/' + name; }
  std::optional<RunResult> ResultOf(const Job& job) const {
    return ReadResult(PathOf(job.path + "/report.json"));
  }
  std::string NameOf(const Job& job) const {
    return fmt::format("{}, seed {}", sweep_.grid.points[job.point].name(), job.seed);
  }

  // False once a signal has come.
  bool Pause() {
    if (os::IsReady(signals_.descriptor(), POLLIN, /*milliseconds=*/10)) signals_.Take();
    return signals_.first() == 0;
  }

  ErrorOr<pid_t> Start(const Job& job) const {
    const std::string directory = fs::absolute(PathOf(job.path));
    const std::string scenario = directory + "/scenario.txtpb";
    if (std::error_code error; !fs::create_directories(directory, error) && error)
      return fmt::format("cannot make {}: {}", directory, error.message());
    if (const auto written = WriteFile(scenario, sweep_.grid.points[job.point].scenario);
        !written.ok())
      return written.error();
    const os::Descriptor log(
        open((directory + "/log").c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
    os::Command command{.arguments = {sweep_.program, "run", scenario, "--seed",
                                      std::to_string(job.seed), "--out", directory},
                        .environment = os::CurrentEnvironment(),
                        .output = log.get(),
                        .error = log.get()};
    command.arguments.insert(command.arguments.end(), sweep_.options.begin(), sweep_.options.end());
    HideLauncher(command.environment);
    if (const pid_t pid = log.valid() ? os::Spawn(command) : -1; pid > 0) return pid;
    return fmt::format("cannot start a run in {}: {}", directory, strerror(errno));
  }

  // Two points may come to the same scenario, which then runs once.
  std::vector<const Job*> OwnShare() const {
    std::vector<const Job*> due;
    std::set<std::string_view> seen;
    size_t kept = 0;
    for (const Job& job : jobs_) {
      if (!seen.insert(job.path).second || seen.size() % ranks_.size() != ranks_.rank()) continue;
      if (ResultOf(job)) {
        ++kept;
      } else {
        due.push_back(&job);
      }
    }
    if (kept != 0)
      Fail(0, fmt::format("{} of {} runs are in {} already", kept, kept + due.size(), sweep_.out));
    return due;
  }

  ErrorOr<Done> RunOwnShare() {
    const std::vector<const Job*> due = OwnShare();
    const uint32_t at_once = sweep_.jobs.value_or(ranks_.size() > 1 ? 1 : Cores());
    std::map<pid_t, const Job*> running;
    ErrorOr<Done> health = Done{};
    size_t started = 0;
    size_t ended = 0;
    for (bool stopping = false;;) {
      while (started < due.size() && running.size() < at_once && !stopping && health.ok()) {
        const ErrorOr<pid_t> pid = Start(*due[started]);
        if (pid.ok()) running[*pid] = due[started++];
        if (!pid.ok()) health = pid.error();
      }
      if (running.empty()) return health;
      if (!Pause() && !std::exchange(stopping, true)) {
        for (const auto& [pid, job] : running) kill(pid, SIGTERM);
      }
      std::erase_if(running, [&](const std::pair<const pid_t, const Job*>& run) {
        int status = 0;
        if (waitpid(run.first, &status, WNOHANG) == 0) return false;
        if (stopping) return true;
        const std::string trouble =
            status == 0 ? ""
                        : fmt::format(": status {}, see {}/log", os::ShellStatus(status),
                                      PathOf(run.second->path));
        Fail(0, fmt::format("{} of {}: {}{}", ++ended, due.size(), NameOf(*run.second), trouble));
        return true;
      });
    }
  }

  int Conclude() const {
    Results results(sweep_.grid.points.size());
    size_t failed = 0;
    size_t missing = 0;
    for (const Job& job : jobs_) {
      std::optional<RunResult> result = ResultOf(job);
      missing += result ? 0 : 1;
      if (!result) continue;
      result->path = job.path;
      failed += result->status != 0 ? 1 : 0;
      results[job.point].push_back(*std::move(result));
    }
    ErrorOr<Done> written = WriteFile(PathOf(kCsvFile), AsCsv(sweep_.grid, results));
    if (written.ok())
      written = WriteFile(PathOf(kPageFile), AsHtml(sweep_.name, sweep_.grid, results));
    if (written.ok()) written = PrintResult(AsTable(sweep_.grid, results));
    if (!written.ok()) return Fail(kStatusWeftFailed, written.error());
    Fail(0, fmt::format("wrote {} and {}", PathOf(kCsvFile), PathOf(kPageFile)));
    if (missing != 0) {
      return Fail(kStatusWeftFailed,
                  fmt::format("{} of {} runs did not finish; the same command tries them again",
                              missing, jobs_.size()));
    }
    return failed == 0
               ? 0
               : Fail(kStatusUnexpected, fmt::format("{} of {} runs failed", failed, jobs_.size()));
  }

  const Sweep& sweep_;
  RankGroup& ranks_;
  control::Signals signals_;
  std::vector<Job> jobs_;
};

}  // namespace

int Run(const Sweep& sweep) { return Runner(sweep).Run(); }

}  // namespace weft::scenarios::sweep
