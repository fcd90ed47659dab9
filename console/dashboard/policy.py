"""Setting the targeting policy, and starting, changing and ending an experiment."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import msgspec
from aiohttp import web

from agents.runtime.calls import SaveRecord
from console.admin import editing
from console.dashboard import fields
from console.dashboard.context import Context, page, redirect
from console.dashboard.draft import Texts, Written, edited, shown
from console.dashboard.posted import form_of
from core.campaigns import changes
from core.campaigns.rules import MAX_ARMS, Rules
from core.campaigns.sequels import id_from
from core.common.errors import UserError
from core.common.forms import Mistake
from storage.campaigns import rules

Part = Literal["targeting", "experiment"]

_FIELDS = {"targeting": fields.POLICY, "experiment": fields.EXPERIMENT}
_SUGGESTED_ARMS = [{"id": "control", "policy": "contextual"}, {"id": "learned"}]


class _Subject(msgspec.Struct, frozen=True):
    part: Part = "targeting"
    version: int = 0


@dataclass(frozen=True)
class _Form:
    part: Part
    version: int
    texts: Texts
    arms: Sequence[Texts]

    @classmethod
    def of(cls, part: Part, version: int, record: Written) -> "_Form":
        arms = record.get("arms", _SUGGESTED_ARMS) if part == "experiment" else ()
        return cls(part, version, shown(_FIELDS[part], record), [shown(fields.ARM, arm) for arm in arms])

    @classmethod
    def sent(cls, subject: _Subject, form: Mapping[str, str]) -> "_Form":
        """Without the arms that are ticked for removal."""

        def texts(some: Iterable[fields.Field], prefix: str = "") -> Texts:
            return {each.name: form.get(prefix + each.name, "") for each in some}

        prefixes = (f"arms.{number}." for number in range(MAX_ARMS))
        arms = [texts(fields.ARM, p) for p in prefixes if f"{p}id" in form and not form.get(f"{p}remove")]
        return cls(subject.part, subject.version, texts(_FIELDS[subject.part]), arms)

    def written(self) -> Written:
        arms = [edited(fields.ARM, {}, texts) for texts in self.arms]
        for arm in arms:
            arm.setdefault("id", id_from(arm.get("policy", "learned"), {each.get("id", "") for each in arms}))
        return edited(_FIELDS[self.part], {}, self.texts) | ({"arms": arms} if arms else {})

    def by_field(self, mistakes: Iterable[Mistake]) -> dict[str, list[str]]:
        names = {*self.texts, *(f"arms.{n}.{name}" for n, arm in enumerate(self.arms) for name in arm)}
        problems: dict[str, list[str]] = {}
        for mistake in mistakes:
            name, text = ".".join(map(str, mistake.place)), mistake.problem[:1].upper() + mistake.problem[1:]
            problems.setdefault(name if name in names else "", []).append(text)
        return problems


def _render(ctx: Context, form: _Form, current: Rules, status: int = 200, **extras: object) -> web.Response:
    values = {"problems": {}, "conflict": None, "is_running": bool(current.experiment.arms)} | extras
    own = _FIELDS[form.part]
    return ctx.render("policy.html", status, edit=form, own=own, of_arm=fields.ARM, most=MAX_ARMS, **values)


@page("/experiments/edit")
async def edit(ctx: Context) -> web.Response:
    ctx.backend.require_admin()
    part, (version, current) = ctx.params(_Subject).part, await ctx.backend.read(rules.latest)
    return _render(ctx, _Form.of(part, version, msgspec.to_builtins(getattr(current, part))), current)


@page("/experiments/edit", "POST")
async def submit(ctx: Context) -> web.Response:
    sent, (version, current) = (await form_of(ctx.request)).texts, await ctx.backend.read(rules.latest)
    form = _Form.sent(ctx.params(_Subject), sent)
    if sent.get("action") == "add":
        return _render(ctx, replace(form, arms=[*form.arms, shown(fields.ARM, {})][:MAX_ARMS]), current)
    if sent.get("action") != "save":
        return _render(ctx, form, current)
    try:
        await editing.save(ctx.backend, SaveRecord(form.written(), form.version, form.part))
    except editing.InvalidRecord as error:
        return _render(ctx, form, current, 400, problems=form.by_field(error.mistakes))
    except editing.EditConflict:
        base = await ctx.backend.read(lambda connection: editing.rules_at(connection, form.version))
        theirs = changes.diff(base, msgspec.structs.replace(base, **{form.part: getattr(current, form.part)}))
        return _render(ctx, replace(form, version=version), current, 409, conflict=theirs.splitlines())
    except UserError as error:
        return _render(ctx, form, current, 400, problems={"": [str(error)]})
    return redirect("/experiments", done="saved")


@page("/experiments/end", "POST")
async def end(ctx: Context) -> web.Response:
    await editing.save(ctx.backend, SaveRecord({}, ctx.params(_Subject).version, "experiment"))
    return redirect("/experiments", done="experiment_ended")
