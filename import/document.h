// MDSSettings.xml as a tree of the elements and attributes that DotNetMQ knows.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace waybill::dotnetmq {

// Its names are spelled as DotNetMQ's, whatever their letter case in the file.
struct Element {
  // Without the spaces around it. Empty if it is absent.
  std::string Attribute(std::string_view attribute) const;
  // The elements in each child of this name.
  std::vector<const Element*> ChildrenOf(std::string_view group) const;

  // These put the file and the line before the text.
  std::string WithLocation(const std::string& text) const { return location + ": " + text; }
  absl::Status Error(const std::string& text) const { return absl::InvalidArgumentError(WithLocation(text)); }

  std::string_view name{};
  std::string location{};
  std::map<std::string_view, std::string> attributes{};
  std::vector<Element> children{};
};

// Gives the root, and warns of all that it leaves out.
absl::StatusOr<Element> ReadDocument(const std::string& path, std::vector<std::string>& warnings);

}  // namespace waybill::dotnetmq
