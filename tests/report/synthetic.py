"""Runs that never took place, for the sizes and the hardware that a test cannot have."""

import random
from pathlib import Path

from werflow.common import tensors
from werflow.common.files import write_json, write_text
from werflow.config.presets.frames import FRAME_PRESETS
from werflow.config.presets.speech import TrainingSpeech
from werflow.engine import layout
from werflow.monitor import GpuSample, SystemSample
from werflow.monitor.samples import append_rows
from werflow.report.run import FinishedRun
from werflow.scoring.summary import alignment_text, summarise

START, DAY = 1_800_000_000.0, 86400
TORCH = ("init_model", "train_chunk", "validate", "forward_chunk")
KALDI = ("train_mono", "train_tri", "align", "graph", "decode_chunk", "score")
TWO_STREAMS = {
    "networks": {
        "encoder": {"type": "ligru", "layers": 5, "size": 550, "bidirectional": True},
        "states": {"type": "mlp", "size": "N_out_pdf", "activation": "softmax"},
        "phones": {"type": "mlp", "size": [256, "N_out_phone"], "activation": "softmax"},
    },
    "graph": [
        "both = concatenate(features, fbank)",
        "hidden = compute(encoder, both)",
        "posteriors = compute(states, hidden)",
        "mono = compute(phones, hidden)",
        "loss_mono = cost_nll(mono, phone)",
        "weighted = mult_constant(loss_mono, 0.5)",
        "loss_cd = cost_nll(posteriors, pdf)",
        "loss_final = sum(loss_cd, weighted)",
        "err_final = cost_err(posteriors, pdf)",
    ],
}


class Folder:
    def __init__(self, path):
        self.path = Path(path)
        self.run = FinishedRun(monitor=str(self.path / layout.MONITOR))
        self.alignments = []

    def _output(self, name):
        path = self.path / layout.RESULTS / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return str(path)

    def score(self, system, name, references, hypotheses, speakers=None, unit="word"):
        totals = summarise(references, hypotheses, speakers or {}) if references else {}
        lowest = totals.get("wer", 0)
        grid = [
            {"lm_weight": w, "penalty": p, "wer": lowest + (w - 8) ** 2 / 9 + p * p, "words": 9}
            for w in range(2, 17, 2)
            for p in (-1, 0, 1)
        ]
        score = {"format": 1, "experiment": system, "set": name, "unit": unit, **totals}
        score |= {"role": "dev" if name == "dev" else "test", "lm_weight": 8, "penalty": 0}
        self.run.score_files.append(self._output(f"{system}/decode/{name}/score.json"))
        self.alignments.append(self._output(f"{system}/decode/{name}/alignment.txt"))
        write_json(self.run.score_files[-1], score | {"dev_grid": grid})
        write_text(self.alignments[-1], alignment_text(references, hypotheses))

    def noisy_score(self, system, name, rate, speakers, unit="word"):
        chance, keys = random.Random(system + name), [f"speaker{n:03}" for n in range(speakers)]
        references = dict.fromkeys(keys, tuple("abcdefghijklmnopqrst" * 3))
        hypotheses = {
            key: [word if chance.random() > rate * (1 + n % 3) / 2 else "x" for word in words]
            for n, (key, words) in enumerate(references.items())
        }
        self.score(system, name, references, hypotheses, unit=unit)

    def epochs(self, name, rows):
        header = (
            "epoch,chunk,train_loss,train_error,valid_dev_loss,valid_dev_error,lr_a,lr_b,chosen"
        )
        self.run.epoch_files[name] = self._output(f"{name}/epochs.csv")
        lines = [header, *(",".join(map(str, row)) for row in rows)]
        write_text(self.run.epoch_files[name], "\n".join(lines) + "\n")

    def model(self, name, model):
        header = {"model": model, "dims": {"features": 39, "fbank": 40}}
        self.run.model_files[name] = self._output(f"{name}/model.safetensors")
        tensors.save(self.run.model_files[name], {}, header | {"sizes": {"pdf": 99, "phone": 42}})

    def experiment(self, name, number, speakers, unit="word"):
        rows = []
        for epoch in range(1, 21):
            loss, rate = 0.8 + number / 30 + 2 / epoch, 0.08 / 2 ** max(0, epoch - 9 - number % 7)
            losses = [loss - epoch / 60, loss / 5 - epoch / 300, loss, loss / 5]
            rows.append([epoch, 2, *losses, rate, rate, int(epoch == 19)])
        self.epochs(name, rows)
        self.model(
            name,
            list(FRAME_PRESETS.values())[number % len(FRAME_PRESETS)](TrainingSpeech())["model"],
        )
        for each in ("dev", "test"):
            self.noisy_score(name, each, 0.1 + number / 100, speakers, unit)

    def job(self, rule, start, seconds, key="current"):
        path = self.path / layout.RECORDS / f"{rule}/{len(self.run.record_files)}.json"
        record = {"format": 1, "rule": rule, "key": key, "peak_memory": 2**30}
        record |= {"torch": rule in TORCH, "programs": rule in KALDI}
        write_json(path, record | {"started": START + start, "seconds": seconds})
        self.run.record_files[str(path)] = "current"

    def samples(self, start, seconds, gpus=0, node="n1", watts=lambda second: 100, **readings):
        """One monitor's samples, a second apart. Each GPU's counter agrees with `watts`."""
        system, gpu, joules, name = [], [], 5e6, f"{node}-{start}"
        for second in range(seconds + 1):
            when = (START + start + second, name, node, ())
            system.append(SystemSample(*when, 30 + second % 20, 2**32 + second * 2**20, 2**36))
            joules += watts(second)
            values = {"power_watts": watts(second), "energy_joules": joules}
            for index in range(gpus):
                more = {key: read(second, index) for key, read in readings.items()}
                gpu.append(GpuSample(*when, index, f"{node}-{index}", "H100", **values | more))
        for kind, rows in {"system": system, "gpu": gpu}.items():
            if rows:
                append_rows(Path(self.run.monitor, f"{kind}-{name}.csv"), rows)
