"""One experiment, from its corpus to its results."""

from dataclasses import dataclass, replace

from werflow.engine.step import Result
from werflow.pipeline import publish
from werflow.pipeline.conditions import conditions
from werflow.pipeline.cutting import cut_long_recordings
from werflow.pipeline.data.sets import Corpus
from werflow.pipeline.decoding import System, decode, decode_by_gmm, rescore
from werflow.pipeline.export import export
from werflow.pipeline.gmm import train_gmms
from werflow.pipeline.hmm import GivenHmm, Hmm, gmm_hmm
from werflow.pipeline.lang import PlannedLang, prepare_lang
from werflow.pipeline.neural_lm import with_neural_lm
from werflow.pipeline.runtime import runtime_scores
from werflow.pipeline.scoring import Scored, score
from werflow.pipeline.sequence import LfmmiTargets, for_objective
from werflow.pipeline.teaching import Teacher, teach
from werflow.pipeline.training import Supervision, train
from werflow.pipeline.words import reviews
from werflow.steps.conditions import Conditions
from werflow.steps.publish import Perplexity, PublishModel, SaveOutput
from werflow.steps.runtime import ScoreRuntime
from werflow.steps.scoring import Curve
from werflow.steps.sequence import ListLeftOut
from werflow.steps.teaching import ListLabels
from werflow.steps.words import ListChanges, ListPronunciations

Table = (
    Perplexity | ListChanges | ListPronunciations | ListLeftOut | ListLabels | Conditions | Curve
)
"""A step whose `table` is kept as current as `wer.txt`."""


@dataclass(frozen=True)
class PlannedExperiment:
    """The steps that make one experiment's results."""

    corpus: Corpus
    lang: PlannedLang | None
    model: PublishModel
    systems: list[Scored]
    """A scored system for each decoded output."""
    gmm: System | None
    """The GMM's system, which is scored once for all the experiments that share it."""
    saved: list[SaveOutput]
    tables: list[Table]
    runtime: list[ScoreRuntime]
    teacher: Teacher | None
    """Itself, as another experiment's teacher."""
    on_request: list[Result]
    """The results that `wer.txt` does not wait for."""


def _first_hmm(corpus: Corpus, lang: PlannedLang | None) -> Hmm | None:
    """The HMM of the GMM that aligns the training speech. CTC needs none."""
    if not lang:
        return GivenHmm(corpus)
    return gmm_hmm(corpus, train_gmms(corpus, lang)) if corpus.config.needs_gmm else None


def experiment(name: str, corpus: Corpus, teacher: Teacher | None = None) -> PlannedExperiment:
    """Plan one experiment: lexicon, HMM, training, decoding, scoring and what is published."""
    config = corpus.config
    lang = None if config.from_kaldi else prepare_lang(corpus)
    corpus = cut_long_recordings(corpus, lang) if lang else corpus
    taught, labels = teach(name, corpus, lang.phones, teacher) if teacher and lang else ([], None)
    hmm, targets = for_objective(corpus, lang, _first_hmm(corpus, lang), [t.paths for t in taught])
    tables: list[Table] = [*publish.perplexity(name, corpus), *reviews(name, corpus)]
    tables += targets.left_out(name) if isinstance(targets, LfmmiTargets) else []
    tables += [labels] if labels else []
    supervision = Supervision(corpus, hmm, targets, taught)
    model = train(name, corpus, supervision)
    for number in range(2, config.realign + 2):
        realigned = replace(supervision, aligner=model)
        model = train(f"{name}@round{number}", corpus, realigned, start=model)
    systems = [
        with_neural_lm(score(rescore(system))) for system in decode(name, corpus, hmm, model)
    ]
    gmm = decode_by_gmm(corpus, hmm)
    # CTC trains without a GMM, but its peaks are no boundaries, so aligning takes one all the same.
    aligner = hmm.gmm.gmms if hmm.gmm else train_gmms(corpus, lang) if lang else None
    exports = [export(hmm, aligner, model, first) for first in systems[:1]]
    harder = [step for exported in exports for step in conditions(corpus, exported)]
    return PlannedExperiment(
        corpus,
        lang,
        model=publish.model(name, corpus, model),
        systems=systems,
        gmm=gmm and rescore(gmm),
        saved=publish.saved_outputs(name, corpus, model),
        tables=[*tables, *(harder if config.conditions else ())],
        teacher=Teacher(model, systems[0], lang.phones) if lang and config.can_teach else None,
        runtime=runtime_scores(systems[0], exports[0]) if config.runtime and exports else [],
        on_request=[
            *exports,
            *(() if config.conditions else harder),
            *publish.alignments(name, corpus, aligner),
            *publish.lang(name, lang, hmm),
            *publish.arpa(name, corpus),
            *(step for scored in systems for step in publish.lattices(scored.system)),
        ],
    )
