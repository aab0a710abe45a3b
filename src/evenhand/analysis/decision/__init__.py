"""Turns estimates into verdicts, a choice of arm and a conclusion."""
