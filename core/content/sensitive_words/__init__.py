"""Words that name a special category of personal data, by language and subject.

A word also matches with a closing s, and without its accents. `*` stands for any letters, and `_` joins the
two words of a phrase. A word after `~` counts only in text of its own language: in French, "pain" is bread.
"""

from core.content.sensitive_words import asian, eastern, germanic, romance

WORDS = germanic.WORDS | romance.WORDS | eastern.WORDS | asian.WORDS

# Words that only look like a listed one.
HARMLESS = """
    *schimpf* *glimpf* *schwulst* *flusskrebs* krebse krebsfleisch* *baumkrankheit* *pflanzenkrankheit*
    kirchenmaus *preispolitik *firmenpolitik *produktpolitik *mietpartei* *vertragspartei* *drittpartei*
    gottesanbeter* partenkirchen gelsenkirchen euskirchen neunkirchen administer* baptiste islamabad
    islamorada pregnante pregnanti
"""

# And those that do so only without their accents.
HARMLESS_AS_SPELT = frozenset({"wählen", "papá", "papà", "dió"})
