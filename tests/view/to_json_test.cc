// A payload to JSON, type by type.
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "gmock/gmock.h"
#include "google/protobuf/descriptor.pb.h"
#include "google/protobuf/text_format.h"
#include "gtest/gtest.h"
#include "tests/view/test_schema.h"

namespace waybill::view {
namespace {

namespace pb = google::protobuf;

struct OutputCase {
  const char* payload;
  // "none" if the payload has no JSON form.
  const char* json;
  const char* type = "p3.All";
};

constexpr OutputCase kInTextFormat[] = {
    {R"(i32: -1 i64: -9223372036854775808 u64: 18446744073709551615)",
     R"({"i32":-1,"i64":"-9223372036854775808","u64":"18446744073709551615"})"},
    {R"(f32: 0.1 f64: 0.30000000000000004)", R"({"f32":0.1,"f64":0.30000000000000004})"},
    {R"(f32: 1e30 f64: 100000)", R"({"f32":1e+30,"f64":100000})"},
    {R"(f32: nan f64: -inf)", R"({"f32":"NaN","f64":"-Infinity"})"},
    {R"(f32: 0 f64: -0.0)", R"({"f32":0,"f64":-0.0})"},
    {R"(text: "\"\033" data: "\373\377")", R"({"text":"\"\u001b","data":"+/8="})"},
    {R"(color: MAROON)", R"({"color":"DARK_RED"})"},
    {R"(color: 9)", R"({"color":9})"},
    {R"(left: 0 two_words: 1 renamed: 2)", R"({"left":0,"two_words":1,"renamed":2})"},
    {R"(number: 0)", R"({"number":"0","ratio":0,"text":"","color":"NONE"})", "p3.Implicit"},
    {R"(items {})", R"({"numbers":[],"items":[{}],"values":[]})", "p3.Lists"},
    {R"(numbers { key: 10 } numbers { key: 9 } flags { key: true })",
     R"({"names":{},"numbers":{"9":0,"10":0},"flags":{"true":0}})", "p3.Maps"},
    // proto2: a field that is not set is left out, even if it has a default.
    {R"(text: '')", R"({"text":""})", "p2.All"},
    {R"(Part { weight: 3 } [p2.extra]: 5)", R"({"part":{"weight":3},"[p2.extra]":5})", "p2.All"},
    {R"(a: 1)", R"({"b":1})", "p2.Swapped"},
    // Well-known types
    {R"(time { seconds: -62135596800 nanos: 1000 })", R"({"time":"0001-01-01T00:00:00.000001Z"})"},
    {R"(time { nanos: 500000000 } span { nanos: -1 })",
     R"({"time":"1970-01-01T00:00:00.500Z","span":"-0.000000001s"})"},
    {R"(mask { paths: 'a.two_words' paths: 'b' })", R"({"mask":"a.twoWords,b"})"},
    {R"(object {} value { null_value: NULL_VALUE } list {})", R"({"object":{},"value":null,"list":[]})"},
    {R"(any {} nothing: NULL_VALUE boxed {} empty {})",
     R"({"any":{},"nothing":null,"boxed":"0","empty":{}})"},
    {R"(any { type_url: 'x/google.protobuf.Duration' })",
     R"({"any":{"@type":"x/google.protobuf.Duration","value":"0s"}})"},
    {R"(any { type_url: 'x/google.protobuf.Empty' })", R"({"any":{"@type":"x/google.protobuf.Empty"}})"},
    {R"(any { type_url: "x/p3.All" value: "\010\001\010\002" })", R"({"any":{"@type":"x/p3.All","i32":2}})"},
    {R"(any { type_url: "x/p3.All" value: "\370\007\001" })",
     R"({"any":{"@type":"x/p3.All","@unknown_fields":{"numbers":[127],"base64":"+AcB"}}})"},
    // Values that JSON cannot express
    {R"(time { seconds: 253402300800 })", "none"},
    {R"(time { nanos: -1 })", "none"},
    {R"(span { seconds: 1 nanos: -1 })", "none"},
    {R"(span { seconds: -9223372036854775808 })", "none"},
    {R"(mask { paths: 'twoWords' })", "none"},
    {R"(mask { paths: 'a_1' })", "none"},
    {R"(mask { paths: 'a,b' })", "none"},
    {R"(mask { paths: '' })", "none"},
    {R"(value {})", "none"},
    {R"(value { number_value: nan })", "none"},
    {R"(nothing: 1)", "none"},
    {R"(any { type_url: 'x/p3.Missing' })", "none"},
    {R"(any { value: 'a' })", "none"},
    {R"(any { type_url: 'x/p3.All' value: 'a' })", "none"},
    {R"(any { type_url: 'x/p2.Order' })", "none"},
    {R"(text: "\377")", "none", "p2.All"},
};

constexpr OutputCase kInHex[] = {
    // Of a singular field, a oneof or a map's key that occurs twice, a handler sees the last. Messages merge.
    {"0801 0802", R"({"i32":2})"},
    {"6001 6a0161", R"({"right":"a"})"},
    {"5a020801 5a021802", R"({"child":{"i32":1,"u32":2}})"},
    {"120408011001 120408011002", R"({"names":{},"numbers":{"1":2},"flags":{}})", "p3.Maps"},
    {"0801 0a020203", R"({"numbers":[1,2,3],"items":[],"values":[]})", "p3.Lists"},
    // An unknown number, a known one of another wire type, and unknown values of a closed enum
    {"0801 5a03f80701", R"({"i32":1,"child":{"@unknown_fields":{"numbers":[127],"base64":"+AcB"}}})"},
    {"0a0161", R"({"@unknown_fields":{"numbers":[1],"base64":"CgFh"}})"},
    {"1809", R"({"@unknown_fields":{"numbers":[3],"base64":"GAk="}})", "p2.All"},
    {"0801 0809", R"({"list":["SMALL"],"by_id":{},"@unknown_fields":{"numbers":[1],"base64":"CAk="}})",
     "p2.Sizes"},
    // A Timestamp with an unknown field, a cut payload, invalid UTF-8, and a missing required field
    {"8a01021801", "none"},
    {"08", "none"},
    {"4201ff", "none"},
    {"2a00", "none", "p2.All"},
};

std::string FromText(const std::string& type, const std::string& text) {
  const auto message = TestSchema().New(*TestSchema().FindType(type));
  EXPECT_TRUE(pb::TextFormat::ParseFromString(text, message.get())) << text;
  return message->SerializeAsString();
}

std::string FromHex(const char* hex) {
  std::string bytes;
  for (const absl::string_view pair :
       absl::StrSplit(absl::StrReplaceAll(hex, {{" ", ""}}), absl::ByLength(2)))
    bytes += static_cast<char>(std::stoi(std::string(pair), nullptr, 16));
  return bytes;
}

std::string JsonOf(const std::string& type, const std::string& payload, Masking masking = Masking::kOff) {
  return TestSchema().ToJson(*TestSchema().FindType(type), payload, masking).value_or("none");
}

// `file` is a FileDescriptorProto in text format.
std::unique_ptr<Schema> SchemaOf(const std::string& file) {
  pb::FileDescriptorSet set;
  EXPECT_TRUE(pb::TextFormat::ParseFromString(file, set.add_file()));
  return Schema::Decode(set.SerializeAsString()).value();
}

TEST(ToJsonTest, PrintsEachTypeExactlyOrNotAtAll) {
  for (const auto& [text, json, type] : kInTextFormat)
    EXPECT_EQ(JsonOf(type, FromText(type, text)), json) << text;
}

TEST(ToJsonTest, ShowsWhatAHandlerReadsAndMarksTheRest) {
  for (const auto& [hex, json, type] : kInHex) EXPECT_EQ(JsonOf(type, FromHex(hex)), json) << hex;
}

TEST(ToJsonTest, AnUnknownValueOfAClosedEnumInAMapIsNotShownAsTheDefault) {
  EXPECT_THAT(JsonOf("p2.Sizes", FromHex("120408011009")), testing::Not(testing::HasSubstr("NO_SIZE")));
}

TEST(ToJsonTest, MasksSensitiveAndUnknownFieldsAtAnyDepth) {
  const auto masked = [](const std::string& type, const std::string& text) {
    return JsonOf(type, FromText(type, text), Masking::kOn);
  };
  EXPECT_EQ(masked("p3.All", "i32: 1 secrets { numbers { key: 4242 } }"), R"({"i32":1,"secrets":"***"})");
  EXPECT_EQ(masked("p3.Maps", "names { key: 'a' value { secret: '4242' } }"),
            R"({"names":{"a":{"secret":"***"}},"numbers":{},"flags":{}})");
  EXPECT_EQ(masked("p2.All", "[p2.extra]: 1 [p2.secret]: '4242'"), R"({"[p2.extra]":1,"[p2.secret]":"***"})");
  EXPECT_EQ(masked("p3.All", "any { [type.googleapis.com/p3.All] { secret: '4242' } }"),
            R"({"any":{"@type":"type.googleapis.com/p3.All","secret":"***"}})");
  EXPECT_EQ(
      JsonOf("p3.Implicit", FromHex("f80701"), Masking::kOn),
      R"({"number":"0","ratio":0,"text":"","color":"NONE","@unknown_fields":{"numbers":[127],"base64":"***"}})");
}

TEST(ToJsonTest, NestingThroughAnyIsLimited) {
  const auto nested = [](int levels) {
    const auto any = TestSchema().New(*TestSchema().FindType("google.protobuf.Any"));
    for (int i = 0; i < levels; ++i) {
      any->GetReflection()->SetString(any.get(), any->GetDescriptor()->field(1), any->SerializeAsString());
      any->GetReflection()->SetString(any.get(), any->GetDescriptor()->field(0), "x/google.protobuf.Any");
    }
    return JsonOf("google.protobuf.Any", any->SerializeAsString());
  };
  EXPECT_EQ(nested(100),
            Repeat(R"({"@type":"x/google.protobuf.Any","value":)", 100) + "{}" + Repeat("}", 100));
  EXPECT_EQ(nested(101), "none");
}

TEST(ToJsonTest, TheContentOfEachAnyCountsTowardTheSizeLimit) {
  const auto any = TestSchema().New(*TestSchema().FindType("google.protobuf.Any"));
  std::string bytes = FromText("p3.All", "data: '" + std::string(size_t{4} << 20, 'a') + "'");
  for (int i = 0; i < 64; ++i) {
    any->GetReflection()->SetString(any.get(), any->GetDescriptor()->field(0),
                                    i == 0 ? "x/p3.All" : "x/google.protobuf.Any");
    any->GetReflection()->SetString(any.get(), any->GetDescriptor()->field(1), bytes);
    bytes = any->SerializeAsString();
  }
  EXPECT_TRUE(JsonOf("google.protobuf.Any", bytes) == "none");
}

TEST(ToJsonTest, ATypeThatOnlyHasAWellKnownNameIsAnOrdinaryMessage) {
  const auto schema = SchemaOf(R"(name: "x.proto" package: "google.protobuf"
      message_type { name: "Timestamp" field { name: "seconds" number: 1 type: TYPE_STRING } })");
  const pb::Descriptor& type = *schema->FindType("google.protobuf.Timestamp");
  EXPECT_EQ(schema->ToJson(type, FromHex("0a0161")), R"({"seconds":"a"})");
  EXPECT_FALSE(schema->FromJson(type, R"("1970-01-01T00:00:00Z")").ok());
}

}  // namespace
}  // namespace waybill::view
