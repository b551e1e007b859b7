"""A plain gRPC server of sample.Mail that answers as each request's text tells it to."""

import concurrent.futures
import os
import pathlib
import threading

import grpc
from google.protobuf import descriptor_pool, empty_pb2

import details_pb2
import server_support
import mail_pb2
import reflection_pb2

arguments = server_support.parse_arguments("--reflection")
holder = server_support.RequestHolder()


def act(script, context):
    metadata = context.invocation_metadata()
    server_support.record([("body", script), ("seconds", round(context.time_remaining())), *metadata])
    step, *details = server_support.step_of(script, dict(metadata)["waybill-attempt"])
    if step == "hold":
        holder.hold()
    elif step == "annotate":
        context.send_initial_metadata([("region", "north")])
        context.set_trailing_metadata([("cost-bin", b"\xff"), ("waybill-id", "forged")])
        if details:
            context.abort(grpc.StatusCode[details[0]], "because")
    elif step == "refuse":
        context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, " ".join(details))
    elif step == "stop":
        stopped = server.stop(60)
        threading.Thread(target=lambda: (stopped.wait(), server_support.print_line("stopped"))).start()
    elif step == "crash":
        os._exit(1)
    elif step == "hang":
        ended = threading.Event()
        server_support.print_line("hanging")
        if context.add_callback(ended.set):
            ended.wait()
        server_support.print_line("ended")
    elif step in grpc.StatusCode.__members__:
        status = details_pb2.DetailedStatus(details=[{"type_url": b"example.com/Why", "value": b"\0\xff"}])
        pushback = [("grpc-retry-pushback-ms", wait) for wait in details]
        context.set_trailing_metadata([("grpc-status-details-bin", status.SerializeToString()), *pushback])
        context.abort(grpc.StatusCode[step], "because")
    return f"did {step}".encode() * (int(details[0]) if step == "repeat" else 1)


def send_sms(sms, context):
    act(sms.text, context)
    return empty_pb2.Empty()


def is_valid_phone(phone, context):
    return mail_pb2.Validity(valid=act(phone.number, context).startswith(b"did +"))


def render(page, context):
    return mail_pb2.Pdf(content=act(page.text, context))


def run_press(*_):
    while True:
        yield mail_pb2.Pdf()


def reflect(requests, _):
    """Gives one file at a time, without its imports."""
    pool = descriptor_pool.Default()
    for request in requests:
        response = reflection_pb2.ServerReflectionResponse()
        if request.HasField("list_services"):
            for name in ("sample.Mail", "grpc.health.v1.Health"):
                response.list_services_response.service.add(name=name)
        else:
            symbol = request.file_containing_symbol
            name = request.file_by_filename
            file = pool.FindFileContainingSymbol(symbol) if symbol else pool.FindFileByName(name)
            response.file_descriptor_response.file_descriptor_proto.append(file.serialized_pb)
        yield response


def host(service, kind, methods):
    handlers = {
        name: kind(handler, request.FromString, lambda reply: reply.SerializeToString())
        for name, (handler, request) in methods.items()
    }
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service, handlers)])


server = grpc.server(concurrent.futures.ThreadPoolExecutor(32), options=[("grpc.so_reuseport", 0)])
host(
    "sample.Mail",
    grpc.unary_unary_rpc_method_handler,
    {
        "SendSms": (send_sms, mail_pb2.Sms),
        "IsValidPhone": (is_valid_phone, mail_pb2.Phone),
        "Render": (render, mail_pb2.Page),
    },
)
host("sample.Press", grpc.unary_stream_rpc_method_handler, {"Run": (run_press, mail_pb2.Page)})
if arguments.reflection:
    host(
        f"grpc.reflection.{arguments.reflection}.ServerReflection",
        grpc.stream_stream_rpc_method_handler,
        {"ServerReflectionInfo": (reflect, reflection_pb2.ServerReflectionRequest)},
    )
if arguments.certificate:
    pair = [pathlib.Path(path).read_bytes() for path in (arguments.key, arguments.certificate)]
    server.add_secure_port(arguments.address, grpc.ssl_server_credentials([pair]))
else:
    server.add_insecure_port(arguments.address)
server.start()
holder.serve()
