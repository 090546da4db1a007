"""CTC as a Kaldi HMM, so that its scores are decoded, rescored and timed like any others.

A phone is one or more frames of its label, and then any number of blanks. Silence is all blanks.
Unlike in training, a label may follow itself with no blank between.
"""

from pathlib import Path

import numpy as np

from werflow.hmm.chain import transition_model
from werflow.hmm.stages import GmmFiles
from werflow.hmm.targets import BLANK, Targets
from werflow.kaldi.programs import Kaldi
from werflow.lang.phones import Phones
from werflow.lang.words import Pronunciation, Transcripts


def _labels(phones: Phones) -> dict[str, int]:
    """Each phone's CTC label. A phone has one, wherever in a word it stands."""
    others = sorted({*phones.names, phones.unknown} - {phones.silence})
    return {name: label for label, name in enumerate([phones.silence, *others], BLANK)}


def _topology(phones: Phones) -> str:
    (silence,) = phones.spell([phones.silence])
    others = " ".join(str(phone) for phone in range(1, len(phones) + 1) if phone != silence)
    # A blank costs less in silence than in a phone, so that a word ends where its pause begins.
    return f"""<Topology>
<TopologyEntry> <ForPhones> {others} </ForPhones>
<State> 0 <PdfClass> 0 <Transition> 0 0.5 <Transition> 1 0.25 <Transition> 2 0.25 </State>
<State> 1 <PdfClass> 1 <Transition> 1 0.5 <Transition> 2 0.5 </State>
<State> 2 </State> </TopologyEntry>
<TopologyEntry> <ForPhones> {silence} </ForPhones>
<State> 0 <PdfClass> 0 <Transition> 0 0.9 <Transition> 1 0.1 </State>
<State> 1 </State> </TopologyEntry>
</Topology>
"""


def build_hmm(kaldi: Kaldi, phones: Phones, out: GmmFiles) -> None:
    """A monophone tree whose pdfs are the labels, and its transition model."""
    label_of = {
        phone: label
        for name, label in _labels(phones).items()
        for phone in (*phones.spell([name]), *phones.spell([name] * 3))
    }
    leaves = " ".join(f"TE -1 2 ( CE {label_of[p]} CE {BLANK} )" for p in sorted(label_of))
    text, topology = kaldi.scratch / "tree.txt", kaldi.scratch / "topo"
    table = f"TE 0 {len(phones) + 1} ( NULL {leaves} )"
    text.write_text(f"ContextDependency 1 0 ToPdf {table} EndContextDependency\n")
    topology.write_text(_topology(phones))
    kaldi.run(["copy-tree", text, out.tree])
    transition_model(kaldi, out.tree, topology, out.model)


def write_labels(
    phones: Phones, transcripts: Transcripts, target: Path, *, subsampling: int
) -> None:
    """A chunk's targets: each word's likeliest pronunciation, and spoken noise for an OOV word."""
    labels, oov = _labels(phones), [Pronunciation((phones.unknown,))]

    def spelt(word: str) -> list[int]:
        way = max(transcripts.lexicon.get(word, oov), key=lambda option: option.probability)
        return [labels[name] for name in way.phones if labels[name] != BLANK]

    by_key = {
        key: np.array([label for word in text.split() for label in spelt(word)], np.int32)
        for key, text in transcripts.text.items()
    }
    Targets("ctc", len(labels), subsampling, by_key).save(target)
