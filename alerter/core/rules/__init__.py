"""Holds each rule's condition against all jobs at once, and puts the verdicts in words."""
