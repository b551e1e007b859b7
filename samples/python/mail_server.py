"""An ordinary gRPC server of sample.Mail. It knows nothing of Waybill."""

import argparse
import re
import signal
from concurrent.futures import ThreadPoolExecutor

import grpc
import mail_pb2
import mail_pb2_grpc
from google.protobuf.empty_pb2 import Empty  # type: ignore[import]

GRACE_SECONDS = 5


def is_international(number: str) -> bool:
    return re.fullmatch(r"\+[0-9]+", number) is not None


class Mail(mail_pb2_grpc.MailServicer):
    def SendSms(self, sms: mail_pb2.Sms, context: grpc.ServicerContext) -> Empty:
        if not is_international(sms.phone):
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, "a phone number is + and digits")
        # In one write, since several threads print.
        print(f"Python texts {sms.phone}: {sms.text!r}\n", end="", flush=True)
        return Empty()

    def IsValidPhone(self, phone: mail_pb2.Phone, context: grpc.ServicerContext) -> mail_pb2.Validity:
        return mail_pb2.Validity(valid=is_international(phone.number))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("port", type=int, help="on 127.0.0.1; 0 picks a free one")
    arguments = parser.parse_args()
    # Before any thread starts, so that only sigwait() gets them.
    stop_signals = {signal.SIGINT, signal.SIGTERM}
    signal.pthread_sigmask(signal.SIG_BLOCK, stop_signals)

    server = grpc.server(ThreadPoolExecutor(max_workers=4))
    mail_pb2_grpc.add_MailServicer_to_server(Mail(), server)
    port = server.add_insecure_port(f"127.0.0.1:{arguments.port}")
    server.start()
    print(f"listening on 127.0.0.1:{port}", flush=True)
    signal.sigwait(stop_signals)
    server.stop(GRACE_SECONDS).wait()


if __name__ == "__main__":
    main()
