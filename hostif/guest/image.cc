#include "hostif/guest/image.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>

#include "hostif/os/files.h"
#include "hostif/os/spawn.h"

namespace weft::guest {
namespace {

// Takes a new number whenever prepare.sh cannot bring an earlier one up to date.
constexpr char kImageName[] = "guest-1";

const char* NameOf(Kernel kernel) {
  return std::array{"stable", "backports", "debug"}.at(static_cast<size_t>(kernel));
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

std::string Image::DirectoryOf(Kernel kernel) const {
  return kernel == Kernel::kStable ? directory : directory + "/" + NameOf(kernel);
}

std::string Image::Script(std::string_view name) const {
  return std::filesystem::path(init).replace_filename(name);
}

ErrorOr<Done> PrepareKernel(const Image& image, Kernel kernel, const std::string& part) {
  if (RunAndWait({image.Script("prepare.sh"), image.directory, NameOf(kernel), part}))
    return Done{};
  // If a part cannot be brought up to date, the older one still serves.
  if (!part.empty() && access((image.DirectoryOf(kernel) + "/" + part).c_str(), F_OK) == 0)
    return Done{};
  return "the guests' files could not be prepared in " + image.directory;
}

ErrorOr<Image> PrepareImage() {
  const auto directory = ImageDirectory();
  const auto init = os::FindRuntimeFile("hostif/guest/init.sh");
  const auto agent = os::FindRuntimeFile("hostif/guest/agent/agent");
  for (const auto* path : {&directory, &init, &agent}) {
    if (!path->ok()) return path->error();
  }
  if (const auto lack = WhyNoImage(*directory)) return *lack;
  Image image{.directory = *directory, .init = *init, .agent = *agent};
  if (const auto status = PrepareKernel(image, Kernel::kStable); !status.ok())
    return status.error();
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
