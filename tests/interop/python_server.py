"""transfer.proto on stock grpcio, with reflection: python_server.py ADDRESS [--no-reflection]

Like gRPC's interoperability server, it returns two metadata entries if the call has them.
"""

import concurrent.futures
import itertools
import sys
import threading

import grpc
import reflection_pb2
import transfer_pb2

CODES = {code.value[0]: code for code in grpc.StatusCode}
lock = threading.Lock()
sent_bytes = 0


def say(line):
    with lock:
        print(line, flush=True)


def echo_metadata(context):
    metadata = dict(context.invocation_metadata())
    if (name := "x-grpc-test-echo-initial") in metadata:
        context.send_initial_metadata([(name, metadata[name])])
    if (name := "x-grpc-test-echo-trailing-bin") in metadata:
        context.set_trailing_metadata([(name, metadata[name])])


def replies_to(request, context, numbers):
    global sent_bytes
    header = dict(context.invocation_metadata()).get(request.header, "")
    for _ in range(request.repeats + 1):
        for size in request.reply_sizes:
            yield transfer_pb2.Reply(body=bytes(size), number=next(numbers), header=header)
            with lock:
                sent_bytes += size


def hold_or_fail(request, context):
    if request.hold:
        ended = threading.Event()
        is_active = context.add_callback(ended.set)
        say(f"holding {request.hold}")
        if is_active:
            ended.wait()
        say(f"cancelled {request.hold}")
    if request.code:
        context.abort(CODES[request.code], request.message)


def single(request, context):
    echo_metadata(context)
    hold_or_fail(request, context)
    return next(replies_to(request, context, itertools.count(1)), transfer_pb2.Reply())


def exchange(requests, context):
    echo_metadata(context)
    numbers = itertools.count(1)
    for request in requests:
        yield from replies_to(request, context, numbers)
        hold_or_fail(request, context)


def upload(requests, context):
    echo_metadata(context)
    total = transfer_pb2.Reply()
    for request in requests:
        total.number += 1
        total.total_bytes += len(request.body)
        hold_or_fail(request, context)
    return total


def reflect(requests, _):
    for request in requests:
        response = reflection_pb2.ServerReflectionResponse()
        if request.HasField("list_services"):
            response.list_services_response.service.add(name="interop.Transfer")
        else:
            file = transfer_pb2.DESCRIPTOR.serialized_pb
            response.file_descriptor_response.file_descriptor_proto.append(file)
        yield response.SerializeToString()


CODECS = (transfer_pb2.Request.FromString, transfer_pb2.Reply.SerializeToString)
SERVICES = {
    "interop.Transfer": {
        "Single": grpc.unary_unary_rpc_method_handler(single, *CODECS),
        "Download": grpc.unary_stream_rpc_method_handler(lambda one, call: exchange([one], call), *CODECS),
        "Upload": grpc.stream_unary_rpc_method_handler(upload, *CODECS),
        "Exchange": grpc.stream_stream_rpc_method_handler(exchange, *CODECS),
        "CountSent": grpc.unary_unary_rpc_method_handler(
            lambda *_: transfer_pb2.Reply(total_bytes=sent_bytes), *CODECS),
    },
    "grpc.reflection.v1.ServerReflection": {
        "ServerReflectionInfo": grpc.stream_stream_rpc_method_handler(
            reflect, reflection_pb2.ServerReflectionRequest.FromString),
    },
}
if "--no-reflection" in sys.argv:
    del SERVICES["grpc.reflection.v1.ServerReflection"]

# A fixed window, so that the tests of flow control see what the brokers hold, and not what this server does.
server = grpc.server(concurrent.futures.ThreadPoolExecutor(32),
                     [grpc.method_handlers_generic_handler(*service) for service in SERVICES.items()],
                     options=[("grpc.so_reuseport", 0), ("grpc.http2.bdp_probe", 0)])
server.add_insecure_port(sys.argv[1])
server.start()
say("ready")
server.wait_for_termination()
