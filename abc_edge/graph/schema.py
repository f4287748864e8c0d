"""Conversion between a model and the header and tensors of the current file format."""

from functools import cache
from typing import Any, Literal

import msgspec
import numpy as np

from abc_edge.graph import nodes
from abc_edge.graph.class_embeddings import ClassEmbeddings
from abc_edge.graph.config import (
    AbcNetDetectionConfig,
    AbcNetRecognitionConfig,
    DetectionConfig,
    RecognitionConfig,
)
from abc_edge.graph.language_model import LANGUAGE_MODEL, LanguageModel
from abc_edge.graph.migrations import FORMAT_VERSION
from abc_edge.graph.model import DETECTOR, MAX_NODES, RECOGNIZER, AbcNetModel, EdgeModel, Model
from abc_edge.graph.weight_packing import WeightPacking, pack_weights, unpack_weights
from abc_edge.utils.schema import Record, decode_record, encode_record, require

Tensors = dict[str, np.ndarray]

_NODE_TYPES = {cls.__struct_config__.tag: cls for cls in nodes.Node.__subclasses__()}
_list_fields = cache(msgspec.structs.fields)
_EMBEDDING_TENSORS = {f"class_embeddings.{key}": key for key in ("weights", "scales", "biases")}


class _Header(Record, frozen=True):
    version: int
    name: str
    alphabet: str
    credits: str
    detection: dict[str, Any]
    recognition: dict[str, Any] = msgspec.field(name="reading")
    detector: tuple[dict[str, Any], ...] = msgspec.field(name=DETECTOR)
    recognizer: tuple[dict[str, Any], ...] = msgspec.field(name=RECOGNIZER)
    family: Literal["edge", "fcos"] = msgspec.field()
    head_outputs: tuple[int, ...] = msgspec.field(name="maps")


def encode_model(model: Model) -> tuple[dict[str, Any], Tensors]:
    """Return the JSON header and the named tensors of `model`."""
    encoder, is_abcnet = _NodeEncoder(), isinstance(model, AbcNetModel)
    header = _Header(
        FORMAT_VERSION,
        model.name,
        model.alphabet,
        model.credits,
        encode_record(model.detection),
        encode_record(model.recognition),
        encoder.encode_network(DETECTOR, model.detector),
        encoder.encode_network(RECOGNIZER, model.recognizer),
        "fcos" if is_abcnet else "edge",
        model.score_maps if is_abcnet else (),
    )
    if isinstance(model, EdgeModel) and (embeddings := model.class_embeddings):
        encoder.tensors |= {name: getattr(embeddings, k) for name, k in _EMBEDDING_TENSORS.items()}
    if isinstance(model, EdgeModel) and model.language_model:
        encoder.tensors[LANGUAGE_MODEL] = model.language_model.table
    return encode_record(header), encoder.tensors


def decode_model(record: dict[str, Any], tensors: Tensors) -> Model:
    """Invert `encode_model`. Raises ValueError, naming the first invalid value."""
    header, decoder = decode_record(_Header, record), _NodeDecoder(tensors)
    node_count = len(header.detector) + len(header.recognizer)
    require(node_count <= MAX_NODES, f"expected up to {MAX_NODES} nodes, got {node_count}")
    common = (
        header.name,
        header.alphabet,
        decoder.decode_network(DETECTOR, header.detector),
        decoder.decode_network(RECOGNIZER, header.recognizer),
        header.credits,
    )
    if header.family == "fcos":
        return AbcNetModel(
            *common,
            decode_record(AbcNetDetectionConfig, header.detection, "detection"),
            decode_record(AbcNetRecognitionConfig, header.recognition, "reading"),
            header.head_outputs,
        )
    return EdgeModel(
        *common,
        decode_record(DetectionConfig, header.detection, "detection"),
        decode_record(RecognitionConfig, header.recognition, "reading"),
        _decode_class_embeddings(tensors),
        LanguageModel(tensors[LANGUAGE_MODEL]) if LANGUAGE_MODEL in tensors else None,
    )


def _decode_class_embeddings(tensors: Tensors) -> ClassEmbeddings | None:
    arrays = {key: tensors[name] for name, key in _EMBEDDING_TENSORS.items() if name in tensors}
    require(
        len(arrays) in (0, len(_EMBEDDING_TENSORS)),
        f"expected the tensors {list(_EMBEDDING_TENSORS)}, got only {list(arrays)}",
    )
    return ClassEmbeddings(**arrays) if arrays else None


class _NodeEncoder:
    """Moves arrays to `tensors`. An array that nodes share is stored once, and then referenced."""

    def __init__(self) -> None:
        self.tensors: Tensors = {}
        self._names_by_id: dict[int, str] = {}

    def encode_network(self, name: str, network: nodes.Network) -> tuple[dict[str, Any], ...]:
        return tuple(self._encode_node(f"{name}.{i}", node) for i, node in enumerate(network))

    def _encode_node(self, prefix: str, node: nodes.Node) -> dict[str, Any]:
        record: dict[str, Any] = {"op": node.__struct_config__.tag}
        packing = None
        for field in _list_fields(type(node)):
            key, value = field.encode_name, getattr(node, field.name)
            if not isinstance(value, np.ndarray):
                record |= {} if value is None else {key: value}
                continue
            name = self._names_by_id.setdefault(id(value), f"{prefix}.{key}")
            if field.name == "weights" and isinstance(node, nodes.Convolution) and node.bits < 8:
                packing = WeightPacking(value.shape, node.bits)
                value = pack_weights(value, node.bits)
            if name in self.tensors:
                record[key] = name
            else:
                self.tensors[name] = np.ascontiguousarray(value)
        return record | {"packing": packing} if packing else record


class _NodeDecoder:
    """Resolves array references. Shared weights are unpacked once, and stay shared."""

    def __init__(self, tensors: Tensors) -> None:
        self._tensors = tensors
        self._unpacked: dict[int, tuple[WeightPacking, np.ndarray]] = {}

    def decode_network(self, name: str, records: tuple[dict[str, Any], ...]) -> nodes.Network:
        return tuple(self._decode_node(f"{name}.{i}", dict(r)) for i, r in enumerate(records))

    def _decode_node(self, prefix: str, record: dict[str, Any]) -> nodes.Node:
        op = decode_record(str, record.get("op"), f"{prefix}.op")
        require(op in _NODE_TYPES, f"{prefix} has the unknown op {op[:40]!r}")
        for field in _list_fields(_NODE_TYPES[op]):
            key, default_name = field.encode_name, f"{prefix}.{field.encode_name}"
            is_present = key in record or default_name in self._tensors
            if field.type is np.ndarray or (field.type == np.ndarray | None and is_present):
                name = decode_record(str, record.get(key, default_name), default_name)
                require(name in self._tensors, f"the tensor {name[:60]!r} is missing")
                record[key] = self._tensors[name]
        if _NODE_TYPES[op] is nodes.Convolution and "packing" in record:
            packing = decode_record(WeightPacking, record.pop("packing"), f"{prefix}.packing")
            record["weights"] = self._unpack(record["weights"], packing)
        return decode_record(_NODE_TYPES[op], record, prefix)

    def _unpack(self, packed: np.ndarray, packing: WeightPacking) -> np.ndarray:
        if id(packed) not in self._unpacked:
            self._unpacked[id(packed)] = packing, unpack_weights(packed, packing)
        first_packing, weights = self._unpacked[id(packed)]
        require(
            packing == first_packing,
            f"shared weights need one packing, got {first_packing} and {packing}",
        )
        return weights
