"""Symbol fonts, which draw ticks and signs in place of Latin letters."""


def _glyphs(codes: str, shown: str) -> dict[str, str]:
    return dict(zip(codes, shown, strict=True))


SYMBOL_FONTS = {
    "wingdings2": _glyphs("£*QSTROP", "☐☐☒☒☒☑✗✓"),
    "wingdings3": {},
    "wingdings": _glyphs("opqr¨xýþûü¡¤l§Øn", "☐☐☐☐☐☒☒☑✗✓○◉●▪➢■"),
    "dingbats": _glyphs("345678lnoq", "✓✔✕✖✗✘●■☐☐"),
    "symbol": _glyphs("abcdefghiklmnpqrstuwxyzDFGLPQSW", "αβχδεφγηικλμνπθρστυωξψζΔΦΓΛΠΘΣΩ")
    | _glyphs("-£³±\xb4\xb8¹»°·¥®Ö\xa0", "\u2212≤≥±\xd7÷≠≈°•∞→√€")
    | {same: same for same in " 0123456789+=<>%.,()/"},
}
"""By name, in lower case and without spaces. A name comes before any that is a part of it."""


def unshifted(letter: str) -> str:
    """A file may keep the letters of a symbol font 0xF000 above their codes."""
    return chr(ord(letter) - 0xF000) if "\uf000" <= letter <= "\uf0ff" else letter


def in_font(text: str, font: str) -> str:
    """The characters that a font draws."""
    if not (symbols := SYMBOL_FONTS.get(font.lower().replace(" ", ""))):
        return text
    return "".join(symbols.get(unshifted(letter), letter) for letter in text)
