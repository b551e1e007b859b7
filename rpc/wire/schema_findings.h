#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "waybill/admin.pb.h"

namespace waybill::wire {

// Adds up what the pages and nodes of a schema check have found, and puts it into words. It keeps at most 100
// changes that affect something, and as many that do not.
class SchemaFindings {
 public:
  using Affected = admin::SchemaFinding::Affected;

  void Add(const std::string& change, Affected affected, uint64_t count, const std::string& node);
  void Add(const SchemaFindings& other);
  void Add(const admin::Response& response);
  void WriteTo(admin::Response& response) const;

  bool is_compatible() const { return reasons_.empty(); }
  // A sentence for each change that affects something, with what and where.
  std::vector<std::string> Reasons() const;
  // The changes that affect nothing.
  std::vector<std::string> Notes() const;

 private:
  // By node and kind.
  using Counts = std::map<std::string, std::map<Affected, uint64_t>>;

  std::map<std::string, Counts> reasons_;
  std::vector<std::string> notes_;
};

}  // namespace waybill::wire
