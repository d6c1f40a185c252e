"""Draws rare bugs for drawn_kernel.c from a seed, and prints them as C.

A bug makes the kernel wrong when three or four facts about the layer hold at once. Nothing here
knows how quantcheck draws or steers its cases. Each bug starts from a layer of this file's own
sample, so it can be reached, and takes facts that are true of that layer. Each fact must hold
for some share of the sample and must narrow the others, and together they must be rare in it.

Every sixth bug needs a large product of three sizes instead, none of which is 1.
"""

import math
import random
from dataclasses import dataclass

SAMPLE = 4000
LEAST_SHARES = {"ordinary": 0.1, "rare": 0.03}  # Each fact holds for at least this share.
MOST_SHARE_OF_FACT = 0.5
MOST_SHARE_OF_BUG = 0.001
MOST_MULTIPLY_ADDS = 2e6

Layer = dict[str, int]

# Each option has its term in quantcheck's language, its C, and its share of the sample.
OPTIONS = {
    "layout == NCHW": ("p->layout == QC_NCHW", 0.3),
    "input_type == s8": ("p->inputs[0]->dtype == QC_S8", 0.4),
    "weight_type == u8": ("p->weights->dtype == QC_U8", 0.3),
    "bias == none": ("p->bias == NULL", 0.4),
    "granularity == channel": ("p->weights->qparam_count > f->groups", 0.4),
    "input_zero_point == 0": ("p->inputs[0]->zero_point[0] == 0", 0.3),
    "threads > 1": ("p->threads > 1", 0.3),
}
AXIS_PARTS = ("in", "out", "kernel", "stride", "dilation", "pad_begin", "pad_end")
WHOLE_SIZES = (
    "batch",
    "groups",
    "group_inputs",
    "group_outputs",
    "input_channels",
    "output_channels",
    "taps",
    "depth",
    "output_pixels",
    "rows",
)
SIZES = WHOLE_SIZES + tuple(f"{part}_{axis}" for axis in "hw" for part in AXIS_PARTS)
FACTORS = ("batch", "groups", "group_inputs", "group_outputs", "in_h", "in_w")


@dataclass(frozen=True)
class Fact:
    """`formula` is valid in Python, in C and in quantcheck's language, once it has the names."""

    formula: str
    names: tuple[str, ...]

    def text(self) -> str:
        return self.formula.format(*self.names)

    def c(self) -> str:
        if self.names[0] in OPTIONS:
            return OPTIONS[self.names[0]][0]
        fields = (n if n in WHOLE_SIZES else f"{n[-1]}.{n[:-2]}" for n in self.names)
        return self.formula.format(*(f"f->{field}" for field in fields)).replace(" and ", " && ")

    def holders(self, layers: list[Layer]) -> set[int]:
        holds = eval("lambda s: " + self.formula.format(*(f"s[{n!r}]" for n in self.names)))
        return {index for index, layer in enumerate(layers) if holds(layer)}


def draw_layer(rng: random.Random) -> Layer:
    def size(most: int) -> int:
        return int(math.exp(rng.uniform(0, math.log(most + 1))))

    def sometimes(chance: float, low: int, high: int, otherwise: int) -> int:
        return rng.randint(low, high) if rng.random() < chance else otherwise

    s = {name: int(rng.random() < share) for name, (_, share) in OPTIONS.items()}
    s |= {"batch": size(6), "groups": sometimes(0.4, 2, 8, 1)}
    s |= {"group_inputs": size(64), "group_outputs": size(64)}
    for axis in "hw":
        a = {"in": size(32), "kernel": size(7), "stride": sometimes(0.4, 2, 4, 1)}
        a |= {"dilation": sometimes(0.25, 2, 3, 1)}
        a |= {"pad_begin": sometimes(0.5, 1, 3, 0), "pad_end": sometimes(0.5, 1, 3, 0)}
        room = a["in"] + a["pad_begin"] + a["pad_end"] - (a["kernel"] - 1) * a["dilation"] - 1
        s |= {f"{part}_{axis}": value for part, value in a.items()}
        s[f"out_{axis}"] = room // a["stride"] + 1
    s["input_channels"] = s["groups"] * s["group_inputs"]
    s["output_channels"] = s["groups"] * s["group_outputs"]
    s["taps"] = s["kernel_h"] * s["kernel_w"]
    s["depth"] = s["taps"] * s["group_inputs"]
    s["output_pixels"] = s["out_h"] * s["out_w"]
    s["rows"] = s["batch"] * s["output_pixels"]
    is_cheap = s["rows"] * s["depth"] * s["output_channels"] <= MOST_MULTIPLY_ADDS
    return s if min(s["out_h"], s["out_w"]) > 0 and is_cheap else draw_layer(rng)


