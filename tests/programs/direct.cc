// usage: direct PART
#include "tests/programs/direct.h"

#include <map>
#include <string_view>

int main(int count, char** words) {
  using namespace weft::test;  // NOLINT(google-build-using-namespace)
  const std::map<std::string_view, void (*)()> parts{
      {"devx", RawCommands},          {"devx-waits", RawQpWaits},
      {"dc", DynamicConnections},     {"paging", Paging},
      {"one-fault", OnePageFault},    {"memory", MemoryOfDevices},
      {"ethernet", EthernetOffloads}, {"signatures", Signatures},
      {"bypass", KernelBypass}};
  if (count != 2 || !parts.contains(words[1])) return 2;
  parts.at(words[1])();
}
