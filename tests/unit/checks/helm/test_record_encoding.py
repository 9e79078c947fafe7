"""A record that we write holds what Helm's did."""

import base64
import gzip
import json

from kubectl_unstick.checks.helm import records
from kubectl_unstick.model import kinds
from kubectl_unstick.model.objects import Object


def random_json(dice, depth=0):
    text = "".join(dice.choices('a"\\\n\0<&é\u2028😀', k=dice.randint(0, 6)))
    if depth < 4 and dice.random() < 0.5:
        items = [random_json(dice, depth + 1) for _ in range(dice.randint(0, 4))]
        return dice.choice([items, {f"{text}{key}": item for key, item in enumerate(items)}])
    return dice.choice([text, None, True, dice.getrandbits(70), dice.uniform(-1e30, 1e30), 1e-7])


def test_helm_records_round_trip(dice):
    for _ in range(500):
        payload = {"info": {"status": "pending-upgrade"}, "config": random_json(dice)}
        kind = dice.choice([kinds.SECRET, kinds.CONFIG_MAP])
        # Helm's own spelling: UTF-8, compressed unless the record is very old.
        data = json.dumps(payload, ensure_ascii=False).encode()
        data = base64.b64encode(dice.choice([data, gzip.compress(data)]))
        stored = (base64.b64encode(data) if kind == kinds.SECRET else data).decode()
        record = {"metadata": {"name": "record", "uid": "1"}, "data": {"release": stored}}

        decoded = records.decode(Object(kind, record))
        written = base64.b64decode(records.encode(decoded, for_secret=kind == kinds.SECRET))

        written = base64.b64decode(written) if kind == kinds.SECRET else written
        assert json.loads(gzip.decompress(written)) == payload
