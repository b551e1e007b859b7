// JSON to a payload, type by type.
#include "gmock/gmock.h"
#include "google/protobuf/text_format.h"
#include "gtest/gtest.h"
#include "rpc/common/encoding.h"
#include "tests/view/test_schema.h"

namespace waybill::view {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

struct InputCase {
  const char* json;
  const char* expected;
  const char* type = "p3.All";
};

// `expected` is the message in text format.
constexpr InputCase kAccepted[] = {
    // Integers
    {R"({"i32": -2147483648, "u32": 4294967295})", "i32: -2147483648 u32: 4294967295"},
    {R"({"i64": -9223372036854775808})", "i64: -9223372036854775808"},
    {R"({"u64": 18446744073709551615})", "u64: 18446744073709551615"},
    {R"({"i32": "-7", "s64": "-9007199254740993", "x32": "7"})", "i32: -7 s64: -9007199254740993 x32: 7"},
    {R"({"i64": 9007199254740993.0})", "i64: 9007199254740993"},
    {R"({"u64": 1.8446744073709551615e19})", "u64: 18446744073709551615"},
    {R"({"i32": 1e2, "i64": "1.5E+3", "u32": 100e-2})", "i32: 100 i64: 1500 u32: 1"},
    {R"({"u32": -0, "i32": "0e99999999999999999999"})", "u32: 0 i32: 0"},
    // Floats
    {R"({"f32": 3.4028235e38, "f64": 1.7976931348623157e308})",
     "f32: 3.40282347e38 f64: 1.7976931348623157e308"},
    {R"({"f32": 1e-45, "f64": 5e-324})", "f32: 1.4e-45 f64: 5e-324"},
    {R"({"f32": 0.1, "f64": "-1.5e3"})", "f32: 0.1 f64: -1500"},
    {R"({"f32": "Infinity", "f64": "-Infinity"})", "f32: inf f64: -inf"},
    {R"({"f64": "NaN"})", "f64: nan"},
    {R"({"f32": -0.0, "f64": -0})", "f32: -0.0 f64: -0.0"},
    {R"({"ratio": -0})", "ratio: -0.0", "p3.Implicit"},
    // Booleans, strings and bytes
    {R"({"flag": false, "text": ""})", "flag: false text: ''"},
    {R"({"text": "\ud83d\ude00\u0000"})", R"(text: "\360\237\230\200\0")"},
    {R"({"data": "+/8="})", R"(data: "\373\377")"},
    {R"({"data": "-_8"})", R"(data: "\373\377")"},
    {R"({"data": "YWJj\r\nZA=="})", "data: 'abcd'"},
    // Enums
    {R"({"color": "MAROON"})", "color: DARK_RED"},
    {R"({"color": "dark-red"})", "color: DARK_RED"},
    {R"({"color": 1})", "color: DARK_RED"},
    {R"({"color": -9})", "color: -9"},
    {R"({"size": 2})", "size: LARGE", "p2.All"},
    // Names, null and oneofs
    {R"({"twoWords": 1, "other": 2})", "two_words: 1 renamed: 2"},
    {R"({"two_words": 1, "renamed": 2})", "two_words: 1 renamed: 2"},
    {R"({"a": 1})", "b: 1", "p2.Swapped"},
    {R"({"i32": null, "child": null, "boxed": null, "time": null, "list": null, "u32": 1})", "u32: 1"},
    {R"({"left": null, "right": ""})", "right: ''"},
    {R"({"numbers": null, "values": [null]})", "values { null_value: NULL_VALUE }", "p3.Lists"},
    // Maps
    {R"({"numbers": {"-1": 2}, "flags": {"false": 0}})",
     "numbers { key: -1 value: 2 } flags { key: false value: 0 }", "p3.Maps"},
    {R"({"names": {"": {}}})", "names { key: '' value {} }", "p3.Maps"},
    // proto2
    {R"({"count": 7, "order": {"id": 0}})", "count: 7 order { id: 0 }", "p2.All"},
    {R"({"part": {"weight": 3}})", "Part { weight: 3 }", "p2.All"},
    {R"({"[p2.extra]": 5})", "[p2.extra]: 5", "p2.All"},
    // Well-known types
    {R"({"time": "0001-01-01T00:00:00Z"})", "time { seconds: -62135596800 }"},
    {R"({"time": "9999-12-31T23:59:59.999999999Z"})", "time { seconds: 253402300799 nanos: 999999999 }"},
    {R"({"time": "1970-01-01T01:30:00.5+01:30"})", "time { nanos: 500000000 }"},
    {R"({"time": "1969-12-31T22:59:59.25-01:00"})", "time { seconds: -1 nanos: 250000000 }"},
    {R"({"span": "-0.5s"})", "span { nanos: -500000000 }"},
    {R"({"span": "315576000000.0000000010s"})", "span { seconds: 315576000000 nanos: 1 }"},
    {R"({"mask": "a.twoWords,b"})", "mask { paths: 'a.two_words' paths: 'b' }"},
    {R"({"mask": "", "empty": {}, "any": {}, "object": {}, "list": []})",
     "mask {} empty {} any {} object {} list {}"},
    {R"({"boxed": "0", "boxed_data": "YQ"})", "boxed {} boxed_data { value: 'a' }"},
    {R"({"value": null, "nothing": null})", "value { null_value: NULL_VALUE } nothing: NULL_VALUE"},
    {R"({"value": "NaN"})", "value { string_value: 'NaN' }"},
    {R"({"value": 123456789012345680000})", "value { number_value: 1.2345678901234568e20 }"},
    {R"({"list": [[true]]})", "list { values { list_value { values { bool_value: true } } } }"},
    {R"({"object": {"a": 1}})", "object { fields { key: 'a' value { number_value: 1 } } }"},
    {R"({"any": {"i32": 1, "@type": "x/p3.All"}})", R"(any { type_url: "x/p3.All" value: "\010\001" })"},
    {R"({"any": {"@type": "x/google.protobuf.Duration", "value": "1s"}})",
     R"(any { type_url: "x/google.protobuf.Duration" value: "\010\001" })"},
    {R"({"any": {"@type": "x/google.protobuf.Empty"}})", "any { type_url: 'x/google.protobuf.Empty' }"},
    {R"({"any": {"@type": "x/google.protobuf.Empty", "value": {}}})",
     "any { type_url: 'x/google.protobuf.Empty' }"},
    {R"({"any": {"@type": "x/google.protobuf.SourceContext"}})",
     "any { type_url: 'x/google.protobuf.SourceContext' }"},
    {R"({"any": {"@type": "x/google.protobuf.Any", "value": {"@type": "x/p3.All"}}})",
     R"(any { type_url: "x/google.protobuf.Any" value: "\n\010x/p3.All" })"},
};

// `expected` is part of the error.
constexpr InputCase kRefused[] = {
    // Integers
    {R"({"i32": 2147483648})", "i32 must be from -2147483648 to 2147483647"},
    {R"({"u32": -1})", "u32 must be from 0 to"},
    {R"({"i64": -9223372036854775809})", "i64 must be from"},
    {R"({"u64": "18446744073709551616"})", "u64 must be from"},
    {R"({"u64": "1e99999999999999999999"})", "u64 must be from"},
    {R"({"i32": 1.5})", "i32 must be an integer"},
    {R"({"i64": 9007199254740992.5})", "i64 must be an integer"},
    {R"({"i32": 1e-400})", "i32 must be an integer"},
    {R"({"i32": ""})", "i32 must be an integer"},
    {R"({"i32": " 1"})", "i32 must be an integer"},
    {R"({"i32": "0x10"})", "i32 must be an integer"},
    {R"({"i32": true})", "i32 must be an integer"},
    {R"({"i32": [1]})", "i32 must be an integer"},
    // Floats
    {R"({"f32": 3.5e38})", "f32 is too large"},
    {R"({"f32": 1e-50})", "f32 is too large or too close to zero"},
    {R"({"f64": "1e400"})", "f64 is too large"},
    {R"({"f64": 1e-400})", "f64 is too large or too close to zero"},
    {R"({"f64": 1e400})", R"(a number in "f64" is out of range)"},
    {R"({"f64": "inf"})", "f64 must be a number"},
    {R"({"f64": "0x1p3"})", "f64 must be a number"},
    {R"({"f64": NaN})", "is not JSON"},
    // Booleans, strings and bytes
    {R"({"flag": "true"})", "flag must be true or false"},
    {R"({"flag": 1})", "flag must be true or false"},
    {R"({"text": 1})", "text must be a string"},
    {R"({"text": "\ud83d"})", "surrogate"},
    {R"({"text": "\ude00"})", "surrogate"},
    {R"({"data": "Y"})", "data must be Base64"},
    {R"({"data": "YQ="})", "data must be Base64"},
    {R"({"data": "YR=="})", "data must be Base64"},
    {R"({"data": "Y Q=="})", "data must be Base64"},
    {R"({"data": "+_8="})", "data must be Base64"},
    // Enums
    {R"({"color": "MARON"})", R"(color must be a value of p3.Color; did you mean "MAROON"?)"},
    {R"({"color": 4294967297})", "color must be a value"},
    {R"({"color": 1.5})", "color must be a value"},
    {R"({"color": true})", "color must be a value"},
    {R"({"size": 3})", "size must be a value of p2.Size", "p2.All"},
    // Names, null and oneofs
    {R"({"child": {"txet": null}})", R"(child has no field "txet" in p3.All)"},
    {R"({"i32": 1, "i32": 2})", R"("i32" twice)"},
    {R"({"two_words": 1, "twoWords": 2})", "two_words is given twice"},
    {R"({"left": 0, "right": ""})", "right cannot be given with left"},
    {R"({"@unknown_fields": {}})", "has no field"},
    {R"(null)", "it must be an object"},
    {R"({"child": []})", "child must be an object"},
    {R"({i32: 1})", "is not JSON"},
    // Arrays and maps
    {R"({"numbers": 1})", "numbers must be an array", "p3.Lists"},
    {R"({"items": {}})", "items must be an array", "p3.Lists"},
    {R"({"numbers": [1, [2]]})", "numbers[1] must be an integer", "p3.Lists"},
    {R"({"numbers": [null]})", "numbers[0] must be an integer", "p3.Lists"},
    {R"({"items": [{}, null]})", "items[1] must be an object", "p3.Lists"},
    {R"({"names": []})", "names must be an object", "p3.Maps"},
    {R"({"names": {"a": null}})", R"(names["a"] must be an object)", "p3.Maps"},
    {R"({"names": {"a": {"child": {"i32": "x"}}}})", R"(names["a"].child.i32 must)", "p3.Maps"},
    {R"({"numbers": {"x": 1}})", R"(numbers["x"] has a key that must be an integer)", "p3.Maps"},
    {R"({"numbers": {"1": 1, "01": 2}})", R"(numbers["01"] is given twice)", "p3.Maps"},
    {R"({"flags": {"yes": 1}})", "has a key that must be true or false", "p3.Maps"},
    // proto2
    {R"({"order": {}})", "order lacks the required field id", "p2.All"},
    {R"({"id": null})", "lacks the required field id", "p2.Order"},
    {R"({"extra": 1})", "has no field", "p2.All"},
    {R"({"[p2.extra]": 1})", "has no field", "p2.Order"},
    // Well-known types
    {R"({"time": "2031-02-30T00:00:00Z"})", "time must be a time that exists"},
    {R"({"time": "2016-12-31T23:59:60Z"})", "time must be a time that exists"},
    {R"({"time": "2031-05-28T12:18:15"})", "time must be a time that exists"},
    {R"({"time": "2031-05-28t12:18:15z"})", "time must be a time that exists"},
    {R"({"time": "2031-5-28T12:18:15Z"})", "time must be a time that exists"},
    {R"({"time": "2031-05-28T12:18:15+24:00"})", "time must be a time that exists"},
    {R"({"time": "2031-05-28T12:18:15.0000000001Z"})", "at most 9 decimals"},
    {R"({"time": "0001-01-01T00:00:00+00:01"})", "time must be a time in the years"},
    {R"({"time": {"seconds": 1}})", "time must be a string"},
    {R"({"span": "1"})", "span must be seconds"},
    {R"({"span": "1.-5s"})", "span must be seconds"},
    {R"({"span": "0.0000000001s"})", "span must be seconds"},
    {R"({"span": "-315576000001s"})", "span must be at most"},
    {R"({"mask": "two_words"})", "mask must be paths"},
    {R"({"mask": "a,,b"})", "mask must be paths"},
    {R"({"object": []})", "object must be an object"},
    {R"({"list": 1})", "list must be an array"},
    {R"({"object": {"id": 9007199254740993}})",
     R"(["id"] is an integer that a google.protobuf.Value would round)"},
    {R"({"boxed": {"value": 1}})", "boxed must be an integer"},
    {R"({"empty": {"a": 1}})", "empty has no field"},
    {R"({"any": {"i32": 1}})", R"(any needs an "@type")"},
    {R"({"any": {"@type": "p3.All"}})", R"(any needs an "@type")"},
    {R"({"any": {"@type": "x/p3.Missing"}})", R"(any has the type "p3.Missing")"},
    {R"({"any": {"@type": "x/p3.All", "i32": "x"}})", "any.i32 must be an integer"},
    {R"({"any": {"@type": "x/p2.Order"}})", "any lacks the required field id"},
    {R"({"any": {"@type": "x/google.protobuf.Duration"}})", "must have just"},
    {R"({"any": {"@type": "x/google.protobuf.Duration", "value": "1s", "a": 1}})", "must have just"},
};

absl::StatusOr<std::string> Encode(const std::string& type, const std::string& json) {
  const auto message = TestSchema().FromJson(*TestSchema().FindType(type), json);
  if (!message.ok()) return message.status();
  return internal::EncodePayload(**message);
}

std::string ErrorOf(const std::string& type, const std::string& json) {
  const absl::Status status = Encode(type, json).status();
  EXPECT_EQ(status.code(), absl::StatusCode::kInvalidArgument) << json;
  return std::string(status.message());
}

TEST(FromJsonTest, AcceptsEveryFormThatFits) {
  for (const auto& [json, text, type] : kAccepted) {
    const auto expected = TestSchema().New(*TestSchema().FindType(type));
    ASSERT_TRUE(google::protobuf::TextFormat::ParseFromString(text, expected.get())) << text;
    EXPECT_EQ(Encode(type, json), internal::EncodePayload(*expected)) << json << Encode(type, json).status();
  }
}

TEST(FromJsonTest, WhatIsPrintedReadsBackAsTheSameBytes) {
  for (const auto& [json, text, type] : kAccepted) {
    const std::string payload = Encode(type, json).value_or("?");
    const std::string printed = TestSchema().ToJson(*TestSchema().FindType(type), payload).value_or("");
    EXPECT_EQ(Encode(type, printed).value_or("!"), payload) << json << " was printed as " << printed;
  }
}

TEST(FromJsonTest, RefusesWhatDoesNotFitAndNamesTheField) {
  for (const auto& [json, error, type] : kRefused) EXPECT_THAT(ErrorOf(type, json), HasSubstr(error)) << json;
  EXPECT_THAT(ErrorOf("p3.All", "{\"text\": \"\xE9\"}"), HasSubstr("UTF-8"));
}

TEST(FromJsonTest, AnErrorDoesNotRepeatASensitiveValue) {
  for (const char* json : {R"({"secret": 4242})", R"({"secret": "4242\x"})", R"({"secret": "4242)",
                           R"({"secrets": {"numbers": {"4242": "4242x"}}})"}) {
    EXPECT_THAT(ErrorOf("p3.All", json), Not(HasSubstr("4242")));
  }
}

