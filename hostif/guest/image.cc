#include "hostif/guest/image.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "hostif/os/files.h"
#include "hostif/os/spawn.h"

namespace weft::guest {
namespace {

// Takes a new number whenever prepare.sh would fill it differently.
constexpr char kImageName[] = "guest-1";

bool Exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

// Of the image itself if `part` is empty.
ErrorOr<Done> FetchIfMissing(const std::string& directory, const std::string& part) {
  // prepare.sh brings an older one up to date. If it cannot, the older one still serves.
  const bool revised = part == "source" || part == "headers";
  if (Exists(directory + "/" + part + (revised ? "/revision-2" : ""))) return Done{};
  const auto script = os::FindRuntimeFile("hostif/guest/prepare.sh");
  if (!script.ok()) return script.error();
  RunAndWait({*script, directory, part});
  if (Exists(directory + "/" + part)) return Done{};
  return "the guests' files could not be prepared in " + directory;
}

}  // namespace

// On our terminal, so that Ctrl-C reaches it, and asked rather than forced to end with us: it may
// have a half-filled directory to remove.
bool RunAndWait(std::vector<std::string> arguments) {
  const pid_t child =
      os::Spawn({.arguments = std::move(arguments),
                 .environment = os::CurrentEnvironment(),
                 .output = STDERR_FILENO,
                 .error = STDERR_FILENO},
                {.own_session = false, .before_exec = [] { prctl(PR_SET_PDEATHSIG, SIGTERM); }});
  int status = -1;
  if (child > 0) TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  return status == 0;
}

std::string Image::DirectoryOfOwn(const std::string& kernel) const {
  return directory + "/own/" + std::to_string(std::hash<std::string>()(kernel));
}

ErrorOr<Done> PrepareHeaders(const Image& image) {
  const ErrorOr<Done> status = FetchIfMissing(image.directory, "source");
  return status.ok() ? FetchIfMissing(image.directory, "headers") : status;
}

ErrorOr<Image> PrepareImage(bool with_built_modules, bool with_backports) {
  const auto cache = os::CacheDirectory();
  const auto init = os::FindRuntimeFile("hostif/guest/init.sh");
  const auto agent = os::FindRuntimeFile("hostif/guest/agent/agent");
  const auto own_kernel = os::FindRuntimeFile("hostif/guest/own_kernel.sh");
  for (const auto* path : {&cache, &init, &agent, &own_kernel}) {
    if (!path->ok()) return path->error();
  }
  Image image{.directory = *cache / kImageName,
              .init = *init,
              .agent = *agent,
              .own_kernel_script = *own_kernel};
  ErrorOr<Done> status = FetchIfMissing(image.directory, "");
  if (status.ok() && with_built_modules) status = FetchIfMissing(image.directory, "source");
  if (status.ok() && with_backports) status = FetchIfMissing(image.directory, "backports");
  if (!status.ok()) return status.error();
  return image;
}

ErrorOr<std::filesystem::path> ImageDirectory() {
  const auto cache = os::CacheDirectory();
  if (!cache.ok()) return cache.error();
  return *cache / kImageName;
}

std::optional<std::string> WhyNoImage(const std::string& directory) {
  if (access(directory.c_str(), F_OK) == 0) return std::nullopt;
  constexpr std::pair<const char*, const char*> kNeeds[] = {
      {"apt", "/usr/bin/apt-get"},
      {"debian-archive-keyring", "/usr/share/keyrings/debian-archive-keyring.gpg"},
      {"kmod", "/sbin/depmod"},
      {"make", "/usr/bin/make"},
      {"xz-utils", "/usr/bin/xz"},
      {"zstd", "/usr/bin/zstd"}};
  std::string missing;
  for (const auto& [package, file] : kNeeds) {
    if (access(file, F_OK) != 0) missing += std::string(" ") + package;
  }
  if (missing.empty()) return std::nullopt;
  return "to fetch the guests' files, install these packages of Debian or their like:" + missing +
         ". Or copy " + directory + " from a machine that has it";
}

}  // namespace weft::guest
