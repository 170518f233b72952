"""`python -m tests.oracle.freeze` rewrites `tests/vectors/` from the oracle crate's answers."""

import json

from hypothesis import HealthCheck, given, settings

from tests.oracle import strategies
from tests.oracle.client import ask
from tests.support.upstream import VECTORS
from tests.support.upstream_kernels import LAUNCHES

# 0.12 packs as 0.11 does, and has one more type. Only that is frozen.
PACKED = [release for release in strategies.RELEASES if release != "0.12"]

# Each file, and the kind of request that it holds.
KINDS = {
    **{f"abi-{release}": "pack" for release in PACKED},
    "launch-0.6": "launch",
    "launch-0.11": "launch",
    "types-0.11": "type",
    "types-0.12": "type",
    "body-0.6": "body",
    "kernels-0.10": "kernel",
    "kernels-0.11": "kernel",
}


def _sample(strategy, count):
    """The simplest example, and others from a longer run, since a run starts with small ones."""
    examples = []

    @settings(
        max_examples=5 * count,
        derandomize=True,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(strategy)
    def collect(example):
        examples.append(example)

    collect()
    return examples[::5]


def _kernels(format):
    for name, make in LAUNCHES.items():
        launch = make()
        signature = ", ".join(f"{parameter}: {ty!r}" for parameter, ty in launch.signature.items())
        for address_type in ("u32", "u64"):
            yield {
                "name": name,
                "abi": format,
                "dialect": "cuda",
                "address_type": address_type,
                "cube_dim": launch.cube_dim,
                "signature": signature,
            }


def main():
    types_0_12 = _sample(strategies.type_questions("0.12"), 300)
    requests = {
        **{f"abi-{r}": _sample(strategies.builder_cases(r), 40) for r in PACKED},
        "launch-0.6": _sample(strategies.launches("0.6"), 40),
        "launch-0.11": _sample(strategies.launches("0.11"), 40),
        "types-0.11": _sample(strategies.type_questions("0.11"), 150),
        "types-0.12": [it for it in types_0_12 if "GroupToken" in str(it)],
        "body-0.6": _sample(strategies.bodies(), 30),
        "kernels-0.10": _kernels("0.10"),
        "kernels-0.11": _kernels("0.11"),
    }
    for file, kind in KINDS.items():
        cases = [
            {"name": f"generated-{number}", **request, "expect": ask(kind, request)}
            for number, request in enumerate(requests[file])
        ]
        lines = [json.dumps(case, separators=(",", ":")) + "\n" for case in cases]
        (VECTORS / f"{file}.jsonl").write_text("".join(lines))


if __name__ == "__main__":
    main()
