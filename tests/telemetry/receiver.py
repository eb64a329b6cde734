"""An OTLP receiver on loopback, for both transports, on the protocol's own protobuf classes."""

from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import NamedTuple

import grpc
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as otlp
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2_grpc as service

from dataflow.demo.ports import HOST


class Span(NamedTuple):
    name: str
    trace: str
    id: str
    parent: str
    start: float
    end: float
    attributes: dict
    error: str
    service: str


class Receiver(service.TraceServiceServicer):
    def __enter__(self):
        self.requests, self.status = [], 200
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                status = receiver.status if self.path == "/v1/traces" else 404
                if status == 200:
                    receiver.requests.append(otlp.ExportTraceServiceRequest.FromString(body))
                self.send_response(status)
                self.end_headers()

            def log_message(self, *_):
                pass

        self._http = ThreadingHTTPServer((HOST, 0), Handler)
        Thread(target=self._http.serve_forever, args=[0.02], daemon=True).start()
        self._grpc = grpc.server(ThreadPoolExecutor(1))
        service.add_TraceServiceServicer_to_server(self, self._grpc)
        self.endpoints = {
            "http/protobuf": f"http://{HOST}:{self._http.server_port}",
            "grpc": f"http://{HOST}:{self._grpc.add_insecure_port(f'{HOST}:0')}",
        }
        self._grpc.start()
        return self

    def __exit__(self, *_):
        self._grpc.stop(None).wait()
        self._http.shutdown()
        self._http.server_close()

    def Export(self, request, context):  # noqa: N802
        self.requests.append(request)
        return otlp.ExportTraceServiceResponse()

    def spans(self):
        return [
            Span(
                span.name,
                span.trace_id.hex(),
                span.span_id.hex(),
                span.parent_span_id.hex(),
                span.start_time_unix_nano / 1e9,
                span.end_time_unix_nano / 1e9,
                _attributes(span),
                span.status.message,
                _attributes(source.resource)["service.name"],
            )
            for request in self.requests.copy()
            for source in request.resource_spans
            for scope in source.scope_spans
            for span in scope.spans
        ]


def _attributes(holder):
    return {
        each.key: getattr(each.value, each.value.WhichOneof("value")) for each in holder.attributes
    }
