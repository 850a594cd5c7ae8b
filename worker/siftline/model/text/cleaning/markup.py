"""HTML as the page of plain text that a reader sees.

A quoted message gets the marks, and a signature the dashes, that they have in plain mail.
"""

import html
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal

from selectolax.lexbor import LexborHTMLParser, LexborNode

from siftline.model.text.cleaning.phrases import listed

_Role = Literal["unseen", "quote", "signature", "line"] | None

_PARAGRAPHS = frozenset(listed("p|h1|h2|h3|h4|h5|h6|blockquote|table|ul|ol|dl|pre|hr"))
_BLOCKS = _PARAGRAPHS.union(
    listed("div|li|tr|dt|dd|section|article|header|footer|main|nav|aside|address|center|form|figure|caption")
)
_CELLS = frozenset(("td", "th", "img", "option", "button"))
_FORMATS = "a|b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u"
_LAYOUT = "|".join(sorted(_BLOCKS | {"br", "td", "html", "body"}))
_TAGS = f"{_LAYOUT}|{_FORMATS}|span|sub|sup|mark|img|th|tbody|head|title|style|script|meta|o:p"

ENTITY = re.compile(r"(&(?:[A-Za-z][A-Za-z0-9]{1,31}|#[0-9]{1,7}|#[xX][0-9A-Fa-f]{1,6});)")
"""Only with its semicolon, or a link's "&copy=1" would be one."""
_IS_HTML = re.compile(
    rf"<(?:/(?:{_TAGS})\s*>|(?:br|hr|p|html|body)\s*/?>|!doctype html|(?:{_TAGS})\s+[\w:-]+=[\"'\w#])", re.I
)
_HAS_LAYOUT = re.compile(rf"</?(?:{_LAYOUT})[\s/>]", re.I)
NO_TAG = re.compile(rf"<(?!/?(?:{_TAGS})(?:/?>|\s+[\w:-]+=|\s+/?>)|!--)", re.I)
_UNSEEN_TAGS = frozenset(("style", "script", "title", "template", "noscript", "xml", "iframe", "-comment"))
_UNSEEN_NAME = re.compile(r"pre-?header|preview-?text", re.I)
_HIDING_STYLE = re.compile(
    r"display\s*:\s*none|visibility\s*:\s*hidden|(?<![\w-])(?:opacity|max-height)\s*:\s*0(?![.\d])", re.I
)
_QUOTE_NAME = re.compile(
    r"yahoo_quoted|zmail_extra|reference-message-container|OLK_SRC_BODY_SECTION|name=quote$"
)
_INDENTING_STYLE = re.compile(r"40px; ?border: ?(?:none|medium)")
"""Gmail's button for indenting makes a blockquote too."""
# Apple Mail's is not among these: it often holds the whole message.
_SIGNATURE_NAME = re.compile(r"(?<![a-z])signature(?![a-z_-])|signature_block ", re.I)

# To build a tree takes time that grows with the square of its depth, of the attributes in a tag, and of the
# formats left open, which each new paragraph opens again. So formats become spans, and a long text is parsed
# in pieces, without the bulk that shows nothing and that a cut must not fall into.
_PIECE, _LONGEST_PIECE = re.compile(r"(?s).[^<]*(?:<[^<]*){0,1500}"), 2**15
_BULK = re.compile(
    r"<(style|script)\b.*?(?:</\1>|\Z)|<!--.*?(?:-->|\Z)|<(?P<name>\w+)\s[^<>]{2000,}+>", re.I | re.DOTALL
)
_FORMAT_OPENS, _FORMAT_CLOSES = (
    re.compile(rf"<{slash}(?:{_FORMATS})(?=[\s/>])", re.I) for slash in ("", "/")
)
_DEEPEST_QUOTE = 5
"""Deeper quotes get no further marks, which would make each line grow with the depth."""
_decoded = lru_cache(maxsize=512)(html.unescape)


def is_html(text: str) -> bool:
    """Whether it has a tag that is meant as one: "a < b", "<3" and "the <div> is empty" have none."""
    return "<" in text and _IS_HTML.search(text) is not None


def decode_entities(text: str) -> str:
    # Most texts have only these three, and replacing them takes half the time of the pattern.
    text = text.replace("&lt;", "<").replace("&gt;", ">")
    if text.count("&") == text.count("&amp;"):
        return text.replace("&amp;", "&")
    pieces = ENTITY.split(text)
    pieces[1::2] = map(_decoded, pieces[1::2])
    return "".join(pieces)


