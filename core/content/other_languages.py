"""Recognising languages in Latin letters that have no list of sensitive words, by their commonest words."""

from collections.abc import Iterable, Mapping

from core.content.languages import stop_list

_COMMONEST = {
    "Afrikaans": "die nie het vir van en is wat ook sal hulle baie ons jy hy sy om te met word deur hierdie",
    "Albanian": "të në dhe për një që është nga nuk së më janë ose duhet mund edhe por kjo ky",
    "Azerbaijani": "və bir bu üçün ilə olan edir deyil də ki amma daha çox kimi sonra",
    "Basque": "eta ez da du dira bat edo izan dago ere ditu baina behar egin hau dute zen bere ezin",
    "Croatian, Serbian and Bosnian": """
        je se na za su od da ne ili koji koja koje nije kao što će biti ako ali iz sa samo može kako bi
    """,
    "Estonian": "ja ei on et kui või ka mis oli see ning aga oma siis kas ole seda kes saab pole kuid",
    "Hausa": "da na ya ta ba ne ce wanda kuma cikin suka yana wani amma daga sun zai domin",
    "Icelandic": "og að er ekki sem til við það fyrir með af um var eða hefur þess eru",
    "Irish": "agus an na ar ag le ní tá sé sí bhí níl atá seo sin chun nach leis",
    "Latvian": "un ir ar uz par kas nav lai vai ka arī tiek bet tas pēc kā bija nevar",
    "Lithuanian": "ir yra kad su iš į bet ar kaip buvo arba apie tai nėra taip jei kai nuo dėl",
    "Maltese": "il li ta tal fil għal ma minn biex huwa kien jew dan din mhux fuq",
    "Slovene": "je se na za da ne ki so ali ni pa tudi kot bo iz lahko pri če sem bi",
    "Somali": "iyo oo ku ka ay ee waa ayaa uu waxaa soo ah aan ugu inay mid",
    "Swahili": "na ya wa kwa ni za katika la kuwa cha kama hii hiyo lakini au sana kwamba vya pia baada",
    "Tagalog": "ang ng mga sa na ay hindi para ito kung siya niya nang ako mo ko lang din rin dahil",
    "Uzbek": "va bilan uchun bu bir ham emas yoki kerak edi deb lekin mumkin esa",
    "Welsh": "yn yr mae ac ar ei wedi bod ddim gan gyda ond hyn neu yw eu sydd mewn gyfer",
}
_LISTS = [frozenset(listed.split()) for listed in _COMMONEST.values()]
_ALL = frozenset[str]().union(*_LISTS)

_LEAST_SHARE = 0.08  # of a text's words


def is_other_language(counts: Mapping[str, int], rivals: Iterable[str], least_words: int) -> bool:
    """Whether one of these fits better than any of the `rivals`, by at least so many different words."""
    if len(_ALL.intersection(counts)) < least_words:
        return False

    def evidence(listed: frozenset[str]) -> int:
        return sum(counts[word] for word in listed.intersection(counts) if len(word) > 1)

    fitting = [listed for listed in _LISTS if len(listed.intersection(counts)) >= least_words]
    best = max(map(evidence, fitting), default=0)
    if best <= _LEAST_SHARE * sum(counts.values()):
        return False
    return all(best > evidence(stop_list(language)) for language in rivals)
