"""PaddleNLP's `UnifiedTransformer`, run over packed tokens, in the dialects of PLATO, BERT and GPT-2."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from plato2.models.operations import ACTIVATIONS, linear
from plato2.system.framework import F, Tensor, nn, paddle, recompute
from plato2.system.runtime import keep_freed_memory, prepare_paddlenlp
from plato2.text.architecture import Architecture
from plato2.text.packing import Pack

_HIDDEN = -1e4  # added to the scores of keys that a query may not see; float16 can hold it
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


class Backbone(nn.Layer):
    def __init__(self, architecture: Architecture) -> None:
        """The weights are left unset, for `models.weights` to load or draw."""
        super().__init__()
        keep_freed_memory()
        prepare_paddlenlp()
        from paddlenlp.transformers import UnifiedTransformerConfig, UnifiedTransformerModel
        from paddlenlp.transformers.model_utils import no_init_weights

        self.architecture = architecture
        self.dropout = 0.0
        self.recompute = False
        self._pre_norm = architecture.dialect != "bert"
        self._activation = ACTIVATIONS[architecture.activation]
        config = UnifiedTransformerConfig(
            vocab_size=architecture.vocabulary,
            hidden_size=architecture.hidden,
            num_hidden_layers=architecture.layers,
            num_attention_heads=architecture.heads,
            intermediate_size=architecture.intermediate,
            max_position_embeddings=architecture.positions,
            type_vocab_size=architecture.types,
            role_type_size=architecture.roles,
            normalize_before=self._pre_norm,
        )
        with paddle.LazyGuard(), no_init_weights():
            transformer = UnifiedTransformerModel(config)
        self.embeddings = transformer.embeddings
        self.layers = transformer.encoder.layers
        self.norm = transformer.encoder.norm  # BERT's comes after the embeddings, the others' at the end

    def freeze(self, words: bool, layers: int) -> None:
        """Keep the word embeddings, or all embeddings and the lowest `layers`, from learning."""
        frozen = [self.embeddings.word_embeddings] if words else []
        if layers:
            frozen = [self.embeddings, *self.layers[:layers], *([] if self._pre_norm else [self.norm])]
        for layer in frozen:
            for parameter in layer.parameters():
                parameter.stop_gradient = True

    def embed(self, pack: Pack) -> Tensor:
        tables = self.embeddings
        x = tables.word_embeddings(pack.ids) + tables.position_embeddings(pack.positions)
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
    ) -> tuple[Tensor, Tensor]:
        """The states [read, hidden] after the lower half of the layers, and after all."""
        x = self.embed(pack) if embedded is None else embedded
        x = self._drop(x if self._pre_norm else self._normalise(self.norm, x))
        attention = self._arrange(pack)
        for index in range(len(self.layers)):
            if index == len(self.layers) // 2:
                halfway = paddle.gather(x, pack.read)
            read = pack.read if index == len(self.layers) - 1 else None
            layer = partial(self._layer, index, attention, read, cache, shared)
            saves_memory = self.recompute and self.training and not x.stop_gradient
            x = recompute(layer, x, use_reentrant=False) if saves_memory else layer(x)
        if cache is not None:
            cache.tokens += pack.ids.shape[0]
        return halfway, self._normalise(self.norm, x) if self._pre_norm else x

    def _arrange(self, pack: Pack) -> _Attention:
        heads = self.architecture.heads
        head = paddle.arange(heads, dtype="int64")
        places = paddle.shape(pack.queries).astype("int64").prod()
        bias = (1 - pack.visible.astype("float32")) * _HIDDEN
        return _Attention(
            queries=paddle.unsqueeze(pack.queries, 0) * heads + head.reshape([heads, 1, 1]),
            keys=paddle.unsqueeze(pack.keys, 0) * heads + head.reshape([heads, 1, 1]),
            bias=paddle.stack([bias] * heads),
            slots=paddle.unsqueeze(pack.slots, 1) + head.unsqueeze(0) * places,
        )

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
        heads = self.architecture.heads
        size = self.architecture.hidden // heads

        def rows(table: Tensor, numbers: Tensor) -> Tensor:
            # F.embedding's own check refuses a table of unknown length, which this is while being exported.
            return paddle._C_ops.embedding(numbers, table.reshape([-1, size]), -1, False)

        def block(x: Tensor, norm: nn.LayerNorm, change: Callable[[Tensor], Tensor], read: Tensor | None) -> Tensor:
            update = self._drop(change(self._normalise(norm, x) if self._pre_norm else x))
            x = (x if read is None else paddle.gather(x, read)) + update
            return x if self._pre_norm else self._normalise(norm, x)

        def attend(x: Tensor) -> Tensor:
            own = layer.self_attn
            queries, keys, values = linear(own.q_proj, x) * size**-0.5, linear(own.k_proj, x), linear(own.v_proj, x)
            if cache is not None:
                keys, values = cache.extend(index, "keys", keys), cache.extend(index, "values", values)
            queries = rows(queries, attention.queries)
            scores = paddle.matmul(queries, rows(keys, attention.keys), transpose_y=True) + attention.bias
            if shared is None:
                mixed = paddle.matmul(self._drop(F.softmax(scores)), rows(values, attention.keys))
            else:
                keep = shared.keep.unsqueeze(0) * heads + paddle.arange(heads, dtype="int64").unsqueeze(1)
                shared.kept += [rows(keys, keep), rows(values, keep)]
                mixed = shared.mix(index, queries, scores, rows(values, attention.keys))
            slots = attention.slots if read is None else paddle.gather(attention.slots, read)
            return linear(own.out_proj, rows(mixed, slots).reshape([-1, self.architecture.hidden]))

        def feed_forward(x: Tensor) -> Tensor:
            return linear(layer.linear2, self._activation(linear(layer.linear1, x)))

        return block(block(x, layer.norm1, attend, read), layer.norm2, feed_forward, None)

    def _normalise(self, norm: nn.LayerNorm, x: Tensor) -> Tensor:
        return F.layer_norm(x, self.architecture.hidden, norm.weight, norm.bias, self.architecture.epsilon)

    def _drop(self, x: Tensor) -> Tensor:
        return F.dropout(x, self.dropout) if self.training and self.dropout and not x.stop_gradient else x


def tensors(pack: Pack) -> Pack:
    """A pack of NumPy arrays, on the device."""
    return Pack(*map(paddle.to_tensor, pack))
