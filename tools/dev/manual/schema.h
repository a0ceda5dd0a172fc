// A Protobuf schema with its comments, which the compiled messages lack.
#pragma once

#include <google/protobuf/descriptor.h>

#include <sstream>
#include <stdexcept>
#include <string>

namespace weft::manual {

class Schema {
 public:
  // The message `name` of STEM.proto.
  Schema(const std::string& stem, const std::string& name);

  const google::protobuf::Descriptor& root() const { return *root_; }

 private:
  google::protobuf::DescriptorPool pool_;
  const google::protobuf::Descriptor* root_;
};

template <typename Element>
std::string CommentOn(const Element& element) {
  google::protobuf::SourceLocation place;
  element.GetSourceLocation(&place);
  std::istringstream words(place.leading_comments);
  std::string line;
  for (std::string word; words >> word;) line += (line.empty() ? "" : " ") + word;
  if (line.empty()) throw std::runtime_error(element.full_name() + " has no comment");
  return line;
}

// For editors that check and complete JSON.
std::string JsonSchemaOf(const google::protobuf::Descriptor& root);

}  // namespace weft::manual
