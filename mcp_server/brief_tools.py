"""The tools for everyday work, in the brief form: `slipmark mcp --brief` and /mcp/brief."""

import os
from typing import Any

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from slipmark.mcp_server import (
    brief_answers,
    decision_tools,
    gate_tools,
    preflight_tool,
    pull_tools,
)
from slipmark.mcp_server.tool import BriefTool, Json
from slipmark.workflows.preflight import Intent, preflight
from slipmark.workflows.service.context import ToolContext
from slipmark.workflows.service.ledger_api import BindingRequest, ProposalRequest

_FULL = "Do not shorten long texts."


class BriefIntent(Intent):
    receipt: bool = Field(default=False, description="Add signed proof of what was binding.")
    full: bool = Field(default=False, description=_FULL)


class BriefQuestion(BindingRequest):
    full: bool = Field(default=False, description=_FULL)


class BriefQuery(decision_tools.Query):
    q: SkipJsonSchema[str | None] = None
    full: bool = Field(default=False, description=_FULL)


def _preflight(context: ToolContext, asked: BriefIntent) -> Json:
    intent = Intent(**asked.model_dump(exclude={"receipt", "full"}))
    found = preflight(context, intent, os.environ, quoting=False)
    return brief_answers.preflight(found, intent.action, receipt=asked.receipt, full=asked.full)


def _is_binding(context: ToolContext, asked: BriefQuestion) -> Json:
    answer = context.api().is_binding(BindingRequest(**asked.model_dump(exclude={"full"})))
    return brief_answers.binding(answer, full=asked.full)


def _query_decisions(context: ToolContext, asked: BriefQuery) -> Json:
    return brief_answers.page(context.api().search(asked.request()), full=asked.full)


def _propose_decision(context: ToolContext, proposal: ProposalRequest) -> Json:
    made = decision_tools.propose_decision(context, proposal)
    rivals = [each.model_dump(include={"ref", "statement"}) for each in made.may_replace]
    return {
        "advice": made.advice,
        "decision": made.decision.model_dump(include={"ref", "status"}),
        "new": made.new,
    } | ({"may_replace": rivals} if rivals else {})


_DEFAULT = {each.name: each for each in (*decision_tools.TOOLS, *gate_tools.TOOLS)}

HTTP_TOOLS: tuple[BriefTool[Any], ...] = (
    preflight_tool.TOOL.brief(
        _preflight, arguments=BriefIntent, description=preflight_tool.DESCRIPTION
    ),
    _DEFAULT["is_binding"].brief(_is_binding, arguments=BriefQuestion),
    _DEFAULT["query_decisions"].brief(
        _query_decisions,
        arguments=BriefQuery,
        description="Search or list decisions of any status, to learn a topic's history. To "
        "learn what to do now, call is_binding.",
    ),
    _DEFAULT["propose_decision"].brief(_propose_decision),
    *(each.brief() for each in pull_tools.TOOLS),
)
TOOLS: tuple[BriefTool[Any], ...] = (
    *HTTP_TOOLS,
    _DEFAULT["slipmark_attest"].brief(),
    _DEFAULT["slipmark_verify"].brief(gate_tools.failure_lines),
)
