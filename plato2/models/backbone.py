"""One transformer, run over packed tokens, in the dialects of PLATO, BERT, GPT-2, Llama, Qwen2 and Qwen3."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from plato2.models.llama import LlamaEmbeddings, LlamaLayer, RmsNorm, Rotation
from plato2.models.lora import LowRank, add_adapters
from plato2.models.operations import ACTIVATIONS, layer_norm, linear
from plato2.system.framework import F, Tensor, nn, paddle, recompute
from plato2.system.runtime import keep_freed_memory, prepare_paddlenlp
from plato2.text.architecture import Architecture
from plato2.text.packing import Pack

if TYPE_CHECKING:
    from plato2.checkpoints.checkpoint import Checkpoint

_HIDDEN = -1e4  # added to the scores of keys that a query may not see; float16 can hold it
_HIDDEN_FROM_LLAMA = -1e9  # the same, for models whose own scores may run to thousands
_NEGLIGIBLE = -60.0  # exp of it counts for nothing, yet is no denormal number, on which Intel processors are slow


class KeyValueCache:
    """The keys and values of every token so far, per layer. Later packs name them by index, so beams share them."""

    def __init__(self) -> None:
        self.tokens = 0
        self._tables: dict[tuple[int, str], Tensor] = {}

    def extend(self, layer: int, name: str, new: Tensor) -> Tensor:
        table, end = self._tables.get((layer, name)), self.tokens + new.shape[0]
        if table is None:
            table = new
        else:
            if end > table.shape[0]:  # grown in steps, so that most tokens are written in place
                table = paddle.concat([table, paddle.zeros([16 * new.shape[0], new.shape[1]], new.dtype)])
            paddle.scatter_(table, paddle.arange(self.tokens, end), new)
        self._tables[layer, name] = table
        return table


class SharedKeys:
    """The keys and values of an earlier pack's tokens, which every query of this pack sees beside its group's own.

    All queries are multiplied with this one copy, where naming the tokens in each group would copy them for each.
    """

    def __init__(self, given: Tensor, keep: Tensor) -> None:
        """`given` is [2 × layers, heads, tokens, head size]. `kept` gathers the same for this pack's tokens `keep`."""
        self.given, self.keep = given, keep
        self.kept: list[Tensor] = []

    def mix(self, layer: int, queries: Tensor, scores: Tensor, values: Tensor) -> Tensor:
        """Attention over the given tokens and each group's own, whose `scores` and `values` these are."""
        if paddle.in_dynamic_mode() and not self.given.shape[2]:
            return paddle.matmul(F.softmax(scores), values)
        shape, count = paddle.shape(scores), paddle.shape(self.given)[2]
        earlier = paddle.matmul(queries.flatten(1, 2), self.given[2 * layer], transpose_y=True)
        scores = scores.flatten(1, 2)

        def weighted(earlier: Tensor, own: Tensor) -> Tensor:
            mixed = paddle.matmul(own.reshape(shape), values).flatten(1, 2)
            return mixed + paddle.matmul(earlier, self.given[2 * layer + 1])

        if paddle.in_dynamic_mode():
            weights = F.softmax(paddle.concat([earlier, scores], axis=2))
            return weighted(weights[:, :, :count], weights[:, :, count:])
        # For export, the same softmax in two parts. ONNX Runtime is slow to join and cut rows, and Paddle to broadcast.
        peak = paddle.maximum(earlier.max(axis=2, keepdim=True), scores.max(axis=2, keepdim=True))
        earlier, own = paddle.exp(earlier - peak), paddle.exp(paddle.clip(scores - peak, min=_NEGLIGIBLE))
        return weighted(earlier, own) / (earlier.sum(axis=2, keepdim=True) + own.sum(axis=2, keepdim=True))


class _Attention(NamedTuple):
    """A pack's groups, as row numbers in a [tokens × heads, head size] table. Gathering rows pads, shares keys and
    splits heads in one step, and on a CPU takes a twentieth of the time of Paddle's transposition alone."""

    queries: Tensor  # [heads, groups, queries]
    keys: Tensor  # [heads, groups, keys]
    bias: Tensor  # [heads, groups, queries, keys]; in full, since Paddle broadcasts slowly
    slots: Tensor  # [tokens, heads], rows of the result
    rotations: tuple[Rotation, Rotation] | None  # of queries and of keys


