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
