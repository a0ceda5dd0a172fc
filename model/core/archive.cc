#include "model/core/archive.h"

#include <set>

namespace weft {

std::string_view Unpacker::Intern(std::string_view name) {
  static auto& names = *new std::set<std::string, std::less<>>;
  const auto known = names.find(name);
  return known != names.end() ? *known : *names.emplace(name).first;
}

}  // namespace weft
