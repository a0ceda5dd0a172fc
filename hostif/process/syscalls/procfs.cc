#include "hostif/process/syscalls/procfs.h"

#include <fcntl.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <array>
#include <cinttypes>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <memory>

namespace weft::process {
namespace {

namespace fs = std::filesystem;

class Lines {
 public:
  Lines(int directory, const std::string& name) {
    os::Descriptor file(openat(directory, name.c_str(), O_RDONLY | O_CLOEXEC));
    if (file.valid()) file_.reset(fdopen(file.Release(), "r"));
  }
  Lines(const Lines&) = delete;
  Lines& operator=(const Lines&) = delete;
  ~Lines() { free(line_); }

  // Without its line break. Null at the end.
  const char* Next() {
    if (file_ == nullptr || getline(&line_, &room_, file_.get()) <= 0) return nullptr;
    line_[strcspn(line_, "\n")] = '\0';
    return line_;
  }

 private:
  std::unique_ptr<FILE, int (*)(FILE*)> file_{nullptr, &fclose};
  char* line_ = nullptr;
  size_t room_ = 0;
};

std::optional<Area> ParseArea(const char* line) {
  Area area;
  std::array<char, 5> rights{};
  unsigned high = 0;
  unsigned low = 0;
  int name = 0;
  if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n", &area.start,
             &area.end, rights.data(), &area.offset, &high, &low, &area.file.inode, &name) != 7) {
    return std::nullopt;
  }
  area.readable = rights[0] == 'r';
  area.writable = rights[1] == 'w';
  area.shared = rights[3] == 's';
  area.file.device = makedev(high, low);
  area.name = line + name;
  return area;
}

// A process may end at any moment, and its directories with it.
std::vector<fs::path> Entries(const std::string& directory) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator next(directory, error), end; next != end; next.increment(error)) {
    entries.push_back(next->path());
  }
  return entries;
}

}  // namespace

std::string ProcPath(pid_t process, std::string_view name) {
  return ("/proc/" + std::to_string(process) + "/").append(name);
}

std::optional<uint64_t> ProcField(pid_t process, std::string_view name, std::string_view field,
                                  int base) {
  Lines lines(AT_FDCWD, ProcPath(process, name));
  while (const char* line = lines.Next()) {
    if (std::string_view(line).starts_with(field) && line[field.size()] == ':') {
      return strtoull(line + field.size() + 1, nullptr, base);
    }
  }
  return std::nullopt;
}

std::string ReadLink(const std::string& link) {
  std::error_code ignored;
  return fs::read_symlink(link, ignored);
}

pid_t ParentOf(pid_t process) {
  return static_cast<pid_t>(ProcField(process, "status", "PPid").value_or(0));
}

char StateOf(pid_t thread) {
  std::string line;
  std::getline(std::ifstream(ProcPath(thread, "stat")), line);
  const size_t name_end = line.rfind(") ");
  return name_end != std::string::npos ? line[name_end + 2] : '\0';
}

std::chrono::nanoseconds ProcessorTimeOf(pid_t process) {
  clockid_t clock{};
  timespec used{};
  if (clock_getcpuclockid(process, &clock) == 0) clock_gettime(clock, &used);
  return std::chrono::seconds(used.tv_sec) + std::chrono::nanoseconds(used.tv_nsec);
}

std::string CommandOf(pid_t process) {
  Lines lines(AT_FDCWD, ProcPath(process, "comm"));
  const char* line = lines.Next();
  return line != nullptr ? line : "a program";
}

// A kernel without such namespaces has no such files.
bool SharesNamespace(pid_t process, const std::string& kind) {
  std::error_code error;
  return fs::equivalent("/proc/self/ns/" + kind, ProcPath(process, "ns/" + kind), error) || error;
}

std::vector<pid_t> DescendantsOf(pid_t process) {
  std::vector<pid_t> found{process};
  for (size_t i = 0; i < found.size(); ++i) {
    for (const fs::path& thread : Entries(ProcPath(found[i], "task"))) {
      std::ifstream children(thread / "children");
      for (pid_t child = 0; children >> child;) found.push_back(child);
    }
  }
  found.erase(found.begin());
  return found;
}

std::vector<int> DescriptorsOf(pid_t process) {
  std::vector<int> numbers;
  for (const fs::path& path : Entries(ProcPath(process, "fd"))) {
    numbers.push_back(std::stoi(path.filename()));
  }
  return numbers;
}

std::optional<std::string> FindOpenFile(pid_t process, protocol::FileId file) {
  for (const fs::path& path : Entries(ProcPath(process, "fd"))) {
    struct stat status{};
    if (stat(path.c_str(), &status) == 0 && protocol::FileId{status.st_dev, status.st_ino} == file)
      return path;
  }
  return std::nullopt;
}

std::vector<Area> ReadAreas(int directory, const std::string& path, uint64_t start, uint64_t end) {
  std::vector<Area> areas;
  Lines lines(directory, path);
  while (const char* line = lines.Next()) {
    if (std::optional<Area> area = ParseArea(line)) {
      if (area->start >= end) break;
      if (area->end > start) areas.push_back(std::move(*area));
    } else if (!areas.empty()) {
      if (uint64_t kib = 0; sscanf(line, "KernelPageSize: %" SCNu64, &kib) == 1) {
        areas.back().page_size = kib << 10;
      }
      if (std::string_view(line).starts_with("VmFlags:")) {
        areas.back().locked = strstr(line, " lo") != nullptr;
      }
    }
  }
  return areas;
}

Mappings MappingsOf(pid_t process, const std::string& name) {
  Mappings found;
  for (const Area& area : ReadAreas(AT_FDCWD, ProcPath(process, "maps"))) {
    if (area.name.find(name) != std::string::npos && found.count++ == 0) found.first = area.start;
  }
  return found;
}

os::Descriptor Reopen(int descriptor, int flags) {
  const std::string path = "/proc/self/fd/" + std::to_string(descriptor);
  return os::Descriptor(open(path.c_str(), flags | O_CLOEXEC));
}

}  // namespace weft::process
