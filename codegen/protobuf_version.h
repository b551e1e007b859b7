// What differs between Debian 12's Protocol Buffers, 3.21, and the current one.
#pragma once

#include <string>

#include "absl/strings/string_view.h"
#include "google/protobuf/stubs/common.h"

#define WAYBILL_OLD_PROTOBUF (GOOGLE_PROTOBUF_VERSION < 4'000'000)

// The names of the error collectors' methods.
#if WAYBILL_OLD_PROTOBUF
#define WAYBILL_RECORD_ERROR AddError
#define WAYBILL_RECORD_WARNING AddWarning
#else
#define WAYBILL_RECORD_ERROR RecordError
#define WAYBILL_RECORD_WARNING RecordWarning
#endif

namespace waybill::codegen {

// The type in which Protocol Buffers passes strings and returns the names of descriptors.
#if WAYBILL_OLD_PROTOBUF
using ProtoText = const std::string&;
#else
using ProtoText = absl::string_view;
#endif

}  // namespace waybill::codegen
