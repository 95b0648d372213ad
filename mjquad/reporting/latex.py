"""Tables as LaTeX that pdflatex builds, whatever characters a user's text holds."""

import unicodedata
from collections.abc import Iterable, Mapping

from mjquad.reporting.formats import MISSING, Number, Table, spelled

_PREAMBLE = r"\usepackage{booktabs,graphicx}"
_LONG = 32  # characters that a cell, or a word of a caption, can have before it may be broken
_CELL_WIDTH = 14  # em, of a cell that is broken; a letter is at most about one
_MATH = {"†": "dagger", "∞": "infty", "±": "pm", "×": "times", "·": "cdot", "→": "to"}
_SYMBOLS = (
    {letter: rf"\{letter}" for letter in "&%$#_{}"}
    | {letter: f"{{{letter}}}" for letter in "[]*"}  # after \\, these would be read as its argument
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", MISSING: "--"}
    | {letter: rf"\ensuremath{{\{name}}}" for letter, name in _MATH.items()}
    | {letter: letter for letter in "ßæÆœŒøØłŁı°—‘’“”"}
    | {letter: rf"{{\fontencoding{{T1}}\selectfont {letter}}}" for letter in 'ðÐþÞđĐŋŊ«»"'}
)
_ACCENTS = {  # by the combining character, which is taken from a letter that has it
    unicodedata.normalize("NFD", letter)[1]: rf"\{command}"
    for letter, command in zip("àáâãāăżäåőčạșçą", [*"`'^~=u.\"rHvdcc", r"UseTextAccent{T1}{\k}"], strict=True)
}
_GREEK_ACCENTS = {"\N{COMBINING ACUTE ACCENT}": r"\acute", "\N{COMBINING DIAERESIS}": r"\ddot"}
_LIKE_LATIN = dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True))  # TeX has no commands for these


def latex(command: str, tables: Iterable[Table], note: str) -> str:
    """A file to \\input, of one float for each table. Every caption ends with `note`."""
    head = f"% Written by mjquad {command}, format 1. Needs {_PREAMBLE}.\n"
    return head + "\n".join(_float(table, note) for table in tables)


def _float(table: Table, note: str) -> str:
    columns = "".join("r" if index in table.numeric else "l" for index in range(len(table.headings)))
    head, *body = (" & ".join(map(_cell, row)) + r" \\" for row in (table.headings, *table.rows))
    lines = [r"\begin{table}[htbp]", r"\centering", rf"\caption{{{_text(f'{table.title}. {note}')}}}"]
    lines += [r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{\begin{tabular}" + f"{{{columns}}}"]
    lines += [r"\toprule", head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}}", r"\end{table}"]
    return "\n".join(lines) + "\n"


def _cell(content: str | Number) -> str:
    if isinstance(content, str) and len(spelled(content, _letter)) > _LONG:
        return rf"\parbox[t]{{{_CELL_WIDTH}em}}{{\raggedright {_text(content, _CELL_WIDTH - 1)}\strut}}"
    return _text(str(content))


def _text(text: str, longest: int = _LONG) -> str:
    """A line may break anywhere in a word of more than `longest` characters."""
    words, gap = spelled(text, _letter).split(" "), r"\hspace{0pt plus 0.3pt}"
    return " ".join((gap if len(word) > longest else "").join(map(_letter, word)) for word in words)


def _letter(letter: str) -> str:
    """Empty if it cannot be set. An accent that TeX lacks is left off."""
    if letter in _SYMBOLS or letter.isascii():
        return _SYMBOLS.get(letter, letter)
    base, *marks = list(unicodedata.normalize("NFKD", letter))
    if not base.isalnum() or not all(map(unicodedata.combining, marks)):
        return ""
    if base.isascii():
        return _accented(base, marks, _ACCENTS)
    if "Α" <= base <= "Ω" or "α" <= base <= "ω":
        return rf"\ensuremath{{{_accented(_greek(base), marks, _GREEK_ACCENTS)}}}"
    return ""


def _greek(letter: str) -> str:
    if letter in _LIKE_LATIN:
        return rf"\mathrm{{{_LIKE_LATIN[letter]}}}"
    name = unicodedata.name(letter).lower().replace("final ", "var").replace("lamda", "lambda").split()[-1]
    return "\\" + (name.capitalize() if letter.isupper() else name)


def _accented(text: str, marks: Iterable[str], accents: Mapping[str, str]) -> str:
    # TeX centres an accent above only over a bare letter, so those go on first.
    for mark in sorted(marks, key=unicodedata.combining, reverse=True):
        if mark in accents:
            text = f"{accents[mark]}{{{text}}}"
    return text
