"""Study directories with made-up but plausible records, for tests that need no training."""

import zlib
from itertools import product

import numpy as np

from skewtune.data.schema import Column, Schema
from skewtune.spec.study import Evaluation
from skewtune.store.directory import StudyDirectory
from skewtune.store.manifest import DatasetPlan, Manifest, MethodPlan, OuterFold, Settings
from skewtune.store.records import Status, best_round
from skewtune.store.splits import Split, Splits
from skewtune_spaces import Params
from skewtune_trainables.decisions.metrics import METRICS, metric_score
from skewtune_trainables.predictors.ensemble import Ensemble
from skewtune_trainables.predictors.files import to_bytes
from skewtune_trainables.round.records import Artifacts, Curves, Fold, RoundRecord, TrialRecord

STARTED_MS = 1_750_000_000_000
LOSSES = ("l2", "hinge2", "cross_entropy")
TREE_METHODS = ("balanced_forest", "boosted_trees")
FOLDS = 3


def make_study(path, **settings):
    """A finished study. It takes the settings of `MadeUpStudy`."""
    return MadeUpStudy(path, **settings).finish()


class MadeUpStudy:
    """Starts with the manifest and the splits. The same path with more `trials` extends it.

    Each round of four or more has one pruned config, and each search's third config diverges.
    Stored models are placeholders.
    """

    def __init__(
        self,
        path,
        *,
        datasets=("screening",),
        methods=("cost_sensitive", "plain", "smote"),
        classes=("healthy", "sick"),
        trials=8,
        epochs=12,
        evaluation="nested",
        round_size=4,
        objective="gmean",
        tracking_uri=None,
        name="made-up",
        seed=0,
    ):
        self.directory = StudyDirectory(path)
        self.epochs, self.round_size, self.seed = epochs, round_size, seed
        self.counts = np.geomspace(300, 30, len(classes)).round().astype(int)
        self.labels = np.repeat(np.arange(len(classes)), self.counts)
        plans = [self._plan(dataset, methods, classes, evaluation) for dataset in datasets]
        settings = Settings(
            objective=objective,
            pruning=True,
            wave=2,
            evaluation=Evaluation(test=evaluation),
            seed=seed,
            sampler="tpe",
            confidence=None,
            subsample="auto",
        )
        self.manifest = Manifest(
            id=f"{name}-{zlib.crc32(repr((datasets, classes, seed)).encode()):08x}",
            name=name,
            settings=settings,
            trials=trials,
            datasets=plans,
            tracking_uri=tracking_uri,
            versions={"skewtune": "0.1.0"},
        )
        self.directory.write_manifest(self.manifest)
        for plan in plans:
            self.directory.keep_splits(plan.name, self._splits(plan))
        self.directory.write_status(Status(state="running"))

    @property
    def searches(self):
        entries = self.manifest.entries()
        return [search for dataset, method in entries for search in dataset.searches(method.name)]

    def rounds(self):
        """Every search and first trial, in the order of a real run."""
        firsts = range(0, self.manifest.trials, self.round_size)
        return [(search, first) for first, search in product(firsts, self.searches)]

    def record(self, search, first, attempt=0):
        """The round's record, not yet written. Attempts differ in their times alone."""
        numbers = range(first, min(first + self.round_size, self.manifest.trials))
        trials = [self._trial(search, number) for number in numbers]
        if len(trials) >= 4:
            weakest = min((t for t in trials if t.score is not None), key=lambda t: t.score)
            trials[weakest.number - first] = self._trial(search, weakest.number, pruned=True)
        complete = [trial for trial in trials if trial.state == "complete"]
        winner = max(complete, key=lambda trial: trial.score, default=None)
        validation = {}
        if winner:
            scores = self._scores(search, winner, np.arange(len(self.labels)))
            metrics = {name: metric_score(name, self.labels, scores) for name in METRICS}
            validation = {**metrics, "gmean": winner.score}
        started_ms = STARTED_MS + 1000 * first + 500 * attempt
        return RoundRecord(
            attempt=f"{zlib.crc32(repr((tuple(search), first)).encode()):08x}{attempt:04}",
            started_ms=started_ms,
            ended_ms=started_ms + 3000,
            seconds=1 + zlib.crc32(search.method.encode()) % 40 / 10,
            device="cpu",
            trials=tuple(trials),
            winner=winner.number if winner else None,
            validation=validation,
            notes=(),
        )

    def write_round(self, search, first, attempt=0):
        record = self.record(search, first, attempt)
        artifacts = model = None
        if winner := record.best_trial:
            rows = self.directory.splits(search.dataset).test_rows(search.fold)
            scores = self._scores(search, winner, rows)
            if search == self.manifest.dataset(search.dataset).exported_search(search.method):
                model = to_bytes(Ensemble((), np.zeros(len(self.counts))))
            rows = self.directory.splits(search.dataset).validation_rows(search.fold)
            artifacts = Artifacts(scores, self._scores(search, winner, rows), model)
        self.directory.write_round(search, record, artifacts)
        return record

    def finish(self):
        """Writes the rounds that are missing, and returns the directory."""
        for search in self.searches:
            done = sum(len(record.trials) for record in self.directory.rounds(search))
            for first in range(done, self.manifest.trials, self.round_size):
                self.write_round(search, first)
            if best := best_round(self.directory.rounds(search)):
                self.directory.drop_beaten(search, best[0].first)
        total = self.manifest.trials * len(self.searches)
        self.directory.write_status(
            Status(
                state="finished",
                trials_done=total,
                trials_total=total,
                settled_trials=self.manifest.trials,
            )
        )
        return self.directory

    def _random(self, *key):
        return np.random.default_rng([self.seed, zlib.crc32(repr(key).encode())])

    def _plan(self, name, methods, classes, evaluation):
        folds = [OuterFold(name=f"r1f{fold + 1}", repeat=0) for fold in range(FOLDS)]
        final = OuterFold(name="final", repeat=None)
        shared = {"lr": {"low": 1e-4, "high": 0.1, "log": True}, "epochs": self.epochs}

        def space(method):
            if method in TREE_METHODS:
                return Params(min_leaf={"low": 1, "high": 20})
            tau = {"tau": {"low": 0.0, "high": 20.0}} if method == "cost_sensitive" else {}
            return Params(**shared, **tau, loss={"choices": LOSSES}, hidden=(64, 32))

        columns = [Column(name=column, type="number") for column in ("age", "dose", "weight")]
        return DatasetPlan(
            name=name,
            source={"path": "/data/made-up.csv", "target": "outcome", "name": name, "planned": {}},
            fingerprint="0" * 16,
            data_schema=Schema(target="outcome", classes=classes, columns=columns),
            class_counts=dict(zip(classes, self.counts.tolist(), strict=True)),
            notes=(),
            space=Params(**shared),
            evaluation=evaluation,
            folds={"nested": [*folds, final], "none": [final]}.get(evaluation, folds[:1]),
            methods=[
                MethodPlan(
                    name=method,
                    method=method,
                    space=space(method),
                    round_size=self.round_size,
                    trial_seconds=0.5,
                )
                for method in methods
            ],
        )

    def _splits(self, plan):
        rows = np.arange(len(self.labels))
        splits = {}
        for position, fold in enumerate(plan.folds):
            tested = (rows % FOLDS == position) & (fold.repeat is not None)
            own, part = rows[~tested], rows[~tested] // FOLDS % 3
            inner = tuple(Fold(own[part != index], own[part == index]) for index in range(3))
            splits[fold.name] = Split(inner, rows[tested])
        return Splits(self.labels, rows, splits)

    def _trial(self, search, number, pruned=False):
        random = self._random(*search, number)
        if search.method in TREE_METHODS:
            params = {"min_leaf": int(random.integers(1, 21)), "epochs": 1}
            misfit, pace = params["min_leaf"] / 150, 5.0
        else:
            lr, loss = float(10 ** random.uniform(-4, -1)), str(random.choice(LOSSES))
            params = {"lr": lr, "loss": loss, "hidden": [64, 32], "epochs": self.epochs}
            misfit = 0.05 * (np.log10(lr) + 2.3) ** 2 + 0.01 * LOSSES.index(loss)
            pace = (6 + np.log10(lr)) * 2.5 / self.epochs
        if search.method == "cost_sensitive":
            params["tau"] = float(random.uniform(0, 20))
            misfit += 0.001 * (params["tau"] - 8) ** 2
        level = {"cost_sensitive": 0.92, "plain": 0.62}.get(
            search.method, self._random(search.dataset, search.method).uniform(0.72, 0.9)
        )
        diverged = number == 2
        epochs = max(1, params["epochs"] // 3) if pruned or diverged else params["epochs"]
        learnt = 1 - np.exp(-pace * np.arange(1, epochs + 1))
        rare = (level - misfit) * learnt
        recall = np.linspace(0.97 - 0.07 * learnt, rare, len(self.counts), axis=1)
        recall = np.clip(recall + random.normal(0, 0.012, recall.shape), 0.01, 1)
        gmean = np.exp(np.log(recall).mean(1))
        curves = Curves(
            train_loss=(0.8 - 0.6 * learnt + misfit).tolist(),
            val_loss=(0.85 - 0.55 * learnt + misfit + random.normal(0, 0.01, epochs)).tolist(),
            val_objective=gmean.tolist(),
            val_gmean=gmean.tolist(),
            val_recall=recall.tolist(),
        )
        return TrialRecord(
            number=number,
            params=params,
            state="diverged" if diverged else "pruned" if pruned else "complete",
            best_epoch=None if diverged else int(gmean.argmax()) + 1,
            curves=curves,
        )

    def _scores(self, search, winner, rows):
        """`[rows, classes]`, right about as often as the winner's recalls say."""
        random = self._random(*search, winner.number, len(rows))
        labels, classes = self.labels[rows], len(self.counts)
        recall = np.array(winner.curves.val_recall[winner.best_epoch - 1])
        wrong = (labels + random.integers(1, classes, len(rows))) % classes
        predicted = np.where(random.random(len(rows)) < recall[labels], labels, wrong)
        scores = random.random((len(rows), classes))
        scores[np.arange(len(rows)), labels] += 0.5
        scores[np.arange(len(rows)), predicted] += 1.5
        return scores.astype(np.float32)
