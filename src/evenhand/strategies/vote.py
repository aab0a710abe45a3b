"""The strategy `vote`: the commonest answer of `n` draws, as the judge reads them."""

from collections import Counter
from functools import cached_property

from evenhand.config.extract import Extract, extractor
from evenhand.config.study import Job
from evenhand.core.errors import InputError
from evenhand.core.files import read_lines
from evenhand.core.records.calls import UNANSWERED, Completion
from evenhand.core.records.design import Design
from evenhand.core.records.results import Result, Step
from evenhand.core.records.samples import Prompt, Sample
from evenhand.core.store import Store
from evenhand.core.text import excerpt
from evenhand.core.workspace import Workspace
from evenhand.judges import Reply, load_judge
from evenhand.judges.voting import Reader, load_reader
from evenhand.models.calls import Ask
from evenhand.models.wire.status import without_guess
from evenhand.strategies.attempt import Attempt
from evenhand.strategies.single import Single

_DRAWS = 5


class Vote(Single):
    """Of answers with equally many votes, the one that was drawn first wins."""

    options = ("n", "tools")
    draws_apart = True

    def __init__(self, job: Job, store: Store, workspace: Workspace) -> None:
        super().__init__(job, store, workspace)
        self.check_draws_can_differ()
        if not self._calls_something:
            raise InputError(
                f"{self.key}: {job.arm.model.provider} outputs cannot be drawn again, so there is "
                "nothing to vote on. Make it `single`."
            )
        self._design = Design(tuple(filter(None, job.readers)))

    @property
    def most_calls(self) -> int:
        return self.config.n or _DRAWS

    def frozen_job(self) -> Job:
        """Return the job with what each judge learns from all the samples, such as its labels."""
        readers = {}
        for task, reader in self.job.readers.items():
            every = read_lines(self.workspace.samples, Sample)
            samples = (one for one in every if self._design.task_of(one.sample_id) == task)
            judge = load_judge(reader.judge, "judge").for_samples(samples).config
            readers[task] = reader.model_copy(update={"judge": judge})
        return self.job.model_copy(update={"readers": readers})

    async def solve(self, prompt: Prompt, repeat: int, ask: Ask) -> Result:
        attempt = Attempt(self.job, prompt, repeat, ask)
        replies = await self.draws(prompt, repeat, ask)
        draws = [attempt.take(self.read(prompt, one)) for one in replies]
        for draw in draws:
            attempt.keep("draw", draw)
        # With a draw missing it would be a vote of fewer, so a failed call fails the row.
        if failed := next((one for one in draws if one.status in UNANSWERED), None):
            return attempt.result(failed)
        answers = self._answers(prompt, draws)
        if not (votes := Counter(answers.values()).most_common()):
            return attempt.result(min(draws, key=lambda draw: draw.status != "ok"))
        tally = ", ".join(f"{count} for {excerpt(answer, 40)}" for answer, count in votes)
        attempt.steps.append(Step(kind="check", output=tally))
        chosen = [draws[place] for place, answer in answers.items() if answer == votes[0][0]]
        return attempt.result(min(chosen, key=lambda draw: draw.status != "ok"))

    def _answers(self, prompt: Prompt, draws: list[Completion]) -> dict[int, str]:
        """The answer of each draw that has one, by its place."""
        extract, read = self._readers[self._design.task_of(prompt.sample_id)]
        replies = {
            place: Reply(text, tool_calls=draw.tool_calls)
            for place, draw in enumerate(draws)
            if without_guess(draw, self.job.failures).status == "ok"
            and (text := "" if draw.tool_calls else extract(draw.output)) is not None
        }
        answers = zip(replies, read(prompt.as_sample(), list(replies.values())), strict=True)
        return {place: answer for place, answer in answers if answer is not None}

    @cached_property
    def _readers(self) -> dict[str, tuple[Extract, Reader]]:
        return {
            task: (extractor(one.extract, "extract"), load_reader(one.judge))
            for task, one in self.job.readers.items()
        }
