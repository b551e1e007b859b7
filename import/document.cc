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
constexpr int kMaxDepth = 32;

// An element that DotNetMQ knows, and its attributes.
struct ElementRule {
  std::string_view parent;
  std::string_view name;
  std::array<std::string_view, 5> attributes{};
};

constexpr ElementRule kSchema[] = {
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

bool NameMatches(const char* written, std::string_view name) {
  return absl::EqualsIgnoreCase(written, wire::Absl(name));
}

const ElementRule* RuleOf(const pugi::xml_node& node, std::string_view parent) {
  const ElementRule* element_rule = std::ranges::find_if(kSchema, [&](const ElementRule& known) {
    return known.parent == parent && NameMatches(node.name(), known.name);
  });
  return element_rule == std::end(kSchema) ? nullptr : element_rule;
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

// Stops at the first element that is nested too deep. pugixml parses and walks without recursion.
struct DepthCheck final : pugi::xml_tree_walker {
  bool for_each(pugi::xml_node& node) override {
    if (node.type() == pugi::node_element && depth() >= kMaxDepth) too_deep = node;
    return too_deep.empty();
  }

  pugi::xml_node too_deep;
};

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
          absl::StrCat(LocationOf(parsed.offset), ": not XML: ", parsed.description()));
    if (DepthCheck check; !document.traverse(check)) {
      return absl::InvalidArgumentError(absl::StrCat(LocationOf(check.too_deep.offset_debug()),
                                                     ": elements are nested more than ", kMaxDepth, " deep"));
    }
    const pugi::xml_node root = document.document_element();
    const ElementRule* element_rule = RuleOf(root, "");
    if (element_rule == nullptr || root.next_sibling())
      return absl::InvalidArgumentError(path_ + ": DotNetMQ's settings are one <MDSConfiguration> element");
    return ReadElement(root, *element_rule);
  }

 private:
  void FindLines(const std::string& bytes) {
    line_starts_.push_back(0);
    for (ptrdiff_t at = 0; at < std::ssize(bytes); ++at) {
      if (bytes[at] == '\n' || (bytes[at] == '\r' && bytes[at + 1] != '\n')) line_starts_.push_back(at + 1);
    }
  }

  std::string LocationOf(ptrdiff_t offset) const {
    if (line_starts_.empty()) return path_;
    return absl::StrCat(path_, ":", std::ranges::upper_bound(line_starts_, offset) - line_starts_.begin());
  }

  // The recursion goes no deeper than kSchema does.
  absl::StatusOr<Element> ReadElement(const pugi::xml_node& node, const ElementRule& element_rule) {
    Element element{.name = element_rule.name, .location = LocationOf(node.offset_debug())};
    if (absl::Status read = ReadAttributes(node, element_rule, element); !read.ok()) return read;
    for (const pugi::xml_node& child : node.children()) {
      const ElementRule* child_rule = RuleOf(child, element_rule.name);
      if (child_rule == nullptr) {
        const bool is_text = child.type() != pugi::node_element;
        warnings_.push_back(
            absl::StrCat(LocationOf(child.offset_debug()), ": left out ",
                         is_text ? "text" : "the unknown element " + wire::Quoted(child.name()), " in <",
                         wire::Absl(element_rule.name), ">"));
        continue;
      }
      absl::StatusOr<Element> read = ReadElement(child, *child_rule);
      if (!read.ok()) return read;
      element.children.push_back(*std::move(read));
    }
    return element;
  }

  absl::Status ReadAttributes(const pugi::xml_node& node, const ElementRule& element_rule, Element& element) {
    for (const pugi::xml_attribute& attribute : node.attributes()) {
      const char* name = attribute.name();
      if (absl::StartsWith(name, "xmlns")) continue;
      const auto known = std::ranges::find_if(element_rule.attributes,
                                              [&](auto spelling) { return NameMatches(name, spelling); });
      if (known == element_rule.attributes.end()) {
        warnings_.push_back(element.WithLocation(absl::StrCat(
            "left out the unknown attribute ", wire::Quoted(name),
            wire::DidYouMean(
                name, {element_rule.attributes.begin(), std::ranges::find(element_rule.attributes, "")}))));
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

std::vector<const Element*> Element::ChildrenOf(std::string_view group) const {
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
