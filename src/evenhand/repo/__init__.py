"""Running a study: params.yaml, the order of the stages, and DVC."""
