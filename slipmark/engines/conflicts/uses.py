"""A place where a file relies on something by name."""

from typing import Literal, NamedTuple

Kind = Literal["dependency", "import", "image", "resource", "command", "setting", "value", "file"]


class Use(NamedTuple):
    """`identifier` is as the file spells it, such as `@aws-sdk/client-sqs` or `node:22-alpine`.

    A `setting` chooses a tool, as `engine = "mysql"` does. A `value` is any other in its file.
    """

    kind: Kind
    identifier: str
    line: int
