// Escapes a schema's free text for C++ comments and string literals.
#pragma once

#include <string>

namespace waybill::codegen {

// `text` as "//" lines that each start with `indent` and end with a newline. Nothing for no text.
std::string Comment(const std::string& text, const std::string& indent);

// `text` as a string literal, with its quotes.
std::string StringLiteral(const std::string& text);

}  // namespace waybill::codegen
