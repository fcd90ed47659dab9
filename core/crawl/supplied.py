"""Pages that the operator supplies as JSON lines, for a site that can't be crawled."""

from html import escape

import msgspec


class SuppliedPage(msgspec.Struct, frozen=True):
    url: str
    html: str = ""
    title: str = ""
    text: str = ""
    description: str = ""
    keywords: str | list[str] = ""
    language: str = ""
    gone: bool = False

    def as_html(self) -> str:
        if self.html:
            return self.html
        keywords = self.keywords if isinstance(self.keywords, str) else ", ".join(self.keywords)
        return (
            f'<html lang="{escape(self.language)}"><head><title>{escape(self.title)}</title>'
            f'<meta name="description" content="{escape(self.description)}">'
            f'<meta name="keywords" content="{escape(keywords)}"></head>'
            f"<body><main><p>{escape(self.text)}</p></main></body></html>"
        )


def read_page(line: bytes) -> SuppliedPage:
    """Raises `ValueError` with the cause."""
    try:
        fields = msgspec.json.decode(line.decode("utf-8-sig"), type=dict[str, object])
        page = msgspec.convert({key.lower(): v for key, v in fields.items() if v is not None}, SuppliedPage)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(str(error)) from None
    if not (page.html or page.text or page.gone):
        raise ValueError("it has neither `text` nor `html`")
    return page