def draw_fact(rng: random.Random, layer: Layer) -> Fact:
    """The fact may be false of the layer."""
    kind = rng.choice(("option", "value", "tail", "bound", "relation"))
    if kind == "option":
        return Fact("{0}", (rng.choice(list(OPTIONS)),))
    a, b = rng.sample(SIZES, 2)
    if kind == "value":
        return Fact(f"{{0}} == {layer[a]}", (a,))
    if kind == "tail":
        modulus = rng.choice((2, 3, 4, 8, 16))
        return Fact(f"{{0}} > {modulus} and {{0}} % {modulus} == {layer[a] % modulus}", (a,))
    if kind == "bound":
        return Fact(f"{{0}} >= {1 << max(layer[a].bit_length() - 1, 0)}", (a,))
    relations = (
        "{0} > 1 and {0} == {1}",
        "{1} > 1 and {0} == {1} + 1",
        "{1} > 1 and {0} > {1} and {0} % {1} == 0",
        "{1} > 1 and {0} > {1} and {0} % {1} == 1",
    )
    return Fact(rng.choice(relations), (a, b))


def draw_conjunction(
    rng: random.Random, layers: list[Layer], count: int, least_share: float
) -> list[Fact]:
    while True:
        witness = rng.randrange(len(layers))
        facts: list[Fact] = []
        left = set(range(len(layers)))
        for fact in (draw_fact(rng, layers[witness]) for _ in range(20 * count)):
            if len(facts) == count or not fact.holders([layers[witness]]):
                continue
            holders = fact.holders(layers)
            has_share = least_share <= len(holders) / len(layers) <= MOST_SHARE_OF_FACT
            if has_share and len(left & holders) <= MOST_SHARE_OF_FACT * len(left):
                facts.append(fact)
                left &= holders
        if len(facts) == count and len(left) <= MOST_SHARE_OF_BUG * len(layers):
            return facts


def draw_product(rng: random.Random) -> list[Fact]:
    factors = tuple(rng.sample(FACTORS, 3))
    product = Fact(f"{{0}} * {{1}} * {{2}} >= {1 << rng.choice((15, 16))}", factors)
    option = Fact("{0}", (rng.choice(list(OPTIONS)),))
    return [*(Fact("{0} > 1", (name,)) for name in factors), product, option]


def draw_bugs(seed: int, count: int, least_share: float) -> list[list[Fact]]:
    rng = random.Random(seed)
    layers = [draw_layer(rng) for _ in range(SAMPLE)]
    return [
        draw_product(rng)
        if i % 6 == 5
        else draw_conjunction(rng, layers, rng.choice((3, 4)), least_share)
        for i in range(count)
    ]


def source_of(bugs: list[list[Fact]]) -> str:
    names = ", ".join(f'"drawn/{i}"' for i in range(len(bugs)))
    lines = [
        f"enum {{ BUGS = {len(bugs)} }};",
        f"static const char* const bug_names[BUGS] = {{{names}}};",
        "static int is_wrong(ptrdiff_t bug, const qc_problem* p, const Layer* f) {",
        "  switch (bug) {",
    ]
    for i, facts in enumerate(bugs):
        lines.append(f"    case {i}: /* {' and '.join(fact.text() for fact in facts)} */")
        lines.append(f"      return {' && '.join(fact.c() for fact in facts)};")
    return "\n".join([*lines, "    default:", "      return 0;", "  }", "}", ""])
