"""The headers and the client certificate with which the broker proves who calls."""

import json
import os
import subprocess
import unittest
from unittest import mock

import grpc
from fixture import PROGRAMS, Broker, eventually
from scripted import ACCEPTED, EndpointTest, GrpcServer, Webhook, wallets

SECRET = "s3cret-from-the-file"
HEADERS = ('headers = { Authorization = { file = "token", prefix = "Bearer " }, '
           'x-api-key = { env = "HOOK_KEY" } }')
CERTIFICATE = 'authority = "ours/ca.pem", certificate = "client.pem", key = "client.key"'


class HeadersTest(EndpointTest):
    def setUp(self):
        super().setUp()
        self.enterContext(mock.patch.dict(os.environ, HOOK_KEY="s3cret-from-the-variable"))
        self.token = self.write("token", SECRET)

    def test_values_come_from_files_and_variables_and_replace_the_senders(self):
        hook = Webhook(self)
        self.start(wallets(hook.url, HEADERS))
        for number, form in enumerate(("{}", "{}\n", "{}\r\n", "\ufeff{}\r\n")):
            self.token.write_bytes(form.format(f"token-{number}").encode())
            self.broker.cli("send", "Wallets", "x", "--request", "--header", "authorization=forged",
                            "--header", "X_Api_Key=forged")
            headers = hook.requests[-1][0]
            self.assertEqual(headers["authorization"], f"Bearer token-{number}")
            self.assertEqual(headers["x-api-key"], "s3cret-from-the-variable")
            self.assertNotIn("forged", str(headers))

        self.token.write_text("two\nlines")
        self.book(1, ACCEPTED)
        self.await_problem("must be one line")
        self.token.write_text("repaired")
        eventually(lambda: len(hook.requests) == 5)
        self.assertEqual(hook.requests[-1][0]["waybill-attempt"], "1")

    def assert_secrets_stay_hidden(self, url):
        self.start(wallets(url, HEADERS))
        self.assertIn("who is Bearer ***?", self.book(1))
        self.broker.cli("call", "Wallets", "sample.Wallets/Book", "{}", "--no-wait")
        eventually(lambda: "who is" in self.broker.cli("find", "Wallets", "--json"))
        self.assertIn("endpoint_options.headers.x-api-key", self.broker.cli("app", "list"))
        shown = [json.dumps(self.status()), self.broker.cli("app", "list"),
                 self.broker.cli("find", "Wallets", "--json")]
        self.broker.process.stop()
        stored = b"".join(path.read_bytes() for path in (self.folder / "local").rglob("*") if path.is_file())
        self.assertIn(b"Wallets", stored)
        self.assertNotIn(b"s3cret", stored + "".join([*shown, self.broker.process.output()]).encode())

    def test_a_secret_that_a_webhook_quotes_is_neither_shown_nor_stored(self):
        hook = Webhook(self)
        hook.answer = lambda body: (401, f"who is {hook.requests[-1][0]['authorization']}?".encode())
        self.assert_secrets_stay_hidden(hook.url)

    def test_a_grpc_server_gets_them_too_and_cannot_leak_them(self):
        def refuse(request, context):
            shown = dict(context.invocation_metadata())["authorization"]
            context.set_trailing_metadata([("you-sent", shown)])
            context.abort(grpc.StatusCode.UNAUTHENTICATED, f"who is {shown}?")
        server = GrpcServer(self, refuse)
        self.assert_secrets_stay_hidden(server.url)
        for metadata in (server.requests[0][0], server.reflection_metadata[0]):
            self.assertEqual(metadata["authorization"], "Bearer " + SECRET)

    def test_only_the_file_can_name_what_is_sent(self):
        hook = Webhook(self)
        self.start(wallets(hook.url, HEADERS))
        path = str(self.token)
        self.broker.cli("app", "add", "Other")
        for options in ({"headers": [{"name": "x", "file": path}]},
                        {"headers": [{"name": "x", "env": "HOOK_KEY"}]},
                        {"certificate": path, "key": path}):
            settings = {"name": "Other", "endpoints": ["https://127.0.0.1:1/"], "endpoint_options": options}
            update = {"settings": settings, "fields": ["endpoints", "endpoint_options"]}
            for request in ({"add_application": settings}, {"update_application": update}):
                status, answer = self.post("admin", request)
                self.assertEqual(status, 400, answer)
                self.assertIn("are for the configuration file", answer["error"]["message"])
        said = self.broker.cli("app", "set", "Wallets", "--endpoint", hook.url + "other", code=1)
        self.assertIn("file", said)
        self.assertEqual(self.status()["settings"]["endpoints"], [hook.url])

    def test_the_check_of_the_file_names_each_mistake(self):
        self.write("accent", "s3cret-é")
        many = ", ".join(f'h{number} = {{ file = "token" }}' for number in range(17))
        for headers, error in (('a = "s3cret"', "write { file ="), ('a = {}', "either `file` or `env`"),
                               ('a = { file = "token", env = "HOOK_KEY" }', "either `file` or `env`"),
                               ('a = { file = "absent" }', "cannot read"),
                               ('a = { env = "ABSENT" }', "not set"),
                               ('a = { file = "accent" }', "printable ASCII"),
                               ('a = { file = "token", prefix = "x\\r\\n" }', "a prefix is"),
                               ('"a b" = { file = "token" }', "letters, digits"),
                               ('Host = { file = "token" }', "reserved"), (many, "at most 16"),
                               ('a-b = { file = "token" }, A_B = { file = "token" }', "given twice")):
            said = self.check_config(wallets("http://127.0.0.1:1/", f"headers = {{ {headers} }}"))
            self.assertIn(error, said)
            self.assertNotIn("s3cret", said)
        self.assertIn("go together", self.check_config(wallets("https://127.0.0.1:1/", 'key = "k"')))
        self.assertIn("must be https://", self.check_config(wallets("http://127.0.0.1:1/", CERTIFICATE)))


class CertificateTest(EndpointTest):
    def setUp(self):
        super().setUp()
        for authority in ("ours", "theirs"):
            subprocess.run([PROGRAMS / "waybill", "certs", self.folder / authority, "--node", "broker",
                            "--node", "hook=127.0.0.1"], check=True, capture_output=True)

    def install(self, certificate, key):
        self.write("client.pem", (self.folder / certificate / "nodes/broker.pem").read_text())
        self.write("client.key", (self.folder / key / "nodes/broker.key").read_text())

    def assert_only_the_right_certificate_passes(self, endpoint):
        self.install("theirs", "theirs")
        self.broker = Broker(self, wallets(endpoint.url, CERTIFICATE))
        self.book(1, ACCEPTED)
        eventually(lambda: self.status()["endpoint_problems"])
        self.install("ours", "theirs")
        self.await_problem("is not the key of")
        self.install("ours", "ours")
        self.assertEqual(eventually(lambda: endpoint.requests)[0][0]["waybill-attempt"], "1")

    def test_a_webhook_that_wants_a_certificate(self):
        hook = Webhook(self, tls=self.folder / "ours")
        self.assert_only_the_right_certificate_passes(hook)

    def test_a_grpc_server_that_wants_a_certificate(self):
        server = GrpcServer(self, lambda request, context: b"", tls=self.folder / "ours")
        self.assert_only_the_right_certificate_passes(server)


if __name__ == "__main__":
    unittest.main()
