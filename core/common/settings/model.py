"""The `[model]` table of the settings."""

from typing import Annotated

from core.common.settings.section import Section, about


class ModelSettings(Section, frozen=True):
    """The visitor model, the paper's rank and the click model. The paper's symbols are in brackets."""

    page_decay: Annotated[float, about("What a page keeps of its weight at each view (δ).", 0, 1)] = 0.7
    shown_decay: Annotated[float, about("The same for the penalty on an ad just shown (μ).", 0, 1)] = 0.8
    search_decay: Annotated[float, about("The same for a searched word (ρ).", 0, 1)] = 0.85
    page_discount: Annotated[float, about("What pages keep with each later session (ℓ).", 0, 1)] = 0.6
    click_discount: Annotated[float, about("The same for clicks (h).", 0, 1)] = 0.65
    search_discount: Annotated[float, about("The same for searches (λ).", 0, 1)] = 0.7
    topic_weight: Annotated[float, about("Weight of the topic signal (ξ).", 0)] = 1.0
    search_weight: Annotated[float, about("Weight of the search signal (ψ).", 0)] = 1.2
    pattern_weight: Annotated[float, about("Weight of the pattern signal (ζ).", 0)] = 0.9
    relevance_floor: Annotated[float, about("Relevance of an ad with no signal at all.", 1e-9)] = 0.01
    provisional_dwell_s: Annotated[float, about("Seconds credited to the page still open.", 1)] = 30
    max_dwell_s: Annotated[float, about("The most seconds credited to one page view.", 1)] = 300
    click_wait_s: Annotated[float, about("Seconds until an impression with no click is learned from.", 0)] = (
        120
    )
