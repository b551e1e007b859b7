#include "tests/endpoints/fixture.h"

namespace waybill::endpoints {
namespace {

TEST_F(EndpointTest, AReloadTurnsAccountsOnButNeverOffAndEndpointsNeedNone) {
  Server hook("webhook.py");
  hook.Start();
  const std::string token(32, 'x');
  broker_.folder().Write("ops.token", token);
  broker_.Reload(
      "[[account]]\nname = 'ops'\nrole = 'admin'\ntoken_file = 'ops.token'\n"
      "[[application]]\nname = 'Mail'\nendpoint = '" +
      hook.UrlWith("http") + "'\n");
  broker_.process().AwaitLine("of Mail is up");

  broker_.Reload("[broker]\nmax_connections = 100\n");
  EXPECT_THAT(broker_.process().AwaitLine("not reloaded"), ::testing::HasSubstr("no [[account]]"));
  EXPECT_EQ(Client::Connect("Shop", {.broker = broker_.address()}).status().code(),
            absl::StatusCode::kUnauthenticated);
  ClientOptions options{.broker = broker_.address()};
  options.token = token;
  EXPECT_EQ(story::Must(story::Must(Client::Connect("Shop", options)).Request("Mail", "ok")), "did ok");
}

}  // namespace
}  // namespace waybill::endpoints
