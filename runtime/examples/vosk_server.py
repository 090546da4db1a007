"""A WebSocket server on loopback that speaks Vosk's protocol: `python vosk_server.py MODEL [PORT]`.

A client may send {"config": {...}}, and then sends 16-bit mono audio, {"reset": 1} or {"eof": 1}.
Every message but the config gets one reply.
"""

import json
import sys
from typing import Any

from websockets.frames import CloseCode
from websockets.sync.server import ServerConnection, serve

import werflow_runtime
from werflow_runtime.segments import Word

UNSUPPORTED = ("model", "phrase_list")


def result(words: list[Word], offset: float, config: dict[str, Any]) -> str:
    """The reply at the end of an utterance, whose stream began `offset` seconds in."""
    reply: dict[str, Any] = {"text": " ".join(word.text for word in words)}
    if words and config["words"]:
        reply["result"] = [
            {"word": w.text, "start": offset + w.start, "end": offset + w.end, "conf": w.confidence}
            for w in words
        ]
    if config["max_alternatives"]:  # only the best is known
        reply = {"alternatives": [reply | {"confidence": 1.0}]}
    return json.dumps(reply)


def recognise(client: ServerConnection) -> None:
    config: dict[str, Any] = {"sample_rate": 8000, "words": True, "max_alternatives": 0}
    stream, sent, offset = None, 0, 0.0
    for message in client:
        command = json.loads(message) if isinstance(message, str) else {}
        if "config" in command:
            config |= command["config"]
            if any(config.get(key) for key in UNSUPPORTED):
                raise ValueError(f"this server takes no {' or '.join(UNSUPPORTED)}")
            continue
        stream = stream or model.stream(rate=float(config["sample_rate"]))
        if isinstance(message, bytes):
            stream.accept(message)
            ended, sent = stream.words[sent:], len(stream.words)
            partial = json.dumps({"partial": stream.partial})
            client.send(result(ended, offset, config) if ended else partial)
        elif "eof" in command or "reset" in command:
            seconds = stream.finish().recording_seconds
            client.send(result(stream.words[sent:], offset, config))
            if "eof" in command:
                return
            stream, sent, offset = None, 0, offset + seconds
        else:
            raise ValueError("a text message is a config, a reset or an eof")


def handle(client: ServerConnection) -> None:
    try:
        recognise(client)
    except (ValueError, TypeError, werflow_runtime.WerflowError) as error:
        client.close(CloseCode.POLICY_VIOLATION, ascii(str(error))[:120])


model = werflow_runtime.load(sys.argv[1])
with serve(handle, "127.0.0.1", int(sys.argv[2]) if sys.argv[2:] else 2700) as server:
    print(f"ws://127.0.0.1:{server.socket.getsockname()[1]}", flush=True)
    server.serve_forever()
