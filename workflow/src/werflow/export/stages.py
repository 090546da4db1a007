"""Builds the recogniser that an export's manifest describes, from torch's and Kaldi's stages."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from werflow.decoding.adaptation import FmllrFrontEnd
from werflow.decoding.lattice_search import LatticeSearch
from werflow.decoding.rescoring import rescoring_commands
from werflow.decoding.search import search_command
from werflow.export.network import TorchContext, load_network
from werflow.export.stored_features import StoredFrontEnd
from werflow.hmm.fmllr import RecognitionPass, pass_command
from werflow.kaldi.programs import Command, Kaldi
from werflow.kaldi.resident import OUTPUT, Decoder, transient
from werflow.kaldi.vectors import read_symbols
from werflow.models.pretrained.hub import require_extra
from werflow.training.acoustic import Acoustic
from werflow.training.inference import TorchNetwork
from werflow_runtime.export import Export
from werflow_runtime.features import AudioFrontEnd
from werflow_runtime.manifest import FrontEndSettings
from werflow_runtime.recogniser import FrontEnd, Recogniser


@dataclass(frozen=True)
class StageBuilder:
    """Makes the stages of an export's recogniser."""

    export: Export
    kaldi: Kaldi
    context: TorchContext
    decoder: Callable[[Sequence[Command], Path], Decoder]
    """Makes a decoder of a pipeline of Kaldi's programs, given the HMM whose pdfs they read."""

    def _passes(self, model: Path, graph: Path) -> list[RecognitionPass]:
        return [
            RecognitionPass(gmm, self.decoder([pass_command(self.kaldi, gmm, graph)], gmm))
            for gmm in (self.export["final.alimdl"], model)
        ]

    def _front_end(self, settings: FrontEndSettings) -> FrontEnd:
        export, features = self.export, settings.features
        if features.type == "encoder":
            require_extra()
            from werflow.export.pretrained import EncoderFrontEnd

            return EncoderFrontEnd(export, settings, self.kaldi, self.context)
        stored = features.type == "kaldi"
        plain = StoredFrontEnd(features, self.kaldi) if stored else AudioFrontEnd(features)
        if not (fmllr := settings.fmllr):
            return plain
        passes = self._passes(export[fmllr.model], export[fmllr.graph])
        return FmllrFrontEnd(
            plain, fmllr, export["final.mat"], passes, features.compact, self.kaldi
        )

    def _search(self) -> LatticeSearch:
        export, kaldi, manifest = self.export, self.kaldi, self.export.manifest
        hmm, symbols, neural = export["final.mdl"], read_symbols(export["words.txt"]), None
        commands = [search_command(kaldi, manifest.decode, hmm, export["HCLG.fst"], OUTPUT)]
        if "ngram" in manifest.rescorers:
            commands += rescoring_commands(kaldi, export["G.fst"], export["G.carpa"], OUTPUT)
        if "neural" in manifest.rescorers:
            require_extra()
            from werflow.export.pretrained import NeuralRescorer

            neural = NeuralRescorer(export, symbols, kaldi, self.context)
        return LatticeSearch(export, symbols, kaldi, self.decoder(commands, hmm), neural)

    def recogniser(self, acoustic: Acoustic) -> Recogniser:
        manifest = self.export.manifest
        here = replace(self, context=replace(self.context, device=str(acoustic.device)))
        output, rounded = manifest.network.output, manifest.network.rounded
        return Recogniser(
            manifest.segmenter,
            {name: here._front_end(settings) for name, settings in manifest.front_ends.items()},
            TorchNetwork(acoustic, output, rounded, here.context),
            here._search(),
            manifest.network.frame_shift,
            manifest.calibration,
            self.kaldi.threads,
        )


def own_recogniser(export: Export, kaldi: Kaldi) -> Recogniser:
    """The recogniser of an export that this run has made, on the CPU."""
    context = TorchContext("cpu", kaldi.threads, kaldi.scratch / "code")
    builder = StageBuilder(export, kaldi, context, lambda commands, _: transient(kaldi, commands))
    return builder.recogniser(load_network(export, context, trust_code=True))
