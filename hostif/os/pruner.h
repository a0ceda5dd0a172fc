// Erases the entries of a table that have gone stale without notice, such as a killed program's.
#pragma once

#include <cstddef>

namespace weft::os {

class Pruner {
 public:
  // Call it before each insertion. It looks only when the table has doubled, so that it costs each
  // entry little.
  void Prune(auto& table, auto is_stale) {
    if (table.size() <= 2 * kept_) return;
    erase_if(table, is_stale);
    kept_ = table.size();
  }

 private:
  size_t kept_ = 0;
};

}  // namespace weft::os
