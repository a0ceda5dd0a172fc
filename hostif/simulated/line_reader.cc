#include "hostif/simulated/line_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <utility>

namespace weft::simulated {
namespace {

constexpr std::string_view kSpace = " \t\r";
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
constexpr size_t kLongestLine = 1 << 20;

std::string_view Trim(std::string_view text, std::string_view space = kSpace) {
  text.remove_prefix(std::min(text.find_first_not_of(space), text.size()));
  return text.substr(0, text.find_last_not_of(space) + 1);
}

// Takes all before the first of `separators` from `text`, and drops the separator.
std::string_view TakeUntil(std::string_view& text, std::string_view separators) {
  const std::string_view taken = text.substr(0, text.find_first_of(separators));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken;
}

// The place of the quote that closes the one with which `text` begins.
size_t ClosingQuote(std::string_view text) {
  size_t at = text.find('"', 1);
  while (at != std::string_view::npos && text.substr(at).starts_with("\"\"")) {
    at = text.find('"', at + 2);
  }
  return at;
}

}  // namespace

std::string Quote(std::string_view word) {
  constexpr size_t kLongest = 40;
  std::string shown(word.substr(0, kLongest));
  std::ranges::replace_if(shown, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
  return fmt::format("\"{}{}\"", shown, word.size() > kLongest ? "..." : "");
}

LineReader::LineReader(std::string_view text)
    : text_(text.starts_with(kByteOrderMark) ? text.substr(kByteOrderMark.size()) : text),
      rest_(text_),
      line_(text_.substr(0, 0)) {
  if (text.size() > kLongestTrafficText.count()) {
    Refuse(line_, fmt::format("the file is longer than {}", ToString(kLongestTrafficText)));
  }
}

bool LineReader::NextLine() {
  while (!problem_ && !rest_.empty()) {
    untrimmed_line_ = TakeUntil(rest_, "\n");
    const std::string_view line = Trim(untrimmed_line_);
    if (untrimmed_line_.size() > kLongestLine) {
      Refuse(line, fmt::format("the line is longer than {}", ToString(Bytes(kLongestLine))));
    } else if (!line.empty() && line.front() != '#') {
      line_ = line;
      return true;
    }
  }
  return false;
}

std::vector<std::string_view> SplitWords(std::string_view text) {
  std::vector<std::string_view> words;
  for (std::string_view rest = Trim(text); !rest.empty(); rest = Trim(rest)) {
    words.push_back(TakeUntil(rest, kSpace));
  }
  return words;
}

std::vector<std::string_view> LineReader::Cells(char separator) {
  std::vector<std::string_view> cells;
  std::string_view rest = untrimmed_line_;
  for (bool more = true; more;) {
    rest = Trim(rest, separator == '\t' ? " \r" : kSpace);
    const size_t close = rest.starts_with('"') ? ClosingQuote(rest) : 0;
    if (close == std::string_view::npos) {
      Refuse(rest, "this quote is not closed on its line");
      break;
    }
    const size_t end = rest.find(separator, close);
    const std::string_view cell = Trim(rest.substr(0, end));
    if (close != 0 && cell.size() != close + 1) Refuse(cell, "text follows the closing quote");
    cells.push_back(close == 0 ? cell : cell.substr(1, close - 1));
    more = end != std::string_view::npos;
    if (more) rest.remove_prefix(end + 1);
  }
  return cells;
}

double LineReader::Real(std::string_view word, std::string_view what, double most) {
  double value = 0;
  const char* end = word.data() + word.size();
  const auto [stop, error] = std::from_chars(word.data(), end, value);
  if (error != std::errc() || stop != end || !(value >= 0 && value <= most)) {
    Refuse(word,
           fmt::format("{} must be a number from 0 to {:.0f}, not {}", what, most, Quote(word)));
  }
  return problem_ ? 0 : value;
}

uint64_t LineReader::Whole(std::string_view word, std::string_view what, uint64_t most) {
  const double value = Real(word, what, static_cast<double>(most));
  if (value != std::floor(value)) {
    Refuse(word, fmt::format("{} must be a whole number, not {}", what, Quote(word)));
  } else if (value > 0 && value < 1000 && word.ends_with(".000")) {
    Refuse(word, fmt::format("{0} is {1}, which may mean {2} or {2}000: write it without a point",
                             what, Quote(word), value));
  }
  return problem_ ? 0 : static_cast<uint64_t>(value);
}

void LineReader::Refuse(std::string_view word, std::string text) {
  if (problem_) return;
  const std::string_view before = text_.substr(0, word.data() - text_.data());
  problem_ = {.line = static_cast<uint32_t>(std::ranges::count(before, '\n') + 1),
              .column = static_cast<uint32_t>(before.size() - before.rfind('\n')),
              .text = std::move(text)};
}

}  // namespace weft::simulated
