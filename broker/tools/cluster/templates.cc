#include "broker/tools/cluster/templates.h"

#include "absl/strings/str_replace.h"

namespace waybill::cluster {

std::string Render(const std::string& name, const Values& values) {
  const std::map<std::string, const char*> templates{
#include "templates.inc"
  };
  return absl::StrReplaceAll(templates.at(name), values);
}

}  // namespace waybill::cluster
