"""Checks on an attempt besides its voice: is it fit to judge, are the words right, is it a replay."""
