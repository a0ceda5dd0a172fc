#include "scenarios/parse/parser.h"

#include <fmt/core.h>
#include <google/protobuf/descriptor.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/message.h>

#include <optional>
#include <utility>

#include "scenarios/parse/fields.h"

namespace weft::scenarios {
namespace {

namespace pb = google::protobuf;
using pb::io::Tokenizer;

// Protobuf's tokens, with places counted in characters, as editors count them.
class Tokens : private pb::io::ErrorCollector {
 public:
  explicit Tokens(const Source& source)
      : source_(source),
        stream_(source.text.data(), static_cast<int>(source.text.size())),
        tokenizer_(&stream_, this) {
    tokenizer_.set_comment_style(Tokenizer::SH_COMMENT_STYLE);
    tokenizer_.set_allow_f_after_float(true);
    tokenizer_.Next();
  }

  const std::string& text() { return tokenizer_.current().text; }
  bool Is(Tokenizer::TokenType type) { return tokenizer_.current().type == type; }
  std::string Take() {
    std::string taken = text();
    if (!flaw_) tokenizer_.Next();
    return taken;
  }
  bool Take(std::string_view symbol) {
    if (flaw_ || text() != symbol) return false;
    tokenizer_.Next();
    return true;
  }
  // What is wrong with the current token, which then cannot be passed.
  const std::optional<std::string>& flaw() const { return flaw_; }

  std::string Place() {
    static constexpr int kTabWidth = 8;
    const Tokenizer::Token& token = tokenizer_.current();
    while (offset_ < source_.text.size() &&
           std::pair(line_, byte_column_) < std::pair(token.line, token.column)) {
      const char c = source_.text[offset_++];
      byte_column_ += c == '\t' ? kTabWidth - byte_column_ % kTabWidth : 1;
      if ((c & 0xc0) != 0x80) ++column_;
      if (c == '\n') {
        ++line_;
        byte_column_ = column_ = 0;
      }
    }
    return fmt::format("{}:{}:{}", source_.name, line_ + 1, column_ + 1);
  }

 private:
  void AddError(int /*line*/, int /*column*/, const std::string& message) override {
    if (flaw_) return;
    flaw_ = Lowercase(message.substr(0, message.find_last_not_of('.') + 1));
    if (message.starts_with("Interpreting non ascii")) {
      flaw_ = "only plain ASCII may stand outside quotes; is this a typographic quote or space?";
    } else if (message.starts_with("String literals") ||
               message.starts_with("Unexpected end of string")) {
      flaw_ = "this text has no closing quote on its line";
    }
  }

  const Source& source_;
  std::optional<std::string> flaw_;
  pb::io::ArrayInputStream stream_;
  Tokenizer tokenizer_;
  size_t offset_ = 0;
  int line_ = 0;
  int byte_column_ = 0;
  int column_ = 0;
};

// One grammar serves both forms, since JSON is the text format with quotes round its names. The
// library's own parsers would not do: that of JSON gives no places, and neither knows near names.
class Parser {
 public:
  Parser(const Source& source, Reader& reader) : tokens_(source), reader_(reader) {}

  bool ParseAll(Message& message) {
    reader_.SetPlace({message}, tokens_.Place());
    if (!(tokens_.text() == "{" ? ParseBlock(message) : ParseFields(message, ""))) return false;
    return (tokens_.Is(Tokenizer::TYPE_END) && !tokens_.flaw()) || Expected("the end");
  }

 private:
  bool Fail(std::string_view place, std::string_view what) {
    reader_.RefuseAt(place, what);
    return false;
  }

  bool Expected(std::string_view what) {
    if (tokens_.flaw()) return Fail(tokens_.Place(), *tokens_.flaw());
    const std::string found = tokens_.Is(Tokenizer::TYPE_END) ? "the end" : Quoted(tokens_.text());
    const char* hint = tokens_.text() == "/" ? "; a comment starts with #" : "";
    return Fail(tokens_.Place(), fmt::format("expected {}, but found {}{}", what, found, hint));
  }

  bool ParseBlock(Message& message) {
    const std::string opened = tokens_.Place();
    const std::string_view closer = tokens_.Take() == "<" ? ">" : "}";
    if (!ParseFields(message, closer)) return false;
    if (tokens_.Is(Tokenizer::TYPE_END)) return Fail(opened, "this brace is never closed");
    return tokens_.Take(closer) || Expected(Quoted(closer));
  }

  bool ParseFields(Message& message, std::string_view closer) {
    while (!tokens_.Is(Tokenizer::TYPE_END) && tokens_.text() != closer) {
      if (!ParseField(message)) return false;
      if (!tokens_.Take(",")) tokens_.Take(";");
    }
    return true;
  }

