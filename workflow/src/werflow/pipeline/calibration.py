"""A system's word times, and the calibration of its confidences."""

from werflow.decoding.timing import WordBounds
from werflow.engine.inputs import File
from werflow.pipeline.data.sets import Corpus
from werflow.pipeline.hmm import DecodingGraph
from werflow.pipeline.scoring import Scored, scoring
from werflow.steps.calibration import Calibrate, WordReader


def word_bounds(corpus: Corpus, graph: DecodingGraph) -> tuple[WordBounds | None, File | None]:
    """What tells where one word ends and the next begins."""
    if graph.lexicon:
        return "lexicon", graph.lexicon
    path = graph.hclg.path.with_name("phones") / "word_boundary.int"
    return ("phones", corpus.survey.file(path)) if path.exists() else (None, None)


def word_reader(scored: Scored, frame_shift: float) -> WordReader | None:
    """None if the dev sets' graph gives no word times, or they have different graphs."""
    corpus, config = scored.system.corpus, scored.system.corpus.config
    graph, *others = (scored.system.graphs[name] for name in config.use.dev)
    kind, bounds = word_bounds(corpus, graph)
    if not (kind and bounds) or any(other.hclg.digest != graph.hclg.digest for other in others):
        return None
    return WordReader(
        weights=scored.weights,
        words=graph.words,
        bounds_kind=kind,
        bounds=bounds,
        model=graph.model,
        frame_shift=frame_shift,
        mbr=config.score.mbr,
        ignore=config.score.ignore,
    )


def calibration(scored: Scored, reader: WordReader) -> Calibrate.Outputs:
    """Plan the weights of the system's confidences."""
    corpus, names = scored.system.corpus, scored.system.corpus.config.use.dev
    return Calibrate(
        at={"output": scored.system.output},
        size=corpus.frames(*names),
        dev=[scored.sets[name].decoded for name in names],
        reader=reader,
        **dict(scoring(corpus)),
    ).out
