#include "scenarios/sweep/grid.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <map>
#include <set>
#include <utility>

#include "hostif/os/files.h"
#include "scenarios/parse/nearest.h"

namespace weft::scenarios::sweep {
namespace {

struct Axis {
  std::string path;
  std::vector<std::string> values;
};

std::optional<uint64_t> Number(std::string_view word) {
  uint64_t number = 0;
  const bool whole = std::from_chars(word.begin(), word.end(), number) ==
                     std::from_chars_result{word.end(), std::errc()};
  return whole ? std::optional(number) : std::nullopt;
}

// A later setting of a path takes the place of an earlier one.
Expected<std::vector<Axis>, Mistakes> AxesOf(const std::vector<std::string>& settings) {
  std::vector<Axis> axes;
  for (const std::string& setting : settings) {
    const size_t equals = setting.find('=');
    Axis axis{setting.substr(0, equals), SplitValues(std::string_view(setting).substr(equals + 1))};
    const std::set distinct(axis.values.begin(), axis.values.end());
    if (equals == std::string::npos || distinct.contains("") ||
        distinct.size() != axis.values.size()) {
      return Mistakes{fmt::format("--set {}: write PATH=VALUE,VALUE..., with each value once",
                                  Quoted(setting))};
    }
    std::erase_if(axes, [&axis](const Axis& earlier) { return earlier.path == axis.path; });
    axes.push_back(std::move(axis));
  }
  return axes;
}

class GridMaker {
 public:
  GridMaker(Request request, std::vector<Axis> axes, std::vector<uint64_t> seeds)
      : request_(std::move(request)), axes_(std::move(axes)), seeds_(std::move(seeds)) {}

  Expected<Grid, Mistakes> Make(std::vector<SweepPlan::Variant> variants) && {
    if (!variants.empty()) grid_.columns.emplace_back("variant");
    if (variants.empty()) variants.emplace_back();
    double combinations = 1;
    for (const Axis& axis : axes_) {
      combinations *= static_cast<double>(axis.values.size());
      if (axis.values.size() > 1) grid_.columns.push_back(axis.path);
    }
    const double runs =
        combinations * static_cast<double>(variants.size() * std::max<size_t>(seeds_.size(), 1));
    if (runs > Grid::kMaxRuns)
      return Mistakes{
          fmt::format("weft: this sweep has {:.0f} runs; the limit is {}", runs, Grid::kMaxRuns)};
    for (const SweepPlan::Variant& variant : variants) {
      for (size_t combination = 0; combination < static_cast<size_t>(combinations); ++combination) {
        const auto added = Add(variant, combination, static_cast<size_t>(combinations));
        if (!added.ok()) return added.error();
      }
    }
    for (const auto& [path, digest] : file_digests_) grid_.input_files.push_back(path);
    return std::move(grid_);
  }

 private:
  // The last axis changes fastest.
  Expected<Done, Mistakes> Add(const SweepPlan::Variant& variant, size_t combination, size_t span) {
    Point point{.seeds = seeds_};
    if (!variant.name.empty()) point.values.push_back(variant.name);
    request_.settings = variant.settings;
    for (const Axis& axis : axes_) {
      span /= axis.values.size();
      const std::string& value = axis.values[combination / span % axis.values.size()];
      request_.settings.push_back(axis.path + '=' + value);
      if (axis.values.size() > 1) point.values.push_back(value);
    }
    Expected<Export, Mistakes> loaded = LoadAndExport(request_);
    if (!loaded.ok()) return loaded.error();
    point.scenario = std::move(loaded->text);
    if (point.seeds.empty()) point.seeds = {loaded->seed};

    point.digest = Random(request_.guests ? 1 : 0, request_.device + point.scenario).Next();
    loaded->input_files.push_back(os::OwnCode());
    for (const std::string& path : loaded->input_files) {
      const auto [file, fresh] = file_digests_.try_emplace(path);
      // The scenario's own file counts only by what it says.
      if (request_.scenario && path == request_.scenario->name) continue;
      if (std::error_code ignored; fresh && std::filesystem::is_regular_file(path, ignored))
        file->second = std::hash<std::string>()(os::ContentsOf(path));
      point.digest = Mix(point.digest + file->second);
    }
    grid_.points.push_back(std::move(point));
    return Done{};
  }

  Request request_;
  std::vector<Axis> axes_;
  std::vector<uint64_t> seeds_;
  std::map<std::string, uint64_t> file_digests_;
  Grid grid_;
};

}  // namespace

std::string Point::name() const {
  return values.empty() ? "the scenario" : fmt::to_string(fmt::join(values, ", "));
}

std::vector<std::string> SplitValues(std::string_view text) {
  std::vector<std::string> values(1);
  int depth = 0;
  bool quoted = false;
  for (const char c : text) {
    if (c == '"') quoted = !quoted;
    if (!quoted) depth += c == '[' || c == '{' ? 1 : c == ']' || c == '}' ? -1 : 0;
    if (c == ',' && depth == 0 && !quoted) {
      values.emplace_back();
    } else {
      values.back() += c;
    }
  }
  for (std::string& value : values) absl::StripAsciiWhitespace(&value);
  return values;
}

ErrorOr<std::vector<uint64_t>> ParseSeeds(std::string_view text) {
  std::vector<std::string> ranges = SplitValues(text);
  if (ranges.size() == 1 && Number(ranges[0])) ranges[0].insert(0, "1-");
  if (ranges.size() > 1 && ranges.back().empty()) ranges.pop_back();
  std::set<uint64_t> seeds;
  for (const std::string_view range : ranges) {
    const size_t dash = range.find('-');
    const std::optional<uint64_t> first = Number(range.substr(0, dash));
    const std::optional<uint64_t> last = Number(range.substr(dash + 1));
    if (!first || !last || *last < *first)
      return fmt::format("seeds are a count, such as 5, or a list, such as 3-6,9, not {}",
                         Quoted(text));
    if (*last - *first >= Grid::kMaxRuns - seeds.size())
      return fmt::format("a sweep has at most {} seeds", Grid::kMaxRuns);
    for (uint64_t i = 0; i <= *last - *first; ++i) seeds.insert(*first + i);
  }
  return std::vector(seeds.begin(), seeds.end());
}

Expected<Grid, Mistakes> MakeGrid(Request request, const std::string& seeds) {
  const std::vector<std::string> given = std::exchange(request.settings, {});
  Expected<SweepPlan, Mistakes> plan = LoadSweep(request);
  if (!plan.ok()) return plan.error();
  plan->grid.insert(plan->grid.end(), given.begin(), given.end());
  auto axes = AxesOf(plan->grid);
  if (!axes.ok()) return axes.error();
  const std::string& wanted = !seeds.empty() || request.seed ? seeds : plan->seeds;
  auto list = wanted.empty() ? std::vector<uint64_t>() : ParseSeeds(wanted);
  if (!list.ok()) return Mistakes{"weft: " + list.error()};
  return GridMaker(std::move(request), std::move(*axes), std::move(*list)).Make(plan->variants);
}

}  // namespace weft::scenarios::sweep