  bool ParseField(Message& message) {
    const std::string place = tokens_.Place();
    const bool quoted = tokens_.Is(Tokenizer::TYPE_STRING);
    if (tokens_.flaw() || !(quoted || tokens_.Is(Tokenizer::TYPE_IDENTIFIER))) {
      return Expected("a field's name");
    }
    const std::string name = quoted ? TakeString() : tokens_.Take();
    // Where an editor finds the JSON Schema.
    if (name == "$schema" && tokens_.Take(":") && tokens_.Is(Tokenizer::TYPE_STRING)) {
      tokens_.Take();
      return true;
    }
    const Field* field = FindField(message, name);
    if (field == nullptr) return Fail(place, NoSuchField(message, name));

    const pb::Reflection& fields = *message.GetReflection();
    if (!field->is_repeated() && fields.HasField(message, field)) {
      return Fail(place, name + " is given twice");
    }
    if (const pb::OneofDescriptor* choice = field->containing_oneof()) {
      if (const Field* other = fields.GetOneofFieldDescriptor(message, choice)) {
        return Fail(place, fmt::format("{} cannot go with {}: choose one", name, other->name()));
      }
    }

    if (!tokens_.Take(":") && field->message_type() == nullptr) {
      return Expected("a colon after " + name);
    }
    if (tokens_.Take("null")) return true;
    if (!tokens_.Take("[")) return ParseValue(message, *field, place);
    if (!field->is_repeated()) return Fail(place, name + " takes one value, not a list");
    while (!tokens_.Take("]")) {
      if (!ParseValue(message, *field, tokens_.Place())) return false;
      if (!tokens_.Take(",") && tokens_.text() != "]") return Expected(R"("," or "]")");
    }
    return true;
  }

  bool ParseValue(Message& message, const Field& field, const std::string& name_place) {
    const pb::Reflection& fields = *message.GetReflection();
    const int index = field.is_repeated() ? fields.FieldSize(message, &field) : 0;
    if (index == kMaxEntries) {
      return Fail(name_place, fmt::format("{} is given more than the limit of {} times",
                                          field.name(), kMaxEntries));
    }

    if (field.message_type() != nullptr) {
      if (tokens_.text() != "{" && tokens_.text() != "<") {
        return Expected("\"{\" after " + field.name());
      }
      Message& inner = field.is_repeated() ? *fields.AddMessage(&message, &field)
                                           : *fields.MutableMessage(&message, &field);
      reader_.SetPlace({message, field.name(), index}, name_place);
      reader_.SetPlace({inner}, name_place);
      return ParseBlock(inner);
    }

    const std::string place = tokens_.Place();
    reader_.SetPlace({message, field.name(), index}, place);
    std::string value = tokens_.Take("-") ? "-" : "";
    const bool quoted = tokens_.Is(Tokenizer::TYPE_STRING);
    if (tokens_.Is(Tokenizer::TYPE_SYMBOL) || tokens_.Is(Tokenizer::TYPE_END) ||
        (quoted && tokens_.flaw())) {
      return Expected("a value for " + field.name());
    }
    if (!quoted && field.cpp_type() == Field::CPPTYPE_STRING) {
      return Fail(place, field.name() + " takes its value in quotes, with any unit inside them");
    }
    if (tokens_.flaw()) return Fail(place, field.name() + " takes " + Expectation(field));
    value += quoted ? TakeString() : tokens_.Take();
    while (quoted && tokens_.Is(Tokenizer::TYPE_STRING) && !tokens_.flaw()) value += TakeString();
    if (quoted && tokens_.text() == ":") return Fail(place, "a comma is missing after this value");

    const std::optional<std::string> wrong = Store(message, field, value);
    return !wrong || Fail(place, *wrong);
  }

  std::string TakeString() {
    std::string text;
    Tokenizer::ParseString(tokens_.Take(), &text);
    return text;
  }

  Tokens tokens_;
  Reader& reader_;
};

// JSON may escape a slash, which the text format's tokens do not allow.
std::string WithPlainSlashes(std::string_view json) {
  std::string plain;
  for (size_t at = 0; at < json.size(); ++at) {
    if (json[at] == '\\' && at + 1 < json.size() && json[++at] != '/') plain += '\\';
    plain += json[at];
  }
  return plain;
}

}  // namespace

bool Parse(const Source& source, Message& message, Reader& reader) {
  const size_t start = source.text.find_first_not_of(" \t\n");
  if (start != std::string::npos && source.text[start] == '{') {
    const Source json{source.name, WithPlainSlashes(source.text)};
    return Parser(json, reader).ParseAll(message);
  }
  return Parser(source, reader).ParseAll(message);
}

}  // namespace weft::scenarios
