// The configuration while it is being written.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "import/document.h"

namespace waybill::dotnetmq {

// Gives each of DotNetMQ's names of one kind, which may be any text, a name of its own that Waybill allows.
class Names {
 public:
  Names(std::string kind, std::vector<std::string>& warnings) : kind_(std::move(kind)), warnings_(warnings) {}

  // Makes sure that these stay as they are if they are valid. Their Name attributes count.
  void Reserve(const std::vector<const Element*>& elements);
  // For what `element` declares. The same name gives the same again.
  std::string Declare(const std::string& name, const Element& element);
  // The declared name that is meant, in any letter case. Empty if there is none.
  std::string Find(const std::string& name) const;
  // A valid name like this one that has not been given yet.
  std::string Fresh(const std::string& name);

 private:
  const std::string kind_;
  std::vector<std::string>& warnings_;
  std::map<std::string, std::string> given_;
  std::map<std::string, std::string> given_by_lower_case_;
  std::set<std::string> reserved_;
  std::set<std::string> taken_;
  std::map<std::string, int> last_suffix_;
};

struct Draft {
  void Table(const char* header);
  // `value` is TOML already.
  void Set(const char* key, const std::string& value);
  void Warn(const Element& element, const std::string& text) { warnings.push_back(element.Remark(text)); }

  std::string toml;
  std::vector<std::string> warnings;
  std::string this_node;
  std::set<std::string> all_nodes;
  Names nodes{"server", warnings};
  Names applications{"application", warnings};
};

// As TOML, for printable ASCII.
std::string Text(const std::string& text);
std::string Texts(const std::vector<std::string>& texts);

}  // namespace waybill::dotnetmq
