import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.audience.attributes import BANDS, read_age
from core.audience.files import read_panel, read_sites, read_visits
from core.audience.panel import unit_name
from core.audience.tags import text_by_tag
from core.common.errors import UserError
from core.common.tables import File
from tests.support.panel import assembled, generate


def panel(text, *attributes, notes=None):
    members = read_panel(File("p.csv", text.encode()), attributes, [] if notes is None else notes)
    return {user: answers.values for user, answers in members.items()}


def visits(text):
    return read_visits(File("v.csv", text.encode()), ["a"], []).of_user(0)


@pytest.mark.parametrize(
    ("band", "spellings"),
    [
        ("under-18", ["17", "13-17", "Under 18", "<18", "Teenage", "17 and under", "under-18", "17.9"]),
        ("18-34", ["18", "34,0", "25 – 34", "18 to 24", "Young", "22 years old", "30y", "20s", "18_24"]),
        ("35-49", ["35", "49 yrs", "35-44", "35 a 44 años", "Mid-age", "Mid-age (35–49 years)"]),
        ("50+", ["50", "65+", "55-64", "65 or older", "over 60", "Elder", "≥50"]),
        (None, ["45-54", "16-24", "18+", "1 8", "1985", "-3", "0", "999", "old enough", ""]),
    ],
)
def test_ages_are_read_as_years_or_bands_and_never_guessed(band, spellings):
    assert {text: (age := read_age(text)) and age.band for text in spellings} == dict.fromkeys(
        spellings, band
    )


@given(st.text(max_size=12) | st.from_regex(r"[<>]?\d{1,3}[-+]?\d{0,3}", fullmatch=True))
def test_whatever_is_read_as_an_age_has_years_in_its_band(text):
    if (age := read_age(text)) and age.band:
        assert age.band == BANDS[(age.years >= 18) + (age.years >= 35) + (age.years >= 50)]


def test_a_spreadsheets_panel_is_read_and_what_fits_no_class_is_told():
    notes = []
    text = "\ufeffSurvey 2026\r\n\r\nUser;Gender;Age\r\na; F ;41\r\nb;Männlich;\r\n"
    text += "c;non-binary;25-54\r\na;woman;\r\nb;;60\r\n"
    assert panel(text, notes=notes) == {
        "a": {"gender": "female", "age": "35-49"},
        "b": {"gender": "male", "age": "50+"},
        "c": {},
    }
    assert "'non-binary'" in " ".join(notes) and "'25-54'" in " ".join(notes)


def aged(*ages):
    """The classes of a panel with 40 members of each age, and its notes."""
    files = generate(40 * len(ages))
    rows = (f"u{n},{'fm'[n % 2]},{ages[n % len(ages)]}" for n in range(40 * len(ages)))
    found = assembled(files | {"panel": "\n".join(["user,gender,age", *rows])})
    return found.labels["age"].sizes(), " ".join(found.notes)


def test_a_range_across_two_bands_is_shared_between_them_by_its_years():
    sizes, notes = aged("18-29", "30-44", "45-64", "65+")
    assert sizes == pytest.approx({"18-34": 53, "35-49": 37, "50+": 70}, abs=2)
    assert sum(sizes.values()) == 160 and "80 users gave a range across two bands" in notes


def test_a_range_of_mostly_adults_makes_no_class_of_minors_on_its_own():
    assert aged("16-24", "50+")[0] == {"18-34": 40, "50+": 40}
    assert aged("13-19", "50+")[0] == pytest.approx({"under-18": 29, "18-34": 11, "50+": 40}, abs=1)


@pytest.mark.parametrize(
    ("gender", "spellings"),
    [
        ("female", ["F", "Females", "F - Female", "2. Woman", "cisfemale", "Trans woman", "she/her", "Ж"]),
        ("male", ["M", "m.", "MALE", "Male (M)", "Cis-male", "Varón", "男性", "H"]),
        (None, ["male/female", "not male", "Transgender", "other", "Prefer not to say"]),
    ],
)
def test_gender_is_read_as_people_write_it(gender, spellings):
    read = panel("\n".join(["user,gender", "ann,female", *(f"{text},{text}" for text in spellings)]))
    assert {text: read[text].get("gender") for text in spellings} == dict.fromkeys(spellings, gender)


