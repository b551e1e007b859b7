#include "tests/torture/private_mounts.h"

#include <sched.h>
#include <unistd.h>

#include <fstream>

#include "absl/strings/str_cat.h"
#include "tests/torture/require.h"

namespace torture {
namespace {

constexpr int kNobody = 65534;

void WriteProcessSetting(const std::string& name, const std::string& value) {
  std::ofstream file("/proc/self/" + name);
  Require(!(file << value).flush().fail(), "cannot write /proc/self/" + name);
}

}  // namespace

void EnterPrivateMountNamespace() {
  const uid_t user = geteuid();
  const gid_t group = getegid();
  support::Checked(unshare(CLONE_NEWUSER | CLONE_NEWNS), "unshare");
  WriteProcessSetting("setgroups", "deny");
  WriteProcessSetting("uid_map", absl::StrCat(kNobody, " ", user, " 1"));
  WriteProcessSetting("gid_map", absl::StrCat(kNobody, " ", group, " 1"));
}

}  // namespace torture
