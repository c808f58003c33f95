"""Feeds the helper's two parsers damaged and random input. Prints what came of it."""
import json
import os
import random
import sys
import tracemalloc

sys.path.insert(0, sys.argv[1])
os.environ.update(bs_sandbox="fuzz", bs_salt="0", bs_records="")
import frames  # noqa: E402
import websocket  # noqa: E402

dice = random.Random(7)


class Peer:
    """Gives its bytes in pieces of any size."""

    def __init__(self, data):
        self.data = data

    def recv_into(self, view):
        count = min(len(view), len(self.data), dice.choice([1, 3, 50, 5000]))
        view[:count], self.data = self.data[:count], self.data[count:]
        return count

    def sendmsg(self, views):
        return sum(map(len, views))


def noise(count):
    return bytes(dice.getrandbits(8) for _ in range(count))


def frame(head, body):
    return b"".join(n.to_bytes(4, "big") for n in (9, len(head), len(body))) + head + body


def masked(data):
    messages = b""
    while data:
        size, mask = dice.choice([1, 7, 125]), noise(4)
        part, data = data[:size], data[size:]
        payload = bytes(byte ^ mask[at % 4] for at, byte in enumerate(part))
        messages += bytes([0x82, 0x80 | len(part)]) + mask + payload + dice.choice([b"", b"\x89\0"])
    return messages


def damaged(data):
    at = dice.randrange(len(data))
    return dice.choice([data[:at], data[:at] + noise(2) + data[at + 2:], data[at:], noise(40)])


def parse(data, is_websocket):
    peer = Peer(data)
    return frames.read(websocket.Stream(peer).read_into if is_websocket else peer.recv_into)


counts = {"whole": 0, "refused": 0, "survived": 0}
tracemalloc.start()
for turn in range(1500):
    head = {"name": noise(5).decode("latin1"), "args": [turn, None, 1.5, {"😀": True}]}
    body, is_websocket = noise(dice.randrange(60)), turn % 2
    wrap = masked if is_websocket else bytes
    data = wrap(frame(json.dumps(head).encode(), body))
    found = parse(data, is_websocket)
    assert (found.head, found.body) == (head, body)
    assert json.loads(found.parts()[0][12:]) == head
    counts["whole"] += 1
    hostile = [damaged(data)]
    if turn < 20:
        hostile.append(wrap(frame(dice.choice([b"[" * 20000, b"9" * 9000, b"7", b""]), b"")))
    for each in hostile:
        try:
            parse(each, is_websocket)
            counts["survived"] += 1
        except (EOFError, ValueError):
            counts["refused"] += 1
print(json.dumps({**counts, "peakBytes": tracemalloc.get_traced_memory()[1]}))
