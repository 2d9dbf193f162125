"""Makes mypy refuse `.get("misspelt")` on a TypedDict, which it would otherwise type as object."""

from mypy.nodes import StrExpr
from mypy.plugin import Plugin
from mypy.plugins.default import DefaultPlugin
from mypy.types import TypedDictType, get_proper_type


class KnownKeys(Plugin):
    def __init__(self, options):
        super().__init__(options)
        self._default = DefaultPlugin(options)

    def get_method_hook(self, fullname):
        if fullname != "typing.Mapping.get":
            return None
        infer = self._default.get_method_hook(fullname)

        def check(context):
            owner = get_proper_type(context.type)
            key = context.args[0][0] if context.args and context.args[0] else None
            is_literal = isinstance(owner, TypedDictType) and isinstance(key, StrExpr)
            if is_literal and key.value not in owner.items:
                context.api.msg.typeddict_key_not_found(owner, key.value, key)
            return infer(context) if infer else context.default_return_type

        return check


def plugin(_version):
    return KnownKeys
