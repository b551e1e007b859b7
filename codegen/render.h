// From the model to text.
#pragma once

#include <string>

#include "codegen/model.h"

namespace waybill::codegen {

std::string RenderHeader(const model::File& file);
std::string RenderSource(const model::File& file);
std::string RenderMocks(const model::File& file);

// The lines that protoc's own header needs if the file has an `inner_std`.
std::string RenderStdUsingDirective(const model::File& file);

}  // namespace waybill::codegen
