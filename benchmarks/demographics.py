"""The demographics paper's recurrent network, and other text vectors, beside the default model.

python -m benchmarks.demographics FOLDER [--splits 20] [--attribute gender]

The folder holds panel.csv, visits.csv and sites.csv. It needs `pip install -e '.[bench]'`, and downloads
all-MiniLM-L6-v2.
"""

import argparse
import copy
import dataclasses
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import nn

from core.audience.evaluation import Holdout, auc, default_method, splits
from core.audience.files import File, read_panel, read_sites, read_visits
from core.audience.panel import Panel, assemble, bag_of, chosen_text
from core.audience.paper import user_vectors
from core.audience.studies import PaperMethod, Scorer
from core.audience.training import AudienceTrainer
from core.common.arrays import Floats, unit_rows
from core.common.settings import Settings
from core.content.words import words
from storage.models.word_vectors import embedder

SENTENCE_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
READ_WORDS = 100  # of each site
STATE = 32
EPOCHS, BATCH, LEARNING_RATE = 4, 256, 3e-3


class SiteReader(nn.Module):
    """Reads a site's word vectors one by one. Its last state stands for the site."""

    def __init__(self, vectors: Floats, classes: int) -> None:
        super().__init__()
        self.words = nn.Embedding.from_pretrained(torch.tensor(vectors, dtype=torch.float32))
        self.recurrent = nn.GRU(vectors.shape[1], STATE, batch_first=True)
        self.tendency = nn.Linear(STATE, classes)

    def forward(self, texts: Sequence[torch.Tensor]) -> torch.Tensor:
        packed = nn.utils.rnn.pack_sequence(list(texts), enforce_sorted=False)
        return self.recurrent(packed._replace(data=self.words(packed.data)))[1][0]


def recurrent(paper: PaperMethod, texts: Sequence[str]) -> Scorer:
    """The paper's Table 6. A site's tendency is the make-up of its visitors among the training users."""
    places = {word: place for place, word in enumerate(paper.lexicon.words)}
    known = ([places[word] for word in words(text, "") if word in places][:READ_WORDS] for text in texts)
    sequences = {site: torch.tensor(each) for site, each in enumerate(known) if each}
    sites, inputs = list(sequences), list(sequences.values())
    vectors = paper.lexicon.vectors / paper.lexicon.vectors.std()

    def scores(split: Holdout) -> Floats:
        labels = paper.panel.labels[split.attribute]
        classes = np.eye(len(labels.classes), dtype=np.float32)[labels.codes[split.train]]
        audiences = torch.tensor(((paper.visits[split.train] > 0).T @ classes)[sites])
        torch.manual_seed(split.seed)
        reader = SiteReader(vectors, len(labels.classes))
        optimiser = torch.optim.Adam(reader.parameters(), LEARNING_RATE)
        visited = audiences.sum(dim=1).nonzero().flatten()
        for _ in range(EPOCHS):
            for batch in visited[torch.randperm(len(visited))].split(BATCH):
                logits = reader.tendency(reader([inputs[site] for site in batch.tolist()]))
                # A site counts by the root of its visitors: the shares of a few are mostly noise.
                targets = audiences[batch] / audiences[batch].sum(dim=1, keepdim=True).sqrt()
                optimiser.zero_grad()
                nn.functional.cross_entropy(logits, targets).backward()
                optimiser.step()
        states = np.zeros((len(texts), STATE), np.float32)
        with torch.no_grad():
            states[sites] = reader(inputs).numpy()
        return paper.scorer(user_vectors(paper.visits, states, "log"))(split)

    return scores


def sentence_vectors(texts: Sequence[str]) -> Floats:
    """The mean of the model's last layer over each whole text."""
    from transformers import AutoModel, AutoTokenizer

    tokenizer, model = (
        AutoTokenizer.from_pretrained(SENTENCE_MODEL),
        AutoModel.from_pretrained(SENTENCE_MODEL),
    )
    vectors = np.zeros((len(texts), model.config.hidden_size), np.float32)
    by_length = sorted((site for site, text in enumerate(texts) if text), key=lambda site: len(texts[site]))
    for start in range(0, len(by_length), 64):
        batch = by_length[start : start + 64]
        tokens = tokenizer(
            [texts[site] for site in batch], padding=True, truncation=True, return_tensors="pt"
        )
        with torch.no_grad():
            vectors[batch] = (model(**tokens).last_hidden_state * tokens.attention_mask[..., None]).sum(dim=1)
    return unit_rows(vectors)


def methods(panel: Panel, texts: Sequence[str]) -> Iterator[tuple[str, Scorer]]:
    def default(trainer: AudienceTrainer) -> Scorer:
        return lambda split: default_method(trainer)(split)[0]

    trainer = AudienceTrainer(panel, embedder("wordllama", texts))
    paper = PaperMethod(trainer)
    yield "Default", default(trainer)
    yield "The paper's", paper.scorer(paper.users())
    yield "Recurrent network", recurrent(paper, texts)
    meanings, other = sentence_vectors(texts), copy.copy(trainer)
    other.sites = dataclasses.replace(trainer.sites, meanings=meanings)
    yield "Default, MiniLM", default(other)
    yield "The paper's, MiniLM", paper.scorer(user_vectors(paper.visits, meanings, "log"))


def load(folder: Path) -> tuple[Panel, list[str]]:
    """The panel, and the text of each of its sites."""
    settings = Settings().audience
    people, visits, sites = (
        File(name, (folder / f"{name}.csv").read_bytes()) for name in ("panel", "visits", "sites")
    )
    members = read_panel(people, settings.attributes, [])
    texts = {site: chosen_text(parts, settings.tags) for site, parts in read_sites(sites, str).items()}
    bags = {site: bag_of(text) for site, text in texts.items()}
    panel = assemble(list(members.values()), read_visits(visits, members, []), bags, settings)
    return panel, [texts.get(site, "") for site in panel.histories.sites]


def main(folder: Path, attribute: str, count: int) -> None:
    torch.set_num_threads(1)
    panel, texts = load(folder)
    trials, codes = list(splits(panel, attribute, count)), panel.labels[attribute].codes
    print(f"{attribute}, {count} splits: means, and standard deviations over the splits")
    default, began = None, time.process_time()
    for name, scorer in methods(panel, texts):
        found = [(codes[split.test], scorer(split)) for split in trials]
        accuracy = np.mean([np.mean(scores.argmax(axis=1) == truth) for truth, scores in found])
        areas = np.array([auc(truth, scores) for truth, scores in found])
        default = areas if default is None else default
        print(
            f"{name:20} accuracy {accuracy:.3f}, AUC {areas.mean():.3f} ± {areas.std():.3f} "
            f"({areas.min():.3f} to {areas.max():.3f}), against the default {np.mean(areas - default):+.3f} "
            f"± {np.std(areas - default):.3f}; {time.process_time() - began:.0f} s of CPU",
            flush=True,
        )
        began = time.process_time()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--splits", type=int, default=20)
    parser.add_argument("--attribute", default="gender")
    options = parser.parse_args()
    main(options.folder, options.attribute, options.splits)
