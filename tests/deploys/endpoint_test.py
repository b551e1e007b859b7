"""Releases of a plain gRPC server, with and without reflection."""

import subprocess
import sys
import unittest
from pathlib import Path

from fixture import Broker, Process, Test, eventually

HERE = Path(__file__).resolve().parent
OLD = """syntax = "proto3"; package t;
message Note { int32 cents = 1; string old_text = 2; }
service Notes { rpc Put(Note) returns (Note); rpc Legacy(Note) returns (Note); }"""
NEW = OLD.replace("string old_text = 2;", "string new_text = 3;").replace("Legacy", "Fresh")
INCOMPATIBLE = OLD.replace("int32 cents", "string cents")
QUEUED = {"waybill-delivery": "persistent"}


class EndpointTest(Test):
    def setUp(self):
        super().setUp()
        self.protoc(HERE.parents[1] / "broker/gateways/grpc/reflection.proto", f"--python_out={self.folder}")

    def protoc(self, proto, output):
        subprocess.run(["/usr/bin/protoc", f"-I{proto.parent}", output, proto], check=True)

    def serve(self, text, address, *flags):
        # Each release has a file of another name.
        proto = self.write(f"notes{len(list(self.folder.glob('*.set')))}.proto", text)
        self.protoc(proto, f"--descriptor_set_out={proto}.set")
        command = [sys.executable, "-B", HERE / "server.py", address, f"{proto}.set", self.folder, *flags]
        return Process(self, command).await_output("ready")

    def add(self, broker, addresses, *flags):
        endpoints = [word for address in addresses for word in ("--endpoint", f"grpc://{address}")]
        broker.cli("app", "add", "Notes", "--attempts", "1", *endpoints, *flags)
        eventually(lambda: broker.status("Notes")["instances"] == len(addresses))

    def assert_every_call_succeeds(self, broker):
        for method in ("Fresh", "Legacy"):
            for headers in ({}, QUEUED):
                answers = [broker.post(f"call/Notes/t.Notes/{method}", {}, headers) for _ in range(6)]
                self.assertEqual([answer[0] for answer in answers], [200] * 6, answers)

    def test_with_reflection_each_call_goes_to_a_server_that_has_its_method(self):
        broker = Broker(self)
        old, new = self.free_address(), self.free_address()
        self.serve(OLD, old, "--reflection")
        self.serve(NEW, new, "--reflection")
        self.add(broker, [old, new])
        self.assert_every_call_succeeds(broker)
        both = {"old_text": "a", "new_text": "b"}
        self.assertEqual(broker.post("call/Notes/t.Notes/Put", both)[0], 200)

        self.add(broker, [new])
        eventually(lambda: broker.post("call/Notes/t.Notes/Put", both)[0] == 400)

    def test_without_reflection_a_call_goes_on_to_the_server_that_has_its_method(self):
        broker = Broker(self)
        old, new = self.free_address(), self.free_address()
        self.serve(OLD, old)
        self.serve(NEW, new)
        self.add(broker, [old, new])
        self.assertEqual(broker.post("call/Notes/t.Notes/Put", {})[0], 404)
        both = self.write("both.proto", OLD.replace("rpc Put", "rpc Fresh"))
        self.assertIn("added the schema of Notes, with t.Notes", broker.cli("schema", "add", "Notes", both))
        broker.process.stop()
        broker.start()
        self.add(broker, [old, new])
        self.assert_every_call_succeeds(broker)

        broker.cli("schema", "remove", "Notes")
        eventually(lambda: broker.post("call/Notes/t.Notes/Fresh", {})[0] == 404)

    def test_a_call_is_held_while_the_only_server_with_its_method_restarts(self):
        broker = Broker(self)
        old, new = self.free_address(), self.free_address()
        self.serve(OLD, old)
        new_server = self.serve(NEW, new)
        self.add(broker, [old, new])
        broker.cli("schema", "add", "Notes", self.write("new.proto", NEW))
        new_server.kill()
        eventually(lambda: broker.status("Notes")["instances"] == 1)
        call = broker.post("call/Notes/t.Notes/Fresh", {}, {**QUEUED, "waybill-wait": "accepted"})[1]
        eventually(lambda: "Method not found" in broker.cli("trace", call["id"]))
        self.assertEqual(broker.status("Notes")["dead"], "0")
        self.serve(NEW, new).await_output("got Fresh")

    def test_the_file_can_name_the_schema(self):
        address = self.free_address()
        self.serve(NEW, address)
        self.write("protos/notes.proto", OLD)
        config = f'[[application]]\nname = "Notes"\nendpoint = "grpc://{address}"\n'
        config += 'proto = "protos/notes.proto"\n'
        broker = Broker(self, config)
        eventually(lambda: broker.post("call/Notes/t.Notes/Put", {"old_text": "a"})[0] == 200)
        other = self.write("other.proto", NEW)
        self.assertIn("change it there", broker.cli("schema", "add", "Notes", other, code=1))

        self.write("protos/notes.proto", "message {")
        broker.reload(config)
        broker.process.await_output('not reloaded, so the old settings stay: `proto` of application "Notes"')
        self.write("protos/notes.proto", NEW)
        broker.reload(config)
        eventually(lambda: broker.post("call/Notes/t.Notes/Fresh", {"new_text": "a"})[0] == 200)

    def test_an_incompatible_server_at_the_same_address_is_refused(self):
        broker = Broker(self)
        address = self.free_address()
        server = self.serve(OLD, address, "--reflection")
        self.add(broker, [address], "--schema-changes", "refuse")
        broker.cli("queue", "pause", "Notes")
        broker.post("call/Notes/t.Notes/Put", {"cents": 4200}, {"waybill-wait": "accepted"})
        server.kill()
        server = self.serve(INCOMPATIBLE, address, "--reflection")
        broker.cli("queue", "resume", "Notes")
        eventually(lambda: "was refused: t.Note.cents changes from int32" in broker.warnings("Notes"))
        server.kill()
        self.assertNotIn("got", server.output())

        self.serve(NEW, address, "--reflection").await_output("got Put")


if __name__ == "__main__":
    unittest.main()
