"""Converts a Llama-style model's weights to an ONNX graph that multiplies in 8-bit integers.

Reading a prompt is nearly all matrix products, and a CPU is fastest at those when both sides are
8-bit integers with one scale for each row. A few activations are far larger than the rest, and
would use up that scale. So both sides are first rotated by a Hadamard matrix, which spreads those
values out and leaves the product as it was (Ashkboos et al. 2024, "QuaRot").

One matrix is in memory at a time, and no thread is started.
"""

from functools import reduce
from pathlib import Path
from typing import Any, BinaryIO

import ml_dtypes  # noqa: F401  (teaches NumPy bfloat16)
import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors import safe_open

from signoff.models import activity
from signoff.models.local.architecture import Architecture, CannotLoadError

GRAPH, _DATA = "model.onnx", "model.data"

FORMAT = "int8-1"
"""Change this whenever the graph changes, so that no older copy is loaded."""

_BLOCK = 64
_HADAMARD = reduce(np.kron, [np.array([[1, 1], [1, -1]], np.float32)] * 6) / 8

# Without VNNI, x86 adds pairs of products in 16 bits. Weights of 7 bits cannot overflow that.
_LARGEST_WEIGHT = 63

_PAGE = 65_536
"""Each tensor starts at a multiple of this, so that every system can map it into memory."""

_ROWS_AT_ONCE = 4096


def convert(source: Path, target: Path) -> None:
    """Writes the graph and its weights into the folder `target`."""
    with (target / _DATA).open("wb") as data:
        graph = _Transformer(source, data).graph()
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), target / GRAPH)


class _Graph:
    """The nodes and constants of a graph. Each method returns the name of what it adds."""

    def __init__(self, data: BinaryIO) -> None:
        self._data = data
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def op(self, kind: str, *inputs: str, also: tuple[str, ...] = (), **attributes: Any) -> str:
        name = f"{kind}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [name, *also], **attributes))
        return name

    def constant(self, value: Any, kind: type = np.float32) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value, kind), name))
        return name

    def stored(self, array: NDArray[Any]) -> str:
        """A constant that goes straight to the disk."""
        tensor = TensorProto(
            name=f"constant_{len(self.constants)}",
            dims=array.shape,
            data_type=helper.np_dtype_to_tensor_dtype(array.dtype),
            data_location=TensorProto.EXTERNAL,
        )
        offset = self._data.seek(-self._data.tell() % _PAGE, 1)
        self._data.write(np.ascontiguousarray(array).data)
        for key, value in {"location": _DATA, "offset": offset, "length": array.nbytes}.items():
            tensor.external_data.add(key=key, value=str(value))
        self.constants.append(tensor)
        return tensor.name


