#include "hostif/process/sysfs/machine.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <fstream>
#include <sstream>
#include <unordered_set>
#include <vector>

namespace weft::process::sysfs {
namespace {

std::vector<uint32_t> CpusIn(const std::string& list) {
  std::vector<uint32_t> cpus;
  std::istringstream text(list);
  char separator = ',';
  for (uint32_t cpu = 0; text >> cpu; text >> separator) {
    while (separator == '-' && cpus.back() + 1 < cpu) cpus.push_back(cpus.back() + 1);
    cpus.push_back(cpu);
  }
  return cpus;
}

// There is a bit for each possible processor, and a comma after every 32.
Processors WithMask(const std::string& list, uint32_t highest) {
  const std::vector<uint32_t> cpus = CpusIn(list);
  if (!cpus.empty()) highest = std::max(highest, cpus.back());
  std::vector<uint32_t> words(highest / 32 + 1);
  for (const uint32_t cpu : cpus) words[cpu / 32] |= 1U << cpu % 32;
  std::string mask = fmt::format("{:0{}x}", words.back(), highest % 32 / 4 + 1);
  for (size_t i = words.size() - 1; i-- > 0;) mask += fmt::format(",{:08x}", words[i]);
  return {list, mask};
}

std::string Lowered(std::string name) {
  for (char& letter : name) letter = static_cast<char>(tolower(static_cast<unsigned char>(letter)));
  return name;
}

// Empty if the line has no other name.
std::string WithoutNames(const std::string& line, const std::unordered_set<std::string>& names) {
  std::istringstream words(line.substr(0, line.find('#')));
  std::string address;
  std::string others;
  bool changed = false;
  words >> address;
  for (std::string name; words >> name;) {
    if (names.contains(Lowered(name))) {
      changed = true;
    } else {
      others += " " + name;
    }
  }
  if (!changed) return line + "\n";
  return others.empty() ? "" : address + others + "\n";
}

}  // namespace

std::string MachineFile(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

Processors MachineProcessors() {
  const std::string online = MachineFile("/sys/devices/system/cpu/online");
  const std::vector<uint32_t> possible = CpusIn(MachineFile("/sys/devices/system/cpu/possible"));
  return WithMask(online.substr(0, online.find('\n')), possible.empty() ? 0 : possible.back());
}

Processors ProcessorRange(uint32_t first, uint32_t last, uint32_t possible) {
  return WithMask(first == last ? std::to_string(first) : fmt::format("{}-{}", first, last),
                  possible - 1);
}

std::string NewUuid(Random& random) {
  const uint64_t high = random.Next();
  const uint64_t low = random.Next();
  return fmt::format("{:08x}-{:04x}-{:04x}-{:04x}-{:012x}", high >> 32, high >> 16 & 0xffff,
                     high & 0xffff, low >> 48, low & 0xffff'ffff'ffff);
}

// To come first is not enough: resolvers join all lines that have a name, and many prefer IPv6.
std::string HostsFile(std::span<const os::KnownHost> hosts, const std::string& machines) {
  std::string text;
  std::unordered_set<std::string> names;
  for (const os::KnownHost& host : hosts) {
    text += fmt::format("{} {}\n", ToString(host.address), host.name);
    names.insert(Lowered(host.name));
  }
  std::istringstream lines(machines);
  for (std::string line; std::getline(lines, line);) text += WithoutNames(line, names);
  return text;
}

}  // namespace weft::process::sysfs
