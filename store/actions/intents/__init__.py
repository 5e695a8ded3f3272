"""Intents: what a person asks for, such as "archive these". Each has one pure plan, which turns it into rows.

A producer stages the plan's rows, and the app folds the same rows over its screen while they are on their way to disk.
"""
