"""A nixie worker on pyzmq.  usage: python3 worker.py ENDPOINT QUEUE"""

import json
import signal
import sys
import threading
import time

import zmq


def handle(payload: bytes) -> None:
    """Your work goes here. An exception spends one of the job's tries."""
    job = json.loads(payload)
    print("working on", job["id"], flush=True)
    time.sleep(job.get("seconds", 0))


def answer(frames: list[bytes]) -> None:
    match frames:
        case [b""]:  # the bridge greets each new connection
            socket.send_multipart([b"ready", sys.argv[2].encode()])
        case [b"job", token, _, _, payload]:  # the frames left out are the queue and the headers
            try:
                handle(payload)
                socket.send_multipart([b"done", token])
            except Exception as error:
                socket.send_multipart([b"retry", token, repr(error).encode()])


stopping = threading.Event()
signal.signal(signal.SIGTERM, lambda *_: stopping.set())
with zmq.Context() as context, context.socket(zmq.DEALER) as socket:
    socket.linger = 1000
    socket.connect(sys.argv[1])
    while not stopping.is_set():
        if socket.poll(100):
            answer(socket.recv_multipart())
    socket.send(b"bye")  # a job may be on its way still, so read on until the bridge says bye too
    while socket.poll(5000) and (frames := socket.recv_multipart()) not in ([b"bye"], [b""]):
        answer(frames)
