"""The `[content]` table of the settings."""

from typing import Annotated

from core.common.settings.section import Section, about


class ContentSettings(Section, frozen=True):
    """Keywords and topics (Agents W2 and W3). The paper's symbols are in brackets."""

    title_weight: Annotated[float, about("A title word counts as this many in the body (α).", 0, 1e3)] = 4
    description_weight: Annotated[float, about("The same for the meta description (β).", 0, 1e3)] = 2
    keywords_weight: Annotated[float, about("The same for the meta keywords (γ).", 0, 1e3)] = 2
    landing_weight: Annotated[
        float, about("The size of a landing page's words against the ad's own. 0 ignores the page.", 0, 1e3)
    ] = 0.5
    pretrained: Annotated[
        bool, about("Whether pretrained word vectors help to tell what an ad is about.")
    ] = True
    dimensions: Annotated[int, about("The most dimensions of the concept space.", 2, 512)] = 100
    max_topics: Annotated[int, about("The most topics; the site itself sets the count.", 1, 500)] = 60
    recluster_hours: Annotated[
        float, about("Hours until even a small change is clustered. Large ones don't wait.", 0)
    ] = 6
