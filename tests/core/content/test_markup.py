import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.content.markup import read_html

STORY = "Sourdough needs a lively starter, strong flour and a long cold rise before it meets the oven."
LINKS = "".join(f'<li><a href="/{n}">Elsewhere</a></li>' for n in range(4))


@pytest.mark.parametrize(
    "frame",
    [
        "<nav>Elsewhere</nav>",
        "<header>Elsewhere</header>",
        f"<footer>{'Elsewhere ' * 50}</footer>",
        "<aside>Elsewhere</aside>",
        '<div role="navigation">Elsewhere</div>',
        '<ul class="docnav top"><li>Elsewhere</li></ul>',
        '<div id="cookie-notice">Elsewhere</div>',
        '<div class="siteFooter">Elsewhere</div>',
        f"<ul>{LINKS}</ul>",
        "<div hidden>Elsewhere</div>",
        "<script>elsewhere()</script><style>p {}</style><!-- Elsewhere -->",
    ],
)
def test_the_frame_is_left_out(frame):
    assert read_html(f"<body>{frame}{STORY}{frame}</body>").body == STORY


@pytest.mark.parametrize(
    "page",
    [
        '<div class="has-sidebar"><p>{}</p></div>',
        '<body class="nav-open"><div class="content-sidebar-wrap"><p>{}</p></div><p>Bye</p></body>',
        '<div class="menu">{0}</div><div class="menu">{0}</div><div class="menu">{0}</div>',
        "<form><p>{}</p></form>",
        "<nav><a href='/'>Home</a><h1>Bread</h1><p>{}</p>",
        f"<div><p>{{}}</p><ul>{LINKS * 20}</ul></div><p>A line at the foot</p>",
        "<main></main><p>{}</p>",
        "<main>Loading</main><p>{}</p>",
        "<article><header>{}</header></article>",
        "<font>" * 400 + "{}",
    ],
    ids=lambda page: page[:40],
)
def test_the_main_text_survives_any_wrapper(page):
    assert STORY in read_html(page.format(STORY)).body


def test_a_page_of_links_keeps_them():
    assert read_html(f"<ul>{LINKS}</ul>").body.split() == ["Elsewhere"] * 4


def test_blocks_part_words_and_inline_tags_do_not():
    assert read_html("<p><b>S</b>our<br>dough</p><p>rye</p>").body == "Sour dough rye"


def test_the_head_gives_the_other_fields():
    page = read_html(
        '<html lang="de"><title> Brot\n backen </title><meta name="Description" content="Mit Roggen">'
        '<meta name="keywords" content="a, b"><p>Teig</p>'
    )
    assert (page.title, page.description, page.keywords) == ("Brot backen", "Mit Roggen", "a, b")
    assert (page.body, page.language) == ("Teig", "de")


PIECES = [
    "<p>",
    "</p>",
    "<main>",
    "<nav>",
    "<template id=B:0>",
    "<div hidden id=S:0>",
    "</div>",
    "<noscript>",
    "<p class=comment>",
    STORY * 3,
    "<a href>",
    "<title>",
    "</html>",
    "<!--",
    "<?x",
    "&#0;",
    "\0",
    "é ",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=5)).map("".join))
def test_any_markup_gives_tidy_text(html):
    body = read_html(html).body
    assert body == " ".join(body.split())


ARTICLE = f"<h1>Bread</h1>{f'<p>{STORY} {STORY}</p>' * 3}"
REMARK = "Somebody else remarks on another matter entirely, and goes on about it for far longer than most."


@pytest.mark.parametrize(
    "margin",
    [
        f'<ol class="commentlist">{f"<li>{REMARK}</li>" * 30}</ol>',
        f'<div class="authorBox">{REMARK}</div>',
        f"<figure><figcaption>{REMARK}</figcaption></figure>",
        f"<form><p>{REMARK}</p></form>",
        f'<div class="teaser"><a href="/next">Next</a><p>{REMARK}</p></div>',
        '<p><a href="/next">Somebody else</a></p>',
        "<h2>Somebody else</h2>",
    ],
    ids=lambda margin: margin[:20],
)
def test_margins_are_kept_apart_from_the_article(margin):
    page = read_html(f"<article>{ARTICLE}{margin}</article>")
    assert page.body == " ".join(["Bread", *[STORY] * 6])
    assert "Somebody else" in page.margins


def test_the_article_keeps_its_headline_and_lead_but_not_the_next_column():
    top = f'<div class="article-header"><h1>Rye</h1><p class="teaser">{REMARK} {REMARK}</p></div>'
    page = read_html(f"{top}<div>{f'<p>{STORY}</p>' * 20}</div><div>Opening hours</div>")
    assert page.body.startswith(f"Rye {REMARK} {REMARK} {STORY}")
    assert page.margins == "Opening hours"


@pytest.mark.parametrize(
    "item",
    [
        '<div class="comment"><p>{}</p></div>',
        '<div class="teaser"><a href="/next">Next</a><p>{}</p></div>',
        '<h2><a href="/next">{}</a></h2>',
        "<form><table><tr><td>{}</td><td>12.50</td></tr></table></form>",
    ],
    ids=["forum", "front page", "list", "shop"],
)
def test_a_page_with_no_article_is_read_whole(item):
    page = read_html("<h1>Baking</h1>" + "<p>Welcome to our corner.</p>" * 10 + item.format(STORY) * 12)
    assert page.body.count(STORY) == 12


@pytest.mark.parametrize(
    "concealed",
    [
        "<template>{}</template>",
        "<noscript>{}</noscript>",
        "<div hidden>{}</div>",
        '<div style="display: none"><template>{}</template></div>',
        '<script type="application/ld+json">{{"@graph": [{{"articleBody": "{}"}}]}}</script>',
    ],
    ids=lambda concealed: concealed[:20],
)
@pytest.mark.parametrize("page", ["<main><p>{1}</p></main>{0}", "<main><p>{1}</p>{0}</main>", "{0}"])
def test_an_article_that_is_not_displayed_is_read(page, concealed):
    assert read_html(page.format(concealed.format(ARTICLE), REMARK)).body.count(STORY) == 6


def test_streamed_parts_go_where_the_browser_would_put_them():
    page = read_html(
        f'<main><h1>Notes</h1><template id="B:0"></template><p>{REMARK}</p></main>'
        '<nav><template id="B:2"></template></nav><div hidden id="S:2">Elsewhere</div>'
        '<div hidden id="S:0">First<template id="P:1"></template></div><div hidden id="S:1">Second</div>'
    )
    assert page.body == f"Notes First Second {REMARK}"


def test_a_closed_tab_is_read_however_short():
    assert "Contains nuts" in read_html(f'{ARTICLE}<div role="tabpanel" hidden>Contains nuts</div>').body


@pytest.mark.parametrize(
    "concealed",
    [
        f"<noscript>Turn on JavaScript. {REMARK * 2}</noscript>",
        f'<template class="cookie-banner">{REMARK * 9}</template>',
        "<template><li>{{ name }}</li></template>",
        f'<script type="application/ld+json">{{"articleBody": "{STORY}"}}</script>',
        f'<script type="application/ld+json">{"[" * 5000}"articleBody"</script>',
    ],
    ids=lambda concealed: concealed[:40],
)
def test_notices_controls_and_copies_stay_concealed(concealed):
    assert read_html(ARTICLE + concealed).body == read_html(ARTICLE).body
