#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "broker/core/application/catalog_publisher.h"

namespace waybill::core {

// Encodes a request the one way that this broker would, whatever wrote it. Encoders differ in the order of
// fields and of a map's entries, and in whether they write default values.
class CanonicalEncoder {
 public:
  explicit CanonicalEncoder(const CatalogPublisher& catalog);
  ~CanonicalEncoder();

  // Nothing if no application in the network hosts the method, or the payload is not a valid request or is
  // over 1 MiB.
  std::optional<std::string> Encode(const std::string& method, const std::string& payload);

 private:
  class Types;

  const CatalogPublisher& catalog_;
  // By service.
  std::map<std::string, std::unique_ptr<Types>> types_;
};

}  // namespace waybill::core
