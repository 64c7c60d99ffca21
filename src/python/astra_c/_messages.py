"""The library's messages name flags. In Python they name the keywords that stand for those."""

import re
from collections.abc import Mapping

SWITCH = None
# What each flag takes, as its help shows that. These are the flags of no table of the library's.
OWN_FLAGS: dict[str, str | None] = {
    **dict.fromkeys(["holdout", "merge", "warm-start"], SWITCH),
    **dict.fromkeys(["config", "sbatch", "series", "shard", "slurm", "table", "truth", "vary"], ""),
    "best-by": "auto|truth|holdout|entropy|sharpness|residual",
}

# Quoted text is the user's own, and stays as it is.
_FLAG = re.compile(r'"[^"]*"|(?<![^\s(`])--([a-z]+(?:-[a-z]+)*)(?![\w/=-]|\.\w)( [\w.,:+-]*\w)?')
_NUMBER = re.compile(r"-?[\d.]+(e[-+]?\d+)?")
_COMMAND = re.compile(r"\bastra-c (?=[a-z])")


def _literal(word: str, takes: str) -> str | None:
    """The value that a word after a flag is, or None where the sentence just goes on."""
    if _NUMBER.fullmatch(word):
        return word
    if word in re.split("[|/]", takes) or word[0].isdigit() or word.startswith("cuda:"):
        return "..." if word.isupper() else f'"{word}"'
    return "..." if word.isupper() else None


def with_keywords(message: str, flags: Mapping[str, str | None]) -> str:
    def keyword(found: re.Match[str]) -> str:
        name, rest = found[1], found[2] or ""
        if name and name not in flags and name.removeprefix("no-") in flags:
            return f"{name.removeprefix('no-').replace('-', '_')}=False{rest}"
        if name not in flags:
            return found[0]
        takes, key = flags[name], name.replace("-", "_")
        if takes is SWITCH:
            return f"{key}=True{rest}"
        value = _literal(rest[1:], takes) if rest else None
        return f"{key}={value}" if value else f"`{key}`{rest}"

    return _COMMAND.sub("astra_c.", _FLAG.sub(keyword, message))
