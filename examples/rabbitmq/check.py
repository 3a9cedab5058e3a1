"""Checks a RabbitMQ executable and the stock package in the same way, and measures both.

check.sh runs this in a network namespace of its own.
"""
import argparse
import base64
import json
import os
import statistics
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path

import pika

ADDRESS = "127.0.0.1"
QUEUE_TYPES = ["classic", "quorum"]
PERSISTENT = pika.BasicProperties(delivery_mode=pika.DeliveryMode.Persistent)
PATIENCE_SECONDS = 600
IDLE_SECONDS = 10
BATCH = 1000


class Broker:
    """One node, with its data in `home`. Entering starts it, and leaving stops it."""

    def __init__(self, command, package, home):
        self.command, self.package, self.log = command, package, home / "output.log"
        (home / "enabled_plugins").write_text("[rabbitmq_management].\n")
        (home / "rabbitmq.conf").write_text(
            f"listeners.tcp.default = {ADDRESS}:5672\n"
            f"management.tcp.ip = {ADDRESS}\n"
            f"distribution.listener.interface = {ADDRESS}\n"
        )
        self.environment = os.environ | {
            "HOME": str(home),
            "ERL_EPMD_ADDRESS": ADDRESS,
            "RABBITMQ_NODENAME": "rabbit@localhost",
            "RABBITMQ_CONFIG_FILE": str(home / "rabbitmq.conf"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(home / "enabled_plugins"),
            "RABBITMQ_MNESIA_BASE": str(home / "data"),
            "RABBITMQ_LOG_BASE": str(home / "log"),
        }

    def __enter__(self):
        began = time.monotonic()
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                self.command, env=self.environment, cwd=self.log.parent,
                stdin=subprocess.DEVNULL, stdout=log, stderr=log,
            )
        while "completed with" not in self.log.read_text():
            if self.process.poll() is not None or time.monotonic() - began > PATIENCE_SECONDS:
                raise SystemExit(f"{self.command} did not start:\n{self.log.read_text()}")
            time.sleep(0.01)
        self.start_seconds = time.monotonic() - began
        self.start_cpu_seconds = self.cpu_seconds()
        return self

    def __exit__(self, failure, *_):
        if failure is None:
            self.control("stop")
            expect("the exit status", self.process.wait(PATIENCE_SECONDS), 0)

    def processes(self):
        """The process that was started and all below it: scripts, the VM and its port programs."""
        found = [Path(f"/proc/{self.process.pid}")]
        for process in found:
            for children in process.glob("task/*/children"):
                found += [Path("/proc", pid) for pid in children.read_text().split()]
        return found

    def cpu_seconds(self):
        """User and system time, with that of children that have ended."""
        fields = [(p / "stat").read_text().rpartition(")")[2].split() for p in self.processes()]
        return sum(int(ticks) for row in fields for ticks in row[11:15]) / os.sysconf("SC_CLK_TCK")

    def memory_mib(self, *fields):
        lines = [line for p in self.processes() for line in (p / "smaps_rollup").read_text().splitlines()]
        return sum(int(line.split()[1]) for line in lines if line.partition(":")[0] in fields) / 1024

    def control(self, *arguments):
        command = [self.package / "sbin/rabbitmqctl", "--quiet", *arguments]
        return subprocess.run(
            command, env=self.environment, check=True, text=True, stdout=subprocess.PIPE
        ).stdout


def expect(what, actual, expected):
    if actual != expected:
        raise SystemExit(f"{what}: expected {expected!r}, got {actual!r}")


def http(path):
    request = urllib.request.Request(f"http://{ADDRESS}:15672/{path}")
    request.add_header("Authorization", "Basic " + base64.b64encode(b"guest:guest").decode())
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        return response.read()


def connect():
    return pika.BlockingConnection(pika.ConnectionParameters(ADDRESS))


def bodies(count):
    return [b"%0100d" % number for number in range(count)]


