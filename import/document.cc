#include "import/document.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <fstream>
#include <pugixml.hpp>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "rpc/wire/names.h"

namespace waybill::dotnetmq {
namespace {

constexpr size_t kMaxFileBytes = size_t{1} << 20;

struct Shape {
  std::string_view parent;
  std::string_view name;
  std::array<std::string_view, 5> attributes{};
};

constexpr Shape kShapes[] = {
    {"", "MDSConfiguration"},
    {"MDSConfiguration", "Settings"},
    {"Settings", "Setting", {"Key", "Value"}},
    {"MDSConfiguration", "Servers"},
    {"Servers", "Server", {"Name", "IpAddress", "Port", "Adjacents"}},
    {"MDSConfiguration", "Applications"},
    {"Applications", "Application", {"Name"}},
    {"Application", "Communication", {"Type", "Url"}},
    {"MDSConfiguration", "Routes"},
    {"Routes", "Route", {"Name", "DistributionType"}},
    {"Route", "Filters"},
    {"Filters",
     "Filter",
     {"SourceServer", "SourceApplication", "DestinationServer", "DestinationApplication", "TransmitRule"}},
    {"Route", "Destinations"},
    {"Destinations", "Destination", {"Server", "Application", "RouteFactor"}},
};

bool Spells(const char* written, std::string_view name) {
  return absl::EqualsIgnoreCase(written, wire::Absl(name));
}

const Shape* ShapeOf(const pugi::xml_node& node, std::string_view parent) {
  const Shape* shape = std::ranges::find_if(
      kShapes, [&](const Shape& known) { return known.parent == parent && Spells(node.name(), known.name); });
  return shape == std::end(kShapes) ? nullptr : shape;
}

absl::StatusOr<std::string> ReadFile(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string bytes(kMaxFileBytes + 1, '\0');
  if (file.is_open()) bytes.resize(file.read(bytes.data(), std::ssize(bytes)).gcount());
  if (!file.is_open() || file.bad()) return absl::ErrnoToStatus(errno, path + ": cannot read it");
  if (bytes.size() > kMaxFileBytes)
    return absl::InvalidArgumentError(path + ": it is over the limit of 1 MiB");
  return bytes;
}

class Reader {
 public:
  Reader(const std::string& path, std::vector<std::string>& warnings) : path_(path), warnings_(warnings) {}

  absl::StatusOr<Element> Read(const std::string& bytes) {
    pugi::xml_document document;
    const pugi::xml_parse_result parsed = document.load_buffer(bytes.data(), bytes.size());
    // Offsets count in the text as UTF-8, so they tell no line in another encoding.
    if (parsed.encoding == pugi::encoding_utf8) FindLines(bytes);
    if (!parsed)
      return absl::InvalidArgumentError(
          absl::StrCat(PlaceOf(parsed.offset), ": not XML: ", parsed.description()));
    const pugi::xml_node root = document.document_element();
    const Shape* shape = ShapeOf(root, "");
    if (shape == nullptr || root.next_sibling())
      return absl::InvalidArgumentError(path_ + ": DotNetMQ's settings are one <MDSConfiguration> element");
    return ReadElement(root, *shape);
  }

 private:
  void FindLines(const std::string& bytes) {
    line_starts_.push_back(0);
    for (ptrdiff_t at = 0; at < std::ssize(bytes); ++at) {
      if (bytes[at] == '\n' || (bytes[at] == '\r' && bytes[at + 1] != '\n')) line_starts_.push_back(at + 1);
    }
  }

  std::string PlaceOf(ptrdiff_t offset) const {
    if (line_starts_.empty()) return path_;
    return absl::StrCat(path_, ":", std::ranges::upper_bound(line_starts_, offset) - line_starts_.begin());
  }

  // It goes no deeper than the shapes do.
  absl::StatusOr<Element> ReadElement(const pugi::xml_node& node, const Shape& shape) {
    Element element{.name = shape.name, .place = PlaceOf(node.offset_debug())};
    if (absl::Status read = ReadAttributes(node, shape, element); !read.ok()) return read;
    for (const pugi::xml_node& child : node.children()) {
      const Shape* child_shape = ShapeOf(child, shape.name);
      if (child_shape == nullptr) {
        const bool is_text = child.type() != pugi::node_element;
        warnings_.push_back(
            absl::StrCat(PlaceOf(child.offset_debug()), ": left out ",
                         is_text ? "text" : "the unknown element " + wire::Quoted(child.name()), " in <",
                         wire::Absl(shape.name), ">"));
        continue;
      }
      absl::StatusOr<Element> read = ReadElement(child, *child_shape);
      if (!read.ok()) return read;
      element.children.push_back(*std::move(read));
    }
    return element;
  }

  absl::Status ReadAttributes(const pugi::xml_node& node, const Shape& shape, Element& element) {
    for (const pugi::xml_attribute& attribute : node.attributes()) {
      const char* name = attribute.name();
      if (absl::StartsWith(name, "xmlns")) continue;
      const auto known =
          std::ranges::find_if(shape.attributes, [&](auto spelling) { return Spells(name, spelling); });
      if (known == shape.attributes.end()) {
        warnings_.push_back(element.Remark(absl::StrCat(
            "left out the unknown attribute ", wire::Quoted(name),
            wire::DidYouMean(name, {shape.attributes.begin(), std::ranges::find(shape.attributes, "")}))));
      } else if (!element.attributes.emplace(*known, absl::StripAsciiWhitespace(attribute.value())).second) {
        return element.Error(absl::StrCat("the attribute ", name, " is there twice"));
      }
    }
    return absl::OkStatus();
  }

  const std::string& path_;
  std::vector<std::string>& warnings_;
  std::vector<ptrdiff_t> line_starts_;
};

}  // namespace

std::string Element::Attribute(std::string_view attribute) const {
  const auto found = attributes.find(attribute);
  return found == attributes.end() ? "" : found->second;
}

std::vector<const Element*> Element::In(std::string_view group) const {
  std::vector<const Element*> members;
  for (const Element& child : children) {
    if (child.name != group) continue;
    for (const Element& member : child.children) members.push_back(&member);
  }
  return members;
}

absl::StatusOr<Element> ReadDocument(const std::string& path, std::vector<std::string>& warnings) {
  const absl::StatusOr<std::string> bytes = ReadFile(path);
  if (!bytes.ok()) return bytes.status();
  return Reader(path, warnings).Read(*bytes);
}

}  // namespace waybill::dotnetmq
