"""The keys under which AdelaiDet's checkpoints store the tensors of `AbcNet`."""

from types import EllipsisType

from abc_edge.nn.abcnet.presets import Preset

_HEAD = "proposal_generator.fcos_head"
_RECOGNIZER = "roi_heads.recognizer"
_ATTENTION_LAYERS = {"scorer": "vat", "combine": "attn_combine", "output": "out"}


def list_adelaidet_keys(key: str, preset: Preset) -> list[tuple[str, slice | EllipsisType]]:
    """Return AdelaiDet's keys for a key of `state_dict()`, each with the rows that it fills."""
    if key.startswith("detector.head.regression."):
        leaf = key.rpartition(".")[2]
        rows = {f"{_HEAD}.ctrness": (0, 1), f"{_HEAD}.bbox_pred": (1, 5), "top_module": (5, None)}
        return [(f"{name}.{leaf}", slice(*span)) for name, span in rows.items()]
    path = [component for component in key.split(".") if component != "conv"]
    return [(_to_adelaidet_key(path, preset), ...)]


def _to_adelaidet_key(path: list[str], preset: Preset) -> str:
    def make_key(conv: str, rest: list[str], norm: str | None = None) -> str:
        if rest[0] in ("norm", "group_norm"):
            return ".".join([norm or f"{conv}.norm", *rest[1:]])
        return ".".join([conv, *rest])

    def make_block_key(block: str, rest: list[str]) -> str:
        return make_key(f"{block}.0", rest, f"{block}.1")

    backbone = "backbone.bottom_up" + ".backbone" * (preset.architecture == "v2")
    encoder = f"{_RECOGNIZER}.CRNN" if preset.uses_attention else f"{_RECOGNIZER}.convs"
    match path[1:]:
        case ["backbone", "stem", *rest]:
            return make_key(f"{backbone}.stem.conv1", rest)
        case ["backbone", "stages", stage, block, layer, *rest]:
            return make_key(f"{backbone}.res{int(stage) + 2}.{block}.{layer}", rest)
        case ["neck", "laterals" | "outputs" as kind, level, *rest]:
            conv = f"backbone.fpn_{kind[:-1]}{int(level) + 2}"
            return make_key(conv, rest, f"{conv}.norm.0")
        case ["neck", "p6" | "p7" as level, *rest]:
            return make_key(
                f"backbone.top_block.{level}", rest, f"backbone.top_block.{level}.norm.0"
            )
        case ["neck", "reduction", *rest]:
            return make_key("backbone.bottom_up.res6.reduction", rest)
        case ["neck", "layers", layer, "laterals", level, *rest]:
            return make_key(f"backbone.repeated_bifpn.{layer}.lateral_{level}_f{level}", rest)
        case ["neck", "layers", layer, "fusions", node, _]:
            return f"backbone.repeated_bifpn.{layer}.weights_{node}"
        case ["neck", "layers", layer, "outputs", node, *rest]:
            return make_key(f"backbone.repeated_bifpn.{layer}.outputs_{node}", rest)
        case ["head", "score", *rest]:
            return make_key(f"{_HEAD}.cls_logits", rest)
        case ["head", branch, index, *rest]:
            layers = f"{_HEAD}.{'cls' if branch == 'score_tower' else 'bbox'}_tower"
            return make_key(f"{layers}.{3 * int(index)}", rest, f"{layers}.{3 * int(index) + 1}")
        case ["coord_conv", "tower", index, *rest]:
            return make_block_key(f"roi_heads.mask_head.mask_convs.{index}", rest)
        case ["tower", index, *rest]:
            return make_block_key(f"roi_heads.tower.{index}", rest)
        case ["convs", "1", *rest] if not preset.uses_attention:
            return make_key(f"{encoder}.convs.1", rest)
        case ["convs", index, *rest]:
            return make_block_key(f"{encoder}.convs.{index}", rest)
        case ["rnn", *rest]:
            return make_key(
                f"{encoder}.rnn.rnn" if preset.uses_attention else f"{_RECOGNIZER}.rnn", rest
            )
        case ["linear", *rest]:
            return make_key(
                f"{encoder}.rnn.embedding" if preset.uses_attention else f"{_RECOGNIZER}.clf", rest
            )
        case ["attention", "gru", leaf]:
            return f"{_RECOGNIZER}.attention.gru.{leaf}_l0"
        case ["attention", layer, *rest]:
            return make_key(f"{_RECOGNIZER}.attention.{_ATTENTION_LAYERS.get(layer, layer)}", rest)
    raise AssertionError(path)
