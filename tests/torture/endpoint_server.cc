#include "tests/torture/endpoint_server.h"

#include <filesystem>

#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"

namespace torture {

EndpointServer::EndpointServer(std::string scheme)
    : scheme_(std::move(scheme)),
      process_({"/usr/bin/python3", WAYBILL_ENDPOINT_SERVER, scheme_, port_.address(), folder_.path()}) {}

std::vector<EndpointServer::Request> EndpointServer::TakeRequests(const std::string& key) const {
  std::vector<Request> requests;
  for (const std::string& line : support::Lines(folder_.Read(key))) {
    const std::vector<std::string> fields = absl::StrSplit(line, ' ');
    // A kill can cut a line short. The server had not answered that request, so it came again.
    if (fields.size() == 3 && fields[2] == "end")
      requests.push_back({.id = fields[0], .payload = absl::HexStringToBytes(fields[1])});
  }
  std::filesystem::remove(folder_.PathOf(key));
  return requests;
}

}  // namespace torture
