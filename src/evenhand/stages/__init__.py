"""The stages. Each has `run(study, workspace)`, and imports what it needs late."""
