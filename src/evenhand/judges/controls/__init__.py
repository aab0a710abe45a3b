"""Tests a judge on replies that it must accept or reject, before any arm is called."""
