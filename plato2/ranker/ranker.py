"""A trained ranker: loading, saving, and ranking memes for a conversation."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, overload

from pydantic import BaseModel, field_validator

from plato2.backends.network_files import load_network, save_network
from plato2.config import Strict, parse
from plato2.dialogue.tokens import Layout, Lengths
from plato2.dialogue.turn import Turn, as_batch
from plato2.errors import UserError, check_top_k
from plato2.memes.catalogue import Catalogue, StoredCatalogue
from plato2.memes.meme import Meme
from plato2.ranker.features import FORMER_NAMES, Affinities, Features
from plato2.ranker.pairs import Interaction
from plato2.ranker.pictures import MemePictures, PictureSettings
from plato2.ranker.ranking import Ranked, rank_all, rank_shortlist
from plato2.ranker.scorer import Scorer
from plato2.ranker.usage import DepthScale, UsageScale, without_memes
from plato2.storage.files import read_json, write_json
from plato2.storage.model_folder import Arrays, find_model, read_settings, write_arrays
from plato2.storage.own_code import BUILT_IN, OwnCode
from plato2.text import load_tokenizer
from plato2.text.architecture import Architecture
from plato2.text.packing import Network

KIND = "ranker"
_MEMES, _AFFINITIES = "memes.json", "habits.safetensors"

Candidates = Sequence[Meme | str]


class RankerSettings(Strict):
    architecture: Architecture
    lengths: Lengths
    interaction: Interaction
    weights: dict[str, float]  # of the signals that make up a score
    usage: UsageScale | None = None
    usage_from_text: DepthScale | UsageScale | None = None  # for conversations whose earlier memes are not known
    pictures: PictureSettings | None = None

    @field_validator("weights")
    @classmethod
    def _under_current_names(cls, weights: dict[str, float]) -> dict[str, float]:
        return {FORMER_NAMES.get(name, name): weight for name, weight in weights.items()}

    def network(self, code: OwnCode = BUILT_IN) -> Any:
        from plato2.ranker.network import RankingNetwork

        picture_size = self.pictures.size if self.pictures else 0
        return code.network(RankingNetwork, self.architecture, self.interaction, picture_size)

    def scorer(self, folder: Path, network: Network, code: OwnCode = BUILT_IN) -> Scorer:
        """For the model in `folder`."""
        pictures = MemePictures.load(folder, self.pictures) if self.pictures else None
        layout = Layout(load_tokenizer(folder), self.architecture, code)
        return Scorer(network, layout, self.lengths, self.interaction, pictures)


class _StoredMemes(BaseModel):
    catalogue: StoredCatalogue
    counts: dict[str, int]
    rarity: dict[str, float]
    traits: dict[str, int]
    new: list[str] = []


class MemeRanker:
    def __init__(self, scorer: Scorer, features: Features, settings: RankerSettings) -> None:
        self._scorer, self._features, self._settings = scorer, features, settings
        scorer.keep_memes()

    @property
    def memes(self) -> Catalogue:
        """Every meme of the data that the model was trained on, used there or not."""
        return self._features.memes

    @classmethod
    def load(cls, path: str | Path, recipe: str | Path | None = None) -> "MemeRanker":
        """From a folder that `plato2 train` or `plato2 export` made. `recipe` is run, if the model needs its code."""
        folder = find_model(path)
        settings = read_settings(folder, KIND, RankerSettings)
        stored = parse(_StoredMemes, read_json(folder / _MEMES), folder / _MEMES)
        affinities = None
        if "context_affinity" in settings.weights:
            maps = Arrays(folder / _AFFINITIES)
            affinities = Affinities(maps["from_states"], maps["from_traits"], stored.traits)
        features = Features(stored.catalogue.open(), Counter(stored.counts), stored.rarity, affinities, stored.new)
        code = OwnCode.open(folder, recipe)
        network = load_network(folder, lambda: settings.network(code))
        return cls(settings.scorer(folder, network, code), features, settings)

    def save(self, path: str | Path) -> None:
        scorer, features, affinities = self._scorer, self._features, self._features.affinities
        stored = _StoredMemes(
            catalogue=StoredCatalogue.of(self.memes),
            counts=features.counts,
            rarity=features.rarity,
            traits=affinities.traits if affinities else {},
            new=sorted(features.new),
        )
        with save_network(
            Path(path), KIND, self._settings, scorer.network, scorer.layout, self._settings.network
        ) as folder:
            write_json(folder / _MEMES, stored.model_dump())
            if scorer.pictures:
                scorer.pictures.save(folder)
            if affinities:
                write_arrays(
                    folder / _AFFINITIES, {"from_states": affinities.from_states, "from_traits": affinities.from_traits}
                )

    @overload
    def rank(
        self,
        turns: Sequence[Turn],
        candidates: Candidates | None = None,
        top_k: int | None = None,
        *,
        shortlist: int | None = None,
    ) -> list[Ranked]: ...

    @overload
    def rank(
        self,
        turns: Sequence[Sequence[Turn]],
        candidates: Candidates | Sequence[Candidates] | None = None,
        top_k: int | None = None,
        *,
        shortlist: int | None = None,
    ) -> list[list[Ranked]]: ...

    def rank(
        self, turns: Any, candidates: Any = None, top_k: int | None = None, *, shortlist: int | None = None
    ) -> list[Ranked] | list[list[Ranked]]:
        """Memes for the last turn, best first; of equal scores, the lower id. That turn's own meme is not looked at.

        `candidates` are ids from the catalogue or any `Meme`s, by default the whole catalogue. A batch of
        conversations takes one list of candidates for all, or a list for each.

        Every candidate is scored, unless `shortlist` asks for only so many, chosen by the signals that cost little.
        """
        batch, single = as_batch(turns)
        check_top_k(top_k)
        asked = list(zip(batch, self._offered(candidates, len(batch)), strict=True))
        model = self._scorer, self._features, self._settings.weights
        if shortlist is None:
            rankings = rank_all(*model, asked, top_k)
        elif shortlist < 1:
            raise UserError(f"the shortlist is {shortlist}, and must be at least 1")
        else:
            rankings = [rank_shortlist(*model, *one, max(shortlist, top_k or 0))[0][:top_k] for one in asked]
        return rankings[0] if single else rankings

    @overload
    def usage(self, turns: Sequence[Turn], earlier_memes: bool = True) -> float | None: ...

    @overload
    def usage(self, turns: Sequence[Sequence[Turn]], earlier_memes: bool = True) -> list[float | None]: ...

    def usage(self, turns: Any, earlier_memes: bool = True) -> float | list[float | None] | None:
        """How much the last turn calls for a meme, as the share of all turns that call for one less.

        So `usage >= 0.8` holds for a fifth of turns. Pass `earlier_memes=False` if the turns do not say which of them
        had a meme. None if the model was trained without the usage head.
        """
        batch, single = as_batch(turns)
        shares: list[float | None] = [None] * len(batch)
        if scale := self._settings.usage if earlier_memes else self._settings.usage_from_text:
            asked = [self._features.as_trained(one if earlier_memes else without_memes(one), []) for one in batch]
            outputs = self._scorer.read(asked)
            shares = [scale.share(one, output.usage) for (one, _), output in zip(asked, outputs, strict=True)]
        return shares[0] if single else shares

    def _offered(self, candidates: Any, count: int) -> list[list[Meme]]:
        if candidates is None:
            return [list(self.memes)] * count
        if isinstance(candidates, str | Meme):
            raise UserError("candidates must be a list of memes or of their ids")
        lists = list(candidates)
        if not lists or not isinstance(lists[0], list | tuple):
            lists = [lists] * count
        if len(lists) != count:
            raise UserError(f"{len(lists)} lists of candidates were given for {count} conversations")
        return [
            [one if isinstance(one, Meme) else self.memes.find(one, "candidates") for one in each] for each in lists
        ]
