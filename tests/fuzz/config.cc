// Configuration files. A refusal must name the file.
#include "broker/config/config.h"

#include "absl/strings/match.h"
#include "tests/fuzz/target.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto config = waybill::config::Parse(waybill::fuzz::TextOf(data, size), "fuzz.toml");
  if (config.ok()) {
    waybill::config::Check(*config).IgnoreError();
  } else {
    waybill::fuzz::Require(absl::StartsWith(config.status().message(), "fuzz.toml"),
                           config.status().ToString());
  }
  return 0;
}