class Page:
    """Text as it is written out, a line at a time."""

    def __init__(self) -> None:
        self.parts: list[str] = []
        self.breaks = 0
        """The line breaks that are due before the next words."""
        self.last_depth = 0
        """How many quotes the last words were in."""

    def write(self, words: str, depth: int) -> None:
        starts_line = self.breaks or not self.parts
        if starts_line and not words.strip(" \t\n"):
            return
        depth = min(depth, _DEEPEST_QUOTE)
        if starts_line and self.parts:
            self.parts.append("\n" + ">" * min(depth, self.last_depth) + "\n" if self.breaks > 1 else "\n")
        if starts_line and depth:
            self.parts.append("> " * depth)
        self.parts.append(words)
        self.breaks, self.last_depth = 0, depth


def render(source: str, page: Page) -> str:
    """The visible text, with a line break after each block and a blank line after each paragraph."""
    keeps_breaks = not _HAS_LAYOUT.search(source)
    if keeps_breaks:  # Plain text with a tag or two, where any other bracket is a bracket.
        source = NO_TAG.sub("&lt;", source)
    source = _FORMAT_CLOSES.sub("</span", _FORMAT_OPENS.sub("<span", source))
    for piece in _pieces(source):
        # The parser would drop a lone surrogate, and so move what follows it.
        tree = LexborHTMLParser(("<blockquote>" * page.last_depth + piece).encode(errors="replace"))
        _write_tree(tree, page, keeps_breaks)
    return "".join(page.parts)


def _pieces(source: str) -> Iterator[str]:
    if len(source) > _LONGEST_PIECE:
        source = _BULK.sub(lambda bulk: f"<{bulk['name']}>" if bulk["name"] else "", source)
    start = 0
    while found := _PIECE.match(source, start, start + _LONGEST_PIECE):
        piece = found[0]
        if len(piece) == _LONGEST_PIECE:
            cut = piece.rfind("<") if "<" in piece[1:] else piece.rfind(" ") + 1
            piece = piece[:cut] if cut > 0 else piece
        yield piece
        start += len(piece)


def _write_tree(tree: LexborHTMLParser, page: Page, keeps_breaks: bool) -> None:
    node = tree.body and tree.body.first_child
    depth, is_preformatted = 0, keeps_breaks
    ancestors: list[tuple[LexborNode, int, int, bool]] = []
    while node is not None or ancestors:
        if node is None:
            node, breaks, depth, is_preformatted = ancestors.pop()
            page.breaks = max(page.breaks, breaks)
        elif (tag := node.tag) == "-text":
            _write_text(node.text_content or "", page, depth, is_preformatted)
        elif tag == "br":
            page.breaks += 1
        elif tag not in _UNSEEN_TAGS and (role := _role(tag, node)) != "unseen":
            breaks = 0 if tag not in _BLOCKS else 2 if tag in _PARAGRAPHS and role != "line" else 1
            ancestors.append((node, breaks, depth, is_preformatted))
            page.breaks = max(page.breaks, breaks)
            depth, is_preformatted = depth + (role == "quote"), is_preformatted or tag == "pre"
            if tag in _CELLS:
                page.write(" ", depth)
            elif tag == "hr" or role == "signature":
                page.write("________" if tag == "hr" else "--", depth)
                page.breaks = 1
            node = node.first_child
            continue
        node = node.next


def _write_text(words: str, page: Page, depth: int, is_preformatted: bool) -> None:
    if not is_preformatted:
        page.write(words.replace("\n", " "), depth)
        return
    for place, line in enumerate(words.split("\n") if depth else [words]):
        page.breaks += place > 0
        page.write(line, depth)


def _role(tag: str | None, node: LexborNode) -> _Role:
    if not (attributes := node.attributes):
        return "quote" if tag == "blockquote" else None
    style = attributes.get("style")
    names = f"{attributes.get('class')} {attributes.get('id')} name={attributes.get('name')}"
    if "hidden" in attributes or (style and _HIDING_STYLE.search(style)) or _UNSEEN_NAME.search(names):
        return "unseen"
    if tag == "blockquote":
        return None if style and _INDENTING_STYLE.search(style) else "quote"
    if tag not in _BLOCKS:
        return None
    if _QUOTE_NAME.search(names):
        return "quote"
    if "gmail_quote" in names:  # Answers may stand in it, between its blockquotes.
        return None if node.css_first("blockquote, .gmail_attr") else "quote"
    if _SIGNATURE_NAME.search(names):
        return "signature"
    return "line" if "Mso" in names else None  # Outlook makes a paragraph of every line.
