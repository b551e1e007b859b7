"""What `waybill cluster init` writes. Usage: init_test.py BIN_DIR"""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

PROGRAM = Path(sys.argv.pop(1)).resolve() / "waybill"
HOSTS = ["a.test", "b.test", "192.0.2.3"]


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, timeout=60, **options)


class InitTest(unittest.TestCase):
    def setUp(self):
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.folder = self.scratch / "waybill-cluster"
        self.machine = self.folder / "machines/a.test"

    def init(self, *arguments, cwd=None):
        return run(PROGRAM, "cluster", "init", *arguments, cwd=cwd or self.scratch)

    def write(self):
        done = self.init(*HOSTS)
        self.assertEqual(done.returncode, 0, done.stderr)
        return self.files()

    def files(self):
        return {path: path.read_text() for path in self.scratch.rglob("*") if path.is_file()}

    def test_commits_wait_for_a_replica_and_nothing_is_open(self):
        files = self.write()
        self.assertFalse([path for path, text in files.items() if "{{" in text])
        patroni = files[self.machine / "waybill-patroni/patroni.yml"]
        for setting in ["synchronous_mode: true", "synchronous_mode_strict: true", "verify_client: required"]:
            self.assertIn(setting, patroni)
        self.assertNotRegex(patroni, r"- host |trust|\netcd3:")
        etcd = files[self.machine / "waybill-etcd/etcd.yml"]
        self.assertEqual(etcd.count("client-cert-auth: true"), 2)
        self.assertNotIn("http://", etcd)
        self.assertIn("sslmode=verify-full", files[self.machine / "waybill/waybill.toml"])

    def test_each_machine_has_only_its_own_secrets(self):
        files = self.write()
        for path in [self.folder, self.machine]:
            self.assertEqual(path.stat().st_mode & 0o077, 0)
        held = {text for path, text in files.items() if self.machine in path.parents}
        self.assertIn(files[self.folder / "database/nodes/a.test.key"], held)
        for name in ["secrets/ca.key", "database/ca.key", "database/nodes/b.test.key"]:
            self.assertNotIn(files[self.folder / name], held)

    def test_etcd_accepts_machines_and_no_accounts(self):
        self.write()
        verify = ["openssl", "verify", "-CAfile", self.machine / "waybill-etcd/ca.pem"]
        peer = self.folder / "machines/192.0.2.3/waybill-etcd/machine.pem"
        self.assertEqual(run(*verify, "-verify_ip", "192.0.2.3", peer).returncode, 0)
        self.assertNotEqual(run(*verify, self.folder / "secrets/accounts/admin.pem").returncode, 0)

    def test_second_run_keeps_secrets_and_changes_and_renews_certificates(self):
        before = self.write()
        account = run(PROGRAM, "certs", "secrets", "--application", "Shop", cwd=self.folder).stdout
        (self.folder / "waybill.toml").write_text(before[self.folder / "waybill.toml"] + account)
        after = self.write()
        changed = {path.name for path in before if before[path] != after[path]}
        self.assertEqual(changed, {"waybill.toml", "hub.pem", "admin.pem", "machine.pem",
                                   *(f"{host}.pem" for host in HOSTS)})
        self.assertIn('name = "Shop"', after[self.machine / "waybill/waybill.toml"])
        self.assertIn(self.machine / "waybill/secrets/accounts/Shop.token", after)

    def test_run_inside_the_folder_renews_it_for_as_long_as_before(self):
        self.assertIn("Created a new cluster", self.init(*HOSTS, "--valid", "10d").stdout)
        before = self.files()
        for arguments in [[], ["--out", "waybill-cluster"]]:
            self.assertIn("Renewed the cluster", self.init(*HOSTS, *arguments, cwd=self.folder).stdout)
        self.assertIn("holds another cluster", self.init("x.test", *HOSTS[1:], cwd=self.folder).stderr)
        after = self.files()
        self.assertEqual(after.keys(), before.keys())
        self.assertEqual(after[self.folder / "secrets/ca.key"], before[self.folder / "secrets/ca.key"])
        certificate = self.folder / "secrets/nodes/hub.pem"
        self.assertNotEqual(after[certificate], before[certificate])
        for days, has_expired in [(9, 0), (11, 1)]:
            check = run("openssl", "x509", "-in", certificate, "-checkend", str(days * 86400))
            self.assertEqual(check.returncode, has_expired)

    def test_broken_configuration_is_refused_but_not_secrets_that_only_the_machines_have(self):
        file = self.folder / "waybill.toml"
        good = self.write()[file]
        account = good + '[[account]]\nname = "Shop"\n'
        for text, error in [(good + "[[", "waybill.toml:"),
                            (good.replace("disk_reserve =", "disk_reserv ="), "disk_reserv"),
                            (good.replace('node = "hub"', 'node = "other"'), "other"),
                            (account + 'token_file = "secrets/accounts/Shop.token"', "cannot read"),
                            (account + 'token_file = "admin.env"', "the machines would not get")]:
            with self.subTest(error):
                file.write_text(text)
                before = self.files()
                done = self.init(*HOSTS)
                self.assertEqual(done.returncode, 1)
                self.assertIn(error, done.stderr)
                self.assertEqual(self.files(), before)
        header = ('[[application]]\nname = "Hook"\nendpoint = "https://hook.test/"\n'
                  'endpoint_options.headers.authorization = { env = "HOOK_KEY" }')
        for text in [account + 'token_env = "SHOP_TOKEN"', account + f'token_file = "{self.scratch}/absent"',
                     good + header]:
            with self.subTest(text.splitlines()[-1]):
                file.write_text(text)
                done = self.init(*HOSTS)
                self.assertEqual((done.returncode, done.stderr), (0, ""))
                file.write_text(text.replace('node = "hub"', 'node = "other"'))
                self.assertIn('has the node "other"', self.init(*HOSTS).stderr)

    def test_bad_input_writes_nothing(self):
        for arguments, error in [(HOSTS[:2], "name three hosts"),
                                 (["a.test", "A.test", "b.test"], "must differ"),
                                 (["a-b.test", "a.b.test", "c.test"], "must differ"),
                                 (["a.test", "a.test.", "c.test"], "must differ"),
                                 ([*HOSTS, "--valid", "0s"], "must hold for"),
                                 ([*HOSTS, "--valid", "20000d"], "must hold for"),
                                 (["localhost", *HOSTS[1:]], "cannot reach"),
                                 (["a.test:5432", *HOSTS[1:]], "bad host"),
                                 (["../a", *HOSTS[1:]], "bad host"),
                                 (['a"$(b)', *HOSTS[1:]], "bad host"),
                                 ([*HOSTS, "--postgresql", "9"], "PostgreSQL 13")]:
            with self.subTest(arguments):
                done = self.init(*arguments)
                self.assertEqual(done.returncode, 2)
                self.assertIn(error, done.stderr)
                self.assertEqual(list(self.scratch.iterdir()), [])

    def test_folder_of_something_else_is_left_alone(self):
        before = self.write()
        self.assertIn("holds another cluster", self.init("x.test", *HOSTS[1:]).stderr)
        self.assertIn("holds another cluster", self.init(*HOSTS, "--node", "other").stderr)
        self.assertIn("not an empty folder", self.init(*HOSTS, "--out", ".").stderr)
        self.assertEqual(self.files(), before)


if __name__ == "__main__":
    unittest.main()
