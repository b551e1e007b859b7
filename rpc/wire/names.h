#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"

namespace waybill::wire {

// Abseil 20220623 has a string_view of its own.
inline absl::string_view Absl(std::string_view text) { return {text.data(), text.size()}; }

// Checks an application's or a node's name. `what` says which, for the error.
absl::Status CheckName(std::string_view what, std::string_view name);

// Checks the form "pkg.Service/Method".
absl::Status CheckMethodName(std::string_view name);

// Checks a node's name, or a fleet's: one that ends in '*'.
absl::Status CheckNodePattern(std::string_view pattern);
bool NodeMatches(std::string_view pattern, std::string_view node);
inline bool IsFleet(std::string_view pattern) { return pattern.ends_with('*'); }

// Checks the form "pkg.Service".
absl::Status CheckServiceName(std::string_view name);

// Checks NAME or NAME@NODE, where a final '*' in either stands for any ending. Without a node, it matches on
// every node.
absl::Status CheckAddressPattern(std::string_view pattern);
bool AddressMatches(std::string_view pattern, std::string_view application, std::string_view node);

// The addresses in a list with commas between them, without the spaces around them. At least one.
std::vector<std::string> SplitAddresses(std::string_view addresses);

// Untrusted bytes as one short, quoted line of ASCII, for an error or a log.
std::string Quoted(std::string_view text);

// Levenshtein's distance, blind to letter case.
size_t EditDistance(std::string_view a, std::string_view b);

// `; did you mean "Mail"?` for the known name nearest to `name`, or nothing if none is near.
std::string DidYouMean(std::string_view name, const std::vector<std::string>& known);

}  // namespace waybill::wire