def take(channel, queue, count):
    taken = []
    for method, _, body in channel.consume(queue, inactivity_timeout=PATIENCE_SECONDS):
        taken.append(body)
        if method is None or len(taken) == count:
            break
    expect(f"the messages of {queue}", taken, bodies(count))
    channel.basic_ack(method.delivery_tag, multiple=True)
    channel.cancel()


def store():
    with connect() as connection:
        channel = connection.channel()
        channel.confirm_delivery()
        for kind in QUEUE_TYPES:
            channel.queue_declare(kind, durable=True, arguments={"x-queue-type": kind})
            for body in bodies(100):
                channel.basic_publish("", kind, body, PERSISTENT, mandatory=True)


def recover(broker):
    with connect() as connection:
        for kind in QUEUE_TYPES:
            take(connection.channel(), kind, 100)
    expected = [[kind, kind] for kind in QUEUE_TYPES]
    listed = json.loads(broker.control("list_queues", "name", "type", "--formatter", "json"))
    expect("rabbitmqctl list_queues", sorted([row["name"], row["type"]] for row in listed), expected)
    status = json.loads(broker.control("status", "--formatter", "json"))
    expect("rabbitmqctl status", "rabbitmq_management" in status["active_plugins"], True)
    broker.control("add_user", "ann", "secret")
    expect("/api/users", sorted(row["name"] for row in json.loads(http("api/users"))), ["ann", "guest"])
    expect("/api/queues", sorted([row["name"], row["type"]] for row in json.loads(http("api/queues"))), expected)
    expect("/api/overview", json.loads(http("api/overview"))["node"], "rabbit@localhost")
    expect("/api/nodes", json.loads(http("api/nodes/rabbit@localhost?memory=true"))["running"], True)
    expect("the management page", b"RabbitMQ Management" in http(""), True)


def messages_per_cpu_second(broker, queue, count):
    with connect() as connection:
        channel = connection.channel()
        before = broker.cpu_seconds()
        for _ in range(count // BATCH):
            for body in bodies(BATCH):
                channel.basic_publish("", queue, body, PERSISTENT)
            take(channel, queue, BATCH)
        return count / (broker.cpu_seconds() - before)


def examine(command, options):
    with tempfile.TemporaryDirectory() as home:
        broker = Broker(command, options.package, Path(home))
        with broker:
            store()
        starts = []
        for _ in range(options.restarts - 1):
            with broker:
                starts.append((broker.start_seconds, broker.start_cpu_seconds))
        with broker:
            starts.append((broker.start_seconds, broker.start_cpu_seconds))
            time.sleep(IDLE_SECONDS)
            figures = {
                "Restart, seconds": statistics.median(elapsed for elapsed, _ in starts),
                "Restart, CPU seconds": statistics.median(cpu for _, cpu in starts),
                "Idle, resident MiB": broker.memory_mib("Rss"),
                "Idle, MiB not backed by a file": broker.memory_mib("Pss_Anon", "Pss_Shmem"),
            }
            recover(broker)
            for kind in QUEUE_TYPES:
                rate = messages_per_cpu_second(broker, kind, options.batches * BATCH)
                figures[f"Messages per CPU second, {kind}"] = rate
        return figures


def main():
    parser = argparse.ArgumentParser(prog="check.sh", description=__doc__.splitlines()[0])
    parser.add_argument("package", type=lambda path: Path(path).resolve(), help="has sbin and plugins")
    parser.add_argument("executable", type=lambda path: Path(path).resolve())
    parser.add_argument("--restarts", type=int, default=3)
    parser.add_argument("--batches", type=int, default=100, help=f"of {BATCH} messages, for each queue")
    options = parser.parse_args()
    ours = examine([options.executable], options)
    stock = examine([options.package / "sbin/rabbitmq-server"], options)
    print("Both passed every check.\n\n| | Stock | beamc |\n|---|---|---|")
    for name in ours:
        print(f"| {name} | {stock[name]:,.2f} | {ours[name]:,.2f} |")


if __name__ == "__main__":
    main()
