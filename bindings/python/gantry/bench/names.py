"""Reads a row's name, as in torch/conv_backward_data/bf16/64x128x56x56/k3s2/channels_first."""

import re
from dataclasses import dataclass

import torch

from gantry.bench.operations import ANY, IMAGE, LAYOUTS, OPERATIONS

TYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}
NUMBER = r"[1-9]\d{0,9}"
GRAMMAR = re.compile(
    rf"torch/(?P<operation>\w+?)(?:_(?P<gradient>backward\w*))?/(?P<type>f32|f16|bf16)(?P<mixed>\+f32)?"
    rf"/(?P<extents>{NUMBER}(?:x{NUMBER}){{0,7}})(?:/(?P<details>(?:[a-z]+{NUMBER})+))?(?:/(?P<layout>{'|'.join(LAYOUTS)}))?"
)

NAMES = ["python/call", "python/launch", "torch/MODEL_train/TYPE/BATCH"]
NAMES += ["torch/attention_packed/TYPE", "torch/grouped_matmul/TYPE/GROUPSxROWSxNxK", "torch/top_p/TYPE/ROWSxCLASSES"]
NAMES += ["torch/llama_train/TYPE/1b", "torch/llama_train/TYPE/1b/compiled"]
NAMES += [
    f"torch/{name}/TYPE/{each.extents}" + "/" * bool(each.details) + "".join(f"{one}N" for one in each.details.split())
    for name, each in OPERATIONS.items()
]


@dataclass(frozen=True)
class Name:
    operation: str
    gradient: str  # It is empty for the forward.
    dtype: torch.dtype
    parameters_dtype: torch.dtype
    extents: list[int]
    details: dict[str, int]
    layout: str

    @staticmethod
    def of(text: str) -> "Name":
        if parts := GRAMMAR.fullmatch(text):
            name = Name(
                parts["operation"],
                parts["gradient"] or "",
                TYPES[parts["type"]],
                torch.float32 if parts["mixed"] else TYPES[parts["type"]],
                [int(each) for each in parts["extents"].split("x")],
                {letters: int(number) for letters, number in re.findall(r"([a-z]+)(\d+)", parts["details"] or "")},
                parts["layout"] or "",
            )
            if name.exists():
                return name
        raise ValueError(f"there is no case {text!r}; the names are {', '.join(NAMES)}")

    def exists(self) -> bool:
        if not (described := OPERATIONS.get(self.operation)):
            return self.operation.endswith("_train") and len(self.extents) == 1 and not self.gradient
        rank = described.extents.count("x") + 1
        return (
            (len(self.extents) >= 2 if described.extents == ANY else len(self.extents) == rank)
            and self.gradient in ("", *described.gradients)
            and self.details.keys() <= set(described.details.split())
        )

    def is_image(self) -> bool:
        return OPERATIONS[self.operation].extents in (ANY, IMAGE) and len(self.extents) == 4
