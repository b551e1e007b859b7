"""jobs.proto on stock grpcio: python_server.py ADDRESS"""

import concurrent.futures
import sys

import grpc
from jobs_pb2 import Job, Step


def run(job, context):
    metadata = dict(context.invocation_metadata())
    attempt = int(metadata["waybill-attempt"])
    first = 1
    if job.resumes:
        context.send_initial_metadata([("waybill-after", metadata["waybill-stored"])])
        first += int(metadata["waybill-stored"])
    for number in range(first, job.steps + 1):
        yield Step(number=number, attempt=attempt, first=first, padding=bytes(job.padding))
        if number == job.interrupt_after and attempt == 1:
            context.abort(grpc.StatusCode.ABORTED, "interrupted")
    if job.fails:
        context.abort(grpc.StatusCode.INVALID_ARGUMENT, "a bad job")


def preview(job, context):
    context.send_initial_metadata([one for one in context.invocation_metadata() if one.key.startswith("x-")])
    yield Step(number=1)


methods = {name: grpc.unary_stream_rpc_method_handler(handler, Job.FromString, Step.SerializeToString)
           for name, handler in (("Run", run), ("Preview", preview))}
server = grpc.server(concurrent.futures.ThreadPoolExecutor(4),
                     [grpc.method_handlers_generic_handler("jobs.Jobs", methods)],
                     options=[("grpc.so_reuseport", 0)])
server.add_insecure_port(sys.argv[1])
server.start()
print("ready", flush=True)
server.wait_for_termination()
