"""The models that `--model` can name."""

from typing import Any

from bayesseq.inference.auto.recipe import AUTO
from bayesseq.inference.recipe import BSC_SEQ, HMM_CROWD, IBCC, VOTE, Recipe
from bayesseq.inference.settings import Settings
from bayesseq.support.options import choose

RECIPES: dict[str, Recipe] = {recipe.name: recipe for recipe in (AUTO, VOTE, IBCC, HMM_CROWD, BSC_SEQ)}


def make_settings(model: str = "auto", **options: Any) -> Settings:
    """See `Recipe.settings`."""
    return RECIPES[choose("model", model, RECIPES)].settings(**options)