class _Transformer(_Graph):
    def __init__(self, source: Path, data: BinaryIO) -> None:
        super().__init__(data)
        self._shape = Architecture.read(source)
        self._files = _files_by_tensor(source)
        self._hadamard = self.constant(_HADAMARD)
        self._rotary = [self.stored(table) for table in _rotary_tables(self._shape)]

    def graph(self) -> onnx.GraphProto:
        """It gives the logits for the tokens from `first_wanted` on, and adds to each cache."""
        table = self.stored(self._tensor("model.embed_tokens.weight").astype(np.float16))
        state = self.op("Cast", self.op("Gather", table, "tokens"), to=TensorProto.FLOAT)
        for layer in range(layers := self._shape.num_hidden_layers):
            activity.update(f"Converting the weights: layer {layer + 1} of {layers}")
            state = self.op("Add", state, self._attention(state, layer))
            state = self.op("Add", state, self._feed_forward(state, f"model.layers.{layer}"))
        end, axis = self.constant([2**62], np.int64), self.constant([1], np.int64)
        wanted = self._norm(self.op("Slice", state, "first_wanted", end, axis), "model.norm")
        head = "lm_head" if "lm_head.weight" in self._files else "model.embed_tokens"
        [logits] = self._linear(wanted, head)
        self.nodes.append(helper.make_node("Identity", [logits], ["logits"]))
        return helper.make_graph(self.nodes, "model", *self._signature(), self.constants)

    def _signature(self) -> tuple[list[onnx.ValueInfoProto], list[onnx.ValueInfoProto]]:
        value, shape = helper.make_tensor_value_info, self._shape
        cache: list[int | str] = [1, shape.key_heads, "capacity", shape.head_size]
        caches = range(2 * shape.num_hidden_layers)
        inputs = [
            value("tokens", TensorProto.INT64, [1, "new"]),
            value("last_position", TensorProto.INT32, [1]),
            value("length", TensorProto.INT32, [1]),
            value("first_wanted", TensorProto.INT64, [1]),
            *(value(f"past_{n}", TensorProto.FLOAT, cache) for n in caches),
        ]
        outputs = ["logits", *(f"present_{n}" for n in caches)]
        return inputs, [value(name, TensorProto.FLOAT, None) for name in outputs]

    def _attention(self, state: str, layer: int) -> str:
        name, shape = f"model.layers.{layer}", self._shape
        normed = self._norm(state, f"{name}.input_layernorm")
        query, key, value = self._linear(normed, *(f"{name}.self_attn.{x}_proj" for x in "qkv"))
        if f"{name}.self_attn.q_norm.weight" in self._files:
            query = self._norm_each_head(query, f"{name}.self_attn.q_norm")
            key = self._norm_each_head(key, f"{name}.self_attn.k_norm")
        keys, values = 2 * layer, 2 * layer + 1
        attended = self.op(
            "GroupQueryAttention",
            *(query, key, value, f"past_{keys}", f"past_{values}", "last_position", "length"),
            *(self._rotary if shape.has_positions(layer) else ()),
            also=(f"present_{keys}", f"present_{values}"),
            domain="com.microsoft",
            num_heads=shape.num_attention_heads,
            kv_num_heads=shape.key_heads,
            do_rotary=int(shape.has_positions(layer)),
        )
        return self._linear(attended, f"{name}.self_attn.o_proj")[0]

    def _feed_forward(self, state: str, name: str) -> str:
        normed = self._norm(state, f"{name}.post_attention_layernorm")
        gate, up = self._linear(normed, f"{name}.mlp.gate_proj", f"{name}.mlp.up_proj")
        gated = self.op("Mul", self.op("Mul", gate, self.op("Sigmoid", gate)), up)
        return self._linear(gated, f"{name}.mlp.down_proj")[0]

    def _norm(self, state: str, name: str) -> str:
        weight = self.constant(self._tensor(f"{name}.weight"))
        epsilon = self._shape.rms_norm_eps
        return self.op("SimplifiedLayerNormalization", state, weight, axis=-1, epsilon=epsilon)

    def _norm_each_head(self, state: str, name: str) -> str:
        return self._joined(self._norm(self._split(state, self._shape.head_size), name), state)

    def _split(self, state: str, width: int) -> str:
        return self.op("Reshape", state, self.constant([-1, width], np.int64))

    def _joined(self, pieces: str, like: str) -> str:
        return self.op("Reshape", pieces, self.op("Shape", like))

    def _linear(self, state: str, *names: str) -> list[str]:
        """The state times each of these matrices."""
        blocks = self.op("MatMul", self._split(state, _BLOCK), self._hadamard)
        rotated = self._joined(blocks, state)
        largest = self.op("ReduceMax", self.op("Abs", rotated), self.constant([-1], np.int64))
        scale = self.op("Max", largest, self.constant(1e-20))
        step, zero = self.constant(1 / 127), self.constant(128, np.uint8)
        integers = self.op("QuantizeLinear", self.op("Div", rotated, scale), step, zero)

        def times(name: str) -> str:
            weights, scales = _quantised(self._tensor(f"{name}.weight"))
            operands = integers, self.stored(weights.T), step, self.constant(scales), zero
            product = self.op("MatMulIntegerToFloat", *operands, domain="com.microsoft")
            return self._with_bias(self.op("Mul", product, scale), f"{name}.bias")

        return [times(name) for name in names]

    def _with_bias(self, state: str, name: str) -> str:
        if name not in self._files:
            return state
        return self.op("Add", state, self.constant(self._tensor(name)))

    def _tensor(self, name: str) -> NDArray[Any]:
        if name not in self._files:
            raise CannotLoadError(f"its model*.safetensors files do not hold {name}.")
        with safe_open(self._files[name], "numpy") as file:
            tensor: NDArray[Any] = file.get_tensor(name)
        return tensor


def _files_by_tensor(source: Path) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for path in source.glob("model*.safetensors"):
        with safe_open(path, "numpy") as file:
            files |= dict.fromkeys(file.keys(), path)
    return files


def _quantised(matrix: NDArray[Any]) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """The rotated matrix as integers, and the scale of each of its rows."""
    weights, scales = np.empty(matrix.shape, np.int8), np.empty(len(matrix), np.float32)
    for start in range(0, len(matrix), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        blocks = matrix[rows].astype(np.float32).reshape(-1, _BLOCK)
        rotated = (blocks @ _HADAMARD).reshape(-1, matrix.shape[1])
        scales[rows] = np.maximum(np.abs(rotated).max(axis=1), 1e-20) / _LARGEST_WEIGHT
        weights[rows] = np.rint(rotated / scales[rows, None])
    return weights, scales


def _rotary_tables(shape: Architecture) -> list[NDArray[np.float32]]:
    angles = np.outer(np.arange(shape.window), shape.frequencies())
    return [np.cos(angles).astype(np.float32), np.sin(angles).astype(np.float32)]
