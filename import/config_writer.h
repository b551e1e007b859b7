// Builds the TOML text of the configuration, and collects warnings.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "import/document.h"

namespace waybill::dotnetmq {

// Maps DotNetMQ's names of one kind, which may be any text, to distinct names that Waybill allows.
class NameMap {
 public:
  NameMap(std::string kind, std::vector<std::string>& warnings)
      : kind_(std::move(kind)), warnings_(warnings) {}

  // Keeps the Name attributes of these elements from being given to others.
  void Reserve(const std::vector<const Element*>& elements);
  // Maps a name that `element` declares. The same name always maps to the same result.
  std::string Declare(const std::string& name, const Element& element);
  // The declared name that is meant, in any letter case. Empty if there is none.
  std::string Find(const std::string& name) const;
  // A valid name like this one that has not been given yet.
  std::string Unique(const std::string& name);

 private:
  const std::string kind_;
  std::vector<std::string>& warnings_;
  std::map<std::string, std::string> mapped_;
  std::map<std::string, std::string> mapped_by_lower_case_;
  std::set<std::string> reserved_;
  std::set<std::string> taken_;
  std::map<std::string, int> last_suffix_;
};

struct ConfigWriter {
  void Table(const char* header);
  // `value` is TOML already.
  void Set(const char* key, const std::string& value);
  void Warn(const Element& element, const std::string& text) {
    warnings.push_back(element.WithLocation(text));
  }

  std::string toml;
  std::vector<std::string> warnings;
  std::string this_node;
  std::set<std::string> all_nodes;
  NameMap nodes{"server", warnings};
  NameMap applications{"application", warnings};
};

// These quote printable ASCII as a TOML string, or an array of them.
std::string TomlString(const std::string& text);
std::string TomlStrings(const std::vector<std::string>& texts);

}  // namespace waybill::dotnetmq
