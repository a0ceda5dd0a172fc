#include "tools/cli/doctor.h"

#include <fmt/core.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/utsname.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "hostif/guest/image.h"
#include "hostif/guest/qemu.h"
#include "hostif/os/files.h"
#include "hostif/process/requirements.h"
#include "hostif/process/supervisor/filter.h"
#include "scenarios/parse/escape.h"
#include "scenarios/plan/catalog.h"
#include "scenarios/report/columns.h"
#include "scenarios/report/files.h"
#include "scenarios/report/outcome.h"
#include "scenarios/run/console.h"

namespace weft::cli {
namespace {

using Lack = std::optional<std::string>;

struct Check {
  std::string subject;
  // Otherwise only some runs suffer from its lack.
  bool vital;
  std::string found;
  Lack lack = {};
};

Check Kernel() {
  utsname system{};
  uname(&system);
  return {"kernel", true, fmt::format("Linux {}, with seccomp listeners", system.release),
          process::supervisor::WhyNoFilter()};
}

Check TemporaryFiles() {
  const auto scratch = os::ScratchDirectory::Create();
  if (!scratch.ok()) return {"temporary files", true, "", scratch.error()};
  return {"temporary files", true,
          "in " + std::filesystem::path(scratch->path()).parent_path().string()};
}

Check Limit(const char* subject, int resource, char flag, rlim_t enough) {
  rlimit limit{};
  getrlimit(resource, &limit);
  // Weft raises its own limit of open files as far as it may.
  const rlim_t most = resource == RLIMIT_NOFILE ? limit.rlim_max : limit.rlim_cur;
  Check check{subject, false, most == RLIM_INFINITY ? "unlimited" : fmt::format("{}", most)};
  if (most < enough) {
    check.lack = fmt::format("the limit of {} is too low for larger runs. Raise `ulimit -{}` to {}",
                             most, flag, enough);
  }
  return check;
}

Check Provider(std::string_view name, std::string_view device, bool vital) {
  Check check{fmt::format("provider {}", name), vital, fmt::format("for {}", device)};
  if (const Lack file = process::MissingProviderFile(name)) {
    check.lack = fmt::format("libibverbs will not list {}, since {} is missing. {}", device, *file,
                             scenarios::kNoProvider.cure);
  }
  return check;
}

Check Cores() {
  cpu_set_t allowed;
  const int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 0;
  Check check{"cores", false, std::to_string(cores)};
  if (cores == 1) {
    check.lack =
        "programs that poll will be slow on one core. Give the job two, or use --clock virtual";
  }
  return check;
}

Check Guests() {
  const auto directory = guest::ImageDirectory();
  return {"guests", false, "have their files, or can fetch them",
          directory.ok() ? guest::WhyNoImage(*directory) : directory.error()};
}

Check Kvm() {
  const auto directory = guest::ImageDirectory();
  Lack lack = guest::WhyNoKvm(directory.ok() ? directory->string() : "");
  if (lack) lack = "guests are emulated, and slower: " + *lack;
  return {"KVM", false, "is there for guests", lack};
}

}  // namespace

int Doctor() {
  const std::vector<Check> checks = {
      Kernel(),
      {"programs' memory", true, "can be reached", process::WhyNoMemoryAccess()},
      {"ptrace", false, "is allowed", process::WhyNoTracing()},
      TemporaryFiles(),
      Limit("open files", RLIMIT_NOFILE, 'n', 4096),
      Limit("processes", RLIMIT_NPROC, 'u', 512),
      Provider("mlx5", "the RoCE NIC", true),
      Provider("efa", "the EFA", false),
      Provider("rxe", "the NTB", false),
      Cores(),
      Guests(),
      Kvm()};
  std::vector<scenarios::Row> rows;
  bool usable = true;
  for (const Check& check : checks) {
    const char* lacking = check.vital ? "MISSING" : "limited";
    rows.push_back({check.lack ? lacking : "ok", check.subject,
                    scenarios::Printable(check.lack.value_or(check.found))});
    usable &= !check.lack || !check.vital;
  }
  const auto printed = scenarios::PrintResult(scenarios::InColumns(rows, rows[0].size()));
  if (!printed.ok()) return scenarios::Fail(scenarios::kStatusWeftFailed, printed.error());
  return usable ? 0 : scenarios::kStatusUnexpected;
}

}  // namespace weft::cli
