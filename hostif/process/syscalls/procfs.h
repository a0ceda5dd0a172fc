// What /proc tells about a process.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "hostif/os/descriptor.h"
#include "hostif/process/protocol.h"

namespace weft::process {

inline constexpr uint64_t kPageBytes = 4096;

constexpr uint64_t RoundUpToPage(uint64_t bytes) {
  return (bytes + kPageBytes - 1) / kPageBytes * kPageBytes;
}

// "/proc/PROCESS/name". A thread's id will do too.
std::string ProcPath(pid_t process, std::string_view name);
// The number after "field:" in such a file. Nothing if the process is gone.
std::optional<uint64_t> ProcField(pid_t process, std::string_view name, std::string_view field,
                                  int base = 10);

// Empty if it is no link.
std::string ReadLink(const std::string& link);

// Zero if the process is gone.
pid_t ParentOf(pid_t process);
// The letter in a thread's stat, such as R or S. Zero if it is gone.
char StateOf(pid_t thread);
// Of all its threads. Zero if it is gone.
std::chrono::nanoseconds ProcessorTimeOf(pid_t process);
std::string CommandOf(pid_t process);
// Whether it is in the same namespace as this process. `kind` is a name such as "net".
bool SharesNamespace(pid_t process, const std::string& kind);
std::vector<pid_t> DescendantsOf(pid_t process);
std::vector<int> DescriptorsOf(pid_t process);
// The path in /proc of a descriptor that the process has for the file.
std::optional<std::string> FindOpenFile(pid_t process, protocol::FileId file);

// A line of /proc/PID/maps.
struct Area {
  uint64_t start = 0;
  uint64_t end = 0;
  bool readable = false;
  bool writable = false;
  bool shared = false;
  uint64_t offset = 0;
  protocol::FileId file;
  std::string name;
  // Only smaps knows these.
  uint64_t page_size = kPageBytes;
  bool locked = false;
};
// Those that overlap a range. `path`, from `directory`, names a file maps, or the slower smaps.
std::vector<Area> ReadAreas(int directory, const std::string& path, uint64_t start = 0,
                            uint64_t end = UINT64_MAX);

struct Mappings {
  size_t count = 0;
  uint64_t first = 0;
};
// Those of files whose path holds `name`.
Mappings MappingsOf(pid_t process, const std::string& name);

// A new open file for the same pipe or memory file, with an offset, flags and locks of its own.
os::Descriptor Reopen(int descriptor, int flags);

}  // namespace weft::process
