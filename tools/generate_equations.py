"""Writes mjquad/kane/generated_*.py again. Run it after changing the derivation or the generator."""

from mjquad.files import write_text
from mjquad.kane.generator import generate

if __name__ == "__main__":
    for path, text in generate().items():
        write_text(path, text)
        print(f"Wrote {path}")
