"""The loads of the benchmark, and who runs each."""

from dataclasses import dataclass, replace

ALWAYS_FAILS, FAILS_ONCE, IS_SLOW, IS_LEFT_WAITING = 1, 2, 3, 4
PEERS = ("amqplib", "pika")
CONSUMERS = ("direct", "limit")
CEILINGS = (*CONSUMERS, "libzmq")


@dataclass(frozen=True)
class Load:
    title: str
    jobs: int
    runners: tuple[str, ...] = ("nixie",)
    type: str = "quorum"
    size: int = 256
    headers: int = 0
    credit: int = 1000
    workers: int = 1
    queues: int = 1
    every: int = 0  # one job in this many is of the kind below
    kind: int = 0
    rate: int = 0  # publish at this rate while consuming, instead of beforehand
    backoff: str = "0"
    link: str = "ipc"  # or tcp, curve, tls
    dialect: str = "native"  # or library, mdp, rpc, rep, command


BASE = Load("quorum, 256 B, credit 1,000", 200_000)
SINGLE = Load("one worker, credit 1", 30_000, credit=1)

MAIN = {
    "quorum": replace(BASE, runners=("nixie", *PEERS, "rascal", *CEILINGS)),
    "failing": Load(
        "the same, one job in ten always fails", 100_000, ("nixie", *PEERS), every=10, kind=ALWAYS_FAILS
    ),
    "classic": Load(
        "classic, 256 B, credit 1,000", 100_000, ("nixie", "amqplib", *CONSUMERS), type="classic"
    ),
    "single": replace(
        SINGLE, title="quorum, 256 B, one worker, credit 1", runners=("nixie", *PEERS, "libzmq")
    ),
    "large": Load(
        "quorum, 64 KiB, credit 100", 16_000, ("nixie", *PEERS, *CONSUMERS), size=65536, credit=100
    ),
}

MORE = {
    "latency": Load("1,000 jobs a second", 4_000, ("nixie", "direct"), rate=1000, credit=100),
    "storm": Load(
        "every job fails once and waits 2 s",
        40_000,
        ("nixie", "amqplib_ttl"),
        every=1,
        kind=FAILS_ONCE,
        backoff="2s",
    ),
    "drizzle": Load(
        "the same at 2,000 jobs a second", 10_000, every=1, kind=FAILS_ONCE, backoff="2s", rate=2000
    ),
    "million": replace(BASE, title="a million queued", jobs=1_000_000),
    "waiting": Load("a million left waiting", 1_000_000, every=1, kind=IS_LEFT_WAITING, backoff="1h"),
    "slow": replace(BASE, title="one slow job among fast ones", every=BASE.jobs, kind=IS_SLOW),
    "few": Load("20 queues, 100 workers", 200_000, queues=20, workers=100, credit=10),
    "many": Load("200 queues, 1,000 workers", 200_000, queues=200, workers=1000, credit=10),
    "tcp": replace(BASE, title="workers on tcp", link="tcp"),
    "curve": replace(BASE, title="workers on tcp with CURVE", link="curve", jobs=60_000),
    "tls": replace(BASE, title="TLS to the broker", link="tls", jobs=100_000),
    "headers": Load("20 headers a job", 50_000, ("nixie", "limit"), headers=20),
    "1mib": Load("1 MiB bodies, credit 10", 2_000, ("nixie", "amqplib", "direct"), size=1 << 20, credit=10),
    "15mib": Load("15 MiB bodies, credit 4", 120, ("nixie", "amqplib", "direct"), size=15 << 20, credit=4),
    "library": replace(BASE, title="a libnixie worker, credit 1,000", dialect="library"),
    "mdp": replace(SINGLE, title="one Majordomo worker", dialect="mdp"),
    "rpc": replace(SINGLE, title="one request/reply responder", dialect="rpc"),
    "rep": replace(SINGLE, title="one REP worker", dialect="rep"),
    "command": Load("one command a job", 2_000, ("nixie", "amqp-consume"), credit=1, dialect="command"),
    "plugin": replace(BASE, title="as the broker's plugin", runners=("plugin",)),
}

LOADS = MAIN | MORE
