#include "view/json_value.h"

#include "gtest/gtest.h"
#include "view/json.h"

namespace waybill::view {
namespace {

TEST(JsonValueTest, NumbersAndTheOrderOfMembersAreKept) {
  const std::string json = R"({"b":[-0,1.10,1e2,123456789012345678901234567890],"a":null})";
  EXPECT_EQ(JsonValue::Parse(json).value().ToString(), json);
}

TEST(JsonValueTest, AByteOrderMarkAndCommentsAreSkipped) {
  EXPECT_EQ(JsonValue::Parse("\xEF\xBB\xBF{\r\n// one\r\n}").value().ToString(), "{}");
}

TEST(JsonValueTest, ABuiltObjectIsAValueLikeAParsedOne) {
  JsonObject object;
  object.Text("text", "\n\xFF")
      .Bytes("key", "\xFF")
      .Time("unset", 0)
      .Add("parsed", JsonValue::Parse("[1]").value());
  object.Objects("list", {JsonObject().Flag("on", true), JsonObject()});
  EXPECT_EQ(object.Find("list")->items.size(), 2);
  EXPECT_EQ(object.ToString(),
            R"({"text":"\u000a\ufffd","key_base64":"/w==","parsed":[1],"list":[{"on":true},{}]})");
}

}  // namespace
}  // namespace waybill::view