class Backbone(nn.Layer):
    def __init__(self, architecture: Architecture) -> None:
        """The weights are left unset, for `models.weights` to load or draw."""
        super().__init__()
        keep_freed_memory()
        self.architecture = architecture
        self.dropout = 0.0
        self.recompute = False
        self.base: Checkpoint | None = None  # what it is being trained from
        self.low_rank: dict[str, LowRank] = {}  # what LoRA has added to the base's matrices
        self._pre_norm = architecture.dialect != "bert"
        self._activation = ACTIVATIONS[architecture.activation]
        # BERT's `norm` comes after the embeddings, the others' at the end.
        self.embeddings, self.layers, self.norm = (_llama_parts if architecture.llama else _plato_parts)(architecture)

    def freeze(self, words: bool, layers: int) -> None:
        """Keep the word embeddings, or all embeddings and the lowest `layers`, from learning."""
        frozen = [self.embeddings.word_embeddings] if words else []
        if layers:
            frozen = [self.embeddings, *self.layers[:layers], *([] if self._pre_norm else [self.norm])]
        for layer in frozen:
            for parameter in layer.parameters():
                parameter.stop_gradient = True

    def adapt(self, rank: int, alpha: float, first_layer: int, generator: np.random.Generator) -> None:
        """Freeze everything, and give the layers from `first_layer` on adapters to learn with."""
        for parameter in self.parameters():
            parameter.stop_gradient = True
        add_adapters(self.layers[first_layer:], rank, alpha, generator)

    def embed(self, pack: Pack) -> Tensor:
        tables = self.embeddings
        x = tables.word_embeddings(pack.ids)
        if not self.architecture.llama:
            x = x + tables.position_embeddings(pack.positions)
        x = x + tables.token_type_embeddings(pack.types)
        return x + tables.role_embeddings(pack.roles) if self.architecture.roles else x

    def forward(self, pack: Pack, cache: KeyValueCache | None = None, embedded: Tensor | None = None) -> Tensor:
        """The final states [read, hidden] of a pack of tensors. `embedded` stands in for `embed(pack)`."""
        return self.halfway_and_final(pack, cache, embedded)[1]

    def halfway_and_final(
        self,
        pack: Pack,
        cache: KeyValueCache | None = None,
        embedded: Tensor | None = None,
        shared: SharedKeys | None = None,
        upper: Pack | None = None,
    ) -> tuple[Tensor, Tensor]:
        """The states [read, hidden] after the lower half of the layers, and after all.

        `upper` lays out the upper half. Its `ids` are the indices of the tokens that go on, which all give a final
        state, and of its other fields only the table of attention counts.
        """
        x = self.embed(pack) if embedded is None else embedded
        x = self._drop(x if self._pre_norm else self._normalise(self.norm, x))
        attention = self._arrange(pack)
        for index in range(len(self.layers)):
            if index == len(self.layers) // 2:
                halfway = paddle.gather(x, pack.read)
                if upper is not None:
                    pack = upper._replace(positions=paddle.gather(pack.positions, upper.ids))
                    x, attention = paddle.gather(x, upper.ids), self._arrange(pack)
            read = pack.read if index == len(self.layers) - 1 and upper is None else None
            layer = partial(self._layer, index, attention, read, cache, shared)
            saves_memory = self.recompute and self.training and not x.stop_gradient
            x = recompute(layer, x, use_reentrant=False) if saves_memory else layer(x)
        if cache is not None:
            cache.tokens += pack.ids.shape[0]
        return halfway, self._normalise(self.norm, x) if self._pre_norm else x

    def _arrange(self, pack: Pack) -> _Attention:
        heads, key_heads, llama = self.architecture.heads, self.architecture.key_heads, self.architecture.llama
        rotations = None
        if llama:
            rotations = Rotation(llama, pack.positions, heads), Rotation(llama, pack.positions, key_heads)
        head = paddle.arange(heads, dtype="int64")
        places = paddle.shape(pack.queries).astype("int64").prod()
        bias = (1 - pack.visible.astype("float32")) * (_HIDDEN_FROM_LLAMA if llama else _HIDDEN)
        return _Attention(
            queries=paddle.unsqueeze(pack.queries, 0) * heads + head.reshape([heads, 1, 1]),
            keys=paddle.unsqueeze(pack.keys, 0) * key_heads + self._key_head_of_each().reshape([heads, 1, 1]),
            bias=paddle.stack([bias] * heads),
            slots=paddle.unsqueeze(pack.slots, 1) + head.unsqueeze(0) * places,
            rotations=rotations,
        )

    def _key_head_of_each(self) -> Tensor:
        """[heads]. Heads that share their keys name the same rows, so those are computed and cached once."""
        heads, key_heads = self.architecture.heads, self.architecture.key_heads
        if heads == key_heads:
            return paddle.arange(heads, dtype="int64")
        return paddle.assign(np.arange(heads, dtype=np.int64) // (heads // key_heads))

    def _layer(
        self,
        index: int,
        attention: _Attention,
        read: Tensor | None,
        cache: KeyValueCache | None,
        shared: SharedKeys | None,
        x: Tensor,
    ) -> Tensor:
        layer = self.layers[index]
        heads, key_heads, size = self.architecture.heads, self.architecture.key_heads, self.architecture.head_size

        def rows(table: Tensor, numbers: Tensor) -> Tensor:
            # F.embedding's own check refuses a table of unknown length, which this is while being exported.
            return paddle._C_ops.embedding(numbers, table.reshape([-1, size]), -1, False)

        def block(x: Tensor, norm: nn.Layer, change: Callable[[Tensor], Tensor], read: Tensor | None) -> Tensor:
            update = self._drop(change(self._normalise(norm, x) if self._pre_norm else x))
            x = (x if read is None else paddle.gather(x, read)) + update
            return x if self._pre_norm else self._normalise(norm, x)

        def attend(x: Tensor) -> Tensor:
            own = layer.self_attn
            queries, keys, values = linear(own.q_proj, x), linear(own.k_proj, x), linear(own.v_proj, x)
            if attention.rotations:
                queries, keys = queries.reshape([-1, size]), keys.reshape([-1, size])
                if self.architecture.dialect == "qwen3":
                    queries, keys = own.q_norm(queries), own.k_norm(keys)
                queries = attention.rotations[0](queries)
                keys = attention.rotations[1](keys).reshape([-1, key_heads * size])
            if cache is not None:
                keys, values = cache.extend(index, "keys", keys), cache.extend(index, "values", values)
            queries = rows(queries * size**-0.5, attention.queries)
            scores = paddle.matmul(queries, rows(keys, attention.keys), transpose_y=True) + attention.bias
            if shared is None:
                mixed = paddle.matmul(self._drop(F.softmax(scores)), rows(values, attention.keys))
            else:
                keep = shared.keep.unsqueeze(0) * key_heads + self._key_head_of_each().unsqueeze(1)
                shared.kept += [rows(keys, keep), rows(values, keep)]
                mixed = shared.mix(index, queries, scores, rows(values, attention.keys))
            slots = attention.slots if read is None else paddle.gather(attention.slots, read)
            return linear(own.out_proj, rows(mixed, slots).reshape([-1, heads * size]))

        def feed_forward(x: Tensor) -> Tensor:
            wide = self._activation(linear(layer.linear1, x))
            return linear(layer.linear2, wide * linear(layer.gated, x) if self.architecture.llama else wide)

        return block(block(x, layer.norm1, attend, read), layer.norm2, feed_forward, None)

    def _normalise(self, norm: nn.Layer, x: Tensor) -> Tensor:
        return norm(x) if isinstance(norm, RmsNorm) else layer_norm(norm, x, self.architecture.epsilon)

    def _drop(self, x: Tensor) -> Tensor:
        return F.dropout(x, self.dropout) if self.training and self.dropout and not x.stop_gradient else x


def _plato_parts(architecture: Architecture) -> tuple[nn.Layer, nn.LayerList, nn.Layer]:
    """The embeddings, layers and norm of PaddleNLP's `UnifiedTransformer`, which also hold BERT and GPT-2."""
    prepare_paddlenlp()
    from paddlenlp.transformers import UnifiedTransformerConfig, UnifiedTransformerModel
    from paddlenlp.transformers.model_utils import no_init_weights

    config = UnifiedTransformerConfig(
        vocab_size=architecture.vocabulary,
        hidden_size=architecture.hidden,
        num_hidden_layers=architecture.layers,
        num_attention_heads=architecture.heads,
        intermediate_size=architecture.intermediate,
        max_position_embeddings=architecture.positions,
        type_vocab_size=architecture.types,
        role_type_size=architecture.roles,
        normalize_before=architecture.dialect != "bert",
    )
    with paddle.LazyGuard(), no_init_weights():
        transformer = UnifiedTransformerModel(config)
    return transformer.embeddings, transformer.encoder.layers, transformer.encoder.norm


def _llama_parts(architecture: Architecture) -> tuple[nn.Layer, nn.LayerList, nn.Layer]:
    with paddle.LazyGuard():
        layers = nn.LayerList([LlamaLayer(architecture) for _ in range(architecture.layers)])
        return LlamaEmbeddings(architecture), layers, RmsNorm(architecture.hidden, architecture.epsilon)


def tensors(pack: Pack) -> Pack:
    """A pack of NumPy arrays, on the device."""
    return Pack(*map(paddle.to_tensor, pack))