def test_m_is_a_woman_beside_h():
    assert panel("user,gender\na,H\nb,M") == {"a": {"gender": "male"}, "b": {"gender": "female"}}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("user,gender\na,1\nb,2", "as numbers"),
        ("user,age\na,1\nb,4", "as codes"),
        ("user,age\na,20\na,60", "line 3"),
        ("user,x\na,1", "neither"),
    ],
)
def test_an_ambiguous_panel_is_refused(text, cause):
    with pytest.raises(UserError, match=cause):
        panel(text)


@pytest.mark.parametrize(
    "name",
    [
        *("Race", "race2", "Ｒａｃｅ", "Raça", "Ethnizität", "skinColour", "人種", "национальность"),
        *("religiousAffiliation", "Konfession", "종교", "health_status", "Saúde", "sağlık"),
        *("party", "partyid", "vote2020", "Partido", "Sexual orientation", "Orientación", "is_minor"),
    ],
)
def test_special_categories_are_refused_by_name(name):
    with pytest.raises(UserError, match="can't be learned"):
        panel(f"user,{name}\na,x", name)


@pytest.mark.parametrize(
    "values", ["Catholic", "diabetes", "White;Black", "liberal;conservative", "teen;adult", "13-17;18-24"]
)
def test_special_categories_and_minors_are_refused_by_value(values):
    rows = (f"u{n},{value}" for n, value in enumerate(values.split(";")))
    with pytest.raises(UserError, match="can't be learned"):
        panel("\n".join(["user,group", *rows]), "group")


def test_harmless_attributes_that_look_like_special_ones_are_read():
    text = "user,terrace,car,household\na,yes,white,1-2\nb,no,black,3\nc,no,red,4-9"
    assert len(panel(text, "terrace", "car", "household")["a"]) == 3


def test_only_the_attributes_that_are_asked_for_are_read():
    assert panel("user,Home owner,religion\na,Yes,x", "home owner") == {"a": {"home_owner": "yes"}}


def test_visits_add_up_and_thousands_are_thousands():
    assert visits("user;site;visits\na;x;2\na;x;3,0\na;y;1.234\nb;z;1") == {"x": 5, "y": 1234}
    assert visits("site,user\nx,a\nx,a") == {"x": 2}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("user,site,visits\na,x,1\na,y,many", "line 3: 'many'"),
        ("user,site,visits\na,x,-1", "line 2"),
        ("user,site,minutes\na,x,1", "no `visits` column"),
        ("user,site,visits\nb,x,1", "same ids"),
    ],
)
def test_unusable_visits_are_refused_with_the_cause(text, cause):
    with pytest.raises(UserError, match=cause):
        visits(text)


def test_a_site_has_one_name_at_each_unit_and_keeps_no_secret_parameter():
    url = "HTTPS://www.Example.org/Jazz/a.html?token=hunter2&id=7#top"
    names = [unit_name(url, unit, ["id"]) for unit in ("page", "section", "domain")]
    assert names == ["example.org/Jazz/a.html?id=7", "example.org/Jazz", "example.org"]
    assert read_sites(File("s.csv", b"site,text\nA,one\na,two"), str.lower) == {"a": {"text": "one\ntwo"}}


@pytest.mark.parametrize("name", ["Film #4", "item#4", "Who is it? Part 2"])
def test_a_name_that_is_no_address_is_kept_whole(name):
    assert unit_name(name, "page", []) == name.lower()


def test_each_filter_says_what_it_removed():
    files = generate()
    files["panel"] += "\nlone,male,30"
    files["visits"] += "\nlone,quiet,1\nlone,mute,500\nlone,s0.example,1"
    plain, strict = assembled(files), assembled(files, least_traffic=2, least_visits=2, least_words=1)
    ones = sum(line.endswith(",1") for line in files["visits"].splitlines())
    assert not any(plain.removed.values())
    assert list(strict.removed.values()) == [1, ones - 1, 1, 1]
    assert strict.sizes()["rows"] == plain.sizes()["rows"] - ones - 1


def test_a_page_is_read_by_tag():
    page = b"<title>T</title><h2>H</h2><p>P <a href=x>A</a><script>no</script></p><img alt=I><div>V</div>"
    parts = {"title": "T", "headings": "H", "paragraphs": "P A", "links": "A", "images": "I"}
    assert text_by_tag(page, "text/html") == parts | {"visible": "T H P A V"}
