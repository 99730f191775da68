#!/usr/bin/python3
"""Plays nixie's story on a private broker: 100 jobs, one malformed, one worker, a cap of 3.

usage: build-aux/broker run build-aux/demo.py PATH-TO-NIXIE
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pika  # type: ignore[import]
import zmq

QUEUE = "jobs"
JOB_COUNT = 100
MALFORMED_JOB = 13
MAX_ATTEMPTS = 3
WORK_MS = 50
PATIENCE_S = 60


def connect() -> pika.BlockingConnection:
    return pika.BlockingConnection(pika.URLParameters(os.environ["NIXIE_URL"]))


def publish_jobs() -> None:
    with connect() as connection:
        channel = connection.channel()
        channel.queue_declare(QUEUE, durable=True)
        channel.confirm_delivery()
        for number in range(1, JOB_COUNT + 1):
            body = json.dumps({"invoice": number, "work_ms": WORK_MS})
            channel.basic_publish("", QUEUE, body[:-9] if number == MALFORMED_JOB else body)
    print(f"\nThe queue '{QUEUE}' holds {JOB_COUNT} jobs. Job {MALFORMED_JOB} is malformed.")


def report(finished: int, news: str = "") -> None:
    """Keeps a bar on a terminal's last line; elsewhere, prints it now and then."""
    bar = f"  [{'#' * (finished * 40 // JOB_COUNT):.<40}] {finished} done"
    if sys.stdout.isatty():
        print("\r\033[K" + (f"  {news}\n" if news else "") + bar, end="", flush=True)
    elif news or finished % 20 == 0:
        print(f"  {news}" if news else bar, flush=True)


def work(endpoint: str) -> None:
    """Is the one worker, until each job has finished or used up its tries."""
    finished = failures = 0
    work_s = began_s = 0.0
    with zmq.Context() as context, context.socket(zmq.DEALER) as socket:
        socket.linger = 1000
        socket.connect(endpoint)
        while finished < JOB_COUNT - 1 or failures < MAX_ATTEMPTS:
            if not socket.poll(PATIENCE_S * 1000):
                sys.exit("nixie sent no job")
            match socket.recv_multipart():
                case [b""]:
                    socket.send_multipart([b"ready", QUEUE.encode(), b"name: demo"])
                case [b"job", token, _, _, payload]:
                    job_began_s = time.monotonic()
                    began_s = began_s or job_began_s
                    try:
                        time.sleep(json.loads(payload)["work_ms"] / 1000)
                        verdict, news = [b"done", token], ""
                        finished += 1
                    except ValueError as error:
                        verdict = [b"retry", token, f"not JSON: {error}".encode()]
                        failures += 1
                        news = f"try {failures} of {MAX_ATTEMPTS} failed: {payload.decode()}"
                    work_s += time.monotonic() - job_began_s
                    socket.send_multipart(verdict)
                    report(finished, news)
        batch_s = time.monotonic() - began_s
    print(f"\n\n{finished} jobs finished, and the bad one was tried {failures} times.")
    print(f"The batch took {batch_s:.2f} s, {batch_s / work_s:.3f} times the work's own {work_s:.2f} s.")


def wait_for_dead_letter() -> None:
    deadline_s = time.monotonic() + PATIENCE_S
    with connect() as connection:
        channel = connection.channel()
        while channel.queue_declare(f"nixie.{QUEUE}.dead", passive=True).method.message_count == 0:
            if time.monotonic() > deadline_s:
                sys.exit("nixie wrote no dead letter")
            time.sleep(0.05)


def show_dead_letter() -> None:
    with connect() as connection:
        _, properties, body = connection.channel().basic_get(f"nixie.{QUEUE}.dead")
    print(f"\nThe dead letter, kept in 'nixie.{QUEUE}.dead':\n  {'body':9} {body.decode()}")
    for name in ("attempts", "reason", "error"):
        print(f"  {name:9} {properties.headers['x-nixie-' + name]}")


def main(nixie: str) -> None:
    port = (Path(os.environ["TEST_BROKER"]) / "port").read_text().strip()
    for name in [name for name in os.environ if name.startswith("NIXIE_")]:
        del os.environ[name]
    with tempfile.TemporaryDirectory(prefix="nixie-demo.") as directory, tempfile.TemporaryFile("w+") as log:
        os.environ.update(NIXIE_URL=f"amqp://127.0.0.1:{port}", NIXIE_RUNTIME_DIR=directory)
        publish_jobs()
        arguments = ["run", QUEUE, "--max-attempts", str(MAX_ATTEMPTS), "--backoff", "1s"]
        print("\n$ nixie", *arguments, end="\n\n", flush=True)
        with subprocess.Popen([nixie, *arguments], stderr=log) as bridge:
            try:
                work(f"ipc://{directory}/workers.sock")
                wait_for_dead_letter()
                show_dead_letter()
            except SystemExit as failure:
                log.seek(0)
                sys.exit(f"{failure}. Its log:\n{log.read()}")
            finally:
                bridge.terminate()


if __name__ == "__main__":
    try:
        main(sys.argv[1])
    except KeyboardInterrupt:
        sys.exit(130)
