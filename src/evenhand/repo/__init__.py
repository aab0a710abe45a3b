"""All that needs a repo: params.yaml, DVC, git, the reports' index, and the template."""
