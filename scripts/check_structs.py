"""Checks that every struct of three fields or more says how it may be initialised."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# A struct with a tag or a typedef, and no mark. One without either stands beside its only value.
UNMARKED = re.compile(
    r"^( *)(?:typedef struct(?: [a-z_0-9]+)?|struct [a-z_0-9]+) \{(.*?)^\1\}",
    re.MULTILINE | re.DOTALL,
)


def field_count(body: str) -> int:
    declarations = re.sub(r"//.*|\([^;]*\)", "", body)
    return declarations.count(";") + declarations.count(",")


def problems_in(path: Path) -> list[str]:
    text = path.read_text()
    lines = (
        text.count("\n", 0, struct.start()) + 1
        for struct in UNMARKED.finditer(text)
        if field_count(struct[2]) > 2
    )
    advice = "write `struct GF_NAMED_FIELDS`; see core/base/fields.h"
    return [f"{path.relative_to(ROOT)}:{line}: {advice}" for line in lines]


def main() -> int:
    problems = [
        problem
        for top in ("core", "executors", "server", "tests")
        for path in sorted((ROOT / top).rglob("*.[ch]"))
        for problem in problems_in(path)
    ]
    print("\n".join(problems) or "structs: marked")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
