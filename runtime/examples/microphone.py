"""Print what is said into the microphone, until Ctrl-C: `python microphone.py MODEL`."""

import sys
from contextlib import suppress

import sounddevice

import werflow_runtime

model = werflow_runtime.load(sys.argv[1])
with sounddevice.InputStream(channels=1, latency=1.0) as microphone, suppress(KeyboardInterrupt):
    stream = model.stream(rate=microphone.samplerate)
    while True:
        samples, _ = microphone.read(int(microphone.samplerate / 10))
        print(f"\r{stream.accept(samples)[-78:]:78}", end="", file=sys.stderr)
print(file=sys.stderr)
print(stream.finish().text)
