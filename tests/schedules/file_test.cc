#include "broker/config/config.h"
#include "google/protobuf/text_format.h"
#include "tests/schedules/fixture.h"

namespace waybill::schedules_test {
namespace {

absl::StatusOr<config::Config> ParseSchedule(const std::string& keys, const std::string& before = "") {
  return config::Parse(before + "[[schedule]]\nname = 'nightly'\nto = 'Billing'\n" + keys, "waybill.toml",
                       "");
}

TEST(ScheduleFileTest, ReadsEveryKey) {
  const ScheduleSettings read = Must(ParseSchedule(R"(
    node = "hub"
    cron = "0 2 * * *"
    zone = "Europe/Berlin"
    method = "shop.Billing/Run"
    payload = '{"dry_run": false}'
    overlap = "Queue"
    overlap_limit = "2s"
    catch_up = "all"
    key = "k"
    from = "Night")"))
                                    .settings.schedules.at(0);
  google::protobuf::TextFormat::Printer printer;
  printer.SetSingleLineMode(true);
  std::string text;
  ASSERT_TRUE(printer.PrintToString(read, &text));
  EXPECT_EQ(
      text,
      R"(name: "nightly" node: "hub" cron: "0 2 * * *" zone: "Europe/Berlin" to: "Billing" )"
      R"(method: "shop.Billing/Run" payload: "{\"dry_run\": false}" overlap: QUEUE catch_up: ALL key: "k" )"
      R"(from: "Night" overlap_limit_ms: 2000 )");
}

TEST(ScheduleFileTest, RefusesWithTheLineAndTheReason) {
  EXPECT_THAT(ParseSchedule("cron = '0 25 * * *'"), Fails(kInvalidArgument, "waybill.toml:4"));
  EXPECT_THAT(ParseSchedule("cron = '@daily'\nzone = 'Europe/Berln'"),
              Fails(kInvalidArgument, "no time zone"));
  EXPECT_THAT(ParseSchedule(""), Fails(kInvalidArgument, "either `cron` or `every`"));
  EXPECT_THAT(ParseSchedule("every = '1s'\nzone = 'UTC'"), Fails(kInvalidArgument, "goes with `cron`"));
  EXPECT_THAT(ParseSchedule("every = '1s'\nmethod = 'a.B/C'\npayload = '{'"),
              Fails(kInvalidArgument, "JSON"));
}

TEST(ScheduleFileTest, ASharedFileMustSayWhereItFires) {
  const std::string network = "[[node]]\nname = 'hub'\n[[node]]\nname = 'shop-*'\n";
  EXPECT_THAT(ParseSchedule("every = '1s'", network), Fails(kInvalidArgument, "say with `node`"));
  EXPECT_THAT(ParseSchedule("every = '1s'\nnode = 'hbu'", network),
              Fails(kInvalidArgument, "no node \"hbu\""));
  EXPECT_THAT(ParseSchedule("every = '1s'\nnode = 'shop-7'", network), IsOk());
  EXPECT_EQ(
      Must(ParseSchedule("every = '1s'", "broker.node = 'hub'\n" + network)).settings.schedules[0].node(),
      "hub");
}

}  // namespace
}  // namespace waybill::schedules_test
