"""Checks a study that makes or edits images, as a whole. strategies/ checks each arm."""

from collections.abc import Iterable, Iterator

from evenhand.analysis.declared import unless_unaligned
from evenhand.analysis.phrases import listed
from evenhand.config.study import Arm, Study
from evenhand.core.errors import InputError
from evenhand.core.records.findings import Finding
from evenhand.core.records.protocol import Protocol, Unaligned
from evenhand.core.records.samples import Sample
from evenhand.core.text import excerpt
from evenhand.models.backends import backend_for


def check_image_study(study: Study, samples: Iterable[Sample], has_images: bool) -> None:
    """Refuse a study of images whose arms could not be compared fairly.

    Where the arms make images and the samples have some, the study is about edits.
    """
    if not any(arm.makes_images for arm in study.arms):
        return
    for arm in study.arms:
        if not arm.makes_images:
            raise InputError(
                f"{arm.name} makes no images, though other arms do. Give it an image model in "
                f"place of {arm.model.id}, with `sizes` in its file."
            )
        if arm.strategy.name != "single" and not has_images:
            raise InputError(
                f"arms.{arm.name}.strategy: {arm.strategy.name} works on a sample's image, and no "
                "sample has one. Name one in the `file` column."
            )
    if not has_images:
        return
    for sample in samples:
        if not any(file.is_image for file in sample.files):
            raise InputError(
                f"Sample {excerpt(sample.sample_id)} has no image to edit, though others have, and "
                "a new image cannot stand in for an edit. Name one in its `file` column."
            )
    editors = [arm for arm in study.arms if arm.has_model]
    for arm in editors:
        _check_can_edit(arm)
    if study.mode == "model_only":
        _check_one_size(study, editors)
    else:
        _check_resizing_is_measured(study, editors)


def declared_resizing(study: Study) -> Iterator[Unaligned]:
    """Yield the resizing that an end-to-end study of images declares for each arm."""
    for arm in study.arms:
        if study.mode == "end_to_end" and arm.makes_images:
            note = f"to {arm.decoding.size} by Lanczos, and back to the input's size for the judge"
            yield Unaligned(arm.name, "resizing", note)


def left_to_the_server(study: Study, protocol: Protocol) -> Iterator[Finding]:
    """Report the keys that image models would each choose for themselves.

    A key that no arm sets looks equal, yet each image model fills it in its own way.
    """
    arms = [arm for arm in study.arms if arm.makes_images and arm.has_model]
    arms = [arm for arm in arms if backend_for(arm).takes_decoding]
    if len({(backend_for(arm).route, arm.model.id) for arm in arms}) < 2:
        return
    for arm in arms:
        for key in ("quality", "format"):
            if getattr(arm.decoding, key) is None:
                problem = (
                    f"{arm.name} leaves decoding.{key} to its server, which need not choose as "
                    "the other arms' do. Set it for every arm"
                )
                yield from unless_unaligned(protocol, arm.name, f"decoding.{key}", problem)


def _check_can_edit(arm: Arm) -> None:
    if not arm.model.edits:
        raise InputError(
            f"{arm.name}: the samples have images to edit, and {arm.model.id} only makes images "
            "from text, which cannot stand in for an edit. Choose a model that edits, and say so "
            "with `edits: true` in its file."
        )
    if not arm.model.sizes:
        raise InputError(
            f"{arm.name}: the file of {arm.model.id} does not say which sizes it edits natively. "
            "List them, like `sizes: [1024x1024]`."
        )


def _check_one_size(study: Study, editors: list[Arm]) -> None:
    for arm in study.arms:
        if not arm.has_model:
            raise InputError(
                f"{arm.name} is resize_only, and under model_only nothing is resized. Remove the "
                "arm, or set mode=end_to_end."
            )
    if len({arm.decoding.size for arm in editors}) > 1:
        sizes = [
            size for size in editors[0].model.sizes if all(size in a.model.sizes for a in editors)
        ]
        remedy = f"Set decoding.size={sizes[0]} for all, or" if sizes else "They share none, so"
        raise InputError(
            "Under model_only all arms edit at one native size, whatever is declared, but "
            f"{listed(f'{arm.name} has {arm.decoding.size}' for arm in editors)}. {remedy} set "
            "mode=end_to_end."
        )


def _check_resizing_is_measured(study: Study, editors: list[Arm]) -> None:
    measured = {arm.decoding.size for arm in study.arms if not arm.has_model}
    for arm in editors:
        if (size := arm.decoding.size) not in measured:
            raise InputError(
                f"Under end_to_end, the score of {arm.name} includes resizing to {size} and back, "
                "and no arm shows what that costs by itself. Add this arm: "
                f"`resize-{size}: {{strategy: resize_only, decoding: {{size: {size}}}}}`."
            )
