// Writes the parts of docs/ that follow from the code. With --check it only says which are stale.
// With --json-schema it prints the JSON Schema of scenarios.
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <span>
#include <sstream>
#include <stdexcept>

#include "fabric/causes.h"
#include "scenarios/devices/type.h"
#include "scenarios/plan/catalog.h"
#include "scenarios/report/outcome.h"
#include "tools/dev/manual/fields.h"
#include "tools/dev/manual/schema.h"

namespace weft::manual {
namespace {

// The rest of a page, after this line, is generated.
constexpr std::string_view kMark =
    "<!-- The rest is written by `bazel run //tools/dev/manual`. -->\n";

std::string Row(std::string_view owner, std::span<const std::string_view> names) {
  std::string list;
  for (const std::string_view name : names)
    list += fmt::format("{}`{}`", list.empty() ? "" : ", ", name);
  return fmt::format("| {} | {} |\n", owner, list);
}

std::string ScenarioReference() {
  std::vector<std::string_view> figures;
  std::vector<std::string_view> of_traffic(scenarios::kTrafficFigures.size());
  std::ranges::transform(scenarios::kTrafficFigures, of_traffic.begin(),
                         &scenarios::TrafficFigure::name);
  for (const scenarios::FlowFigure& figure : scenarios::kFlowFigures)
    figures.push_back(figure.name);
  std::string text = FieldTables(Schema("scenario", "Scenario").root(), ScenarioDefaults()) +
                     "\n### Values\n\n| of | names |\n|---|---|\n" + Row("a flow", figures) +
                     Row("traffic", of_traffic);
  for (const scenarios::DeviceType* type : scenarios::DeviceTypes()) {
    if (type->sysfs_counters != 0)
      text += Row(fmt::format("{}, as in sysfs", type->noun),
                  type->counters.first(type->sysfs_counters));
    text += Row(type->noun, type->counters.subspan(type->sysfs_counters));
  }
  return text + Row("a switch, a router or `fabric`", fabric::kCounterNames);
}

std::string FindingTable() {
  std::string table = "\n| kind | cause | cure |\n|---|---|---|\n";
  for (const FindingKind& kind : scenarios::AllFindingKinds()) {
    table += fmt::format("| `{}` | {} | {} |\n", kind.name, kind.meaning, kind.cure);
  }
  return table;
}

// False if the page is left stale.
bool Update(const std::string& path, const std::string& generated, bool check_only) {
  std::ostringstream file;
  file << std::ifstream(path).rdbuf();
  const std::string page = file.str();
  const size_t mark = page.find(kMark);
  if (mark == std::string::npos) throw std::runtime_error(path + " has no generated part");
  const std::string fresh = page.substr(0, mark + kMark.size()) + generated;
  if (fresh == page) return true;
  if (!check_only) return !(std::ofstream(path) << fresh << std::flush).fail();
  fmt::print(stderr, "{} is out of date: run `bazel run //tools/dev/manual`\n", path);
  return false;
}

int Main(std::string_view option) try {
  if (option == "--json-schema") {
    fmt::print("{}", JsonSchemaOf(Schema("scenario", "Scenario").root()));
    return EXIT_SUCCESS;
  }
  const bool check_only = option == "--check";
  if (const char* root = getenv("BUILD_WORKSPACE_DIRECTORY")) std::filesystem::current_path(root);
  bool fresh = Update("docs/reference/scenarios.md", ScenarioReference(), check_only);
  fresh &= Update("docs/reference/findings.md", FindingTable(), check_only);
  fresh &= Update("docs/reference/reports.md", FieldTables(Schema("report", "Report").root(), {}),
                  check_only);
  return fresh ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return EXIT_FAILURE;
}

}  // namespace
}  // namespace weft::manual

int main(int count, char** words) { return weft::manual::Main(count > 1 ? words[1] : ""); }