TEST(FromJsonTest, TheOrderOfMembersDoesNotChangeTheBytes) {
  const auto bytes_of = [](const std::string& members) {
    const std::string json =
        R"({"object": {)" + members + R"(}, "any": {"@type": "x/p3.Maps", "numbers": {)" + members + "}}}";
    return TestSchema().FromJson(*TestSchema().FindType("p3.All"), json).value()->SerializeAsString();
  };
  std::string ascending = R"("0": 0)";
  std::string descending = ascending;
  for (int i = 1; i < 50; ++i) {
    const std::string member = "\"" + std::to_string(i) + "\": 1";
    ascending += "," + member;
    descending.insert(0, member + ",");
  }
  EXPECT_EQ(bytes_of(ascending), bytes_of(descending));
}

TEST(FromJsonTest, AcceptsOnlyNestingThatAHandlerCanDecode) {
  const auto nested = [](const std::string& open, const std::string& close, int levels) {
    return R"({"value":)" + Repeat(open, levels) + "1" + Repeat(close, levels) + "}";
  };
  for (const std::string& json : {nested(R"({"a":)", "}", 33), nested("[", "]", 49)})
    EXPECT_TRUE(
        TestSchema().New(*TestSchema().FindType("p3.All"))->ParseFromString(Encode("p3.All", json).value()));
  for (const std::string& json : {nested(R"({"a":)", "}", 34), nested("[", "]", 50)})
    EXPECT_THAT(ErrorOf("p3.All", json),
                AllOf(HasSubstr("value["), HasSubstr("more than 100 messages deep")));
  EXPECT_THAT(ErrorOf("p3.All", nested("[", "]", 100'000)), HasSubstr("nested more than 64 deep"));
}

}  // namespace
}  // namespace waybill::view
