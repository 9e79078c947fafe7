"""Puts the API server 50 ms away: a port on loopback that passes on every byte late.

It does not look into TLS, so it takes little CPU time from what is measured.
"""

import asyncio
import contextlib
import json
import threading

ROUND_TRIP = 0.05


@contextlib.contextmanager
def far_away(cluster, contexts=1):
    """Gives the environment for a kubeconfig whose contexts are far-0, far-1 and so on."""

    # The loop holds its tasks only weakly.
    connections = set()

    async def connect(client_reader, client_writer):
        connections.add(asyncio.current_task())
        reader, writer = await asyncio.open_connection("127.0.0.1", cluster.port)
        await asyncio.gather(_pass_on(client_reader, writer), _pass_on(reader, client_writer))

    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(asyncio.start_server(connect, "127.0.0.1", 0))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    config = cluster.config(name="far-0")
    port = server.sockets[0].getsockname()[1]
    config["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{port}"
    config["contexts"] = [{**config["contexts"][0], "name": f"far-{n}"} for n in range(contexts)]
    file = cluster.folder / "far.kubeconfig"
    file.write_text(json.dumps(config))
    try:
        yield {"KUBECONFIG": str(file)}
    finally:
        loop.call_soon_threadsafe(server.close)


async def _pass_on(reader, writer):
    def deliver(data):
        if not writer.is_closing():
            writer.write(data)

    later = asyncio.get_running_loop().call_later
    with contextlib.suppress(ConnectionError):
        while data := await reader.read(2**16):
            later(ROUND_TRIP / 2, deliver, data)
    later(ROUND_TRIP / 2, writer.close)
