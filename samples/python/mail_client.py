"""An ordinary gRPC client of sample.Mail. It knows nothing of Waybill."""

import argparse
import sys

import grpc
import mail_pb2
import mail_pb2_grpc

DEADLINE_SECONDS = 60


def read_metadatum(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"write NAME=VALUE, not {text!r}")
    return name.lower(), value


def read_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("address", help="the server's HOST:PORT")
    parser.add_argument("-m", "--metadata", type=read_metadatum, action="append", default=[],
                        metavar="NAME=VALUE")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("check", help="ask whether a number can receive texts").add_argument("phone")
    send = commands.add_parser("send", help="send texts")
    send.add_argument("phone")
    send.add_argument("texts", nargs="+")
    return parser.parse_args()


def call(mail: mail_pb2_grpc.MailStub, arguments: argparse.Namespace) -> None:
    options = {"metadata": arguments.metadata, "timeout": DEADLINE_SECONDS}
    if arguments.command == "check":
        validity = mail.IsValidPhone(mail_pb2.Phone(number=arguments.phone), **options)
        print("valid" if validity.valid else "not valid")
        return
    for text in arguments.texts:
        mail.SendSms(mail_pb2.Sms(phone=arguments.phone, text=text), **options)
        print(f"OK: {text}")


def main() -> None:
    arguments = read_arguments()
    with grpc.insecure_channel(arguments.address) as channel:
        try:
            call(mail_pb2_grpc.MailStub(channel), arguments)
        except grpc.RpcError as error:
            sys.exit(f"{error.code().name}: {error.details()}")


if __name__ == "__main__":
    main()
