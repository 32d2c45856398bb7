"""`filter` with a user's function."""

from dataclasses import dataclass

from arrowset.feed.stream.stage import Stage
from arrowset.feed.stream.stages.apply import Apply
from arrowset.feed.stream.steps.calls import DictCall
from arrowset.feed.stream.steps.columns import Expressions, OnFrames
from arrowset.formats.frames import FRAMES
from arrowset.ops.expression import is_expression
from arrowset.ops.filter import Filter, truths
from arrowset.ops.function.call import Call
from arrowset.ops.specs import checked
from arrowset.table.view import View


def filtered(stage: Stage, call: Call) -> Stage:
    """The stage for the arguments of `filter`."""
    if call.function is None:
        return stage
    if is_expression(call.function):
        return Apply((stage,), Expressions(call))
    step = OnFrames(Filter(call)) if call.format.type in FRAMES else _Flags(DictCall(**vars(call))).output
    return Apply((stage,), step, checked(call), keeps_schema=True)


@dataclass(frozen=True)
class _Flags(Filter):
    call: DictCall

    def output(self, batch: View, start: int) -> View:
        cells = self.call.run(batch, start, only_looks=True)
        flags = cells.results
        if self.call.batched:
            flags = []
            for index, (own, size) in enumerate(zip(cells.results, cells.sizes, strict=False)):
                flags += own if type(own) is list and len(own) == size else self._mask(cells.one_call(index)).tolist()
        return cells.finished(cells.batch.select(truths(flags).nonzero()[0]))
