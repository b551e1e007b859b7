#pragma once

#include <map>
#include <string>

namespace waybill::cluster {

// By placeholder, such as "{{host}}". The values must need no quoting in any template's language.
using Values = std::map<std::string, std::string>;

// The file of this name in the folder templates, with its placeholders filled in.
std::string Render(const std::string& name, const Values& values);

}  // namespace waybill::cluster
