import os
import random
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPException

import psutil
import pytest

from codegenie.errors import OverBudget, Unavailable
from codegenie.ledger import chain, spend
from codegenie.ledger.events import open_ledger
from tests.support.calling import ROUTES, ask
from tests.support.upstream import CALL_USD, Answer

CAP = 0.1
PARENT = """
import os, signal
from codegenie import config
from codegenie.models.gateway import open_gateway
with open_gateway("scripted/small", "replay", "run", None, config.ModelSettings()) as gateway:
    print(gateway.service.pid, flush=True)
    os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.mark.parametrize("seed", range(int(os.environ.get("GATEWAY_SEEDS", "1"))))
def test_sixteen_gateways_under_random_kills_stay_under_the_cap(gateway_for, upstream, tape, seed):
    ready = threading.Barrier(16)
    answers = [Answer()] * 27 + [Answer(status=429), Answer(status=500), Answer(cut=True)]
    upstream.script += random.Random(seed).choices(answers, k=1000)

    def race(number):
        dice = random.Random(f"{seed} {number}")
        with gateway_for(cap=CAP) as gateway, gateway.session(str(number), tape) as session:
            ready.wait(120)
            killer = threading.Timer(dice.uniform(0, 0.03), os.kill, (gateway.service.pid, signal.SIGKILL))
            fatal_call = dice.randrange(6) if number % 2 else None
            with suppress(ConnectionError, HTTPException):
                for call in range(1000):
                    if call == fatal_call:
                        killer.start()
                    route, stream = dice.choice(ROUTES), dice.random() < 0.5
                    if ask(session, route, stream=stream, metadata={"label": str(number)}).status == 402:
                        break
            if killer.ident:
                killer.join()
        return session

    with open_ledger() as ledger:
        with ThreadPoolExecutor(16) as pool:
            sessions = list(pool.map(race, range(16)))
        assert {type(session.fault) for session in sessions} == {OverBudget, Unavailable}
        reserved, costs = ledger.of_run("run", spend.RESERVED), {}
        for event in sorted(reserved + ledger.of_run("run", spend.SETTLED)):
            data = event.read(dict)
            costs[data.get("reservation", event.id)] = data["nano_usd"]
            assert sum(costs.values()) <= spend.nano(CAP)
        assert spend.spent(ledger, "run") == sum(costs.values()) / 1e9
        assert spend.spent(ledger, "run") == pytest.approx(sum(session.cost_usd for session in sessions))
        sent = Counter(request.body["metadata"]["label"] for request in upstream.requests)
        assert sent <= Counter(event.subject for event in reserved)
        assert 0 < sent.total() * CALL_USD <= CAP
        assert chain.first_break(ledger) is None


def test_the_gateway_exits_when_its_parent_is_killed():
    pid = int(subprocess.run([sys.executable, "-c", PARENT], capture_output=True, timeout=60).stdout)
    with suppress(psutil.NoSuchProcess):
        orphan, deadline = psutil.Process(pid), time.monotonic() + 30
        while (status := orphan.status()) != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
            time.sleep(0.01)
        orphan.kill()
        assert status == psutil.STATUS_ZOMBIE, "the gateway outlived its parent"
